//! A loss that only the cluster can tell of is named before the step that would bring it.

use serde_json::json;

use crate::harness::patched;
use crate::rig::{Namespace, db, each, eventually, with_image};
use crate::roll::{ROLL, outdated};

/// Kubernetes updates no PVC's owners behind an unready pod.
#[test]
fn pvcs_that_a_new_retain_has_not_reached_are_still_warned_of() {
    let with = |policy: &str| {
        db(&format!("spec: {{persistentVolumeClaimRetentionPolicy: {{whenDeleted: {policy}}}}}"))
    };
    let namespace = Namespace::running(&with("Delete"), &with("Retain"), "");
    namespace.sicken(&["db-0"]);
    namespace.ok("kubectl apply -f new.yaml");
    namespace.status("db").says("delete-destroys-pvcs");
    namespace.run("stskit plan --live new.yaml").exits(0).says("pvcs-still-owned");

    namespace.sicken(&[]);
    namespace.await_disowned_pvcs();
    let told = namespace.ok("stskit status db --wait && stskit plan --live new.yaml");
    assert!(!told.contains("delete-destroys-pvcs") && !told.contains("pvcs-still-owned"), "{told}");
}

#[test]
fn a_create_with_no_count_over_orphaned_pods_is_a_scale_down() {
    let old =
        db("spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}");
    each(
        &["stskit delete db --cascade orphan --yes", "kubectl delete sts/db --cascade=orphan"],
        |delete| {
            let namespace = Namespace::running(&old, &patched(&old, "spec: {replicas: 3}"), "");
            namespace.ok(delete);
            let plan = namespace.run("stskit plan --live old.yaml").exits(1);
            plan.says("scale-down-deletes-claims").says("data-db-1").says("data-db-2");
            namespace.ok("stskit plan --live new.yaml");
        },
    );
}

#[test]
fn a_rollout_that_would_end_a_terminating_pvc_is_an_error() {
    let namespace = Namespace::running(&db("{}"), &with_image(&db("{}"), "postgres:17"), "");
    namespace.ok("kubectl delete pvc/data-db-1 --wait=false");
    namespace
        .run("stskit plan --live new.yaml")
        .exits(1)
        .says("claim-terminating")
        .says("data-db-1");
}

#[test]
fn a_roll_evicts_no_pod_that_a_quota_would_not_let_back() {
    let container = json!({
        "name": "db",
        "image": "postgres:16",
        "resources": {"requests": {"cpu": "100m"}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let template = format!("template: {{spec: {{containers: [{container}]}}}}");
    let namespace = outdated(&template, "postgres:17", "");
    namespace.quota("requests.cpu=200m");
    namespace.refuses(&format!("{ROLL} --timeout 5s")).says("quota-exceeded");

    // One that is just full has room for each pod once it has gone.
    namespace.ok(r#"kubectl patch quota/limits -p '{"spec": {"hard": {"requests.cpu": "300m"}}}'"#);
    eventually("the quota to be raised", || {
        namespace.list("resourcequotas")[0]["status"]["hard"]["requests.cpu"] == "300m"
    });
    namespace.ok(ROLL);
    namespace.assert_reached_new("");
}
