//! What the controller sees to before each step of any task, and also while it is paused or stalled.
//! Nothing here waits, and nothing here can take a pod or a PVC.

use super::observed::{Carrier, Observed};
use super::step::{Flow, HOLDS, Stage, Write};
use super::volumes::{Consent, guard, owners};
use super::wanted::Oversight;
use super::{carriers, moving, termination, working};
use crate::k8s::marks::PENDING;
use crate::k8s::ownership::Custody;
use crate::k8s::{LiveSet, Meta, Server, StatefulSet, managed};

pub(super) fn kept(observed: &Observed, oversight: Oversight) -> Flow {
    let live = observed.live.as_ref();
    carriers::cleared(void_vault(observed).iter(), Stage::Tidy)?;
    let is_managed = oversight.manages(live.map_or(&Meta::default(), |live| &live.meta));
    if is_managed {
        protected(observed)?;
    } else if live.is_some_and(|live| has_opted_out_unseen(observed, live)) {
        Stage::Tidy.write(Write::Annotate(PENDING, None))?;
    }
    carriers::cleared(observed.stray_records.iter().filter(|_| is_managed), Stage::Tidy)?;
    // Once a StatefulSet has opted out, the controller only takes back what it has put there.
    let over = guard::liftable(observed).filter(|it| is_managed || guard::is_controllers(&it.meta));
    guard::edited(Stage::Release, over.map(|pvc| guard::release(observed, pvc)).collect())?;
    termination::prepared(observed, oversight)?;
    if is_managed {
        carriers::spent_forgotten(observed)?;
    }
    match is_managed || live.is_some_and(|live| working::is_controllers(&live.meta)) {
        true => working::shown(observed),
        false => HOLDS,
    }
}

/// The part that can only keep a PVC, and so is safe before a write is stored too.
pub(super) fn protected(observed: &Observed) -> Flow {
    let Some(live) = &observed.live else { return HOLDS };
    pending_guarded(observed, live)?;
    owners::outdated_removed(observed, live)
}

/// Whether it has a change pending and is not managed. The webhook sees no label leave a namespace.
fn has_opted_out_unseen(observed: &Observed, live: &LiveSet) -> bool {
    let is_namespace_managed = managed::is_managed(&observed.namespace.labels, false);
    !live.meta.annotations[PENDING].is_null()
        && !managed::is_managed(&live.meta.labels, is_namespace_managed)
}

/// The vault, if a person has finished its run, or the namespace that it was for is gone.
fn void_vault(observed: &Observed) -> Option<Carrier> {
    let (record, namespace) = (observed.record()?, &observed.namespace);
    let is_tidy = observed.records.len() == 1
        && !moving::is_unfinished(observed)
        && guard::marked(observed).next().is_none();
    let is_void = match &observed.live {
        Some(live) => {
            is_tidy && managed::is_paused(&live.meta) && live.custody == Custody::Deployer
        }
        None => {
            let before = StatefulSet::stored(&record.before, &Server::default());
            (is_tidy && observed.pvcs_of(&[&before]).iter().any(|pvc| !pvc.meta.is_terminating))
                || namespace.uid.is_empty()
                || namespace.is_terminating
                || namespace.created > Meta::of(&record.before).created
        }
    };
    is_void.then_some(Carrier::Vault)
}

/// While a change is pending, no PVC can go whose loss was not agreed to.
fn pending_guarded(observed: &Observed, live: &LiveSet) -> Flow {
    if live.meta.annotations[PENDING].is_null() {
        return HOLDS;
    }
    let wanted = observed.pending.as_ref().map(|pending| pending.claims_over(&live.set));
    let pvcs = guard::at_stake(observed, &[&live.set, wanted.as_ref().unwrap_or(&live.set)]);
    guard::guarded(observed, &pvcs, &Consent::of_pending(observed))
}
