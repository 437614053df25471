//! Terminal transcripts: `$ command` lines, each followed by its output.

use super::Sandbox;

pub fn commands(transcript: &str) -> impl Iterator<Item = &str> {
    transcript.lines().filter_map(|line| line.strip_prefix("$ "))
}

/// One command and its output. A failure shows as `[exit N]`.
pub fn entry(sandbox: &Sandbox, command: &str) -> String {
    let ran = sandbox.run(&format!("exec 2>&1; {command}"));
    let lines = ran.stdout.trim_end().lines().map(|line| format!("{}\n", line.trim_end()));
    let status = if ran.code == 0 { String::new() } else { format!("[exit {}]\n", ran.code) };
    format!("$ {command}\n{}{status}", lines.collect::<String>())
}
