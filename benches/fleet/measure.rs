//! The wall time and peak memory of a command.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

/// Runs a shell script in `folder`, with its stdout to the file `out` and its stderr to `err`.
pub fn once(folder: &Path, script: &str, exit_code: i32) -> Result<Cost> {
    let stskit = Path::new(env!("CARGO_BIN_EXE_stskit")).parent().unwrap_or(folder);
    let path = format!("{}:{}", stskit.display(), std::env::var("PATH")?);
    // Bash holds the clock, so the start of this large process's child is not counted.
    let timed = format!(
        "start=$EPOCHREALTIME; {{ {script}; }} >out 2>err; code=$?; echo $start $EPOCHREALTIME; exit $code"
    );
    ["out", "err"].into_iter().for_each(|file| _ = fs::remove_file(folder.join(file)));
    let mut command = Command::new("time");
    command.args(["--quiet", "--format=%M", "bash", "-c", &timed]);
    let run = command.current_dir(folder).env("PATH", path).env("LC_ALL", "C").output()?;

    let stderr = fs::read_to_string(folder.join("err"))?;
    ensure!(run.status.code() == Some(exit_code), "`{script}` gave {}: {stderr:.2000}", run.status);
    let figures = String::from_utf8([run.stdout, run.stderr].concat())?;
    let figures: Vec<f64> = figures.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [start, end, kibibytes] = figures[..] else { bail!("GNU time and bash 5 are needed") };
    Ok(Cost { seconds: end - start, megabytes: kibibytes * 1024.0 / 1e6 })
}

/// The median time and the highest peak, over at least five runs and two seconds.
fn repeated(mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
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

/// How many times as long one script takes as another. They run in turns, so that a machine that
/// slows down meanwhile slows both.
#[allow(dead_code, reason = "not every benchmark needs it")]
pub fn ratio(folder: &Path, script: &str, other: &str) -> Result<f64> {
    let pair = |_| Ok(once(folder, script, 0)?.seconds / once(folder, other, 0)?.seconds);
    let mut ratios = (0..15).map(pair).collect::<Result<Vec<f64>>>()?;
    ratios.sort_by(f64::total_cmp);
    Ok(ratios[ratios.len() / 2])
}
