//! Times how soon a growth reaches the first PVC on a real node, whatever the pods do, and prints the
//! table of `docs/performance.md`. It fails if the target is missed.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "cluster/node.rs"]
mod node;
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::rig::postgres::{self, Database, IMAGE, NEXT_IMAGE, PODS};
use self::rig::{Cluster, MANAGED, Namespace, replaced};

const TARGET: Duration = Duration::from_secs(2);

type Trouble = fn(&Namespace, &Database);

const TROUBLES: [(&str, Trouble); 4] = [
    ("All are ready", |_, _| ()),
    ("One has crashed on a full disk, and holds up a rollout", |namespace, database| {
        database.fill(&PODS[1..2]);
        namespace.ok("kubectl rollout restart sts/db");
    }),
    ("All have crashed, beside a budget", |namespace, database| {
        database.fill(&PODS);
        namespace.budget(1);
    }),
    ("One does not finish terminating", |namespace, _| {
        let held = r#"'{"metadata": {"finalizers": ["test.invalid/held"]}}'"#;
        namespace.ok(&format!(
            "kubectl patch pod db-1 -p {held} && kubectl delete pod db-1 --wait=false"
        ));
    }),
];

fn main() -> Result<()> {
    node::on_node(measure)
}

fn measure(cluster: &'static Cluster) -> Result<()> {
    println!("| The pods | `kubectl apply` | `stskit migrate` |\n|---|--:|--:|");
    let mut slowest = Duration::ZERO;
    for (name, trouble) in TROUBLES {
        let [applied, migrated] =
            [(MANAGED, "kubectl apply -f new.yaml"), ("{}", "stskit migrate new.yaml --yes")]
                .map(|(patch, command)| time(cluster, patch, trouble, command));
        println!("| {name} | {:.2} s | {:.2} s |", applied.as_secs_f64(), migrated.as_secs_f64());
        slowest = slowest.max(applied).max(migrated);
    }
    ensure!(slowest < TARGET, "a PVC was asked to grow only after {slowest:?}");
    Ok(())
}

/// From the start of the `command`, which brings a new size and a new image.
fn time(cluster: &'static Cluster, patch: &str, trouble: Trouble, command: &str) -> Duration {
    let (namespace, old) = (Namespace::new(cluster), postgres::manifest(patch, "online"));
    namespace.write(
        "new.yaml",
        replaced(&replaced(&old, "300Mi", "600Mi"), IMAGE, NEXT_IMAGE).to_string(),
    );
    let database = Database::start(&namespace, &old);
    trouble(&namespace, &database);
    let mut command = namespace.command(&format!("exec {command}"));
    let start = Instant::now();
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_raised =
        |pvc: &serde_json::Value| pvc["spec"]["resources"]["requests"]["storage"] == "600Mi";
    while !namespace.list("persistentvolumeclaims").iter().any(is_raised)
        && start.elapsed() < 30 * TARGET
    {
        std::thread::sleep(Duration::from_millis(20));
    }
    let taken = start.elapsed();
    run.kill().and_then(|()| run.wait()).unwrap();
    taken
}
