//! Times how soon three PostgreSQL pods are ready on their old disks, on a real node, and prints the table
//! of `docs/performance.md`. It fails if the target is missed.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "cluster/node.rs"]
mod node;
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::rig::postgres::{self, Database};
use self::rig::{Cluster, MANAGED, Namespace, eventually};

const TARGET: Duration = Duration::from_secs(30);

type Loss = fn(&Namespace);

/// Each with what loses the PVCs, and how many disks that releases.
const LOSSES: [(&str, Loss, usize); 3] = [
    ("The pods have come back on empty disks", Namespace::lose_disks, 3),
    (
        "The StatefulSet is gone, and is applied after the restore",
        |namespace| drop(namespace.ok("kubectl delete statefulset,pvc --all")),
        3,
    ),
    (
        "The PVCs are terminating, and the pods take turns",
        |namespace| drop(namespace.ok("kubectl delete pvc --all --wait=false")),
        0,
    ),
];

fn main() -> Result<()> {
    node::on_node(measure)
}

fn measure(cluster: &'static Cluster) -> Result<()> {
    println!("| The loss | `OrderedReady` | `Parallel` |\n|---|--:|--:|");
    let mut slowest = Duration::ZERO;
    for (name, loss, released) in LOSSES {
        let [ordered, parallel] =
            ["OrderedReady", "Parallel"].map(|policy| time(cluster, policy, loss, released));
        println!("| {name} | {:.0} s | {:.0} s |", ordered.as_secs_f64(), parallel.as_secs_f64());
        slowest = slowest.max(ordered).max(parallel);
    }
    ensure!(slowest < TARGET, "the pods were ready only after {slowest:?}");
    Ok(())
}

/// From the start of `stskit restore`.
fn time(cluster: &'static Cluster, policy: &str, loss: Loss, released: usize) -> Duration {
    let namespace = Namespace::new(cluster);
    let mut set = postgres::manifest(MANAGED, "online");
    set["spec"]["podManagementPolicy"] = policy.into();
    let database = Database::start(&namespace, &set);
    database.write();
    namespace.await_kept();
    loss(&namespace);
    eventually("the loss", || namespace.disks().len() == released);
    if !namespace.set().is_null() {
        namespace.settle();
    }
    let start = Instant::now();
    namespace.ok("stskit restore db --yes");
    namespace.apply(&set.to_string());
    namespace.settle();
    let taken = start.elapsed();
    database.await_reachable();
    database.assert_all_stored();
    taken
}
