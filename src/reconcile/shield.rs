//! The guard that a roll keeps on the PVCs of a pod while that pod goes.
//!
//! Under `whenScaled: Delete`, a scale-down makes a pod the owner of its PVCs. If it is called off,
//! the controller takes them back only from a pod that is up, so they would go with an evicted one.
//! The policy can change at any time, so the guard does not depend on it.
//! The mark names the pod by UID, so that no run takes it for a migration's, or lifts it too soon.

use super::guard;
use super::observed::Observed;
use super::step::{Flow, Stage};
use super::wanted::Roll;
use crate::k8s::marks::GUARD;
use crate::k8s::{LiveSet, Pod, Pvc};

/// Each PVC that a roll has guarded, with the UID of the pod.
pub fn marked(observed: &Observed) -> impl Iterator<Item = (&Pvc, &str)> {
    let prefix = format!("{}/", guard::mark(observed));
    observed.pvcs.values().filter_map(move |pvc| {
        Some((pvc, pvc.meta.annotations[GUARD].text().strip_prefix(&prefix)?))
    })
}

/// No PVC can go with the pod of this ordinal, if the server allows a guard.
pub(super) fn raised(observed: &Observed, roll: &Roll, (ordinal, pod): (i64, &Pod)) -> Flow {
    let mark = smol_str::format_smolstr!("{}/{}", guard::mark(observed), pod.meta.uid);
    let own = observed.pvcs_in(pod).filter(|pvc| roll.guards && pvc.ordinal() == Some(ordinal));
    // A migration's guard does as well.
    let bare = own.filter(|pvc| guard::raise(observed, pvc).is_some());
    let edits = bare.filter_map(|pvc| Some(guard::raise_as(pvc, &mark)?.on(pvc)));
    guard::edited(Stage::Guard, edits.collect())
}

/// No guard is left for a pod that has gone. Its successor shows that the controller knows.
pub(super) fn lifted_behind(observed: &Observed, live: &LiveSet) -> Flow {
    lifted(observed, |ordinal, uid| match observed.pods.get(&ordinal) {
        Some(pod) => pod.meta.uid != uid,
        None => !live.set.wants(ordinal),
    })
}

/// None is left at all. Every pod must be up, and none have its turn.
pub(super) fn all_lifted(observed: &Observed) -> Flow {
    lifted(observed, |_, _| true)
}

fn lifted(observed: &Observed, is_over: impl Fn(i64, &str) -> bool) -> Flow {
    let over = marked(observed).filter(|(pvc, uid)| pvc.ordinal().is_none_or(|n| is_over(n, uid)));
    let edits = over.map(|(pvc, _)| guard::lift(observed, pvc).on(pvc));
    guard::edited(Stage::Release, edits.collect())
}
