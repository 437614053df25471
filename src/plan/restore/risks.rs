//! What speaks against a restore, once the disks are chosen.

use super::choice::{Choice, lost_at};
use super::manifest::template;
use crate::data::{Text, listing};
use crate::k8s::quota::Usage;
use crate::k8s::{Claim, Pvc, Quantity};
use crate::plan::checks;
use crate::plan::risk::{Concern, Risk};
use crate::plan::surroundings::Surroundings;
use crate::reconcile::volumes::fit;
use crate::reconcile::volumes::swap::Swap;
use crate::reconcile::{Observed, Runner};

pub(super) fn of_disks(observed: &Observed, choice: &Choice<'_>) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for (name, volume) in choice {
        let disk = &volume.meta.name;
        let of_template = template(observed, name).map(|(_, claim)| claim.terms());
        let terms = of_template.or(fit::pvc(observed, name).map(|pvc| pvc.terms.clone()));
        if let Some(terms) = terms.filter(|terms| terms.mode() != volume.mode) {
            concerns.push(Risk::DiskUnusable.because(format!(
                "The disk {disk} has the volume mode {}, and {name} needs {}.",
                volume.mode,
                terms.mode()
            )));
        }
        if volume.is_illegible {
            concerns.push(Risk::DiskUnusable.because(format!(
                "The disk {disk} has a mark that this release cannot read. Use the stskit that wrote it."
            )));
        }
        if let Some(other) = volume.pvc().filter(|pvc| *pvc != observed.id.beside(name)) {
            concerns.push(Risk::DiskOfAnother.because(format!(
                "The disk {disk} was that of PVC {other}, and whoever can use {name} will have its data."
            )));
        }
    }
    concerns.extend(empty_peers(observed, choice));
    concerns.extend(unfinished_run(observed, choice));
    concerns
}

/// The PVCs of the StatefulSet that have lost their data too, and would not get it back.
fn empty_peers(observed: &Observed, choice: &Choice<'_>) -> Option<Concern> {
    let lost = choice.values().filter(|volume| volume.is_released());
    let since = lost.map(|volume| lost_at(observed, volume)).min()?;
    let (set, fitting) = (observed.user(), fit::of_set(observed));
    let is_wanted = |name: &&Text| set.as_ref().is_none_or(|it| !it.ordinals_on(name).is_empty());
    let is_open = |name: &&Text| !choice.contains_key(*name) && !fit::is_settled(observed, name);
    let has_its_data = |name: &Text| {
        let pvc = fit::pvc(observed, name);
        pvc.is_some_and(|pvc| fitting[name].iter().any(|volume| volume.is_bound_to(pvc)))
    };
    let kept = fitting.keys().filter(|name| !has_its_data(name));
    let is_new = |pvc: &&Pvc| {
        pvc.meta.created >= Some(since)
            && set.as_ref().is_some_and(|it| it.slot(&pvc.meta.name).is_some())
    };
    let new = observed.storage.pvcs.values().filter(is_new).map(|pvc| &pvc.meta.name);
    let [kept, new] = [Vec::from_iter(kept), Vec::from_iter(new)]
        .map(|names| Vec::from_iter(names.into_iter().filter(is_wanted).filter(is_open)));
    let (names, rest) = match (&kept[..], &new[..]) {
        ([], []) => return None,
        ([], _) => (listing(new), "No kept disk fits those.".into()),
        _ => (
            listing(kept),
            format!("`stskit restore {}` restores them together.", observed.id.name),
        ),
    };
    Some(Risk::PeersEmpty.because(format!(
        "These PVCs would be left with new, empty disks: {names}. A restored member of a database may copy \
         from its empty peers, and so lose its data. {rest}"
    )))
}

/// A person's run keeps its record on a PVC, which a swap would delete.
fn unfinished_run(observed: &Observed, choice: &Choice<'_>) -> Option<Concern> {
    let is_replaced =
        |name| observed.pvcs.get(name).is_some_and(|pvc: &Pvc| !pvc.meta.is_terminating);
    (Runner::Person.is_at_work(observed) && choice.keys().any(is_replaced)).then(|| {
        Risk::RunUnfinished.because(
            "A `stskit migrate` or `stskit delete` of this StatefulSet is not finished, and its record may be on \
             a PVC that is replaced. Finish that first.",
        )
    })
}

/// A PVC that cannot be created would leave its pod down.
pub(super) fn quota(
    observed: &Observed,
    swaps: &[Swap],
    surroundings: &Surroundings,
) -> Vec<Concern> {
    let (mut more, mut renewed) = (Usage::default(), Usage::default());
    for Swap { mark, manifest, volume } in swaps {
        let present = fit::pvc(observed, &mark.pvc_name);
        let stays = |pvc: &Pvc| !pvc.meta.is_terminating && ["", volume].contains(&&*pvc.volume);
        if present.is_some_and(stays) {
            continue;
        }
        let new = Claim(manifest);
        renewed.add(&Usage::of_pvc(new.terms().class(), new.size().unwrap_or(Quantity::ZERO)), 1);
        if let Some(old) = present {
            more.add(&Usage::of_pvc(old.terms.class(), old.request.unwrap_or(Quantity::ZERO)), -1);
        }
    }
    more.add(&renewed, 1);
    checks::exceeded_by(surroundings, &more, &renewed)
}
