//! Runs the command of `roll --check`.

use std::process::Stdio;

use tokio::process::Command;

use crate::reconcile::{Check, Observed};

/// If it fails, how it ended and the last line that it printed. Names reach it only as variables.
pub(super) async fn run(
    check: &Check,
    observed: &Observed,
    context: Option<&str>,
) -> Result<(), String> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command = Command::new(shell);
    command.args([flag, &check.command]).stdin(Stdio::null()).kill_on_drop(true).envs([
        ("STSKIT_POD", observed.pod_name(check.ordinal).as_str()),
        ("STSKIT_NAMESPACE", &observed.id.namespace),
        ("STSKIT_STATEFULSET", &observed.id.name),
        ("STSKIT_CONTEXT", context.unwrap_or_default()),
        ("STSKIT_WHEN", if check.is_final { "after" } else { "before" }),
    ]);
    let output = command.output().await.map_err(|error| format!("cannot run {shell}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let printed = [output.stdout, b"\n".into(), output.stderr].concat();
    Err(match String::from_utf8_lossy(&printed).trim_end().lines().next_back() {
        Some(line) => format!("{}, {line:.300}", output.status),
        None => output.status.to_string(),
    })
}
