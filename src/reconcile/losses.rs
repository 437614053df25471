//! What a StatefulSet has lost to an unfinished run, and must get back.

use super::observed::Observed;
use crate::k8s::marks::PENDING;
use crate::k8s::ownership::{Custody, has_default_count};
use crate::k8s::{LiveSet, Meta, Retention};

/// The count that `live` should have, if a deployer has created it in the gap from a manifest with
/// no count, and nobody has scaled it since. `stated` is the count of the wanted manifest.
pub fn lost_count(observed: &Observed, live: &LiveSet, stated: Option<i64>) -> Option<i64> {
    let record = observed.record()?;
    let is_usurper = record.replaces.as_ref().is_some_and(|uid| *uid != live.meta.uid)
        && !matches!(live.custody, Custody::Created { .. });
    let is_defaulted =
        (live.generation == 1 && live.set.replicas() == Some(1)) || has_default_count(&live.object);
    if !is_usurper || !is_defaulted {
        return None;
    }
    let count = record.replicas?.min(stated.unwrap_or(i64::MAX));
    (count != 1).then_some(count)
}

/// The retention policy that `live` had, if a run has since turned it off.
pub fn lost_policy(observed: &Observed, live: &LiveSet) -> Option<Retention> {
    let record = observed.record().filter(|r| r.replaces.as_ref() == Some(&live.meta.uid))?;
    // An apply that has since taken the place of the controller's task has set `Delete` again if it
    // wants that. One that wants `Retain` has left no trace, and must not be undone.
    let recorded = Meta::of(&record.before);
    let is_superseded = record.mandate.is_some()
        && recorded.uid == live.meta.uid
        && recorded.annotations[PENDING] != live.meta.annotations[PENDING];
    let before = Retention::of(&record.before);
    (live.custody != Custody::Deployer && before != live.set.retention() && !is_superseded)
        .then_some(before)
}
