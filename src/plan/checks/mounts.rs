//! Whether the pods still find their data where it was.

use std::collections::BTreeSet;
use std::path::Path;

use super::case::Case;
use crate::k8s::mounts::{Backing, Mount, View};
use crate::k8s::{Claim, Field, StatefulSet};
use crate::plan::risk::{Concern, Risk};

/// A path that was on a PVC, and what is there instead.
struct Loss {
    was: Mount,
    is: Option<Mount>,
}

pub(super) fn detached(case: &Case<'_>) -> Vec<Concern> {
    let (old, new) = (case.old(), &case.asked.set);
    let may_detach = case.asked.changes_field(Field::Template)
        || !old.claim_templates().map(Claim::name).eq(new.claim_templates().map(Claim::name));
    if !may_detach || case.is_hopeless() {
        return Vec::new();
    }
    // A new first ordinal has a risk of its own.
    let after = View::all(&new.numbered_as(old));
    let concern = |Loss { was, is }: Loss| {
        let is_claim_removed = old.claim(&was.volume).is_some() && new.claim(&was.volume).is_none();
        let risk =
            if is_claim_removed && is.is_none() { Risk::DataLeft } else { Risk::DataDetached };
        let mut mounts = after.iter().flat_map(|view| &view.mounts);
        let elsewhere =
            mounts.find(|mount| mount.shows_the_same_as(&was) && mount.path != was.path);
        let whereabouts = match elsewhere {
            Some(mount) => format!("That data is at `{}` now.", mount.path.display()),
            None => "The data stays on the PVC, and the pods start without it.".into(),
        };
        risk.because(format!(
            "`{}` shows {was}, and after a restart {}. {whereabouts} Keep the mount, or move the data first.",
            was.path.display(),
            is.map_or("no volume".into(), |is| is.to_string()),
        ))
    };
    losses(&View::all(old), &after).into_iter().map(concern).collect()
}

/// For a new StatefulSet that takes the place of the Deployment `old`.
pub fn abandoned(old: &StatefulSet, new: &StatefulSet) -> Option<Concern> {
    let Loss { was, .. } = losses(&View::all(old), &View::all(new)).into_iter().next()?;
    Some(Risk::EmptyDisks.because(format!(
        "It takes the place of the Deployment {}, which has {was} at `{}`. Its pods would start without \
         that data. Mount the same PVC, or copy the data first.",
        old.id(),
        was.path.display(),
    )))
}

fn losses(before: &[View], after: &[View]) -> Vec<Loss> {
    let has = |views: &[View], name: &str| views.iter().any(|view| view.container == name);
    let mut all: Vec<Loss> = Vec::new();
    for old in before.iter().filter(|view| view.mounts.iter().any(Mount::is_on_pvc)) {
        match after.iter().find(|new| new.container == old.container) {
            Some(new) => all.extend(lost_between(old, new)),
            // It served the others, which are judged by their own mounts.
            None if old.is_init => {}
            None => {
                let renamed: Vec<_> =
                    after.iter().filter(|new| !has(before, &new.container)).collect();
                let pvcs = old.mounts.iter().filter(|mount| mount.is_on_pvc());
                all.extend(pvcs.filter_map(|was| lost_with_container(was, &renamed, after)));
            }
        }
    }
    let mut seen = BTreeSet::new();
    all.retain(|loss| seen.insert(loss.was.path.clone()));
    all
}

/// A new mount below an old one hides what was there, so the paths of both count.
fn lost_between(old: &View, new: &View) -> Vec<Loss> {
    let hiding = new.mounts.iter().filter(|mount| mount.backing != Backing::Config);
    let paths: BTreeSet<&Path> =
        old.mounts.iter().chain(hiding).map(|mount| &*mount.path).collect();
    let mut losses: Vec<Loss> = Vec::new();
    for was in paths.into_iter().filter_map(|path| old.at(path)).filter(Mount::is_on_pvc) {
        let is = new.at(&was.path);
        let is_told = losses
            .iter()
            .any(|loss| was.path.starts_with(&loss.was.path) && was.backing == loss.was.backing);
        if !is_told && !is.as_ref().is_some_and(|is| is.shows_the_same_as(&was)) {
            losses.push(Loss { was, is });
        }
    }
    losses
}

/// A container that is gone was either renamed, or a helper of a main one that still has the PVC.
fn lost_with_container(was: &Mount, renamed: &[&View], after: &[View]) -> Option<Loss> {
    let successors: Vec<Mount> = renamed.iter().filter_map(|view| view.at(&was.path)).collect();
    let is_kept = match &successors[..] {
        [] => {
            let is_renamed =
                |view: &View| renamed.iter().any(|new| new.container == view.container);
            let mut main = after.iter().filter(|view| !view.is_init && !is_renamed(view));
            main.any(|view| view.mounts.iter().any(|mount| mount.backing == was.backing))
        }
        _ => successors.iter().any(|is| is.shows_the_same_as(was)),
    };
    (!is_kept).then(|| Loss { was: was.clone(), is: successors.into_iter().next() })
}
