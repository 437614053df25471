//! Copies the disks of three PostgreSQL pods to another class, on a real node, and prints the table of
//! `docs/performance.md`. It fails if a target is missed.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::print_stdout)]

#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "cluster/node.rs"]
mod node;
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::rig::postgres::{self, Database, PODS};
use self::rig::watch::name;
use self::rig::{Cluster, Namespace, eventually, is_ready, is_stopping, replaced, while_repeating};

/// It prints for how long rsync has run. Like a first pass, it ends only once the copy is on the disk.
const BARE: &str =
    "time -f %e rsync -aHAXS --numeric-ids /from/ /to/ || [ $? = 24 ] && sync -f /to";

/// In seconds, each the median of the three pods unless it says otherwise.
struct Figures {
    bare: f64,
    unflushed: f64,
    first_pass: f64,
    restart: f64,
    downtime: f64,
    longest_downtime: f64,
    megabytes: f64,
}

fn main() -> Result<()> {
    node::on_node(|cluster| {
        let [small, large] = [200, 2000].map(|megabytes| measure(cluster, megabytes));
        println!("| | 200 MB a pod | 2 GB a pod |\n|---|--:|--:|");
        let row = |title: &str, figure: fn(&Figures) -> f64, unit: &str| {
            println!("| {title} | {:.1} {unit} | {:.1} {unit} |", figure(&small), figure(&large));
        };
        row("Bare rsync, until its copy is on the disk", |it| it.bare, "s");
        row("The same, until its copy is in memory", |it| it.unflushed, "s");
        row("The first pass", |it| it.first_pass, "s");
        row("A pod's downtime in a plain restart", |it| it.restart, "s");
        row("Its downtime in the move", |it| it.downtime, "s");
        row("The longest of the three", |it| it.longest_downtime, "s");
        row("Peak memory of stskit", |it| it.megabytes, "MB");
        ensure!(large.first_pass <= 1.3 * large.bare, "the first pass is too slow");
        ensure!(large.longest_downtime <= large.restart + 10.0, "a pod is down for too long");
        ensure!(large.downtime <= 1.5 * small.downtime, "unchanged data adds too much downtime");
        ensure!(large.megabytes < 100.0, "it takes too much memory");
        Ok(())
    })
}

fn measure(cluster: &'static Cluster, megabytes: usize) -> Figures {
    let namespace = Namespace::new(cluster);
    let mut set = replaced(&postgres::manifest("{}", "online"), "300Mi", "3Gi");
    set["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]["periodSeconds"] = json!(1);
    let database = Database::start(&namespace, &set);
    for pod in PODS {
        let fill = format!(
            "cd /data; mkdir files; for n in $(seq {megabytes}); do head -c 1000000 /dev/urandom > files/$n; done; sync"
        );
        namespace.ok(&format!("kubectl exec {pod} -- sh -c '{fill}'"));
    }
    let mut new = replaced(&set, "online", "fixed");
    new["metadata"]["annotations"]["stskit.dev/move-data"] = json!("a benchmark");
    namespace.write("new.yaml", new.to_string());

    let mut unflushed = [0.0; 3];
    let (restarts, bare, moves) = while_repeating(
        || database.write(),
        || {
            let restarts = timed(&namespace, || drop(namespace.ok("stskit roll db --all --yes")));
            let bare = timed(&namespace, || unflushed = PODS.map(|pod| copy_bare(&namespace, pod)));
            let command =
                "env time -f %M -o memory stskit migrate new.yaml --yes --mover-image mover:local";
            (restarts, bare, timed(&namespace, || drop(namespace.ok(command))))
        },
    );
    database.assert_all_stored();
    unflushed.sort_by(f64::total_cmp);
    Figures {
        bare: bare.copies[1],
        unflushed: unflushed[1],
        first_pass: moves.copies[1],
        restart: restarts.downtimes[1],
        downtime: moves.downtimes[1],
        longest_downtime: moves.downtimes[2],
        megabytes: namespace.read("memory").trim().parse::<f64>().unwrap() / 1000.0,
    }
}

/// Copies the disk of `pod` to a new one, with no limits and in an init container, as a first pass is.
/// Returns what [`BARE`] prints.
fn copy_bare(namespace: &Namespace, pod: &str) -> f64 {
    let mut pvc = replaced(&postgres::claim("bare", "fixed"), "300Mi", "3Gi");
    (pvc["apiVersion"], pvc["kind"]) = (json!("v1"), json!("PersistentVolumeClaim"));
    namespace.apply(&pvc.to_string());
    let mounts =
        json!([{"name": "from", "mountPath": "/from"}, {"name": "to", "mountPath": "/to"}]);
    let copier = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": {
        "restartPolicy": "Never",
        "securityContext": {"runAsUser": 0},
        "initContainers": [{"name": "first", "image": "mover:local", "command": ["sh", "-c", BARE], "volumeMounts": mounts}],
        "containers": [{"name": "last", "image": "mover:local", "command": ["true"]}],
        "volumes": [
            {"name": "from", "persistentVolumeClaim": {"claimName": format!("data-{pod}"), "readOnly": true}},
            {"name": "to", "persistentVolumeClaim": {"claimName": "bare"}},
        ],
    }});
    namespace.apply(&copier.to_string());
    eventually("the copy", || {
        namespace.cluster.get(&namespace.path_of("pods/bare"))["status"]["phase"] == "Succeeded"
    });
    let seconds = namespace.ok("kubectl logs bare --container first --tail 1");
    namespace.ok("kubectl delete pod/bare pvc/bare");
    eventually("its disk to go", || namespace.volumes().len() == PODS.len());
    seconds.trim().parse().unwrap()
}

/// In seconds, the shortest first.
#[derive(Default)]
struct Times {
    /// From a pod's deletion until its successor is ready.
    downtimes: Vec<f64>,
    /// For how long each init container has run.
    copies: Vec<f64>,
}

fn timed(namespace: &Namespace, work: impl FnOnce()) -> Times {
    let (mut times, mut since) = (Times::default(), BTreeMap::<String, Instant>::new());
    let look = || {
        let pods = namespace.list("pods");
        let is_up = |own: &str| {
            pods.iter().any(|pod| name(pod) == own && is_ready(pod) && !is_stopping(pod))
        };
        let copies = |pod: &&Value| {
            pod["status"]["initContainerStatuses"][0]["state"]["running"].is_object()
        };
        let open =
            PODS.into_iter().filter(|pod| !is_up(pod)).chain(pods.iter().filter(copies).map(name));
        let open = Vec::from_iter(open.map(String::from));
        for (name, start) in since.extract_if(.., |name, _| !open.contains(name)) {
            let list =
                if PODS.contains(&&*name) { &mut times.downtimes } else { &mut times.copies };
            list.push(start.elapsed().as_secs_f64());
        }
        open.into_iter().for_each(|name| _ = since.entry(name).or_insert_with(Instant::now));
        std::thread::sleep(Duration::from_millis(100));
    };
    while_repeating(look, || {
        work();
        std::thread::sleep(Duration::from_secs(1));
    });
    [&mut times.downtimes, &mut times.copies].into_iter().for_each(|it| it.sort_by(f64::total_cmp));
    times
}
