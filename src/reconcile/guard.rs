//! How PVCs are kept, whatever the timing.
//!
//! The garbage collector spares an object that has one living owner, so a PVC that owns itself
//! outlasts both a late sync that gives it a deleted owner and a deployer that scales its pod away.

use std::collections::BTreeSet;

use super::observed::{Carrier, Observed};
use super::record::Record;
use super::step::{Flow, Guard, HOLDS, Progress, PvcEdit, SetPatch, Stage, Write};
use crate::data::Text;
use crate::k8s::marks::{GUARD, VERSION};
use crate::k8s::ownership::Custody;
use crate::k8s::{LiveSet, Owner, Pvc, Retention, StatefulSet};

pub(super) fn mark(observed: &Observed) -> Text {
    smol_str::format_smolstr!("{VERSION}/{}", observed.id.name)
}

/// The PVCs that some migration or delete of this StatefulSet has guarded.
pub fn marked(observed: &Observed) -> impl Iterator<Item = &Pvc> {
    let mark = mark(observed);
    observed.pvcs.values().filter(move |pvc| pvc.meta.annotations[GUARD] == *mark)
}

/// Whether a run has left anything of its own in the cluster.
pub fn is_unfinished(observed: &Observed) -> bool {
    observed.record().is_some()
        || marked(observed).next().is_some()
        || observed.live.as_ref().is_some_and(|live| live.custody != Custody::Deployer)
}

/// Every PVC that the StatefulSet, in any of these forms, could take with it.
pub fn at_stake<'o>(observed: &'o Observed, sets: &[&StatefulSet]) -> Vec<&'o Pvc> {
    let mut pvcs = observed.pvcs_of(sets);
    if pvcs.len() == observed.pvcs.len() {
        return pvcs;
    }
    let named: BTreeSet<&Text> = pvcs.iter().map(|pvc| &pvc.meta.name).collect();
    let is_owned = |pvc: &&Pvc| pvc.meta.owners.iter().any(|o| is_ours(observed, pvc, o));
    pvcs.extend(
        observed.pvcs.values().filter(|pvc| !named.contains(&pvc.meta.name)).filter(is_owned),
    );
    pvcs
}

/// Whether the controller may have put `owner` there: it names the StatefulSet or the PVC's pod.
fn is_ours(observed: &Observed, pvc: &Pvc, owner: &Owner) -> bool {
    owner.is(Owner::STATEFUL_SET, &observed.id.name)
        || pvc.ordinal().is_some_and(|ordinal| owner.is(Owner::POD, &observed.pod_name(ordinal)))
}

/// The edit that guards `pvc`, unless it is guarded or beyond help.
pub fn raise(observed: &Observed, pvc: &Pvc) -> Option<Guard> {
    raise_as(pvc, &mark(observed))
}

pub(super) fn raise_as(pvc: &Pvc, mark: &str) -> Option<Guard> {
    let owns_itself = pvc.owns_itself();
    if pvc.meta.is_terminating || (owns_itself && pvc.meta.annotations[GUARD] == *mark) {
        return None;
    }
    let itself = (!owns_itself).then(|| Owner::new(Owner::PVC, &pvc.meta));
    Some(Guard {
        mark: Some(mark.into()),
        owners: pvc.meta.owners.iter().cloned().chain(itself).collect(),
    })
}

/// The edit that lifts the guard of `pvc`, and takes away each owner that is gone or going.
pub(super) fn lift(observed: &Observed, pvc: &Pvc) -> Guard {
    let rightful = observed.live.as_ref().filter(|live| live.set.retention().deletes_when_deleted);
    let stays = |owner: &&Owner| {
        rightful.is_some_and(|live| owner.uid() == live.meta.uid)
            || (owner.uid() != pvc.meta.uid && !is_ours(observed, pvc, owner))
    };
    Guard { mark: None, owners: pvc.meta.owners.iter().filter(stays).cloned().collect() }
}

/// Every PVC of `pvcs` is guarded, but for the `unguarded`.
pub(super) fn guarded(observed: &Observed, pvcs: &[&Pvc], unguarded: &BTreeSet<Text>) -> Flow {
    let due = pvcs.iter().filter(|pvc| !unguarded.contains(&pvc.meta.name));
    let edits = due.filter_map(|pvc| Some(raise(observed, pvc)?.on(pvc)));
    edited(Stage::Guard, edits.collect())
}

pub(super) fn edited(stage: Stage, edits: Vec<PvcEdit>) -> Flow {
    if edits.is_empty() { HOLDS } else { stage.write(Write::Pvcs(edits)) }
}

/// Whether a plain delete of `live` destroys `pvc`. An unfinished run's guard stays until the end.
pub fn goes_with(observed: &Observed, live: &LiveSet, pvc: &Pvc) -> bool {
    let is_in_use =
        pvc.ordinal().is_some_and(|n| live.set.wants(n) || observed.pods.contains_key(&n));
    live.set.retention().deletes_when_deleted
        && !pvc.owns_itself()
        && (is_in_use || pvc.meta.is_owned_by(&live.meta.uid))
}

/// Whether the controller is yet to end this PVC's pod, and will first make it the PVC's owner.
pub fn is_being_scaled_away(observed: &Observed, set: &StatefulSet, pvc: &Pvc) -> bool {
    set.retention().deletes_when_scaled
        && pvc.ordinal().is_some_and(|n| observed.pods.contains_key(&n) && !set.wants(n))
}

/// No guard is left that can safely go. Any StatefulSet that is there must be settled, so that no
/// sync is in flight that would doom a PVC afterwards.
pub(super) fn lifted(observed: &Observed, stage: Stage) -> Flow {
    let is_needed = |pvc: &Pvc| {
        let (Some(live), Some(ordinal)) = (&observed.live, pvc.ordinal()) else { return false };
        let is_restarting = observed.record().is_some_and(|it| it.restarts.contains(&ordinal))
            && observed.pods.get(&ordinal).is_some_and(|pod| pod.meta.is_terminating);
        is_restarting || is_being_scaled_away(observed, &live.set, pvc)
    };
    let edits = marked(observed).filter(|pvc| !is_needed(pvc));
    edited(stage, edits.map(|pvc| lift(observed, pvc).on(pvc)).collect())
}

/// No guard is left at all.
pub(super) fn all_lifted(observed: &Observed) -> Flow {
    lifted(observed, Stage::Tidy)?;
    let Some(pvc) = marked(observed).next() else { return HOLDS };
    let pod = observed.pod_name(pvc.ordinal().unwrap_or_default());
    let total = observed.pvcs.len();
    Stage::Tidy.wait_counting(
        format!("pod {pod} to end, so that PVC {} need not go with it", pvc.meta.name),
        Progress { done: total - marked(observed).count(), total, noun: "PVCs" },
    )
}

/// The controller has seen the present spec of `live`.
pub(super) fn settled(live: &LiveSet, stage: Stage) -> Flow {
    if live.is_settled() {
        return HOLDS;
    }
    stage.wait(format!("the controller to see the change to StatefulSet {}", live.meta.name))
}

/// `live` deletes PVCs only where `allowed` does, and the controller knows. A guard cannot cover a
/// PVC that a sync in flight has yet to create.
pub(super) fn disarmed(live: &LiveSet, allowed: Retention, stage: Stage) -> Flow {
    let armed = live.set.retention();
    let safe = Retention {
        deletes_when_deleted: armed.deletes_when_deleted && allowed.deletes_when_deleted,
        deletes_when_scaled: armed.deletes_when_scaled && allowed.deletes_when_scaled,
    };
    if safe != armed {
        stage.write(Write::Patch(SetPatch::Retention(safe)))?;
    }
    settled(live, stage)
}

/// One PVC is enough, as it is guarded. A pod can go at any time, so without a PVC all carry it.
pub fn carriers(observed: &Observed, pvcs: &[&Pvc], unguarded: &BTreeSet<Text>) -> Vec<Carrier> {
    let lasting = pvcs.iter().filter(|pvc| !pvc.meta.is_terminating);
    match lasting.min_by_key(|pvc| unguarded.contains(&pvc.meta.name)) {
        Some(pvc) => vec![Carrier::Pvc(pvc.meta.name.clone())],
        None => {
            let pods = observed.pods.iter().filter(|(_, pod)| !pod.meta.is_terminating);
            pods.map(|(ordinal, _)| Carrier::Pod(*ordinal)).collect()
        }
    }
}

/// `carriers`, and all that carry a record already, carry this one. A vault gets it first.
pub(super) fn recorded(
    observed: &Observed,
    record: Record,
    carriers: Vec<Carrier>,
    stage: Stage,
) -> Flow {
    let all: BTreeSet<Carrier> = observed.records.keys().cloned().chain(carriers).collect();
    let mut stale: Vec<Carrier> =
        all.into_iter().filter(|carrier| observed.records.get(carrier) != Some(&record)).collect();
    if stale.contains(&Carrier::Vault) {
        stale = vec![Carrier::Vault];
    }
    if stale.is_empty() { HOLDS } else { stage.write(Write::Record(stale, Some(record.into()))) }
}

/// No record is left. A vault loses its own last, as only that brings the controller back.
pub(super) fn forgotten(observed: &Observed) -> Flow {
    let mut carriers: Vec<Carrier> = observed.records.keys().cloned().collect();
    if carriers.len() > 1 {
        carriers.retain(|carrier| *carrier != Carrier::Vault);
    }
    if carriers.is_empty() { HOLDS } else { Stage::Tidy.write(Write::Record(carriers, None)) }
}
