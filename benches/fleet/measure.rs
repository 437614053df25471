//! The wall time and peak memory of a command.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// Runs a shell script in `folder`, with its stdout to the file `out` and its stderr to `err`.
pub fn once(folder: &Path, script: &str, exit_code: i32) -> Result<Cost> {
    let stskit = Path::new(env!("CARGO_BIN_EXE_stskit")).parent().unwrap_or(folder);
    let path = format!("{}:{}", stskit.display(), std::env::var("PATH")?);
    let mut command = Command::new("time");
    command.args(["--quiet", "--format=%M", "--output=peak", "sh", "-c", script]);
    command.current_dir(folder).env("PATH", path);
    command.stdout(fs::File::create(folder.join("out"))?);
    command.stderr(fs::File::create(folder.join("err"))?);

    let start = Instant::now();
    let status = command.status()?;
    let seconds = start.elapsed().as_secs_f64();

    let stderr = fs::read_to_string(folder.join("err"))?;
    ensure!(status.code() == Some(exit_code), "`{script}` gave {status}: {stderr:.2000}");
    let kibibytes: f64 = fs::read_to_string(folder.join("peak"))?.trim().parse()?;
    Ok(Cost { seconds, megabytes: kibibytes * 1024.0 / 1e6 })
}

/// The median time and the highest peak, over at least five runs and two seconds.
pub fn repeated(mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let (start, mut costs) = (Instant::now(), Vec::new());
    while costs.len() < 5 || start.elapsed().as_secs() < 2 {
        costs.push(run()?);
    }
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let megabytes = costs.iter().map(|cost| cost.megabytes).fold(0.0, f64::max);
    Ok(Cost { megabytes, ..costs[costs.len() / 2] })
}

pub fn command(folder: &Path, script: &str, exit_code: i32) -> Result<Cost> {
    repeated(|| once(folder, script, exit_code))
}
