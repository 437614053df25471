//! What a run keeps in the cluster, because it cannot be observed.
//! Clusters store it: a name or a field here is part of the format in `docs/reference/formats.md`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::data::{Text, Value};
use crate::k8s::{Field, Quantity, Selector, Status};

/// Of a StatefulSet that is about to go. It is kept on a PVC, or on the pods, and by the
/// controller in its vault too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub purpose: Purpose,
    /// The StatefulSet as its deployer last had it, with its status and its field managers.
    pub before: Value,
    /// The UID of the StatefulSet that the run deletes. `None` once its successor stands, and
    /// in the controller's record until it is about to delete.
    pub replaces: Option<Text>,
    /// The count that a successor must have. `None` where the pods are meant to stop.
    pub replicas: Option<i64>,
    /// The selector for which the run may have relabelled pods.
    pub selector: Value,
    pub resizes: Vec<Resize>,
    /// The ordinals of the pods that the run restarts.
    pub restarts: BTreeSet<i64>,
    /// The revisions from before the first run. A pod that fails on another was broken by a run.
    pub proven: BTreeSet<Text>,
    /// Only in a record of the controller's: the risks that were acknowledged for its run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mandate: Option<Vec<String>>,
    /// Whether the controller has seen a successor. A delete of that is someone else's, and stands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub succeeded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    Migrate,
    Delete,
}

/// What the PVCs of one claim template are to become.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resize {
    pub claim: Text,
    pub size: Option<Quantity>,
    pub attributes_class: Option<Text>,
    /// The PVCs whose request comes down to `size`, which their volumes have not reached.
    pub lowered: BTreeSet<Text>,
    /// The PVCs that stay as they are.
    pub left: BTreeSet<Text>,
}

/// Of a roll. It is kept on the StatefulSet, where only one of two writes at once can land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rolling {
    pub revision: Text,
    /// Whether the pods go although they are on that revision.
    pub all: bool,
    /// By ordinal, the UIDs of the pods that go. Under another UID, a pod has been replaced.
    pub pods: BTreeMap<i64, Text>,
    pub turn: Turn,
    /// The ordinals that were taken since all were last up, and their zone.
    pub away: BTreeSet<i64>,
    pub zone: Option<Text>,
    /// Whether a pod has come back ready.
    pub proven: bool,
}

/// The one pod that may be evicted, and only as it was at this version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub ordinal: i64,
    pub uid: Text,
    pub resource_version: Text,
}

impl Record {
    pub fn new(
        purpose: Purpose,
        before: Value,
        replaces: Option<Text>,
        count: Option<i64>,
    ) -> Self {
        Self {
            purpose,
            proven: Status::of(&before).revisions(),
            before,
            replaces,
            replicas: count,
            selector: Value::Null,
            resizes: Vec::new(),
            restarts: BTreeSet::new(),
            mandate: None,
            succeeded: false,
        }
    }

    /// Whether the run that wrote this still owes the cluster a StatefulSet.
    pub fn awaits_successor(&self) -> bool {
        self.purpose == Purpose::Migrate && self.replaces.is_some() && !self.succeeded
    }

    /// The selectors that the pods may match by now.
    pub fn selectors(&self) -> Vec<Selector> {
        let stated = [Field::Selector.of(&self.before), &self.selector];
        stated.into_iter().filter(|selector| selector.has_children()).map(Selector::of).collect()
    }
}
