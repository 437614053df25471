//! The RabbitMQ operator: the StatefulSet that it makes of a `RabbitmqCluster`, and what it asks of
//! that resource's `spec.override.statefulSet`, called the block here.

mod demands;
mod model;

pub(super) use demands::{faults, warnings};
pub(super) use model::stateful_set;

use crate::data::{FieldPath, Text, Value};
use crate::k8s::{Field, Quantity, Strategy};

/// The claim that holds the broker's data, and the only one that the operator grows.
pub const PERSISTENCE: &str = "persistence";

fn block(cluster: &Value) -> &Value {
    &cluster["spec"]["override"]["statefulSet"]
}

fn block_mut(cluster: &mut Value) -> &mut Value {
    cluster.entry("spec").entry("override").entry("statefulSet")
}

pub(super) fn stateful_set_name(cluster: &str) -> Text {
    smol_str::format_smolstr!("{cluster}-server")
}

/// With a size of 0, the data is on an emptyDir, and the block's claims are ignored.
fn is_ephemeral(cluster: &Value) -> bool {
    Quantity::of(&cluster["spec"]["persistence"]["storage"]) == Some(Quantity::ZERO)
}

pub(super) fn list_default_claim(cluster: &mut Value, patch: &Value) {
    let mut patched = cluster.clone();
    patched.entry("spec").entry("persistence").merge_flat(&patch["spec"]["persistence"]);
    if Field::Claims.of(block(patch)).has_children()
        && !Field::Claims.of(block(cluster)).has_children()
        && !is_ephemeral(&patched)
    {
        Field::Claims.set(block_mut(cluster), vec![model::default_claim(&patched)]);
    }
}

pub(super) fn complete(cluster: &mut Value) {
    // The operator writes the whole strategy, so no null is needed.
    if Strategy::forbids_rolling_update(Field::Strategy.of(block(cluster))) {
        Field::RollingUpdate.set(block_mut(cluster), Value::Null);
    }
    let containers = FieldPath::of("spec.template.spec.containers");
    let pod = block(cluster).at(&containers.parent());
    if pod.as_map().is_some() && pod["containers"].is_null() {
        block_mut(cluster).put(&containers, Vec::new().into());
    }
}
