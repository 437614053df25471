//! Who takes the steps. A person and the controller never work on one StatefulSet at once: each
//! writes its record before all else, and stops at the sight of the other's.

use super::observed::Observed;
use super::record::Record;
use super::wanted::Wanted;
use crate::k8s::{managed, marks};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Person,
    /// A person who has chosen to finish what the controller began.
    Heir,
    Controller,
}

/// Whether the controller has begun a migration, and not finished it.
pub fn is_controllers(observed: &Observed) -> bool {
    observed.records.values().any(|record| record.mandate.is_some())
}

impl Runner {
    pub fn of(observed: &Observed) -> Self {
        match observed.vault {
            Some(_) => Self::Controller,
            None if is_controllers(observed) => Self::Heir,
            None => Self::Person,
        }
    }

    /// Why it must stop here, and leave all as it is.
    pub fn must_yield(self, observed: &Observed, wanted: &Wanted) -> Option<String> {
        match (self, wanted) {
            (Self::Person, Wanted::Migrated(_) | Wanted::Deleted(_) | Wanted::Released(_)) => {
                let id = &observed.id;
                is_controllers(observed)
                    .then(|| format!("the controller has begun to change StatefulSet {id}"))
            }
            (Self::Person | Self::Heir, _) | (Self::Controller, Wanted::Finalized(_)) => None,
            (Self::Controller, _) => Self::holds_up_the_controller(observed)
                .or_else(|| is_superseded(observed, wanted).then(|| "the task has changed".into())),
        }
    }

    /// Why the controller may start no step.
    pub fn holds_up_the_controller(observed: &Observed) -> Option<String> {
        let staying = observed.live.as_ref().filter(|live| !live.meta.is_terminating);
        if staying.is_some_and(|live| managed::is_paused(&live.meta)) {
            return Some(format!("it is paused; remove the annotation {}", managed::PAUSED));
        }
        observed.records.values().any(|record| record.mandate.is_none()).then(|| {
            "a `stskit migrate` or `stskit delete` is under way, or was interrupted; finish that first"
                .into()
        })
    }
}

/// Whether someone has asked the controller for something else since it planned `wanted`.
fn is_superseded(observed: &Observed, wanted: &Wanted) -> bool {
    let Some(live) = &observed.live else { return false };
    match wanted {
        Wanted::Migrated(_) if live.meta.is_terminating => {
            !observed.record().is_some_and(Record::awaits_successor)
        }
        Wanted::Migrated(migration) => {
            let pending = &live.meta.annotations[marks::PENDING];
            let before = &migration.before;
            // The last write wins, and so does a scale over the count that is pending.
            let is_rescaled =
                migration.replicas.is_some() && live.set.replicas() != before.set.replicas();
            !pending.is_null()
                && (is_rescaled || *pending != before.meta.annotations[marks::PENDING])
        }
        Wanted::Rolled(roll) => {
            !managed::rolls(&live.meta)
                || managed::label(&live.meta.labels) == Some(false)
                || managed::rolls_by_zone(&live.meta) != roll.options.by_zone
                || managed::rolls_last(&live.meta) != Ok(roll.options.last.clone())
        }
        _ => false,
    }
}
