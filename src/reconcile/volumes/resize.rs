//! Bringing a StatefulSet's PVCs to their new size and attributes.

use std::collections::BTreeSet;

use super::guard;
use crate::k8s::{Driver, Pvc, StatefulSet};
use crate::reconcile::step::{Flow, HOLDS, Progress, PvcEdit, Stage, failed, overtaken};
use crate::reconcile::{Migration, Observed, Resize, Runner};

impl Resize {
    pub fn changes_anything(&self) -> bool {
        self.size.is_some() || self.attributes_class.is_some()
    }

    /// What `pvc` must still be asked for.
    pub fn edit(&self, pvc: &Pvc) -> Option<PvcEdit> {
        let name = &pvc.meta.name;
        if !pvc.is_of(&self.claim) || self.left.contains(name) || pvc.meta.is_terminating {
            return None;
        }
        let is_lowered = self.lowered.contains(name) && pvc.capacity < self.size;
        let size = self
            .size
            .filter(|size| pvc.request < Some(*size) || (is_lowered && pvc.request > Some(*size)));
        let attributes_class = self
            .attributes_class
            .clone()
            .filter(|class| pvc.attributes_class.as_ref() != Some(class));
        (size.is_some() || attributes_class.is_some()).then(|| PvcEdit {
            name: name.clone(),
            ownership: None,
            size,
            attributes_class,
        })
    }
}

impl Migration {
    fn forms<'m>(&'m self, observed: &'m Observed) -> Vec<&'m StatefulSet> {
        let live = observed.live.iter().map(|live| &live.set);
        [&self.before.set, &self.set].into_iter().chain(live).collect()
    }

    /// Every PVC that the run must keep.
    pub fn at_stake<'o>(&self, observed: &'o Observed) -> Vec<&'o Pvc> {
        guard::at_stake(observed, &self.forms(observed))
    }

    pub(in crate::reconcile) fn own_pvcs<'o>(&self, observed: &'o Observed) -> Vec<&'o Pvc> {
        observed.pvcs_of(&self.forms(observed))
    }
}

fn edit(pvc: &Pvc, resizes: &[Resize]) -> Option<PvcEdit> {
    // The server lets only a bound PVC change.
    resizes.iter().find_map(|resize| resize.edit(pvc)).filter(|_| pvc.is_bound())
}

/// Each of the PVCs that is to change, with how.
fn changing<'a>(own: &[&'a Pvc], resizes: &'a [Resize]) -> Vec<(&'a Pvc, &'a Resize)> {
    let staying = own.iter().filter(|pvc| !pvc.meta.is_terminating);
    let paired = staying.filter_map(|pvc| {
        let resize = resizes.iter().find(|resize| pvc.is_of(&resize.claim))?;
        (!resize.left.contains(&pvc.meta.name)).then_some((*pvc, resize))
    });
    paired.collect()
}

/// The PVCs catch up with a template that has their size already.
pub(in crate::reconcile) fn grown(observed: &Observed, resizes: &[Resize]) -> Flow {
    let Some(live) = &observed.live else {
        return overtaken(format!("someone else has deleted StatefulSet {}", observed.id));
    };
    let own = observed.pvcs_of(&[&live.set]);
    requested(&own, resizes)?;
    delivered(observed, &own, resizes)?;
    finished_on_nodes(observed, &own, resizes)
}

/// Every PVC is guarded and asks for what it should. One write does both to a PVC that changes.
pub(in crate::reconcile) fn prepared(observed: &Observed, migration: &Migration) -> Flow {
    let edits = migration.own_pvcs(observed).into_iter().filter_map(|pvc| {
        let resize = edit(pvc, &migration.resizes)?;
        let is_guarded = !migration.unguarded.contains(&pvc.meta.uid);
        let ownership = guard::raise(observed, &pvc.meta, "").filter(|_| is_guarded);
        Some(PvcEdit { ownership, ..resize })
    });
    let (edits, mut others): (Vec<_>, _) = (edits.collect(), migration.at_stake(observed));
    let changing: BTreeSet<_> = edits.iter().map(|edit| &edit.name).collect();
    others.retain(|pvc| !changing.contains(&pvc.meta.name));
    guard::guarded(observed, &others, &migration.unguarded)?;
    guard::edited(Stage::Resize, edits)
}

pub(in crate::reconcile) fn guarded(observed: &Observed, migration: &Migration) -> Flow {
    guard::guarded(observed, &migration.at_stake(observed), &migration.unguarded)
}

/// Every PVC asks for what it should, also one that came while the run was under way.
pub(in crate::reconcile) fn requested(own: &[&Pvc], resizes: &[Resize]) -> Flow {
    guard::edited(Stage::Resize, own.iter().filter_map(|pvc| edit(pvc, resizes)).collect())
}

/// Every volume has what its PVC asks for, as far as that is up to the driver.
pub(in crate::reconcile) fn delivered(
    observed: &Observed,
    own: &[&Pvc],
    resizes: &[Resize],
) -> Flow {
    let is_controller = observed.runner == Runner::Controller;
    let (changing, mut pending) = (changing(own, resizes), Vec::new());
    for (pvc, resize) in &changing {
        let name = &pvc.meta.name;
        let growing =
            resize.size.filter(|size| pvc.request == Some(*size) && pvc.capacity < pvc.request);
        let is_changing = resize.attributes_class.is_some();
        pending.extend(match (&pvc.driver, growing) {
            _ if !pvc.is_bound() => resize.edit(pvc).map(|_| format!("PVC {name} to be bound")),
            (Driver::Refuses(why), _) if growing.is_some() || is_changing => {
                return failed(format!(
                    "the storage driver refuses the change to PVC {name}: {why}. \
                     Correct the manifest, and {}",
                    if is_controller { "apply it" } else { "run `stskit migrate` with that" }
                ));
            }
            (Driver::ChangesAttributes, _) if is_changing => {
                Some(format!("the storage driver to change the attributes of PVC {name}"))
            }
            (Driver::AwaitsNode(_), _) | (_, None) => None,
            (Driver::Retries(why), Some(size)) => {
                Some(format!("the storage driver to resize PVC {name} to {size}; it says: {why}"))
            }
            (_, Some(size)) => Some(format!("the storage driver to resize PVC {name} to {size}")),
        });
    }
    none_pending(pending, changing.len())
}

/// Every file system that is in use has grown too. Any other does when it is next mounted.
pub(in crate::reconcile) fn finished_on_nodes(
    observed: &Observed,
    own: &[&Pvc],
    resizes: &[Resize],
) -> Flow {
    let changing = changing(own, resizes);
    let pending = changing.iter().filter(|(pvc, resize)| {
        matches!(pvc.driver, Driver::AwaitsNode(_))
            && pvc.request == resize.size
            && pvc.is_growing()
            && pvc.ordinal().is_some_and(|ordinal| observed.pods.contains_key(&ordinal))
    });
    let pending = pending.map(|(pvc, _)| {
        format!(
            "PVC {}, whose resize is pending on the node; if its driver needs the pod restarted, \
             run `stskit roll {} -n {}`",
            pvc.meta.name, observed.id.name, observed.id.namespace
        )
    });
    none_pending(pending.collect(), changing.len())
}

fn none_pending(pending: Vec<String>, total: usize) -> Flow {
    let progress = Progress { done: total - pending.len(), total, noun: "PVCs" };
    pending.into_iter().next().map_or(HOLDS, |on| Stage::Growth.wait_counting(on, progress))
}
