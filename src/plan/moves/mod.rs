//! The part of a plan that moves data: where each disk comes from, and what that costs each pod.

mod copies;
mod earlier;
mod sources;
mod succession;
mod summary;
mod unmet;

pub(super) use copies::differs;
pub(super) use sources::Sources;
pub(super) use succession::{before, is_succession_begun};
pub use succession::{outdates_journals, succeeds_another};
pub use summary::{MovedDisk, PodMove};
pub(super) use summary::{notes, of_pods};
pub(super) use unmet::unmet;

use super::input::{MoverImage, Settings};
use super::surroundings::Surroundings;
use crate::reconcile::moving::{self, Job, Moves, Recopy};
use crate::reconcile::{Migration, Observed};

pub(super) fn asked(
    observed: &Observed,
    sources: &Sources,
    copies: &[Recopy],
    settings: &Settings,
) -> Moves {
    let home = observed.predecessor.as_deref();
    Moves {
        copies: copies.to_vec(),
        image: match &settings.mover {
            MoverImage::Given(image) => image.clone(),
            MoverImage::Unknown | MoverImage::Missing => "".into(),
        },
        takeovers: sources.takeovers.clone(),
        renames: sources.renames.clone(),
        predecessor: home.map(|it| it.id.clone()),
        deletion: home.and_then(|it| succession::end_of(it, &settings.server)),
        sees_deployments: !observed.storage.deployments.is_empty(),
        ..Moves::default()
    }
}

/// Whether the namespace admits the mover of this migration as root.
pub(super) fn may_be_root(
    observed: &Observed,
    migration: &Migration,
    surroundings: &Surroundings,
) -> bool {
    moving::batches(observed, migration).first().is_some_and(|batch| {
        let moves = Moves { is_root: true, ..migration.moves.clone() };
        surroundings.admits_as_root(moving::manifest(observed, &moves, batch, Job::Copy))
    })
}
