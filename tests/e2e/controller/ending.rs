//! `stskit.dev/termination: ordered`.

use serde_json::json;

use super::{finish, managed, running};
use crate::rig::{Namespace, each, eventually, grown};

fn ordered() -> Namespace {
    let old = managed("metadata: {annotations: {stskit.dev/termination: ordered}}");
    let namespace = running(&old, &grown(&old), "");
    await_finalizer(&namespace, true);
    namespace
}

fn await_finalizer(namespace: &Namespace, is_there: bool) {
    let wanted = json!(is_there.then_some(["stskit.dev/ordered-termination"]));
    eventually("the finalizer", || namespace.set()["metadata"]["finalizers"] == wanted);
}

#[test]
fn a_delete_or_a_prune_ends_the_pods_highest_first() {
    let prune = "echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: other, labels: {app: db}}}' | sed '1i ---' |
        kubectl apply --prune -l app=db --prune-allowlist apps/v1/StatefulSet -f -";
    each(&["kubectl delete sts/db", prune, "stskit delete db --cascade ordered --yes"], |delete| {
        let namespace = ordered();
        let pvcs = namespace.pvcs();
        namespace.ok(delete);
        eventually("it to go", || namespace.set().is_null() && namespace.list("pods").is_empty());
        eventually("the record", || namespace.node().stopped.len() == 3);
        assert_eq!(namespace.node().stopped, ["db-2", "db-1", "db-0"]);
        assert_eq!(namespace.node().most_stopping, 1);
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn an_orphan_delete_ends_none_the_controllers_own_too() {
    let namespace = ordered();
    let pods = namespace.pods();
    namespace.ok("kubectl apply -f new.yaml");
    finish(&namespace);
    await_finalizer(&namespace, true);
    namespace.ok("kubectl delete sts/db --cascade=orphan --timeout 1m");
    namespace.await_collection();
    assert_eq!(namespace.pods(), pods);
}

#[test]
fn taking_away_the_annotation_or_the_label_releases_the_finalizer() {
    each(
        &["annotate sts/db stskit.dev/termination-", "label sts/db stskit.dev/managed-"],
        |words| {
            let namespace = ordered();
            namespace.ok(&format!("kubectl {words}"));
            await_finalizer(&namespace, false);

            let namespace = ordered();
            namespace.node().holds_pods = true;
            namespace.ok("kubectl delete sts/db --wait=false");
            eventually("the first pod to stop", || namespace.stopping() == ["db-2"]);
            namespace.run("kubectl apply -f new.yaml").exits(1).says("when it is gone");
            namespace.ok(&format!("kubectl {words}"));
            eventually("it to go", || namespace.set().is_null());
        },
    );
}
