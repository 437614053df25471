//! Just before its delete, the controller turns the retention policy off, and it brings the policy
//! back afterwards unless its task has changed. A write in that time must not undo the first, and a
//! new policy must count as a new task.

use crate::data::{Text, Value};
use crate::k8s::graft;
use crate::k8s::ownership::STSKIT;

const POLICY: &str = "persistentVolumeClaimRetentionPolicy";
const ENDS: [&str; 2] = ["whenDeleted", "whenScaled"];

fn is_set_by(object: &Value, end: &str, manager: &str) -> bool {
    graft::owners(object, &["spec", POLICY, end]).contains(&manager)
}

/// The keys of the policy that `manager` has set to `Delete`.
pub(super) fn armed_by(object: &Value, manager: &str) -> Vec<Text> {
    let is_armed =
        |end: &&str| object["spec"][POLICY][end] == "Delete" && is_set_by(object, end, manager);
    ENDS.into_iter().filter(is_armed).map(Text::from).collect()
}

/// `object` with the policy that the controller would bring back: what its pending change has `armed`.
pub(super) fn rearmed(object: &Value, armed: &[Text]) -> Value {
    let mut rearmed = object.clone();
    for end in armed.iter().filter(|end| is_set_by(object, end, STSKIT)) {
        rearmed.entry("spec").entry(POLICY).set(end, "Delete");
    }
    rearmed
}

/// Whether kubectl's last apply states a `Delete` that the controller has turned off in `object`.
pub(super) fn is_off_against_last_applied(object: &Value) -> bool {
    ENDS.into_iter().any(|end| {
        object["spec"][POLICY][end] == "Retain"
            && is_set_by(object, end, STSKIT)
            && graft::last_applied(object)["spec"][POLICY][end] == "Delete"
    })
}

/// Where the controller has turned the policy of `old` off, it stays off in `stored`.
pub(super) fn keep_off(stored: &mut Value, old: &Value) {
    if ENDS.into_iter().any(|end| is_set_by(old, end, STSKIT)) {
        graft::graft(stored, old, POLICY);
    }
}
