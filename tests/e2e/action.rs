//! The Action's script and the GitLab job, in a checkout as those hosts make it. GitHub's API is played.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::git::committed;
use crate::harness::{DB, Ran, Sandbox, assert_has, repository, yaml};
use crate::rig::serve;

/// A repository whose branch `change` shrinks a disk, while `main` has since grown another.
fn origin() -> Sandbox {
    let origin =
        committed(&[("a/db.yaml", DB), ("a/kustomization.yaml", "resources: [db.yaml]\n")]);
    origin.ok("git branch -M main && git switch -qc change && sed -i s/1Gi/1Mi/ a/db.yaml && git commit -qam shrink");
    origin.ok("git switch -q main && sed -i s/512Mi/2Gi/ a/db.yaml && git commit -qam grow");
    origin
}

fn clone(origin: &Sandbox, flags: &str) -> Sandbox {
    let clone = Sandbox::new();
    clone.ok(&format!(
        "git clone -q {flags} --branch change file://{} .",
        origin.path("").display()
    ));
    clone
}

/// The comments of pull request 7, of which the first hundred are by people who quote the marker.
fn github(may_write: bool) -> (String, Arc<Mutex<Vec<Value>>>) {
    let quote = |id| json!({"id": id, "user": {"type": "User", "login": "a"}, "body": "<!-- stskit plan -->"});
    let comments = Arc::new(Mutex::new((0..100).map(quote).collect::<Vec<_>>()));
    let shared = comments.clone();
    let url = serve(move |request, body| {
        let mut comments = shared.lock().unwrap();
        let text = || serde_json::from_str::<Value>(body).unwrap()["body"].take();
        if let Some(page) =
            request.strip_prefix("GET /repos/a/b/issues/7/comments?per_page=100&page=")
        {
            let page =
                comments.chunks(100).nth(page.parse::<usize>().unwrap() - 1).unwrap_or_default();
            return (200, String::new(), json!(page).to_string().into());
        } else if request == "POST /repos/a/b/issues/7/comments" && may_write {
            let id = comments.len();
            comments.push(json!({"id": id, "user": {"type": "Bot"}, "body": text()}));
        } else if let Some(id) = request.strip_prefix("PATCH /repos/a/b/issues/comments/") {
            comments[id.parse::<usize>().unwrap()]["body"] = text();
        } else {
            return (403, String::new(), Vec::new());
        }
        (200, String::new(), "{}".into())
    });
    (url, comments)
}

/// Runs the last step of action.yml, with the defaults of its inputs and then `settings`.
fn step(clone: &Sandbox, api: &str, settings: &[(&str, &str)]) -> Ran {
    let action = yaml(&fs::read_to_string(repository("action.yml")).unwrap());
    let step = action["runs"]["steps"].as_array().unwrap().last().unwrap();
    let runner =
        "export RUNNER_TEMP=~ GITHUB_STEP_SUMMARY=~/summary GITHUB_OUTPUT=~/output; : > ~/summary";
    let mut command = clone.command(&format!("{runner}; {}", step["run"].as_str().unwrap()));
    for (name, expression) in step["env"].as_object().unwrap() {
        let input = expression.as_str().unwrap().split(' ').nth(1).unwrap().strip_prefix("inputs.");
        command.env(
            name,
            input.map_or("7", |input| action["inputs"][input]["default"].as_str().unwrap()),
        );
    }
    command.env("GITHUB_ACTION_PATH", repository("")).env("GITHUB_API_URL", api);
    command
        .envs([("GITHUB_REPOSITORY", "a/b"), ("GITHUB_BASE_REF", "main")])
        .envs(settings.iter().copied());
    command.output().unwrap().into()
}

#[test]
fn the_action_writes_the_summary_and_keeps_one_comment_up_to_date() {
    let (origin, (api, comments)) = (origin(), github(true));
    let clone = clone(&origin, "--depth 1");
    let own = || {
        comments.lock().unwrap()[100..]
            .iter()
            .map(|it| it["body"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    step(&clone, &api, &[("BASE", "HEAD")]).exits(0).says("No changes");
    assert_eq!(own(), [""; 0]);

    step(&clone, &api, &[]).exits(1).says("::stop-commands::");
    let summary = clone.ok("cat ~/summary");
    assert_has(&summary, "from 1Gi to 1Mi");
    assert!(!summary.contains("512Mi"));
    assert_eq!(own(), [format!("<!-- stskit plan -->\n{summary}")]);

    step(&clone, &api, &[("ACKNOWLEDGE", "claim-shrinks, recreate"), ("PATHS", "a\n\n")]).exits(0);
    step(&clone, &api, &[("PATHS", "--help $(touch ran) <b>")]).exits(2);
    assert_eq!(own().len(), 1);
    assert_has(
        &own()[0],
        "No plan could be made.**\n\n    error: --help $(touch ran) <b> is neither",
    );
    assert_eq!(clone.ok("git status --short"), "");
}

#[test]
fn a_token_that_cannot_comment_changes_no_result() {
    let (origin, (api, _)) = (origin(), github(false));
    let clone = clone(&origin, "");
    step(&clone, &api, &[]).exits(1).says("::warning::The comment could not be written");
    step(&clone, &api, &[("GITHUB_BASE_REF", ""), ("PULL_REQUEST", "")])
        .exits(2)
        .says("give the input `base`");
}

#[test]
fn under_pull_request_target_the_base_is_never_compared_with_itself() {
    let (origin, (api, _)) = (origin(), github(false));
    let (clone, head) = (clone(&origin, ""), origin.ok("git rev-parse change"));
    let event = [("GITHUB_EVENT_NAME", "pull_request_target"), ("PULL_REQUEST_HEAD", head.trim())];
    step(&clone, &api, &event).exits(1).says("from 1Gi to 1Mi");
    clone.ok("git switch -q main");
    step(&clone, &api, &event).exits(2).says("the checkout lacks this pull request's commits");
}

#[test]
fn the_gitlab_job_gates_a_merge_request() {
    let guide = fs::read_to_string(repository("docs/gate.md")).unwrap();
    let job = yaml(guide.split("```").find_map(|block| block.strip_prefix("yaml\nplan:")).unwrap());
    let lines: Vec<_> =
        job["script"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
    let script = format!("CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main; {}", lines.join(" && "));
    let origin = origin();
    clone(&origin, "--single-branch").run(&script).exits(1).says("from 1Gi to 1Mi");
}
