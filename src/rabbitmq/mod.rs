//! The RabbitMQ operator: the StatefulSet that it makes of a `RabbitmqCluster`, and what it asks of
//! that resource's `spec.override.statefulSet`, called the block here. Read from its source, at 2.22.

mod demands;
mod model;

pub use demands::{faults, warnings};
pub use model::{default_claim, stateful_set};

use crate::data::{FieldPath, Text, Value};
use crate::k8s::Quantity;

pub const KIND: &str = "RabbitmqCluster";
pub const GROUP: &str = "rabbitmq.com/";
/// The claim that holds the broker's data, and the only one that the operator grows.
pub const PERSISTENCE: &str = "persistence";

pub fn block_path() -> FieldPath {
    FieldPath::of("spec.override.statefulSet")
}

pub fn block(cluster: &Value) -> &Value {
    &cluster["spec"]["override"]["statefulSet"]
}

pub fn stateful_set_name(cluster: &str) -> Text {
    smol_str::format_smolstr!("{cluster}-server")
}

/// With a size of 0, the data is on an emptyDir, and the block's claims are ignored.
pub fn is_ephemeral(cluster: &Value) -> bool {
    Quantity::of(&cluster["spec"]["persistence"]["storage"]) == Some(Quantity::ZERO)
}
