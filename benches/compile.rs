//! `compile --check` on 200 overlays, beside a loop that builds each. Prints the table of
//! `docs/performance.md`, and fails if a result is wrong or the target is missed.
#![allow(clippy::print_stdout)]

#[path = "fleet/measure.rs"]
mod measure;
#[path = "fleet/overlays.rs"]
mod overlays;

use std::fs;

use anyhow::{Result, ensure};

use self::measure::{command, once};
use self::overlays::{COMMIT, OVERLAYS};

const LOOP: &str = "for name in overlays/*; do kustomize build $name || exit; done";
/// As on a machine that has never seen the repository.
const CHECK: &str = "HOME=$PWD/nowhere XDG_CACHE_HOME= stskit compile --check";

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    overlays::write(folder, "", &[("disk.yaml", include_str!("fleet/override.yaml"))])?;
    once(folder, "git init -q", 0)?;
    let first = once(folder, "stskit compile overlays/*/disk.yaml", 0)?;
    once(folder, COMMIT, 0)?;

    let every = command(folder, LOOP, 0)?;
    println!("| Job | Time | Times as fast | Peak memory |\n|---|--:|--:|--:|");
    println!("| The loop | {:.1} s | | |", every.seconds);
    let row = |name: &str, cost: measure::Cost| {
        let ratio = every.seconds / cost.seconds;
        println!("| {name} | {:.2} s | {ratio:.1} | {:.0} MB |", cost.seconds, cost.megabytes);
        ratio
    };
    row("Compiling all for the first time", first);
    for (name, edit, stale, target) in [
        ("`--check`, one overlay changed", "sed -i s/20Gi/30Gi/ overlays/env7/disk.yaml", 1, 20.0),
        (
            "`--check`, their base changed",
            "sed -i 's/ image: .*/ image: other:1/' base/app.yaml",
            0,
            1.0,
        ),
    ] {
        once(folder, &format!("git checkout -q . && {edit}"), 0)?;
        let ratio = row(name, command(folder, CHECK, stale)?);
        let summary = format!("Checked {OVERLAYS} compiled files: {stale} stale.");
        ensure!(fs::read_to_string(folder.join("err"))?.contains(&summary), "the result is wrong");
        ensure!(ratio > target, "the target is over {target} times as fast");
    }
    Ok(())
}
