//! Which disk each PVC is to get. Where that is in doubt, stskit asks and does not guess.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::Request;
use crate::data::{Text, listing};
use crate::k8s::Volume;
use crate::plan::risk::{Concern, Risk};
use crate::reconcile::Observed;
use crate::reconcile::volumes::fit;

/// Disks that were released within this time of each other count as lost together.
const ONE_LOSS: Duration = Duration::from_secs(3600);

/// By the name of the PVC.
pub(super) type Choice<'o> = BTreeMap<Text, &'o Volume>;

/// The error has all that keeps it from being made.
pub(super) fn choose<'o>(
    observed: &'o Observed,
    request: &Request,
) -> Result<Choice<'o>, Vec<Concern>> {
    let fitting = in_scope(observed, request);
    let (mut choice, mut doubts) = (Choice::new(), Vec::new());
    for name in &request.volumes {
        match named(observed, request, name) {
            Ok((pvc, volume)) => {
                let other = choice.insert(pvc.clone(), volume).filter(|it| it.meta.name != *name);
                doubts.extend(other.map(|other| {
                    let other = &other.meta.name;
                    Risk::DiskUnclear
                        .because(format!("Both {other} and {name} are for {pvc}. Name one."))
                }));
            }
            Err(why) => doubts.push(Risk::DiskUnusable.because(why)),
        }
    }
    let mut assumed = Vec::new();
    for (pvc, volumes) in &fitting {
        let begun = Vec::from_iter(volumes.iter().copied().filter(|it| it.incoming().is_some()));
        match (&begun[..], &volumes[..]) {
            _ if choice.contains_key(pvc) => {}
            ([begun], _) => _ = choice.insert(pvc.clone(), begun),
            ([], _) if fit::is_settled(observed, pvc) => {}
            (_, [only]) => {
                choice.insert(pvc.clone(), only);
                assumed.push(pvc);
            }
            _ => doubts.push(unclear(observed, pvc, volumes, "Several disks fit")),
        }
    }
    // A disk that was given up long ago must not take the place of one in use, only because another is lost now.
    let lost = choice.values().filter(|it| fit::is_restorable(observed, it));
    let latest = lost.map(|it| lost_at(observed, it)).max().unwrap_or(observed.now);
    for pvc in assumed.into_iter().filter(|pvc| present(observed, pvc).is_some()) {
        if lost_at(observed, choice[pvc]) + ONE_LOSS < latest {
            doubts.push(unclear(
                observed,
                pvc,
                &fitting[pvc],
                "An earlier loss has left a disk for",
            ));
        }
    }
    if doubts.is_empty() { Ok(choice) } else { Err(doubts) }
}

/// A restore of one PVC also finishes any that was begun for its StatefulSet, whose pods it would let go.
fn in_scope<'o>(observed: &'o Observed, request: &Request) -> BTreeMap<Text, Vec<&'o Volume>> {
    let mut all = fit::of_set(observed);
    if let Some(pvc) = &request.pvc {
        all.retain(|_, volumes| volumes.iter().any(|it| it.incoming().is_some()));
        all.extend(fit::by_pvc(observed).remove_entry(pvc));
    }
    all
}

/// The PV that `--volume` names, with the PVC that it is for.
fn named<'o>(
    observed: &'o Observed,
    request: &Request,
    name: &str,
) -> Result<(Text, &'o Volume), String> {
    let id = &observed.id;
    let volume = observed.storage.volumes.get(name);
    let volume =
        volume.ok_or(format!("There is no PV {name}. `stskit disks` lists the kept ones."))?;
    let own = volume.pvc().filter(|pvc| pvc.namespace == id.namespace).map(|pvc| pvc.name);
    let is_of_set = |pvc: &Text| {
        fit::of_set(observed).contains_key(pvc) || observed.user().is_some_and(|set| set.uses(pvc))
    };
    let pvc = match (&request.pvc, own) {
        (Some(_), Some(own)) if volume.incoming().is_some() && is_of_set(&own) => own,
        (Some(pvc), _) => pvc.clone(),
        (None, Some(own)) if is_of_set(&own) => own,
        (None, _) => {
            return Err(format!(
                "The disk {name} was not of StatefulSet {id}. To bind it all the same, name one PVC: \
                 `stskit restore pvc/NAME --volume {name}`."
            ));
        }
    };
    let is_its_own = fit::pvc(observed, &pvc).is_some_and(|pvc| volume.is_bound_to(pvc));
    let is_elsewhere = volume.swap.is_some() && volume.pvc() != Some(id.beside(&pvc));
    let trouble = match volume.claim.as_ref() {
        _ if volume.is_illegible => "has a mark that this release cannot read".into(),
        _ if is_elsewhere => "is part of another restore, which is not finished".into(),
        _ if volume.is_released() && !volume.is_retained() => "is being deleted".into(),
        _ if is_its_own && !volume.meta.is_terminating => return Ok((pvc, volume)),
        _ if volume.incoming().is_some() => return Ok((pvc, volume)),
        Some(claim)
            if fit::is_restorable(observed, volume)
                && (claim.name == pvc || volume.is_released()) =>
        {
            return Ok((pvc, volume));
        }
        Some(claim) if !claim.uid.is_empty() && !volume.is_released() => {
            format!("is in use by PVC {}", claim.id())
        }
        _ if volume.meta.is_terminating => "is being deleted".into(),
        _ => "is not released: someone has changed its `claimRef`".to_owned(),
    };
    Err(format!("The disk {name} {trouble}."))
}

/// One that is not released yet is being lost now.
pub(super) fn lost_at(observed: &Observed, volume: &Volume) -> SystemTime {
    volume.released_at().unwrap_or(observed.now)
}

/// The PV that the PVC has and is not about to lose.
fn present<'o>(observed: &'o Observed, pvc: &str) -> Option<&'o Text> {
    let pvc = fit::pvc(observed, pvc).filter(|pvc| pvc.is_bound() && !pvc.meta.is_terminating);
    pvc.map(|pvc| &pvc.volume)
}

fn unclear(observed: &Observed, pvc: &str, volumes: &[&Volume], opening: &str) -> Concern {
    let disks = listing(volumes.iter().map(|volume| super::described(volume)));
    let stay = present(observed, pvc)
        .map(|it| format!(", or leave the PVC as it is with `--volume {it}`"));
    Risk::DiskUnclear.because(format!(
        "{opening} {pvc}: {disks}. Name the right one with `--volume`{}.",
        stay.unwrap_or_default()
    ))
}
