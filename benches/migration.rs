//! Grows both claims of a large StatefulSet on a throwaway cluster, and prints the table of
//! `docs/performance.md`. `BINARIES=A:B` names the builds to measure, which take turns.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;

use self::harness::STSKIT;
use self::rig::{Fate, Namespace, Relay, db, replaced};

const RUNS: usize = 5;

fn main() {
    let binaries = std::env::var("BINARIES").unwrap_or(STSKIT.into());
    let binaries = Vec::from_iter(binaries.split(':'));
    println!(
        "| Binary | Replicas | PVCs | Time | Peak memory | Requests |\n|---|--:|--:|--:|--:|--:|"
    );
    for replicas in [30, 300] {
        let set = db(&format!("spec: {{replicas: {replicas}, podManagementPolicy: Parallel}}"));
        let namespace = Namespace::running(&set, &set, "");
        let (pods, pvcs) = (namespace.pods(), namespace.pvcs());
        let mut gibibytes = 1;
        // The seconds and the kibibytes that one growth takes.
        let mut grow = |binary: &str, kubeconfig: &str| -> (f64, f64) {
            gibibytes += 1;
            let size = format!("{gibibytes}Gi");
            namespace.write(
                "new.yaml",
                replaced(&replaced(&set, "1Gi", &size), "512Mi", &size).to_string(),
            );
            namespace.ok(&format!("KUBECONFIG={kubeconfig} command time -f '%e %M' -o cost {binary} migrate new.yaml --yes --journal-dir {size}"));
            namespace.settle();
            assert!(namespace.capacities().values().all(|capacity| *capacity == size));
            let cost = namespace.read("cost");
            let (seconds, kibibytes) = cost.trim().split_once(' ').unwrap();
            (seconds.parse().unwrap(), kibibytes.parse().unwrap())
        };
        let rounds: Vec<Vec<_>> = (0..RUNS)
            .map(|_| binaries.iter().map(|binary| grow(binary, "kubeconfig")).collect())
            .collect();
        for (index, binary) in binaries.iter().enumerate() {
            let mut costs: Vec<_> = rounds.iter().map(|round| round[index]).collect();
            costs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let megabytes = costs.iter().map(|cost| cost.1).fold(0.0, f64::max) * 1024.0 / 1e6;
            let relay = Relay::start(&namespace, |_, _| Fate::Pass);
            grow(binary, "relayed");
            println!(
                "| {binary} | {replicas} | {} | {:.1} s | {megabytes:.0} MB | {} |",
                pvcs.len(),
                costs[RUNS / 2].0,
                relay.requests().len(),
            );
        }
        assert_eq!((namespace.pods(), namespace.pvcs()), (pods, pvcs));
    }
}
