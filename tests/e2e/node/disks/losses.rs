//! Each way to lose the PVCs of a PostgreSQL under writes, on the real node, and the restore after it.
//! `MATRIX=full` tries each both with and without a deployer that is quicker than the restore.

use serde_json::{Value, json};

use super::{assert_no_swap_is_left, await_released, bound, has_file};
use crate::gitops::{Application, Deployer, Kustomization, Mode, Tracking, stream};
use crate::harness::patched;
use crate::rig::postgres::{self, Database};
use crate::rig::{
    Cluster, MANAGED, Namespace, eventually, is_full_matrix, is_ready, side_by_side,
    while_repeating, with_node_and_deployers,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Loss {
    Pvcs,
    StatefulSet,
    ScaleDown,
    HelmUninstall,
    FluxPrune,
    ArgoPrune,
    Namespace,
}

/// Each with whether its pods are on empty disks in the case that runs by default.
const LOSSES: [(Loss, bool); 7] = [
    (Loss::ArgoPrune, true),
    (Loss::Namespace, true),
    (Loss::Pvcs, false),
    (Loss::FluxPrune, false),
    (Loss::HelmUninstall, false),
    (Loss::StatefulSet, true),
    (Loss::ScaleDown, false),
];

#[test]
fn every_acknowledged_write_is_back_after_each_kind_of_loss() {
    with_node_and_deployers(|cluster| {
        postgres::prepare(cluster);
        let cases = LOSSES.into_iter().flat_map(|(loss, by_default)| {
            let all =
                [true, false].into_iter().filter(move |it| is_full_matrix() || *it == by_default);
            all.map(move |it| {
                (format!("{loss:?}/{}", if it { "empty" } else { "gone" }), (loss, it))
            })
        });
        side_by_side(4, cases, |(loss, is_recreated)| {
            lose_and_restore(cluster, loss, is_recreated)
        });
    });
}

fn lose_and_restore(cluster: &'static Cluster, loss: Loss, is_recreated: bool) {
    let namespace = Namespace::new(cluster);
    let policy =
        "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}";
    let mut set = patched(&postgres::manifest(MANAGED, "online"), policy);
    if matches!(loss, Loss::FluxPrune | Loss::HelmUninstall | Loss::Namespace) {
        set["spec"]["podManagementPolicy"] = json!("Parallel");
    }
    let deployer: Option<Box<dyn Deployer>> = match loss {
        Loss::FluxPrune => Some(Box::new(Kustomization::new(&namespace))),
        Loss::ArgoPrune => {
            Some(Box::new(Application::new(&namespace, Tracking::Annotation, Mode::Client)))
        }
        _ => None,
    };
    let deploy = || {
        let objects = [postgres::service(), set.clone()];
        namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
        namespace.write("chart/templates/all.yaml", stream(&objects));
        match &deployer {
            Some(deployer) => deployer.commit(&objects),
            None if loss == Loss::HelmUninstall => {
                _ = namespace.ok("helm upgrade --install db chart")
            }
            None => _ = namespace.ok("kubectl apply -f chart/templates"),
        }
    };
    let database = Database::start_by(&namespace, deploy);
    namespace.await_kept();
    let disks = bound(&namespace);
    let lost = if loss == Loss::ScaleDown { 2 } else { 3 };

    while_repeating(
        || database.write(),
        || {
            database.await_write();
            lose(&namespace, loss, deployer.as_deref(), is_recreated);
            if loss != Loss::Pvcs || is_recreated {
                await_released(&namespace, lost);
            }
            if loss == Loss::Namespace {
                namespace.run("stskit restore db --yes").exits(2).says("kubectl create namespace");
                namespace.ok(&format!("kubectl create namespace {}", namespace.name));
            }
            if is_recreated {
                deploy();
                eventually("the pods to start on new disks", || {
                    bound(&namespace)
                        .iter()
                        .filter(|it| !it.is_empty() && !disks.contains(it))
                        .count()
                        == lost
                });
                namespace.settle();
                namespace
                    .status("db")
                    .exits(0)
                    .says("remark[pods-on-new-disks]")
                    .says("stskit restore db");
            }
            namespace.run("stskit restore db --yes --timeout 3m").exits(0).says("Done.");
            deploy();
            namespace.settle();
            database.await_write();
        },
    );
    database.assert_all_stored();
    assert_eq!(bound(&namespace), disks);
    assert_no_swap_is_left(&namespace);
    let newer = namespace.disks();
    assert_eq!(newer.len(), if is_recreated { lost } else { 0 });
    assert!(
        newer.iter().all(|it| it["state"] == "kept" && has_file(it["volume"].as_str().unwrap()))
    );
    assert!(!namespace.status("db").exits(0).stdout.contains("pods-on-new-disks"));
    namespace.run("stskit restore db --yes").exits(0).says("nothing to restore");
    deployer.inspect(|deployer| eventually("the deployer to be in sync", || deployer.is_in_sync()));
}

fn lose(namespace: &Namespace, loss: Loss, deployer: Option<&dyn Deployer>, is_recreated: bool) {
    let command = match loss {
        Loss::Pvcs if is_recreated => return namespace.lose_disks(),
        Loss::Pvcs => "kubectl delete pvc --all --wait=false".into(),
        Loss::StatefulSet => "kubectl delete statefulset db".into(),
        Loss::ScaleDown => "kubectl scale statefulset db --replicas 1".into(),
        Loss::HelmUninstall => "helm uninstall db".into(),
        Loss::Namespace => format!("kubectl delete namespace {}", namespace.name),
        Loss::FluxPrune | Loss::ArgoPrune => {
            return deployer.unwrap().commit(&[postgres::service()]);
        }
    };
    namespace.ok(&command);
}

/// A primary and its replicas. A replica that meets an empty primary drops all that it has.
pub(super) fn redis(cluster: &'static Cluster) {
    let namespace = Namespace::new(cluster);
    let start = "case $HOSTNAME in db-0) ;; *) set -- --replicaof db-0.db 6379;; esac
        exec redis-server --dir /data --appendonly yes --appendfsync always --protected-mode no \
          --repl-diskless-sync-delay 0 \"$@\"";
    let mut set = postgres::manifest(MANAGED, "restart");
    set["spec"]["podManagementPolicy"] = json!("Parallel");
    let container = &mut set["spec"]["template"]["spec"]["containers"][0];
    container["image"] = json!("redis:local");
    container["command"] = json!(["sh", "-c", start]);
    container["readinessProbe"] = json!({"tcpSocket": {"port": 6379}, "periodSeconds": 1});
    // The empty primary is the last to stop, which is when it could do harm.
    container["lifecycle"] =
        json!({"preStop": {"exec": {"command": ["sh", "-c", "[ $HOSTNAME != db-0 ] || sleep 6"]}}});
    let [node, bin] = ["NODE_DIR", "REDIS_BIN"].map(|name| std::env::var(name).unwrap());
    namespace.ok(&format!(
        "NODE_DIR={node} node-image redis:local '{}' --busybox {bin}/redis-{{server,cli}}",
        json!({"Env": [format!("PATH={bin}:/bin")]})
    ));
    namespace.apply(&postgres::service().to_string());
    namespace.apply(&set.to_string());
    namespace.settle();
    let ask = |pod: &str, command: &str| {
        namespace.run(&format!("kubectl exec {pod} -- redis-cli {command}")).stdout
    };
    let all_have =
        |count: &str| postgres::PODS.iter().all(|pod| ask(pod, "get writes").trim() == count);
    ask("db-0", "-r 100 incr writes");
    eventually("the replicas to have every write", || all_have("100"));
    namespace.await_kept();

    namespace.lose_disks();
    await_released(&namespace, 3);
    namespace.settle();
    assert!(all_have(""));
    namespace.refuses("stskit restore pvc/data-db-1 --yes").says("error[peers-empty]");
    namespace.run("stskit restore db --yes").exits(0);
    assert!(namespace.list("pods").iter().all(is_ready));
    // A replica that had met the empty primary would have no more than this to offer now.
    for pod in postgres::PODS {
        let log = namespace.ok(&format!("kubectl logs {pod}"));
        assert!(log.contains("DB loaded from append only file"), "{log}");
    }
    ask("db-0", "incr writes");
    eventually("the replicas to follow", || all_have("101"));
    cluster.send("DELETE", &format!("/api/v1/namespaces/{}", namespace.name), &Value::Null);
}
