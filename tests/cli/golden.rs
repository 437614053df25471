//! Each folder under `testdata/{render,lint,plan}` holds inputs and the transcript they give.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Sandbox, assert_current, assert_has, entries, repository, transcript};

fn replay_all(job: &str) -> Vec<(PathBuf, Sandbox, String)> {
    let each = |case: PathBuf| {
        let sandbox = Sandbox::new();
        sandbox.copy(&case, "");
        let expected = sandbox.read("expected.txt");
        let entries = transcript::commands(&expected).map(|it| transcript::entry(&sandbox, it));
        let replayed: String = entries.collect();
        assert_has(&replayed, &format!("$ stskit {job} "));
        assert_current(&case.join("expected.txt"), &replayed);
        (case, sandbox, replayed)
    };
    entries(&repository("testdata").join(job)).into_iter().map(each).collect()
}

#[test]
fn renderings_match_and_a_second_run_changes_nothing() {
    for (case, sandbox, replayed) in replay_all("render") {
        let command = transcript::commands(&replayed).next().unwrap().replace(" --diff", "");
        let in_place = sandbox.run(&format!("{command} --in-place"));
        if case.file_name().unwrap().to_str().unwrap().starts_with("refused-") {
            in_place.exits(2);
            assert_eq!(
                sandbox.read("input.yaml"),
                fs::read_to_string(case.join("input.yaml")).unwrap()
            );
        } else {
            in_place.exits(0);
            assert_eq!(sandbox.ok(&command), sandbox.read("input.yaml"), "{case:?}");
        }
    }
}

#[test]
fn every_rule_has_a_fixture_that_it_reports() {
    let cases = replay_all("lint");
    for line in Sandbox::new().ok("stskit rules").lines() {
        let [id, severity, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!() };
        let fixture = cases.iter().find(|(case, ..)| case.ends_with(id));
        let (_, _, replayed) = fixture.unwrap_or_else(|| panic!("testdata/lint/{id} is missing"));
        assert_has(replayed, &format!("{severity}[{id}]"));
    }
}

#[test]
fn plans_match_and_have_the_verdict_that_they_are_named_for() {
    for (case, _, replayed) in replay_all("plan") {
        let first_word = case.file_name().unwrap().to_str().unwrap().split('-').next().unwrap();
        if ["update", "rollout", "prepare", "recreate", "move", "delete", "blocked"]
            .contains(&first_word)
        {
            assert_has(&replayed, &format!("\n  {first_word}: "));
        }
    }
}
