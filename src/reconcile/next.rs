//! The one decision.

use super::observed::Observed;
use super::step::Step;
use super::wanted::Wanted;
use super::{deletion, migration, release, roll, termination, volumes};

pub fn next(observed: &Observed, wanted: &Wanted) -> Step {
    let flow = match wanted {
        Wanted::Migrated(migration) => migration::migrated(observed, migration),
        Wanted::Deleted(deletion) => deletion::deleted(observed, deletion),
        Wanted::Grown(resizes) => volumes::grown(observed, resizes),
        Wanted::Rolled(roll) => roll::rolled(observed, roll),
        Wanted::Released(release) => release::released(observed, release),
        Wanted::Finalized(oversight) => termination::finalized(observed, *oversight),
    };
    flow.break_value().unwrap_or(Step::Done)
}
