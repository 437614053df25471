//! The part of a plan that moves data: where each disk comes from, and what that costs each pod.

mod copies;
mod sources;
mod succession;
mod summary;

pub(super) use copies::differs;
pub(super) use sources::Sources;
pub use succession::succeeds_another;
pub(super) use succession::{before, end_of, is_succession_begun};
pub use summary::{MovedDisk, PodMove};
pub(super) use summary::{notes, of_pods};
