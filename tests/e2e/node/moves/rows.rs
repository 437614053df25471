//! Each kind of move under a PostgreSQL that is written to, on three nodes and with a budget, and the way back.
//! `MATRIX=full` tries each copy by `migrate` and by each deployer.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::{MOVE, annotated, assert_no_move_is_left, bound, moved, renamed, with_claim_renamed};
use crate::gitops::{Application, Deployer, Kustomization, Mode, Tracking};
use crate::harness::{patched, yaml};
use crate::rig::postgres::{self, Database};
use crate::rig::watch::name;
use crate::rig::{
    Cluster, MANAGED, Namespace, eventually, is_full_matrix, is_owned_by, is_ready, is_retained,
    is_stopping, replaced, side_by_side, while_repeating, with_node_and_deployers,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Copy {
    Class,
    Smaller,
    AccessMode,
    LargerOnFixed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum By {
    Migrate,
    Flux,
    ArgoCd,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Row {
    Copy(Copy, By),
    ClaimName,
    SetName,
    Namespace,
    Deployment,
}

const FEW: [Row; 3] = [
    Row::Copy(Copy::Class, By::Flux),
    Row::Copy(Copy::Smaller, By::ArgoCd),
    Row::Copy(Copy::AccessMode, By::Migrate),
];

#[test]
fn each_kind_of_move_keeps_every_acknowledged_write() {
    with_node_and_deployers(|cluster| {
        postgres::prepare(cluster).add_nodes();
        let kinds = [Copy::Class, Copy::Smaller, Copy::AccessMode, Copy::LargerOnFixed].into_iter();
        let copies = kinds
            .flat_map(|kind| [By::Migrate, By::Flux, By::ArgoCd].map(|by| Row::Copy(kind, by)));
        let copies = copies.filter(|row| is_full_matrix() || FEW.contains(row));
        let renames = [Row::ClaimName, Row::Namespace, Row::Deployment]
            .into_iter()
            .chain(is_full_matrix().then_some(Row::SetName));
        side_by_side(
            3,
            copies.chain(renames).map(|row| (format!("{row:?}"), row)),
            |row| match row {
                Row::Copy(kind, by) => copy(cluster, kind, by),
                Row::Deployment => from_a_deployment(cluster),
                _ => rename(cluster, row),
            },
        );
    });
}

/// One pod on each node, on a disk that only this node can reach.
fn manifest(patch: &str, class: &str) -> Value {
    patched(
        &postgres::manifest(patch, class),
        "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, template: {spec: {affinity: {podAntiAffinity: {
           requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}}}}",
    )
}

/// Runs `work` under writes, and returns the most pods that were down at once.
fn under_writes(namespace: &Namespace, database: &Database, work: impl FnOnce()) -> usize {
    let most = AtomicUsize::new(0);
    let count = || {
        let up = namespace
            .list("pods")
            .iter()
            .filter(|it| {
                it["metadata"]["labels"]["app"] == "db" && is_ready(it) && !is_stopping(it)
            })
            .count();
        most.fetch_max(3 - up.min(3), Ordering::Relaxed);
        std::thread::sleep(Duration::from_millis(300));
    };
    let watched = || {
        database.await_write();
        while_repeating(count, work);
        database.await_write();
    };
    while_repeating(|| database.write(), watched);
    database.assert_all_stored();
    most.into_inner()
}

/// `new.yaml` is what runs, and its PVCs are as Kubernetes would have made them.
#[track_caller]
fn assert_no_drift(namespace: &Namespace, is_kept: bool) {
    assert_no_move_is_left(namespace);
    namespace.run("kubectl diff -f new.yaml").exits(0);
    namespace.run("stskit plan --live new.yaml").exits(0).says("No changes in 1 ");
    assert_like_new(namespace, is_kept);
}

#[track_caller]
fn assert_like_new(namespace: &Namespace, is_kept: bool) {
    for pvc in namespace.list("persistentvolumeclaims") {
        assert!(
            pvc["metadata"]["labels"] == json!({"app": "db"}) && is_owned_by(&pvc, "StatefulSet"),
            "{pvc}"
        );
        let volume = namespace
            .volumes()
            .into_iter()
            .find(|it| pvc["spec"]["volumeName"] == name(it))
            .unwrap();
        assert_eq!(is_retained(&volume), is_kept, "{volume}");
    }
    namespace.status("").exits(0);
}

fn copy(cluster: &'static Cluster, kind: Copy, by: By) {
    let namespace = Namespace::new(cluster);
    let class = if kind == Copy::LargerOnFixed { "fixed" } else { "local" };
    let old = replaced(
        &manifest(if by == By::Migrate { "{}" } else { MANAGED }, class),
        "300Mi",
        "400Mi",
    );
    let old = annotated(&old, "stskit.dev/roll-last", "apps.kubernetes.io/pod-index=1");
    let (pointer, value) = match kind {
        Copy::Class => ("/storageClassName", json!("local-at-once")),
        Copy::Smaller => ("/resources/requests/storage", json!("300Mi")),
        Copy::AccessMode => ("/accessModes", json!(["ReadWriteOncePod"])),
        Copy::LargerOnFixed => ("/resources/requests/storage", json!("600Mi")),
    };
    let new = moved(&old, pointer, value.clone());
    let deployer: Option<Box<dyn Deployer>> = match by {
        By::Migrate => None,
        By::Flux => Some(Box::new(Kustomization::new(&namespace))),
        By::ArgoCd => {
            Some(Box::new(Application::new(&namespace, Tracking::Annotation, Mode::Client)))
        }
    };
    let database = match &deployer {
        Some(deployer) => {
            Database::start_by(&namespace, || deployer.commit(&[postgres::service(), old]))
        }
        None => Database::start(&namespace, &old),
    };
    namespace.budget(1);
    namespace.write("new.yaml", new.to_string());
    database.write();
    let (disks, before) = (bound(&namespace), database.acknowledged());

    let most_down = under_writes(&namespace, &database, || match &deployer {
        None => drop(
            namespace
                .run(MOVE)
                .exits(0)
                .says(&format!("--volume {},{},{}", disks[2], disks[0], disks[1])),
        ),
        Some(deployer) => {
            deployer.commit(&[postgres::service(), new.clone()]);
            eventually("the commit to be applied", || {
                !namespace.set()["metadata"]["annotations"]["stskit.dev/move-data"].is_null()
            });
            namespace.ok("stskit status db --wait --timeout 290s");
        }
    });
    assert_eq!(most_down, 1);
    let mut pvcs = namespace.list("persistentvolumeclaims");
    assert!(pvcs.len() == 3 && pvcs.iter().all(|pvc| pvc["spec"].pointer(pointer) == Some(&value)));
    pvcs.sort_by_key(|pvc| pvc["metadata"]["creationTimestamp"].to_string());
    assert_eq!(Vec::from_iter(pvcs.iter().map(name)), ["data-db-2", "data-db-0", "data-db-1"]);
    match &deployer {
        None => assert_no_drift(&namespace, false),
        Some(deployer) => {
            let (uid, pods) = (namespace.uid(), namespace.pods());
            deployer.sync();
            eventually("the deployer to be in sync", || deployer.is_in_sync());
            assert_no_move_is_left(&namespace);
            assert_like_new(&namespace, true);
            assert_eq!((namespace.uid(), namespace.pods()), (uid, pods));
        }
    }
    assert_eq!(namespace.disks().len(), 3);

    namespace.run("stskit restore db --yes").exits(0).says("nothing to restore");
    let back = format!("stskit restore db --yes --timeout 3m --volume {}", disks.join(","));
    namespace.run(&back).exits(0).says("What was written to them stays there");
    assert_eq!(bound(&namespace), disks);
    database.await_reachable();
    database.assert_stored(&before);
    // The annotation is spent, so nothing moves again by itself.
    namespace.run(MOVE).exits(0).says("nothing to migrate");
}

/// There and back, as the way back from a rename is another.
fn rename(cluster: &'static Cluster, row: Row) {
    let (home, elsewhere, old) =
        (Namespace::new(cluster), Namespace::new(cluster), manifest("{}", "local"));
    let database = Database::start(&home, &old);
    home.budget(1);
    elsewhere.apply(&postgres::service().to_string());
    let disks = bound(&home);
    let from = |namespace: &Namespace| format!("{}/db", namespace.name);
    let legs = match row {
        Row::ClaimName => [
            (&home, with_claim_renamed(&old)),
            (&home, annotated(&old, "renamed-from.stskit.dev/data", "pgdata")),
        ],
        Row::SetName => [(&home, renamed(&old, "pg", "db")), (&home, renamed(&old, "db", "pg"))],
        _ => [
            (&elsewhere, renamed(&old, "db", &from(&home))),
            (&home, renamed(&old, "db", &from(&elsewhere))),
        ],
    };
    for (namespace, set) in legs {
        namespace.write("new.yaml", set.to_string());
        let mut command = "stskit migrate new.yaml --yes --timeout 3m".to_owned();
        if row == Row::Namespace {
            namespace.refuses(&command).says("--acknowledge move");
            command += " --acknowledge move";
        }
        let most_down = under_writes(namespace, &database, || {
            namespace.run(&command).exits(0).says("takes over the disk of");
            database.is_now(namespace, name(&set));
        });
        assert_eq!(most_down, if row == Row::ClaimName { 1 } else { 3 });
        assert_eq!([bound(&home), bound(&elsewhere)].concat(), disks);
        assert_eq!([home.list("statefulsets"), elsewhere.list("statefulsets")].concat().len(), 1);
        assert_no_drift(namespace, false);
    }
    elsewhere.ok(&format!("kubectl delete namespace {} --wait=false", elsewhere.name));
}

fn from_a_deployment(cluster: &'static Cluster) {
    let (namespace, set) = (Namespace::new(cluster), manifest("spec: {replicas: 1}", "local"));
    let mut pvc = patched(
        &postgres::claim("files", "local"),
        "{apiVersion: v1, kind: PersistentVolumeClaim}",
    );
    pvc["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
    let mut deployment =
        yaml("{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {replicas: 1}}");
    deployment["spec"]["selector"] = set["spec"]["selector"].clone();
    deployment["spec"]["template"] = patched(
        &set["spec"]["template"],
        "spec: {hostname: db-0, subdomain: db, volumes: [{name: data, persistentVolumeClaim: {claimName: files}}]}",
    );
    let deploy = || {
        [&postgres::service(), &pvc, &deployment]
            .iter()
            .for_each(|it| namespace.apply(&it.to_string()))
    };
    let database = Database::of(&namespace, 1, deploy);
    let disks = bound(&namespace);
    namespace.write(
        "new.yaml",
        annotated(&set, "renamed-from.stskit.dev/data", "pvc/files").to_string(),
    );
    under_writes(&namespace, &database, || {
        namespace
            .run("stskit migrate new.yaml --yes --timeout 3m")
            .exits(0)
            .says("scale the Deployment db to 0");
    });
    assert_eq!(
        (bound(&namespace), Vec::from_iter(namespace.pods().into_keys())),
        (disks.clone(), vec!["db-0".into()])
    );
    assert_no_drift(&namespace, false);

    namespace.ok("kubectl annotate pvc data-db-0 stskit.dev/keep-disks=forever");
    namespace.await_kept();
    namespace.ok("stskit delete db --cascade ordered --yes");
    eventually("the disk to be released", || namespace.disks().len() == 1);
    namespace.ok(&format!(
        "stskit restore pvc/files --volume {} --acknowledge disk-of-another --yes",
        disks[0]
    ));
    deploy();
    database.await_reachable();
    database.assert_all_stored();
}
