//! `stskit delete`.

use serde_json::Value;

use crate::harness::yaml;
use crate::rig::{Namespace, db, each, eventually};

const KEPT: &str = "is deleted, but someone else has kept these PVCs: data-db-0, ";

fn running(spec: &str) -> Namespace {
    Namespace::running(&db(&format!("spec: {spec}")), &Value::Null, "")
}

#[test]
fn ordered_stops_one_pod_at_a_time_from_the_top_and_keeps_the_pvcs() {
    each(&["OrderedReady", "Parallel"], |policy| {
        let retention = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}";
        let namespace = running(&format!(
            "{{podManagementPolicy: {policy}, ordinals: {{start: 1}}, {retention}}}"
        ));
        let pvcs = namespace.pvcs();
        namespace.run("stskit delete db --cascade ordered --yes").exits(0).says("Its 6 PVCs stay.");
        assert_eq!(namespace.node().stopped, ["db-3", "db-2", "db-1"]);
        assert_eq!(namespace.node().most_stopping, 1);
        assert_eq!((namespace.set(), namespace.list("pods")), (Value::Null, vec![]));
        namespace.assert_kept(&pvcs);
        namespace.run("stskit status db").exits(1).says("remark[pvcs-left]");
    });
}

#[test]
fn ordered_does_not_stall_on_unready_pods() {
    let namespace = running("{}");
    namespace.sicken(&["db-0", "db-1", "db-2"]);
    namespace.ok("stskit delete db --cascade ordered --yes --timeout 1m");
    assert_eq!(namespace.node().stopped, ["db-2", "db-1", "db-0"]);
    assert_eq!(namespace.node().most_stopping, 1);
}

#[test]
fn ordered_names_the_pvcs_that_the_policy_destroys() {
    let namespace =
        running("{replicas: 2, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}");
    let warning = "DESTROYED: data-db-0, data-db-1, wal-db-0, wal-db-1.";
    namespace.run("stskit delete db --cascade ordered --dry-run").exits(0).says(warning);
    assert_eq!(namespace.pvcs().len(), 4);
    namespace.ok("stskit delete db --cascade ordered --yes");
    assert!(namespace.pvcs().is_empty());
}

#[test]
fn orphan_keeps_pods_and_pvcs_whatever_the_policy() {
    let namespace = running(
        "{persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}",
    );
    let (pods, pvcs) = (namespace.pods(), namespace.pvcs());
    namespace.ok("stskit delete db --cascade orphan --yes");
    assert_eq!((namespace.set(), namespace.pods(), namespace.pvcs()), (Value::Null, pods, pvcs));
    let left = [namespace.list("pods"), namespace.list("persistentvolumeclaims")].concat();
    assert!(left.iter().all(|object| object["metadata"]["ownerReferences"].is_null()), "{left:?}");
    namespace
        .run("stskit delete db --cascade orphan --yes")
        .exits(2)
        .says("there is no StatefulSet");
}

#[test]
fn keep_pvcs_overrides_the_policy() {
    let namespace = running(
        "{persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}",
    );
    let pvcs = namespace.pvcs();
    namespace
        .run("stskit delete db --cascade ordered --keep-pvcs --yes")
        .exits(0)
        .says("Its 6 PVCs stay.");
    assert_eq!((namespace.set(), namespace.list("pods")), (Value::Null, vec![]));
    namespace.assert_kept(&pvcs);
    namespace.assert_tidy();
}

#[test]
fn a_retain_that_is_set_while_the_pods_end_keeps_the_pvcs_that_were_named() {
    let policy = |word| {
        format!(
            "spec: {{persistentVolumeClaimRetentionPolicy: {{whenDeleted: {word}, whenScaled: Delete}}}}"
        )
    };
    let namespace = Namespace::running(&db(&policy("Delete")), &Value::Null, "");
    let pvcs = namespace.pvcs();
    namespace.node().holds_pods = true;
    let run = namespace.start("stskit delete db --cascade ordered --yes > /dev/null");
    eventually("db-2 to be stopping", || namespace.stopping() == ["db-2"]);
    namespace.cluster.send("PATCH", &namespace.set_path(), &yaml(&policy("Retain")));
    namespace.node().holds_pods = false;
    run.finish().exits(2).says(KEPT);
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_run_whose_pvcs_a_second_run_has_kept_says_so() {
    let namespace = running("{persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}");
    let pvcs = namespace.pvcs();
    namespace.node().holds_pods = true;
    let start = |flag| namespace.start(&format!("stskit delete db --cascade ordered --yes {flag}"));
    let records = || {
        let pvcs = namespace.list("persistentvolumeclaims");
        Vec::from_iter(
            pvcs.iter().map(|pvc| pvc["metadata"]["annotations"]["stskit.dev/record"].clone()),
        )
    };
    let destroying = start("");
    eventually("db-2 to be stopping", || namespace.stopping() == ["db-2"]);
    let (first, keeping) = (records(), start("--keep-pvcs"));
    eventually("the second run's record", || records() != first);
    namespace.node().holds_pods = false;
    destroying.finish().exits(2).says("DESTROYED").says(KEPT);
    keeping.finish().exits(0).says("Its 6 PVCs stay.");
    namespace.assert_kept(&pvcs);
    namespace.assert_tidy();
}

#[test]
fn a_pvc_that_is_deleted_already_is_not_said_to_stay() {
    let namespace = Namespace::running(&db("{}"), &Value::Null, "");
    namespace.ok("kubectl delete pvc/data-db-0 --wait=false");
    let delete = "stskit delete db --cascade orphan --keep-pvcs --yes";
    namespace.refuses(delete).says("5 PVCs stay").says("deleted the PVCs data-db-0");
}
