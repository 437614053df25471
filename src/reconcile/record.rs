//! What a run keeps in the cluster, because it cannot be observed.
//! Clusters store it: a name or a field here is part of the format in `docs/reference/formats.md`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::moving::Recopy;
use super::{Carrier, Consent, Runner};
use crate::data::{FieldPath, Text, Value};
use crate::k8s::{Field, LiveSet, Quantity, Selector, Status, deployers};

/// Of a migration or a delete that is under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub purpose: Purpose,
    pub runner: Runner,
    pub phase: Phase,
    /// The StatefulSet as its deployer last had it, with its status and its field managers.
    pub before: Value,
    /// Whether `before` lacks its pod template and its annotations.
    pub redacted: bool,
    /// The count that a successor must have. `None` where the pods are meant to stop.
    pub replicas: Option<i64>,
    /// The first ordinal that it has, or had when it was deleted. Format 1 does not say.
    pub first_ordinal: Option<i64>,
    /// The selector for which the run may have relabelled pods.
    pub selector: Value,
    pub resizes: Vec<Resize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Recopy>,
    /// The ordinals of the pods that the run restarts.
    pub restarts: BTreeSet<i64>,
    /// The revisions from before the first run. A pod that fails on another was broken by a run.
    pub proven: BTreeSet<Text>,
    #[serde(flatten)]
    pub consent: Consent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    Migrate,
    Delete,
}

/// How far a run has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// It has not begun to replace the StatefulSet, so a delete is someone else's.
    Preparing,
    /// It deletes the StatefulSet with this UID, or has.
    Replacing(Text),
    /// The controller has seen a successor to that. A delete of the successor is someone else's.
    Replaced(Text),
    /// The StatefulSet is as wanted, and pods have yet to restart.
    Restarting,
    /// Only waits are left.
    Finishing,
}

impl Phase {
    /// The UID of the StatefulSet that goes, until its successor is its deployer's.
    pub fn replaces(&self) -> Option<&Text> {
        match self {
            Self::Replacing(uid) | Self::Replaced(uid) => Some(uid),
            Self::Preparing | Self::Restarting | Self::Finishing => None,
        }
    }

    /// The same, if `live` has taken its place.
    pub fn predecessor_of(&self, live: &LiveSet) -> Option<&Text> {
        self.replaces().filter(|uid| **uid != live.meta.uid)
    }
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
    pub fn new(purpose: Purpose, phase: Phase, before: Value, count: Option<i64>) -> Self {
        Self {
            purpose,
            runner: Runner::Person,
            phase,
            proven: Status::of(&before).revisions(),
            before,
            redacted: false,
            replicas: count,
            first_ordinal: None,
            selector: Value::Null,
            resizes: Vec::new(),
            copies: Vec::new(),
            restarts: BTreeSet::new(),
            consent: Consent::default(),
        }
    }

    /// Whether a migration has come to its delete, and has yet to hand over the successor.
    pub fn is_replacing(&self) -> bool {
        self.purpose == Purpose::Migrate && self.phase.replaces().is_some()
    }

    /// Whether the run that wrote this still owes the cluster a StatefulSet.
    pub fn awaits_successor(&self) -> bool {
        self.purpose == Purpose::Migrate && matches!(self.phase, Phase::Replacing(_))
    }

    /// Without the parts of the StatefulSet that may hold a secret. The marks by which a deployer
    /// knows it as its own stay.
    pub fn redacted(&self) -> Self {
        let (mut before, annotations) =
            (self.before.clone(), FieldPath::of("metadata.annotations"));
        let mut claims = Field::Claims.of(&before).clone();
        claims.items_mut().iter_mut().for_each(|claim| claim.remove_at(&annotations));
        Field::Claims.set(&mut before, claims);
        Field::Template.set(&mut before, Value::Null);
        Field::PodLabels.set(&mut before, Field::PodLabels.of(&self.before));
        before.remove_at(&annotations);
        deployers::keep_marks(&self.before, &mut before);
        Self { before, redacted: true, ..self.clone() }
    }

    /// Many may read a PVC who may not read the StatefulSet or its pods.
    pub fn as_kept_by(&self, carrier: &Carrier) -> Cow<'_, Self> {
        match carrier {
            Carrier::Pvc(_) => Cow::Owned(self.redacted()),
            Carrier::Pod(_) | Carrier::Vault => Cow::Borrowed(self),
        }
    }

    /// The selectors that the pods may match by now.
    pub fn selectors(&self) -> Vec<Selector> {
        let stated = [Field::Selector.of(&self.before), &self.selector];
        stated.into_iter().filter(|selector| selector.has_children()).map(Selector::of).collect()
    }
}
