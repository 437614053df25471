//! `plan --build` on 200 overlays, beside a loop that builds both sides of each. Prints the table
//! of `docs/performance.md`, and fails if a result is wrong or a target is missed.
#![allow(clippy::print_stdout)]

#[path = "fleet/measure.rs"]
mod measure;
#[path = "fleet/overlays.rs"]
mod overlays;

use std::fs;

use anyhow::{Result, ensure};

use self::measure::{command, once};
use self::overlays::COMMIT;

const PLAN: &str = "stskit plan --build --git-base HEAD";
const LOOP: &str = "for name in overlays/*; do kustomize build ../old/$name && kustomize build $name || exit; done";

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = &scratch.path().join("new");
    overlays::write(folder, "replicas: [{name: db, count: 3}]\n", &[])?;
    once(folder, &format!("git init -q && {COMMIT} && git worktree add -q ../old"), 0)?;

    let every = command(folder, LOOP, 0)?;
    println!("| Job | Time | Times as fast | Peak memory |\n|---|--:|--:|--:|");
    println!("| The loop | {:.1} s | | |", every.seconds);
    for (name, edit, headline, target) in [
        (
            "One overlay changed",
            "sed -i 's/count: 3/count: 4/' overlays/env7/*",
            "Plan: 1 update.",
            20.0,
        ),
        (
            "Their base changed",
            "sed -i 's/ image: .*/ image: other:1/' base/app.yaml",
            "Plan: 200 rollout.",
            1.5,
        ),
    ] {
        once(folder, &format!("git checkout -q . && {edit}"), 0)?;
        let cost = command(folder, PLAN, 0)?;
        ensure!(fs::read_to_string(folder.join("out"))?.contains(headline), "the plan is wrong");
        let ratio = every.seconds / cost.seconds;
        println!("| {name} | {:.2} s | {ratio:.1} | {:.0} MB |", cost.seconds, cost.megabytes);
        ensure!(
            ratio >= target && cost.megabytes < 200.0,
            "the target is {target} times as fast, in under 200 MB"
        );
    }
    Ok(())
}
