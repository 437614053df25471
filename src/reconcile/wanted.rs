//! What a run is to reach, and what the user has agreed that it may cost.

use std::collections::{BTreeMap, BTreeSet};

use super::losses::lost_count;
use super::moving::Moves;
use super::observed::Observed;
use super::record::Resize;
use super::step::{Cascade, Check};
use super::volumes::swap::Swap;
use super::{Consent, Discard, Runner, working};
use crate::data::{Text, Value};
use crate::k8s::ownership::Deployer;
use crate::k8s::{
    ApplyMode, Compared, Field, LiveSet, Meta, Retention, Revision, Selector, Server, StatefulSet,
    annotate, managed, marks,
};

#[derive(Clone, Debug)]
pub enum Wanted {
    Migrated(Box<Migration>),
    Deleted(Box<Deletion>),
    /// PVCs at the size of their template, and the StatefulSet as it is.
    Grown(Box<Migration>),
    Rolled(Box<Roll>),
    /// The StatefulSet as it is, with no trace of a run.
    Released(Release),
    /// Each PVC bound to its PV, and its pods ready.
    Restored(Vec<Swap>),
    /// These disks deleted.
    Discarded(Discard),
    /// Nothing that an interrupted swap holds is in the way of its namespace's deletion.
    Unblocked,
    /// No pod kept down by a run that has stopped. With `discards`, the new disks of its copy are gone too.
    SetAside {
        discards: bool,
    },
    /// PVCs guarded while a change is pending, and with no owner that the policy does not call for.
    Protected,
    /// That, and the other marks and the finalizer, as the controller keeps them at all times.
    Kept(Oversight),
    /// The pods of a deleted StatefulSet ended in order, and its finalizer released.
    Finalized(Oversight),
}

/// What the controller knows of a StatefulSet that the object does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Oversight {
    pub is_namespace_managed: bool,
    /// Whether the controller is being uninstalled.
    pub is_draining: bool,
}

impl Oversight {
    pub fn manages(self, set: &Meta) -> bool {
        managed::is_managed(&set.labels, self.is_namespace_managed)
    }

    /// Whether `set` should have the finalizer, for a delete that is yet to come.
    pub fn holds_deletes_of(self, set: &Meta) -> bool {
        self.manages(set) && managed::ends_in_order(set) && !self.is_draining
    }

    /// An uninstall lets a roll finish, and starts none.
    pub fn rolls(self, set: &Meta) -> bool {
        let may_roll = !self.is_draining || !set.annotations[marks::ROLLING].is_null();
        self.manages(set) && managed::rolls(set) && may_roll && !set.is_terminating
    }
}

#[derive(Clone, Debug)]
pub struct Migration {
    pub server: Server,
    pub start: Start,
    /// The StatefulSet that the change was judged against.
    pub before: LiveSet,
    pub deployer: Deployer,
    /// What the deployer is to have applied.
    pub manifest: Value,
    /// The manifest applied over `before`: what is written.
    pub object: Value,
    /// `object` as the server stores it.
    pub set: StatefulSet,
    /// Whether the plan said that it is deleted and created again.
    pub recreates: bool,
    /// The count to give it. `None` keeps whatever count it has.
    pub replicas: Option<i64>,
    /// The template on which a partition holds the lower pods.
    pub held: Option<Value>,
    /// Templates that pods have run on, those that ran longest first.
    pub revisions: Vec<Revision>,
    /// The revisions from before the first run at this change.
    pub proven: BTreeSet<Text>,
    /// A pod with no owner is this StatefulSet's if it matches one of these.
    pub selectors: Vec<Selector>,
    pub resizes: Vec<Resize>,
    pub moves: Moves,
    pub consent: Consent,
    /// The UIDs of the PVCs that are not guarded. The user has agreed to lose them, or nothing can
    /// doom them.
    pub unguarded: BTreeSet<Text>,
    /// The ordinals of the pods that were announced to restart.
    pub restarts: BTreeSet<i64>,
    /// Whether stskit may restart pods itself. It may not while their config is yet to come.
    pub may_restart: bool,
    /// The ordinals whose pods count as down while they are missing.
    pub members: BTreeSet<i64>,
    /// The UIDs of unready pods that hold up nothing.
    pub excused: BTreeSet<Text>,
    /// Whether it may read the disruption budgets that its evictions will meet.
    pub sees_budgets: bool,
    /// The object with the field managers that its fields go back to.
    pub heirs: Value,
    /// Of `before` and `set`. Each step up to the delete asks about these two again.
    pub compared: Compared,
}

/// Which object a migration expects to find.
#[derive(Clone, Debug)]
pub enum Start {
    /// This one, as it was when the plan was made.
    Live { uid: Text, set: StatefulSet },
    /// None: an earlier run has deleted it.
    Gap,
    /// The wanted one, which the server has taken.
    Written,
}

impl Migration {
    /// Takes `answer`, which the server made of the wanted object, as what is wanted. Admission
    /// webhooks and feature gates may have changed it in ways that no plan can foresee. From now on
    /// its count is an autoscaler's business.
    pub fn accept(&mut self, answer: &LiveSet) {
        (self.start, self.set, self.replicas) = (Start::Written, answer.set.clone(), None);
    }

    /// The count that the StatefulSet has, or had before it was deleted.
    pub fn present_count(&self, observed: &Observed) -> i64 {
        let count = match &observed.live {
            Some(live) => lost_count(observed, live, self.replicas).or(live.set.replicas()),
            None => observed.record().and_then(|record| record.replicas),
        };
        count.or(self.before.set.replicas()).unwrap_or_default()
    }

    /// The wanted StatefulSet if its ordinals have landed already, and else the one from before.
    pub(super) fn present_numbering(&self, observed: &Observed) -> &StatefulSet {
        let first = match &observed.live {
            Some(live) => Some(live.set.first_ordinal()),
            None => observed.record().and_then(|record| record.first_ordinal),
        };
        if first == Some(self.set.first_ordinal()) { &self.set } else { &self.before.set }
    }

    /// The count that it is to have.
    pub fn count(&self, observed: &Observed) -> i64 {
        self.replicas.unwrap_or_else(|| self.present_count(observed))
    }

    /// Whether stskit makes the deployer's server-side apply for it. The controller comes after that.
    pub(super) fn applies(&self, observed: &Observed) -> bool {
        self.deployer.mode == ApplyMode::Server && observed.runner == Runner::Person
    }

    /// The same from and to a StatefulSet with this retention policy.
    pub(super) fn under(&self, policy: Retention) -> Self {
        let mut it = self.clone();
        for object in [&mut it.before.object, &mut it.object] {
            Field::Retention.set(object, policy);
        }
        if Field::Retention.is_stated(&it.manifest) {
            Field::Retention.set(&mut it.manifest, policy);
        }
        Self { set: it.set.with(Field::Retention, policy), ..it }
    }

    /// The object to write now.
    pub fn body(&self, observed: &Observed) -> Value {
        let mut object = self.object.clone();
        // The note of a roll may have changed since the plan, and does not outlast its StatefulSet.
        let note = observed.live.as_ref().map(|live| live.meta.annotations[marks::ROLLING].clone());
        annotate(&mut object, marks::ROLLING, note.unwrap_or_default());
        annotate(&mut object, marks::WORKING, working::mark(observed, observed.rolling.is_some()));
        // A placeholder stays, for the server to refuse.
        if self.set.replicas().is_some() {
            Field::Replicas.set(&mut object, self.count(observed));
        }
        object
    }

    /// The StatefulSet that the run ends with, at the count that it is to have.
    pub fn target(&self, observed: &Observed) -> StatefulSet {
        self.set.scaled_to(self.count(observed))
    }
}

#[derive(Clone, Debug)]
pub struct Deletion {
    /// The StatefulSet to delete. It may be gone already.
    pub before: LiveSet,
    pub cascade: Cascade,
    /// To the PVCs that were named as going with it.
    pub consent: Consent,
    /// By UID, the names of the PVCs that were said to stay.
    pub kept: BTreeMap<Text, Text>,
    /// Whether the server allows guards.
    pub guards: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Release {
    /// The StatefulSet from before the run, whose managers get their fields back.
    pub before: Value,
    pub deployer: Deployer,
}

/// How the user wants pods replaced.
#[derive(Clone, Debug, Default)]
pub struct RollOptions {
    pub all: bool,
    pub last: Option<Selector>,
    pub by_zone: bool,
    pub check: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Roll {
    pub options: RollOptions,
    /// The revision that the pods are to be on.
    pub revision: Text,
    /// By ordinal, the UIDs of the pods that were announced, and of those that an earlier run took.
    pub pods: BTreeMap<i64, Text>,
    /// By node. Empty unless it goes by zone.
    pub zones: BTreeMap<Text, Text>,
    /// Whether the PVCs are guarded while pods go.
    pub guards: bool,
    pub consent: Consent,
    /// The check that has just succeeded.
    pub passed: Option<Check>,
}

impl Wanted {
    /// What is wanted instead, when this has to be given up. `None` if there is nothing to undo.
    pub fn given_up(&self) -> Option<Self> {
        let (before, deployer) = match self {
            Self::Migrated(migration) => (&migration.before.object, migration.deployer.clone()),
            Self::Deleted(deletion) => {
                (&deletion.before.object, Deployer::of(&deletion.before.object, None))
            }
            Self::Released(release) => (&release.before, release.deployer.clone()),
            Self::Grown(_)
            | Self::Rolled(_)
            | Self::Restored(_)
            | Self::Discarded(_)
            | Self::Unblocked
            | Self::SetAside { .. }
            | Self::Protected
            | Self::Kept(_)
            | Self::Finalized(_) => return None,
        };
        Some(Self::Released(Release { before: before.clone(), deployer }))
    }

    /// Takes note of a check that has succeeded, or with `None`, that time has passed since.
    pub fn note_check(&mut self, passed: Option<Check>) {
        if let Self::Rolled(roll) = self {
            roll.passed = passed;
        }
    }
}
