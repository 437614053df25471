//! The things a plan can ask for. They are data, so that printing and executing share them.
//! Journals store them: a name or a field here is part of that format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::Value;

/// The ordinals of some pods, in the order to treat them. `None` stands for all of them, where
/// only the cluster knows how many there are.
pub type Ordinals = Option<Vec<i64>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    /// Stop unless the cluster runs as many replicas as the old manifest says.
    CheckReplicas {
        replicas: i64,
    },
    CheckReady {
        ordinals: Ordinals,
    },
    CheckGrowth(Growth),
    Grow(Growth),
    /// With `switch_to`, the type changes in the same write.
    ClearRollingUpdate {
        switch_to: Option<String>,
    },
    /// With `force`, a server-side apply takes over the fields of other managers.
    Apply {
        force: bool,
    },
    /// Delete the StatefulSet without its pods, relabel them, and create it again.
    Recreate {
        ordinals: Ordinals,
        /// A label with no value is removed.
        labels: BTreeMap<String, Option<String>>,
        /// Live fields that the manifest does not state and the new object must start with.
        carried: Value,
        /// Whether the replica count is to be carried too, and must first be read.
        reads_replicas: bool,
    },
    /// Delete each pod and wait for its successor.
    Restart {
        ordinals: Ordinals,
        lowest_first: bool,
    },
    AwaitRollout,
    AwaitGrowth(Growth),
    /// Set `whenScaled: Retain`, so that scaling down destroys nothing.
    RetainWhenScaled,
    /// Scale down one pod at a time.
    Terminate {
        ordinals: Ordinals,
    },
    Delete {
        orphan: bool,
    },
}

/// The PVCs of one claim template that are to grow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub claim: String,
    pub size: String,
    pub ordinals: Ordinals,
}

impl Growth {
    /// The merge patch for each PVC.
    pub fn patch(&self) -> Value {
        Value::nested("spec.resources.requests.storage", self.size.as_str())
    }
}

/// The merge patches that actions send to the StatefulSet.
impl Action {
    pub fn clearing(switch_to: &Option<String>) -> Value {
        let mut strategy = Value::nested("rollingUpdate", Value::Null);
        switch_to.iter().for_each(|name| strategy.set("type", name.as_str()));
        Value::nested("spec.updateStrategy", strategy)
    }

    pub fn retaining() -> Value {
        Value::nested("spec.persistentVolumeClaimRetentionPolicy.whenScaled", "Retain")
    }
}
