//! Runs `status -A` beside `kubectl get` on a throwaway cluster with 1,000 StatefulSets, and prints
//! the table of `docs/performance.md`.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::print_stdout)]

#[path = "cluster/crowd.rs"]
mod crowd;
#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "fleet/measure.rs"]
mod measure;
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;

use anyhow::{Result, ensure};

use self::rig::{Fate, MAIN, db};

const COUNT: usize = 1_000;

fn main() -> Result<()> {
    let namespaces = crowd::crowd(&MAIN, COUNT, &db("{}"));
    let here = &namespaces[0];
    let (ran, relay) = here.run_relayed("stskit status -A --format json", |_, _, _| Fate::Pass);
    ensure!(ran.exits(0).json()["statefulSets"].as_array().unwrap().len() == COUNT);
    let requests = relay.requests();
    ensure!(requests[1..].iter().all(|request| request.line.contains("limit=")));

    let cost =
        |command| measure::command(&here.path(""), &format!("KUBECONFIG=kubeconfig {command}"), 0);
    let commands = ["stskit status -A", "kubectl get statefulsets,pods,pvc,pv -A -o json"];
    let [ours, theirs] = [cost(commands[0])?, cost(commands[1])?];
    println!("| Command | Time | Peak memory |\n|---|--:|--:|");
    for (command, cost) in commands.iter().zip([ours, theirs]) {
        println!("| `{command}` | {:.1} s | {:.0} MB |", cost.seconds, cost.megabytes);
    }
    println!("\nstskit makes {} requests.", requests.len());
    ensure!(ours.megabytes < 100.0, "it needs 100 MB or more");
    ensure!(ours.seconds * 2.0 <= theirs.seconds, "it is not twice as fast as kubectl");
    Ok(())
}
