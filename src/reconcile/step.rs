//! What the reconciler can ask for.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::SystemTime;

use super::observed::Carrier;
use super::record::{Record, Rolling};
use super::storage::StorageEdit;
use crate::data::{Text, Value, object};
use crate::k8s::{Field, Owner, Pvc, Quantity, Retention, claim_patch, marks};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Write(Stage, Write),
    Wait(Stage, Wait),
    /// Run the user's command, and tell the roll if it succeeds.
    Check(Check),
    Stop(Stop),
    /// What was observed is what is wanted.
    Done,
}

/// The part of a run that a step belongs to, as people are told of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// Before anything is changed.
    Await,
    Rescale,
    /// The PVCs of a takeover are created.
    Reserve,
    Guard,
    /// The new disks of a copy are made and tried. A run that stops here takes all back.
    Check,
    Resize,
    /// The workload whose disks are taken over ends.
    Vacate,
    Apply,
    Recreate,
    Terminate,
    Delete,
    Release,
    Restart,
    Rollout,
    /// The pods' turns in a copy.
    Move,
    Growth,
    /// The four parts of a swap.
    Retain,
    Hold,
    Bind,
    Start,
    Discard,
    /// The last writes, which only remove stskit's own marks.
    Tidy,
}

/// Each is pinned to the object as it was observed, so a write on a stale view is refused.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// With no record, the carriers lose theirs.
    Record(Vec<Carrier>, Option<Box<Record>>),
    Pvcs(Vec<PvcEdit>),
    Dependents(Vec<(Dependent, Ownership)>),
    /// By ordinal, the labels to set. A null removes one.
    Relabel(BTreeMap<i64, Value>),
    Patch(SetPatch),
    Create(Value),
    /// Creates a stand-in, under which no pod restarts.
    CreateInterim(Value),
    Replace(Value),
    /// A forced server-side apply. The plan has shown each conflict.
    Apply {
        manifest: Value,
        manager: Text,
    },
    /// Sets `managedFields`.
    HandBack(Value),
    Delete(Cascade),
    /// Restarts a pod, as far as disruption budgets allow.
    Evict(i64),
    /// Ends a pod that the StatefulSet no longer wants.
    DeletePod(i64),
    /// Sets or removes the StatefulSet's note of a roll, and with it the mark that it is at work.
    Note(Option<Box<Rolling>>),
    /// Evicts a pod, if it has not changed since it was seen.
    Take(i64),
    /// The same for one that is down, and so is deleted if a disruption budget refuses.
    Revive(i64),
    /// Adds or removes the finalizer that keeps a pod down until its disk has grown.
    Hold(i64, bool),
    /// Changes a pod that has its turn, so that no eviction on its way can still take it.
    Spare(i64),
    /// Sets or removes a mark whose only use is that Kubernetes syncs the StatefulSet.
    Wake(Option<Text>),
    /// Sets or removes another of stskit's annotations on the StatefulSet.
    Annotate(&'static str, Option<Text>),
    /// Sets the StatefulSet's finalizers.
    Finalizers(Vec<Text>),
    Storage(Vec<StorageEdit>),
    /// One that was decided on the observation of the predecessor, and is to its objects.
    Predecessor(Box<Write>),
}

impl Write {
    /// Whether it writes the wanted object, so that its answer is for `Migration::accept`.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Create(_) | Self::Replace(_) | Self::Apply { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cascade {
    /// The pods stop first, highest ordinal first.
    Ordered,
    Orphan,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PvcEdit {
    pub name: Text,
    pub ownership: Option<Ownership>,
    pub size: Option<Quantity>,
    pub attributes_class: Option<Text>,
}

impl PvcEdit {
    pub fn resizes(&self) -> bool {
        self.size.is_some() || self.attributes_class.is_some()
    }

    /// As a JSON merge patch.
    pub fn body(&self) -> Value {
        let mut patch = claim_patch(self.size, self.attributes_class.as_deref());
        if let Some(ownership) = &self.ownership {
            patch.set("metadata", ownership.metadata());
        }
        patch
    }
}

/// The owners that an object is to have, and the annotations that go with them.
#[derive(Clone, Debug, PartialEq)]
pub struct Ownership {
    /// As a JSON merge patch. Null for none.
    pub annotations: Value,
    pub owners: Vec<Owner>,
}

impl Ownership {
    pub fn on(self, pvc: &Pvc) -> PvcEdit {
        PvcEdit { name: pvc.meta.name.clone(), ownership: Some(self), ..PvcEdit::default() }
    }

    pub fn raises_guard(&self) -> bool {
        !self.annotations[marks::GUARD].is_null()
    }

    pub fn lifts_guard(&self) -> bool {
        self.annotations.get(marks::GUARD).is_some_and(Value::is_null)
    }

    /// As a JSON merge patch.
    pub fn metadata(&self) -> Value {
        let mut metadata = object! { "ownerReferences" => Value::from_iter(&self.owners) };
        metadata.merge_flat(&object! { "annotations" => &self.annotations });
        metadata
    }
}

/// Something other than a PVC that a StatefulSet owns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependent {
    Pod(i64),
    /// `resource` is its kind as RBAC names it.
    Other {
        resource: &'static str,
        name: Text,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum SetPatch {
    /// Only to undo what a run of format 1 did.
    Retention(Retention),
    Scale(i64),
}

impl SetPatch {
    /// As a JSON merge patch.
    pub fn body(&self) -> Value {
        match self {
            Self::Retention(retention) => Field::Retention.patch(*retention),
            Self::Scale(count) => Field::Replicas.patch(*count),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub command: String,
    /// The ordinal of the pod that goes next, or that went last.
    pub ordinal: i64,
    pub is_final: bool,
    /// The UID of each pod, and since when it is ready. A success counts only while these stay.
    pub pods: Vec<(Text, Option<SystemTime>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    /// Completes "waiting for".
    pub on: String,
    pub progress: Option<Progress>,
    /// For a copy, its bytes, its rate and the time left. People are told this in place of `progress`.
    pub pace: Option<Text>,
}

impl Wait {
    pub fn new(on: impl Into<String>, progress: Option<Progress>) -> Self {
        Self { on: on.into(), progress, pace: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
    pub noun: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// Someone else's change has voided the plan. The run is given up.
    Overtaken(String),
    /// The cluster will not get there. The run stays unfinished, for a correction to take over.
    Failed(String),
    /// It has done all that it may, and that is not all that was wanted.
    Incomplete(String),
}

/// A part of a decision: it breaks with a step, or continues if its part is as wanted. So a
/// function of parts joined by `?` reads as the order in which things must hold.
pub(super) type Flow = ControlFlow<Step>;
pub(super) const HOLDS: Flow = ControlFlow::Continue(());

impl Stage {
    pub(super) fn write(self, write: Write) -> Flow {
        ControlFlow::Break(Step::Write(self, write))
    }

    pub(super) fn wait(self, on: impl Into<String>) -> Flow {
        ControlFlow::Break(Step::Wait(self, Wait::new(on, None)))
    }

    pub(super) fn wait_counting(self, on: String, progress: Progress) -> Flow {
        ControlFlow::Break(Step::Wait(self, Wait::new(on, Some(progress))))
    }
}

pub(super) fn overtaken(how: impl Into<String>) -> Flow {
    ControlFlow::Break(Step::Stop(Stop::Overtaken(how.into())))
}

pub(super) fn incomplete(what: String) -> Flow {
    ControlFlow::Break(Step::Stop(Stop::Incomplete(what)))
}

pub(super) fn failed(why: String) -> Flow {
    ControlFlow::Break(Step::Stop(Stop::Failed(why)))
}
