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

fn mark(observed: &Observed) -> Text {
    smol_str::format_smolstr!("{VERSION}/{}", observed.id.name)
}

/// The PVCs that some run on this StatefulSet has guarded.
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
    let (mark, owns_itself) = (mark(observed), pvc.meta.is_owned_by(&pvc.meta.uid));
    if pvc.meta.is_terminating || (owns_itself && pvc.meta.annotations[GUARD] == *mark) {
        return None;
    }
    let itself = (!owns_itself).then(|| Owner::new(Owner::PVC, &pvc.meta));
    Some(Guard {
        mark: Some(mark),
        owners: pvc.meta.owners.iter().cloned().chain(itself).collect(),
    })
}

/// Every PVC of `pvcs` is guarded, but for the `unguarded`.
pub(super) fn guarded(observed: &Observed, pvcs: &[&Pvc], unguarded: &BTreeSet<Text>) -> Flow {
    let edits = pvcs.iter().filter(|pvc| !unguarded.contains(&pvc.meta.name)).filter_map(|pvc| {
        let guard = Some(raise(observed, pvc)?);
        Some(PvcEdit { name: pvc.meta.name.clone(), guard, ..PvcEdit::default() })
    });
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
        && !pvc.meta.is_owned_by(&pvc.meta.uid)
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
    let live = observed.live.as_ref();
    let is_needed =
        |pvc: &Pvc| live.is_some_and(|live| is_being_scaled_away(observed, &live.set, pvc));
    let rightful = live.filter(|live| live.set.retention().deletes_when_deleted);
    let edits = marked(observed).filter(|pvc| !is_needed(pvc)).map(|pvc| {
        let stays = |owner: &&Owner| {
            rightful.is_some_and(|live| owner.uid() == live.meta.uid)
                || (owner.uid() != pvc.meta.uid && !is_ours(observed, pvc, owner))
        };
        let owners = pvc.meta.owners.iter().filter(stays).cloned().collect();
        let guard = Some(Guard { mark: None, owners });
        PvcEdit { name: pvc.meta.name.clone(), guard, ..PvcEdit::default() }
    });
    edited(stage, edits.collect())
}

/// No guard is left at all.
pub(super) fn all_lifted(observed: &Observed) -> Flow {
    lifted(observed, Stage::Tidy)?;
    let Some(pvc) = marked(observed).next() else { return HOLDS };
    let pod = observed.pod_name(pvc.ordinal().unwrap_or_default());
    let total = observed.pvcs.len();
    Stage::Tidy.wait_counting(
        format!("pod {pod} to be scaled away, so that PVC {} need not go with it", pvc.meta.name),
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

/// `carriers`, and all that carry a record already, carry this one.
pub(super) fn recorded(
    observed: &Observed,
    record: Record,
    carriers: Vec<Carrier>,
    stage: Stage,
) -> Flow {
    let all: BTreeSet<Carrier> = observed.records.keys().cloned().chain(carriers).collect();
    let stale: Vec<Carrier> =
        all.into_iter().filter(|carrier| observed.records.get(carrier) != Some(&record)).collect();
    if stale.is_empty() { HOLDS } else { stage.write(Write::Record(stale, Some(record.into()))) }
}

pub(super) fn forgotten(observed: &Observed) -> Flow {
    if observed.records.is_empty() {
        return HOLDS;
    }
    Stage::Tidy.write(Write::Record(observed.records.keys().cloned().collect(), None))
}
