//! `plan --build` on 200 overlays and on 200 Flux releases, each beside a loop that builds both sides
//! of all. Prints the tables of `docs/performance.md`, and fails if a result is wrong or a target is missed.
#![allow(clippy::print_stdout)]

#[allow(clippy::unwrap_used, reason = "it is the tests' server")]
#[path = "../tests/e2e/rig/http.rs"]
mod http;
#[path = "fleet/measure.rs"]
mod measure;
#[path = "fleet/overlays.rs"]
mod overlays;
#[path = "fleet/releases.rs"]
mod releases;

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};

use self::measure::{command, once};
use self::overlays::COMMIT;

/// With a cache of its own.
const PLAN: &str = "XDG_CACHE_HOME=$PWD/../cache stskit plan --build --git-base HEAD";

fn main() -> Result<()> {
    let missed =
        [overlays(tempfile::tempdir()?.path())?, releases(tempfile::tempdir()?.path())?].concat();
    ensure!(missed.is_empty(), "{}", missed.join("\n"));
    Ok(())
}

fn overlays(scratch: &Path) -> Result<Vec<String>> {
    const LOOP: &str = "for name in overlays/*; do kustomize build ../old/$name && kustomize build $name || exit; done";
    let folder = &scratch.join("new");
    overlays::write(folder, "replicas: [{name: db, count: 3}]\n", &[])?;
    once(folder, &format!("git init -q && {COMMIT} && git worktree add -q ../old"), 0)?;

    let mut table = Table::beside(folder, LOOP)?;
    once(folder, "sed -i 's/count: 3/count: 4/' overlays/env7/*", 0)?;
    table.row("One overlay changed", PLAN, "Plan: 1 update.", 100.0)?;
    once(folder, "git checkout -q . && sed -i 's/ image: .*/ image: other:1/' base/app.yaml", 0)?;
    table.row("Their base changed", PLAN, "Plan: 200 rollout.", 1.5)?;
    Ok(table.missed)
}

fn releases(scratch: &Path) -> Result<Vec<String>> {
    let folder = &scratch.join("new");
    let (url, requests) = releases::serve_charts(&scratch.join("charts"))?;
    let one_side = releases::write(folder, &url)?;
    once(folder, &format!("git init -q && {COMMIT}"), 0)?;

    let mut table =
        Table::beside(folder, &format!("for side in old new; do {one_side} || exit; done"))?;
    once(folder, "sed -i 's/replicas: 3/replicas: 4/' apps/app7/release.yaml", 0)?;
    let cold = format!("rm -rf ../cache; {PLAN}");
    table.row("One release changed, with no cache", &cold, "Plan: 1 update.", 30.0)?;
    ensure!(requests.swap(0, Ordering::Relaxed) > 0, "no chart was pulled");
    table.row("The same again", PLAN, "Plan: 1 update.", 30.0)?;
    let again = requests.load(Ordering::Relaxed);
    println!("\nRequests to the chart server after the first run: {again}.");
    table.missed.extend((again > 0).then(|| "a second run has pulled a pinned chart".into()));
    Ok(table.missed)
}

struct Table<'t> {
    folder: &'t Path,
    /// What the loop takes.
    seconds: f64,
    missed: Vec<String>,
}

impl<'t> Table<'t> {
    fn beside(folder: &'t Path, every: &str) -> Result<Self> {
        let seconds = command(folder, every, 0)?.seconds;
        println!("\n| Job | Time | Times as fast | Peak memory |\n|---|--:|--:|--:|");
        println!("| The loop | {seconds:.1} s | | |");
        Ok(Self { folder, seconds, missed: Vec::new() })
    }

    fn row(&mut self, name: &str, plan: &str, headline: &str, target: f64) -> Result<()> {
        let cost = command(self.folder, plan, 0)?;
        let said = fs::read_to_string(self.folder.join("out"))?;
        ensure!(said.contains(headline), "{name}: the plan is wrong:\n{said:.2000}");
        let ratio = self.seconds / cost.seconds;
        println!("| {name} | {:.3} s | {ratio:.1} | {:.0} MB |", cost.seconds, cost.megabytes);
        if ratio < target || cost.megabytes >= 200.0 {
            self.missed
                .push(format!("{name}: the target is {target} times as fast, in under 200 MB"));
        }
        Ok(())
    }
}
