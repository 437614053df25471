//! Where a migration stands, by what is observed.

use crate::data::{FieldPath, listing};
use crate::k8s::ownership::Custody;
use crate::k8s::{self, Field, LiveSet, StatefulSet};
use crate::reconcile::{Migration, Observed, Record, Runner, Start, needs_shelter, pods};

pub(super) enum State<'o> {
    /// It differs in a field that cannot change, cannot replace a pod that it has lost, or has a
    /// status that is not its own.
    MustGo(&'o LiveSet),
    Going(&'o LiveSet),
    /// There is no StatefulSet.
    Gap,
    /// It differs only in fields that can change.
    MustChange(&'o LiveSet),
    /// The object is as wanted. Its managers, pods and PVCs may not be yet.
    Arrived(&'o LiveSet),
    /// Someone else has done this to it, so the plan no longer holds.
    Overtaken(String),
}

pub(super) fn state<'o>(observed: &'o Observed, migration: &Migration) -> State<'o> {
    let Some(live) = &observed.live else {
        return if is_our_gap(observed, migration) {
            State::Gap
        } else {
            State::Overtaken("deleted".into())
        };
    };
    if live.meta.is_terminating {
        return State::Going(live);
    }
    let differences = differences(migration, live);
    if !differences.is_empty()
        && let Some(how) = interference(migration, live)
    {
        return State::Overtaken(how);
    }
    if needs_shelter(observed, migration)
        || has_inherited_status(observed, migration, live)
        || differences.iter().any(|path| k8s::is_immutable(path, &migration.server))
    {
        State::MustGo(live)
    } else if differences.is_empty() {
        State::Arrived(live)
    } else {
        State::MustChange(live)
    }
}

/// The controller's last write for the deleted object can land on its successor, with a generation
/// that is yet to come. That stays until a pod changes, and until then Flux never calls it healthy.
fn has_inherited_status(observed: &Observed, migration: &Migration, live: &LiveSet) -> bool {
    live.status.observed_generation > live.generation
        && migration.restarts.is_empty()
        && observed.record().is_some_and(Record::is_replacing)
}

/// Whether the StatefulSet is gone by this run's doing, or by that of the run that it finishes.
fn is_our_gap(observed: &Observed, migration: &Migration) -> bool {
    match (observed.record(), &migration.start) {
        (Some(record), _) => record.awaits_successor(),
        (None, Start::Gap) => true,
        (None, Start::Written) => false,
        // With nothing to carry it, there is no record.
        (None, Start::Live { .. }) => {
            migration.recreates
                && observed.runner == Runner::Person
                && migration.at_stake(observed).iter().all(|pvc| pvc.meta.is_terminating)
                && pods::running(observed).next().is_none()
        }
    }
}

/// The StatefulSet as it was planned against, if `live` still is that object.
pub(super) fn original<'m>(migration: &'m Migration, live: &LiveSet) -> Option<&'m StatefulSet> {
    match &migration.start {
        Start::Live { uid, set } if *uid == live.meta.uid => Some(set),
        _ => None,
    }
}

/// The fields in which `live` is not as wanted. Once the wanted object is there, its count and its
/// metadata are for others to change.
fn differences(migration: &Migration, live: &LiveSet) -> Vec<FieldPath> {
    let original = original(migration, live);
    let is_count_ours = migration.replicas.is_some()
        && original.is_some_and(|set| set.replicas() == live.set.replicas());
    let paths = migration.compared.paths(&live.set, &migration.set).into_iter();
    paths
        .filter(|path| {
            if Field::Replicas.holds(path) {
                is_count_ours
            } else {
                original.is_some() || path.is_under("spec")
            }
        })
        .collect()
}

/// What someone else has done to `live`, which is not as wanted.
fn interference(migration: &Migration, live: &LiveSet) -> Option<String> {
    let Some(original) = original(migration, live) else {
        let how =
            if matches!(migration.start, Start::Written) { "changed" } else { "created another" };
        return (live.custody == Custody::Deployer).then(|| how.into());
    };
    // Writing the wanted count over a higher one would stop pods that nobody announced.
    let ceiling = migration.replicas.max(migration.before.set.replicas());
    let is_harmless = |path: &FieldPath| {
        Field::Replicas.holds(path)
            && (migration.replicas.is_none() || live.set.replicas() <= ceiling)
    };
    let mut changed: Vec<FieldPath> =
        k8s::changes(original, &live.set).into_iter().map(|change| change.path).collect();
    changed.retain(|path| !is_harmless(path));
    (!changed.is_empty()).then(|| format!("changed {} of", listing(changed)))
}
