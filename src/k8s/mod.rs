//! What Kubernetes knows about StatefulSets: fields, defaults, versions, validation and applies.
//! A fact that several jobs need lives here, once.

mod apply;
pub mod deployers;
mod id;
mod mutability;
#[cfg(feature = "cluster")]
pub mod ownership;
mod quantity;
pub mod schema;
mod selector;
mod server;
mod stateful_set;
mod store;
pub mod validate;

pub use apply::{ApplyMode, apply};
pub use id::{Id, is_host_annotation};
pub use mutability::{changes, is_immutable};
pub use quantity::Quantity;
pub use selector::Selector;
pub use server::{Gate, Server, Version};
pub use stateful_set::{StatefulSet, Strategy, claim_name, containers};

use crate::data::Value;

/// Whether a value is left for a later tool to fill in, as `${REPLICAS}` is by Flux and `$NAME`
/// by envsubst.
pub fn is_placeholder(value: &Value) -> bool {
    value
        .text()
        .as_bytes()
        .windows(2)
        .any(|pair| matches!(pair, [b'$', b'{' | b'A'..=b'Z'] | b"{{"))
}
