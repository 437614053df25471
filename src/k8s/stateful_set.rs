//! A StatefulSet as the server stores it, and the questions that jobs ask of one.

use std::ops::{Deref, Range};

use super::{Id, Selector, Server};
use crate::data::{FieldPath, Value};

/// A manifest after defaulting. Dereferences to its value.
#[derive(Clone, Debug, PartialEq)]
pub struct StatefulSet(Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    RollingUpdate,
    OnDelete,
    Recreate,
}

impl Strategy {
    /// Of an `updateStrategy`. `None` for a placeholder or a type that does not exist.
    pub fn of(update_strategy: &Value) -> Option<Self> {
        match &update_strategy["type"] {
            unset if unset.is_unset() => Some(Self::RollingUpdate),
            named => match named.text() {
                "RollingUpdate" => Some(Self::RollingUpdate),
                "OnDelete" => Some(Self::OnDelete),
                "Recreate" => Some(Self::Recreate),
                _ => None,
            },
        }
    }

    /// Whether the server refuses a `rollingUpdate` beside this `updateStrategy`'s type.
    pub fn forbids_rolling_update(update_strategy: &Value) -> bool {
        matches!(Self::of(update_strategy), Some(Self::OnDelete | Self::Recreate))
    }
}

impl Deref for StatefulSet {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl StatefulSet {
    pub fn stored(manifest: &Value, server: &Server) -> Self {
        Self(super::store::store(manifest, server))
    }

    pub fn id(&self) -> Id {
        Id::of(self)
    }

    pub fn spec(&self) -> &Value {
        &self["spec"]
    }

    pub fn annotations(&self) -> &Value {
        &self["metadata"]["annotations"]
    }

    /// `None` for a placeholder.
    pub fn replicas(&self) -> Option<i64> {
        self.spec()["replicas"].as_int()
    }

    pub fn first_ordinal(&self) -> i64 {
        self.spec()["ordinals"]["start"].as_int().unwrap_or(0)
    }

    /// The ordinals of the pods, if the replica count is known.
    pub fn ordinals(&self) -> Option<Range<i64>> {
        Some(self.first_ordinal()..self.first_ordinal().saturating_add(self.replicas()?))
    }

    pub fn strategy(&self) -> Option<Strategy> {
        Strategy::of(&self.spec()["updateStrategy"])
    }

    pub fn rolling_update(&self) -> &Value {
        &self.spec()["updateStrategy"]["rollingUpdate"]
    }

    /// How many of the lowest pods a rollout leaves alone.
    pub fn partition(&self) -> i64 {
        self.rolling_update()["partition"].as_int().unwrap_or(0)
    }

    pub fn is_parallel(&self) -> bool {
        self.spec()["podManagementPolicy"] == "Parallel"
    }

    pub fn deletes_claims_when_scaled(&self) -> bool {
        self.spec()["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
    }

    pub fn deletes_claims_when_deleted(&self) -> bool {
        self.spec()["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
    }

    pub fn selector(&self) -> Selector {
        Selector::of(&self.spec()["selector"])
    }

    pub fn pod_labels(&self) -> &Value {
        &self.spec()["template"]["metadata"]["labels"]
    }

    pub fn pod(&self) -> &Value {
        &self.spec()["template"]["spec"]
    }

    pub fn claims(&self) -> &[Value] {
        self.spec()["volumeClaimTemplates"].items()
    }

    /// Each claim template with its path.
    pub fn placed_claims(&self) -> impl Iterator<Item = (FieldPath, &Value)> {
        placed(self.claims(), "spec.volumeClaimTemplates")
    }

    /// Each volume of the pod with its path.
    pub fn placed_volumes(&self) -> impl Iterator<Item = (FieldPath, &Value)> {
        placed(self.pod()["volumes"].items(), "spec.template.spec.volumes")
    }
}

fn placed<'v>(items: &'v [Value], keys: &str) -> impl Iterator<Item = (FieldPath, &'v Value)> {
    let list = if items.is_empty() { FieldPath::default() } else { FieldPath::of(keys) };
    items.iter().enumerate().map(move |(index, item)| (list.item(index), item))
}

/// The init containers and containers of a StatefulSet, each with its path.
pub fn containers(stateful_set: &Value) -> impl Iterator<Item = (FieldPath, &Value)> {
    let pod = &stateful_set["spec"]["template"]["spec"];
    placed(pod["initContainers"].items(), "spec.template.spec.initContainers")
        .chain(placed(pod["containers"].items(), "spec.template.spec.containers"))
}

pub fn claim_name(claim: &Value) -> &str {
    claim["metadata"]["name"].text()
}
