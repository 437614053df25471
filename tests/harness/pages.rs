//! Runs the examples of a Markdown page.
//!
//! - A `console` block is a transcript, and is replayed.
//! - A block that opens with `# NAME` is that file, for the transcripts below it. If the
//!   repository has the file, the two must be equal.
//! - A `text` block is no example. Any other needs `<!-- tested by FILE -->` or
//!   `<!-- not run: REASON -->` on the line above.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Sandbox, assert_current, files_under, repository, transcript};

/// The page whose examples a test on the real node replays.
pub const ON_THE_NODE: &str = "restore.md";

/// Of the other pages, those whose examples need more than stskit and a shell, or else the rest.
pub fn pages(need_hosts: bool) -> Vec<PathBuf> {
    const HOSTS: [&str; 8] = [
        "kustomize ",
        "kpt ",
        "helm ",
        "kubectl ",
        "git ",
        "migrate ",
        "stskit delete ",
        "stskit compile",
    ];
    let mut all = ["docs", "functions"].map(|folder| files_under(&repository(folder))).concat();
    all.push(repository("README.md"));
    all.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    all.retain(|path| *path != repository("docs").join(ON_THE_NODE));
    all.retain(|path| {
        let page = fs::read_to_string(path).unwrap();
        let uses_host = |command: &str| HOSTS.iter().any(|host| command.contains(host));
        need_hosts == transcript::commands(&page).any(uses_host)
    });
    assert!(!all.is_empty());
    all
}

/// Commands start beside a copy of the repository's `functions`. `steady` is called after each,
/// and rewrites what differs from run to run.
pub fn check(path: &Path, sandbox: &Sandbox, steady: impl Fn(String) -> String) {
    sandbox.copy(&repository("functions"), "functions");
    let page = fs::read_to_string(path).unwrap();
    let mut parts: Vec<String> = page.split("\n```").map(String::from).collect();
    for index in (1..parts.len()).step_by(2) {
        let block = format!("{}\n", parts[index]);
        let (language, body) = block.split_once('\n').unwrap();
        let above = parts[index - 1].lines().last().unwrap_or_default();
        let file = body.lines().next().and_then(|line| line.strip_prefix("# "));
        if let Some(test) = above.strip_prefix("<!-- tested by ") {
            assert!(repository(test.trim_end_matches(" -->")).exists(), "{path:?}: {above}");
        } else if language == "console" {
            let entries = transcript::commands(body).map(|it| transcript::entry(sandbox, it));
            let replayed: String = entries.map(&steady).collect();
            parts[index] = format!("console\n{}", replayed.trim_end());
        } else if let Some(name) = file.filter(|name| !name.contains(' ')) {
            let content = body.split_once('\n').unwrap().1;
            match fs::read_to_string(repository(name)) {
                Ok(stored) => assert_eq!(content, stored, "{path:?} shows {name}"),
                Err(_) => sandbox.write(name, content),
            }
        } else {
            let is_excused = language == "text" || above.starts_with("<!-- not run: ");
            assert!(is_excused, "{path:?} has an example that nothing runs:\n{body}");
        }
    }
    assert_current(path, &parts.join("\n```"));
}
