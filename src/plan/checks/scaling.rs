//! Which pods stop for good, and what becomes of their PVCs.

use std::collections::BTreeSet;
use std::ops::Range;

use super::case::Case;
use crate::data::{Text, listing};
use crate::k8s::{Field, Id};
use crate::plan::risk::{Concern, Risk};
use crate::reconcile::{Migration, Observed, guard};

/// The PVCs that `whenScaled: Delete` destroys. A scale-down that is under way counts only where a
/// run would have a hand in it, and not for PVCs that an unfinished one is keeping.
pub(in crate::plan) fn doomed(
    observed: &Observed,
    migration: &Migration,
    needs_a_run: bool,
) -> BTreeSet<Text> {
    let (old, new) = (&migration.before.set, migration.target(observed));
    if !new.retention().deletes_when_scaled {
        return BTreeSet::new();
    }
    let kept: BTreeSet<&Text> = guard::marked(observed).map(|pvc| &pvc.meta.name).collect();
    let mut pvcs = observed.pvcs_of(&[&new]);
    pvcs.retain(|pvc| {
        let is_dropped = pvc.ordinal().is_some_and(|n| old.wants(n) && !new.wants(n));
        let is_under_way =
            guard::is_being_scaled_away(observed, &new, pvc) && !kept.contains(&pvc.meta.name);
        is_dropped || (needs_a_run && is_under_way)
    });
    pvcs.into_iter().map(|pvc| pvc.meta.name.clone()).collect()
}

fn destroys(case: &Case<'_>) -> bool {
    case.asked.set.retention().deletes_when_scaled && !case.old().claims().is_empty()
}

pub(super) fn count(case: &Case<'_>) -> Vec<Concern> {
    if Field::Replicas.is_stated(&case.asked.manifest) {
        return Vec::new();
    }
    let concern = if case.asked.recreates && case.asked.keeps_count {
        let loss = if destroys(case) { " and delete the other PVCs" } else { "" };
        Risk::ReplicasOmitted.because(format!(
            "Created from the manifest alone, it would scale to 1{loss}. The steps carry the live count over."
        ))
    } else if case.asked.changes_field(Field::Replicas) {
        Risk::ReplicasDropped.because(format!(
            "Without `replicas`, the apply scales it from {} to 1. Keep the field, or first hand it to the autoscaler.",
            Field::Replicas.of(case.old()).bare()
        ))
    } else {
        return Vec::new();
    };
    vec![concern]
}

pub(super) fn to_zero(case: &Case<'_>) -> Vec<Concern> {
    let stops = case.asked.set.replicas() == Some(0) && case.old().replicas() != Some(0);
    Vec::from_iter(
        stops.then(|| Risk::ScalesToZero.because("With `replicas: 0`, every pod stops.")),
    )
}

pub(super) fn claims(case: &Case<'_>) -> Vec<Concern> {
    let new = &case.asked.set;
    let is_unknown = case.observed.ordinals(case.old()).is_none() || new.replicas().is_none();
    let may_shrink =
        [Field::Replicas, Field::Ordinals].iter().any(|field| case.asked.changes_field(*field));
    let message = if !case.doomed.is_empty() {
        let names = case.doomed.iter().map(Text::as_str);
        // Whoever agrees to lose real PVCs must have seen every name.
        let names = if case.observed.is_live() {
            names.collect::<Vec<_>>().join(", ")
        } else {
            listing(names)
        };
        format!("With `whenScaled: Delete`, scaling down destroys the PVCs {names}.")
    } else if destroys(case) && is_unknown && may_shrink {
        format!(
            "With `whenScaled: Delete`, the PVCs of any pods beyond the new count of {} are destroyed. \
             `plan --live` knows whether there are any.",
            Field::Replicas.of(new).bare()
        )
    } else {
        return Vec::new();
    };
    vec![Risk::ScaleDownDeletesClaims.because(message)]
}

pub(super) fn ordinals(case: &Case<'_>) -> Vec<Concern> {
    let (old, new) = (case.old(), &case.asked.set);
    let shifts = match (case.observed.ordinals(old), new.ordinals()) {
        (Some(before), Some(after)) => {
            let sticks_out = |a: &Range<i64>, b: &Range<i64>| {
                !a.is_empty() && (a.start < b.start || a.end > b.end)
            };
            sticks_out(&before, &after) && sticks_out(&after, &before)
        }
        _ => true,
    };
    Vec::from_iter((old.first_ordinal() != new.first_ordinal() && shifts && !old.claims().is_empty()).then(|| {
        Risk::EmptyDisks.because(
            "With another `ordinals.start`, pods stop and others start under new names, on new, empty disks.",
        )
    }))
}

pub(in crate::plan) fn renamed(old: &Id, new: &Id) -> Concern {
    Risk::EmptyDisks.because(format!(
        "{new} looks like {old} under another name. PVCs are found by name and namespace, so its pods would \
         start on new, empty disks. Keep the old name, or copy the data first."
    ))
}
