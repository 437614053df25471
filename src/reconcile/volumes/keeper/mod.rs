//! What the controller does to one PV, so that a deleted PVC is not a deleted disk.
//!
//! It goes from the PV to the PVC that the PV names, and asks only that PVC's namespace. So nothing
//! that is written in one namespace reaches the disk of another. It never changes what a PV is bound to.

use std::time::{Duration, SystemTime};

use crate::k8s::keep::Keep;
use crate::k8s::volume_marks::{Kept, PvcOutline};
use crate::k8s::{Meta, Owner, Pvc, PvcUser, Volume, VolumeEdit, managed, marks};

/// A PV, and what there is of the PVC that it names.
pub struct Situation<'a> {
    pub volume: &'a Volume,
    /// The one that has that name now.
    pub pvc: Option<&'a Pvc>,
    /// The StatefulSets that use a PVC of that name.
    pub sets: Vec<&'a PvcUser>,
    pub namespace: Option<&'a Meta>,
    /// The installer's `--keep-disks`, which is both the default and the limit.
    pub limit: Keep,
    pub is_uninstalling: bool,
    /// By the server's clock, in whole seconds.
    pub now: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    /// Sets `Retain`, or brings the mark up to date.
    Keep,
    Shorten,
    /// Gives a bound PV its policy back.
    LetGo,
    /// Notes that it is released, which starts its time.
    NoteRelease,
    /// Gives a released PV its policy back, and so the driver deletes it.
    Expire,
}

impl Deed {
    /// Whether it is harmless on a stale view. Any other needs a fresh look first.
    pub fn is_harmless(self) -> bool {
        self == Self::Keep
    }
}

pub fn next(situation: &Situation<'_>) -> Option<(Deed, VolumeEdit)> {
    let volume = situation.volume;
    // With the mark and another policy, someone has taken it over, or it has expired already.
    let is_taken = volume.is_unclaimed || volume.mark() != volume.kept();
    if volume.swap.is_some() || volume.is_illegible || is_taken {
        return None;
    }
    // The phase may be from before it was bound again.
    let is_released = volume.is_released() && situation.own_pvc().is_none();
    let (deed, edit) = match (volume.kept(), is_released) {
        (Some(mark), true) => situation.released(mark)?,
        (None, _) if volume.is_released() => return None,
        (Some(mark), false) => situation.still_bound(mark)?,
        (None, _) => situation.unmarked()?,
    };
    (edit != volume.edit()).then_some((deed, edit))
}

impl Situation<'_> {
    fn unmarked(&self) -> Option<(Deed, VolumeEdit)> {
        let (pvc, namespace) = (self.own_pvc()?, self.namespace?);
        let is_ephemeral = self.sets.is_empty() && pvc.is_ephemeral();
        if self.volume.is_retained() || self.is_uninstalling || is_ephemeral {
            return None;
        }
        let mark =
            self.refreshed(&Kept { policy: self.volume.policy.clone(), ..Kept::default() })?;
        let is_managed = |set: &&PvcUser| {
            managed::is_managed(&set.meta.labels, managed::is_managed(&namespace.labels, false))
        };
        let asked = mark.asked().or(self.sets.iter().any(is_managed).then_some(self.limit))?;
        let keep = Some(asked.min(self.limit)).filter(|keep| *keep != Keep::NOT_AT_ALL)?;
        let edit =
            VolumeEdit { policy: Volume::RETAIN.into(), ..self.marked(Kept { keep, ..mark }) };
        Some((Deed::Keep, edit))
    }

    fn still_bound(&self, old: &Kept) -> Option<(Deed, VolumeEdit)> {
        let mark = self.refreshed(old)?;
        let mut keep = match self.is_uninstalling {
            true => Keep::NOT_AT_ALL,
            false => mark.asked().unwrap_or(self.limit).min(self.limit),
        };
        if self.may_be_going(self.own_pvc()?) {
            // Or a user could keep a lower limit from counting, by making it look so.
            let limit = if self.limit == Keep::NOT_AT_ALL { Keep::Forever } else { self.limit };
            keep = keep.max(old.keep).min(limit);
        }
        if keep == Keep::NOT_AT_ALL {
            let edit = VolumeEdit { policy: mark.policy, kept: None, ..self.volume.edit() };
            return Some((Deed::LetGo, edit));
        }
        let deed = if keep < old.keep { Deed::Shorten } else { Deed::Keep };
        Some((deed, self.marked(Kept { keep, ..mark })))
    }

    /// From here on its time can only get longer: by a higher limit, or by an annotation that is new.
    fn released(&self, old: &Kept) -> Option<(Deed, VolumeEdit)> {
        if self.is_uninstalling {
            return None;
        }
        let now = self.with_surroundings(old);
        let pairs = [
            (now.namespace_keep, old.namespace_keep),
            (now.stateful_set_keep, old.stateful_set_keep),
        ];
        let written =
            pairs.into_iter().filter(|(now, then)| now != then).filter_map(|(now, _)| now);
        let asked = written.fold(old.asked().unwrap_or(self.limit), Keep::max);
        let mark = Kept { keep: asked.min(self.limit).max(old.keep), ..old.clone() };
        if mark.released.is_none() {
            let start = humantime::format_rfc3339_seconds(self.now + Duration::from_secs(1));
            let released = Some(start.to_string().into());
            return Some((Deed::NoteRelease, self.marked(Kept { released, ..mark })));
        }
        if mark.expiry().is_some_and(|expiry| expiry <= self.now) {
            // If someone sets `Retain` again before the driver has acted, that is to stand.
            let (policy, spent) = (mark.policy.clone(), Kept { keep: Keep::Forever, ..mark });
            return Some((Deed::Expire, VolumeEdit { policy, ..self.marked(spent) }));
        }
        Some((Deed::Keep, self.marked(mark)))
    }

    fn own_pvc(&self) -> Option<&Pvc> {
        self.pvc.filter(|pvc| self.volume.is_bound_to(pvc))
    }

    fn marked(&self, mark: Kept) -> VolumeEdit {
        VolumeEdit { kept: Some(mark), ..self.volume.edit() }
    }

    /// `mark` with what the PVC, its StatefulSet and its namespace say now.
    fn refreshed(&self, mark: &Kept) -> Option<Kept> {
        let (pvc, mark) = (self.own_pvc()?, self.with_surroundings(mark));
        Some(Kept {
            claim: self.volume.claim.clone()?,
            namespace_uid: self.namespace?.uid.clone(),
            pvc: PvcOutline::of(pvc, mark.stateful_set.as_ref()),
            released: None,
            ..mark
        })
    }

    /// Of several StatefulSets, the one that keeps the disk longest counts. One that is gone still does.
    fn with_surroundings(&self, mark: &Kept) -> Kept {
        let mark =
            Kept { namespace_keep: self.namespace.and_then(Keep::stated_on), ..mark.clone() };
        let unstated = mark.namespace_keep.unwrap_or(self.limit);
        let longest =
            self.sets.iter().max_by_key(|it| Keep::stated_on(&it.meta).unwrap_or(unstated));
        let Some(set) = longest else { return mark };
        Kept {
            stateful_set: Some(set.meta.name.clone()),
            stateful_set_keep: Keep::stated_on(&set.meta),
            ..mark
        }
    }

    /// Whether anything is under way that may delete the PVC. In doubt, it is.
    fn may_be_going(&self, pvc: &Pvc) -> bool {
        let is_leaving = |set: &&PvcUser| {
            let is_scaled_away =
                set.retention.deletes_when_scaled && set.ordinals_on(&pvc.meta.name).is_empty();
            let is_changing = set.meta.annotations.get(marks::WORKING).is_some();
            set.meta.is_terminating || is_scaled_away || is_changing
        };
        let is_going = |owner: &Owner| match owner.kind() {
            kind if kind == Owner::STATEFUL_SET.1 => {
                self.sets.iter().all(|set| set.meta.uid != owner.uid())
            }
            kind => kind == Owner::POD.1,
        };
        pvc.meta.is_terminating
            || self.namespace.is_none_or(|namespace| namespace.is_terminating)
            || self.sets.iter().any(is_leaving)
            || pvc.meta.owners.iter().any(is_going)
    }
}

#[cfg(test)]
mod tests;
