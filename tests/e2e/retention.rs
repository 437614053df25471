//! A `Delete` retention policy, and the ways in which it reaches PVCs that were meant to stay.

use serde_json::Value;

use crate::harness::patched;
use crate::rig::{Namespace, STOCK, db, grown};

const TWENTY: &str = "spec: {replicas: 20, podManagementPolicy: Parallel}";
const DELETING: &str = "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}";

/// The controller is still writing owners onto the PVCs when `command` starts.
fn right_after_the_policy_arrives(command: &str) {
    let deleting = patched(&db(TWENTY), DELETING);
    let namespace = Namespace::running_on(&STOCK, &db(TWENTY), &grown(&deleting), "");
    namespace.write("deleting.yaml", deleting.to_string());
    namespace.write("newer.yaml", grown(&deleting).to_string().replace("2Gi", "3Gi"));
    let pvcs = namespace.pvcs();
    namespace.ok(&format!("set -e; kubectl apply -f deleting.yaml; {command}"));
    namespace.await_collection();
    namespace.assert_kept(&pvcs);
    let is_guarded =
        |pvc: &Value| pvc.to_string().contains("\"kind\":\"PersistentVolumeClaim\",\"name\"");
    assert!(!namespace.list("persistentvolumeclaims").iter().any(is_guarded));
}

#[test]
fn two_growths_in_a_row_keep_every_pvc() {
    right_after_the_policy_arrives(
        "stskit migrate new.yaml --yes; stskit migrate newer.yaml --yes",
    );
}

#[test]
fn an_orphan_delete_keeps_every_pvc() {
    right_after_the_policy_arrives("stskit delete db --cascade orphan --yes");
}

#[test]
fn the_printed_steps_keep_every_pvc() {
    right_after_the_policy_arrives(
        "for sides in 'deleting.yaml new.yaml' 'new.yaml newer.yaml'; do
           { stskit plan $sides || true; } | sed -n 's/^      //p' | grep . | sh -e
         done",
    );
}
