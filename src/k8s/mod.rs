//! What Kubernetes knows about StatefulSets: fields, defaults, versions, validation and applies.
//! A fact that several jobs need lives here, once.

mod apply;
mod claim;
pub mod deployers;
mod event;
mod field_set;
mod gate;
mod id;
mod live;
mod meta;
mod mutability;
pub mod ownership;
pub mod placement;
mod pod;
mod quantity;
pub mod quota;
pub mod references;
pub mod schema;
mod selector;
mod server;
mod stateful_set;
mod store;
pub mod validate;

pub use apply::{ApplyMode, apply};
pub use claim::{Claim, Driver, Pvc, claim_patch, is_restorable};
pub use event::Event;
pub use gate::Gate;
pub use id::{Id, is_host_annotation};
pub use live::{LiveSet, Revision, Status};
pub use meta::{Meta, Owner, pinned, split_ordinal, without_server_fields};
pub use mutability::{changes, is_immutable};
pub use pod::{CONTROLLER_LABELS, Health, POD_NAME_LABEL, Pod, variables};
pub use quantity::Quantity;
pub use selector::Selector;
pub use server::{Server, Version};
pub use stateful_set::{
    Field, Retention, StatefulSet, Strategy, claim_mounts, claim_name, containers,
};

use crate::data::{Text, Value};

/// Whether a value is left for a later tool to fill in, as `${REPLICAS}` is by Flux and `$NAME`
/// by envsubst.
pub fn is_placeholder(value: &Value) -> bool {
    value
        .text()
        .as_bytes()
        .windows(2)
        .any(|pair| matches!(pair, [b'$', b'{' | b'A'..=b'Z'] | b"{{"))
}

/// Whether a manifest holds one. In a container's script, `$NAME` is the shell's.
pub fn has_placeholders(value: &Value) -> bool {
    let in_entry = |(key, child): (&Text, &Value)| {
        !matches!(key.as_str(), "command" | "args" | apply::LAST_APPLIED)
            && (is_placeholder(&key.clone().into()) || has_placeholders(child))
    };
    is_placeholder(value)
        || value.entries().iter().any(in_entry)
        || value.items().iter().any(has_placeholders)
}
