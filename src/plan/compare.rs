//! An old and a new side, as a review.

use std::path::PathBuf;
use std::sync::LazyLock;

use foldhash::HashSet;
use rayon::prelude::*;

use super::input::Settings;
use super::others::Others;
use super::pair::{Context, plan_pair};
use super::pairing::{pair, renames};
use super::review::Review;
use super::side::{Entry, Side};
use crate::finding::{Failure, Finding};
use crate::k8s::Id;

/// The plans are in the order of namespace and name. Skipped objects go to `notices`.
pub fn compare(
    old: &Side,
    new: &Side,
    settings: &Settings,
    notices: &mut Vec<Finding>,
) -> Result<Review, Failure> {
    let (before, after) = (old.entries()?, new.entries()?);
    // One that is whole on the other side has not become a patch: it has been broken, or mended.
    let places = |entries: &[Entry<'_>]| -> HashSet<(PathBuf, Id)> {
        entries.iter().filter(|e| !e.is_partial).map(|e| (e.path.into(), e.key())).collect()
    };
    let (whole_before, whole_after) = (places(&before), places(&after));
    let is_in = |whole: &HashSet<_>, e: &Entry<'_>| whole.contains(&(e.path.into(), e.key()));
    let (before, old_patches) =
        old.whole(before, |e| is_in(&whole_after, e) && !is_in(&whole_before, e))?;
    let (after, new_patches) =
        new.whole(after, |e| is_in(&whole_before, e) && !is_in(&whole_after, e))?;
    notices.extend(new_patches.iter().filter(|_| !new.is_built).map(Entry::skipped));

    let others = Others::between(old, new);
    let pairs = pair(before, after);
    let renames = renames(&pairs)?;
    let referents = LazyLock::new(|| new.referents());
    let plans = pairs.par_iter().enumerate().map(|(index, pair)| {
        let context = Context {
            renamed_from: renames.get(&index),
            others: &others,
            referents: &|| &referents,
            settings,
        };
        plan_pair(pair, &context)
    });
    let plans = Failure::gather(plans.collect::<Vec<_>>())?;
    let unevaluated = others.unevaluated([old_patches, new_patches], new.is_built);
    Ok(Review { plans, unevaluated, is_built: new.is_built, ..Review::default() })
}
