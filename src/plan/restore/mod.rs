//! The plan of `stskit restore`.

mod choice;
mod manifest;
mod risks;

use indexmap::IndexSet;

use self::choice::Choice;
use super::acknowledge::Acknowledgements;
use super::input::Settings;
use super::judgement::{Plan, Type, Work};
use super::note::Note;
use super::surroundings::Surroundings;
use super::verdict::Verdict;
use crate::data::{Text, listing};
use crate::k8s::Volume;
use crate::reconcile::storage::PodDeed;
use crate::reconcile::volumes::fate::{self, Fate};
use crate::reconcile::volumes::fit;
use crate::reconcile::{Course, Observed, Wanted};

#[derive(Clone, Default)]
pub struct Request {
    /// `None` is every PVC of the StatefulSet.
    pub pvc: Option<Text>,
    /// The PVs that the user has picked.
    pub volumes: Vec<Text>,
}

/// For a PVC that no StatefulSet uses, the name in `observed.id` is empty.
pub fn plan_restore(
    observed: &Observed,
    request: &Request,
    surroundings: &Surroundings,
    settings: &Settings,
) -> Plan {
    let mut plan = Plan::new(observed.id.clone(), Verdict::Update);
    if let Some(pvc) = &request.pvc {
        plan.id = observed.id.beside(pvc);
        plan.resource = Some(Type { api_version: "v1".into(), kind: "PVC".into() });
    }
    match choice::choose(observed, request) {
        Err(doubts) => plan.risks = doubts,
        Ok(choice) => {
            let swaps = choice.iter().map(|(pvc, volume)| manifest::swap(observed, pvc, volume));
            let swaps = Vec::from_iter(swaps);
            plan.risks = risks::of_disks(observed, &choice);
            plan.risks.extend(risks::quota(observed, &swaps, surroundings));
            let wanted = Wanted::Restored(swaps);
            let course = Course::rehearse(observed, &wanted, &settings.server);
            let resumes = choice.values().any(|volume| volume.incoming().is_some());
            if course.writes().next().is_some() || resumes {
                let begun =
                    resumes.then(|| "This finishes a restore that was begun earlier.".into());
                let sentences = begun.into_iter().chain(disks(observed, &choice));
                plan.notes = sentences.chain(pods(observed, &course)).map(Note::Fact).collect();
                plan.work = Some(Work::new(wanted, course, resumes).into());
            }
            plan.notes.extend(remarks(observed, request, &choice).into_iter().map(Note::Fact));
        }
    }
    Acknowledgements::by_flags(settings).apply(&mut plan);
    plan
}

/// `pvc-1234 (1Gi, released 2027-01-01T03:00:00Z)`.
pub(super) fn described(volume: &Volume) -> String {
    let size = volume.capacity.map(|size| size.to_string());
    let released = volume.released_at().filter(|_| volume.is_released());
    let released = released.map(|at| format!("released {}", humantime::format_rfc3339_seconds(at)));
    format!("{} ({})", volume.meta.name, listing(size.into_iter().chain(released)))
}

fn disks(observed: &Observed, choice: &Choice<'_>) -> Vec<String> {
    let sentence = |(name, volume): (&Text, &&Volume)| {
        let disk = described(volume);
        match fit::pvc(observed, name).filter(|pvc| !pvc.volume.is_empty()) {
            Some(pvc) if pvc.volume != volume.meta.name => {
                format!("{name} gets the disk {disk}, in place of {}.", pvc.volume)
            }
            Some(pvc) if pvc.meta.is_terminating => {
                format!("{name} is deleted. A new PVC of that name gets its disk {disk}.")
            }
            Some(pvc) if pvc.is_bound() => format!("{name} stays on the disk {disk}."),
            _ => format!("{name} gets the disk {disk}."),
        }
    };
    let is_swapped = |(name, volume): (&Text, &&Volume)| {
        fit::pvc(observed, name).is_some_and(|pvc| pvc.is_bound() && pvc.volume != volume.meta.name)
    };
    let kept = choice.iter().any(is_swapped).then(|| {
        "The disks that make way are kept. What was written to them stays there, and is not copied.".into()
    });
    choice.iter().map(sentence).chain(kept).collect()
}

fn pods(observed: &Observed, course: &Course) -> Vec<String> {
    let [together, in_turn] = [PodDeed::Delete, PodDeed::Evict]
        .map(|deed| IndexSet::<&Text>::from_iter(course.pods_given(deed)));
    let is_bare = |name: &&&Text| {
        observed.storage.pods.get(**name).is_some_and(|it| it.meta.controller().is_none())
    };
    let bare = Vec::from_iter(together.iter().chain(&in_turn).filter(is_bare));
    let all = |names: &mut dyn Iterator<Item = &&Text>| {
        Vec::from_iter(names.map(|it| it.as_str())).join(", ")
    };
    let sentences = [
        (
            all(&mut together.iter()),
            "These pods stop together, whatever their disruption budget, and start once all their disks are in place",
        ),
        (
            all(&mut in_turn.iter()),
            "These pods restart one at a time, within their disruption budget",
        ),
        (all(&mut bare.into_iter()), "Nothing will create these pods again"),
    ];
    let due = sentences.into_iter().filter(|(names, _)| !names.is_empty());
    due.map(|(names, sentence)| format!("{sentence}: {names}.")).collect()
}

/// What it leaves, and what the user has yet to do.
fn remarks(observed: &Observed, request: &Request, choice: &Choice<'_>) -> Vec<String> {
    let (id, set) = (&observed.id, observed.user());
    let is_asked = |name: &Text| request.pvc.as_ref().is_none_or(|pvc| pvc == name);
    let mut remarks = Vec::new();
    let fitting = if request.pvc.is_some() { fit::by_pvc(observed) } else { fit::of_set(observed) };
    for (name, volumes) in
        fitting.iter().filter(|(name, _)| is_asked(name) && !choice.contains_key(*name))
    {
        remarks.push(format!(
            "{name} stays on the disk that was picked for it. With `--volume` it gets another: {}.",
            listing(volumes.iter().map(|volume| described(volume)))
        ));
    }
    let live = observed.live.as_ref().map(|live| &live.set);
    let going =
        observed.pvcs.values().filter(|it| fate::of(observed, it, live) == Fate::GoesWithPod);
    let going = listing(going.map(|pvc| &pvc.meta.name).filter(|name| is_asked(name)));
    if !going.is_empty() {
        remarks.push(format!(
            "A scale-down is about to delete {going}. To restore those, run this again afterwards."
        ));
    }
    let unused =
        choice.keys().filter(|name| set.as_ref().is_some_and(|it| it.ordinals_on(name).is_empty()));
    let unused = listing(unused);
    if !unused.is_empty() {
        remarks.push(format!("StatefulSet {id} has no pod for {unused}. Scale it up afterwards."));
    } else if set.is_none() && !id.name.is_empty() && !choice.is_empty() {
        remarks.push(format!(
            "StatefulSet {id} is gone. Create it again afterwards, and its pods get these disks."
        ));
    }
    remarks
}
