//! How a StatefulSet was deleted. Its finalizers say so only until the garbage collector has run, so
//! stskit makes a note of it.

use super::Meta;
use super::marks::{self, DELETED};
use crate::data::Text;

/// A background delete has no finalizer, and leaves the pods their owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Foreground,
    Orphan,
}

impl Propagation {
    const ALL: [Self; 2] = [Self::Orphan, Self::Foreground];

    pub fn finalizer(self) -> &'static str {
        match self {
            Self::Foreground => "foregroundDeletion",
            Self::Orphan => "orphan",
        }
    }

    /// Whether the garbage collector has yet to carry it out on the object.
    pub fn is_ahead_of(self, meta: &Meta) -> bool {
        meta.is_terminating && meta.finalizers.iter().any(|name| name == self.finalizer())
    }

    /// It names the object by UID, so that a copy of the note means nothing.
    fn note(self, set: &Meta) -> Text {
        let version = marks::version(DELETED);
        smol_str::format_smolstr!("{version}/{}/{}/{}", set.name, set.uid, self.finalizer())
    }

    fn is_noted_on(self, set: &Meta) -> bool {
        set.annotations[DELETED] == *self.note(set)
    }
}

pub fn propagation(set: &Meta) -> Option<Propagation> {
    let ahead = Propagation::ALL.into_iter().find(|it| it.is_ahead_of(set));
    ahead.or_else(|| Propagation::ALL.into_iter().find(|it| it.is_noted_on(set)))
}

/// The note that `set` has yet to get.
pub fn note(set: &Meta) -> Option<Text> {
    propagation(set).filter(|it| !it.is_noted_on(set)).map(|it| it.note(set))
}
