//! Matches the StatefulSets of an old and a new side, and plans each pair.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::change::plan_change;
use super::commands::{Target, steps};
use super::creation::plan_creation;
use super::input::{Input, Settings};
use super::judgement::Plan;
use super::operator;
use super::removal::plan_removal;
use super::side::{Entry, Referents, Side};
use super::surroundings::Surroundings;
use super::verdict::Verdict;
use crate::data::{Text, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{ApplyMode, Field, Id, claim_name};
use crate::reconcile::{Basis, Model, Observed};

type Pair<'s> = (Option<Entry<'s>>, Option<Entry<'s>>);

/// The plans, in the order of namespace and name. Skipped objects go to `notices`.
pub fn compare(
    old: &Side,
    new: &Side,
    settings: &Settings,
    notices: &mut Vec<Finding>,
) -> Result<Vec<Plan>, Failure> {
    let (before, after) = (old.entries()?, new.entries()?);
    // One that is whole on the other side has not become a patch: it has been broken, or mended.
    let places = |entries: &[Entry<'_>]| -> HashSet<(PathBuf, Id)> {
        entries.iter().filter(|e| !e.is_partial).map(|e| (e.path.into(), e.key())).collect()
    };
    let (whole_before, whole_after) = (places(&before), places(&after));
    let is_in = |whole: &HashSet<_>, e: &Entry<'_>| whole.contains(&(e.path.into(), e.key()));
    let mut skipped_before = Vec::new();
    let before = old.whole(
        before,
        |e| is_in(&whole_after, e) && !is_in(&whole_before, e),
        &mut skipped_before,
    )?;
    let after =
        new.whole(after, |e| is_in(&whole_before, e) && !is_in(&whole_after, e), notices)?;
    let named: HashSet<_> =
        notices.iter().filter_map(|n| Some(n.resource.as_ref()?.id.clone())).collect();
    notices.extend(
        skipped_before
            .into_iter()
            .filter(|n| n.resource.as_ref().is_none_or(|r| !named.contains(&r.id))),
    );

    let pairs = pair(before, after)?;
    let renames = renames(&pairs)?;
    let referents = LazyLock::new(|| new.referents());
    let plans = pairs.par_iter().enumerate();
    let plans =
        plans.map(|(index, pair)| plan(pair, renames.get(&index), &|| &referents, settings));
    Failure::gather(plans.collect::<Vec<_>>())
}

/// Within a file first, and then across files where that is unambiguous.
fn pair<'s>(before: Vec<Entry<'s>>, after: Vec<Entry<'s>>) -> Result<Vec<Pair<'s>>, Failure> {
    let mut by_id = BTreeMap::<Id, BTreeMap<&Path, Pair<'s>>>::new();
    for entry in before {
        by_id.entry(entry.key()).or_default().entry(entry.path).or_default().0 = Some(entry);
    }
    for entry in after {
        by_id.entry(entry.key()).or_default().entry(entry.path).or_default().1 = Some(entry);
    }
    let mut pairs = Vec::new();
    for files in by_id.into_values() {
        let (both, single): (Vec<_>, Vec<_>) =
            files.into_values().partition(|(old, new)| old.is_some() && new.is_some());
        pairs.extend(both);
        let gone: Vec<_> = single.iter().filter_map(|pair| pair.0).collect();
        let come: Vec<_> = single.iter().filter_map(|pair| pair.1).collect();
        match (&gone[..], &come[..]) {
            ([], _) | (_, []) => pairs.extend(single),
            ([old], [new]) => pairs.push((Some(*old), Some(*new))),
            ([first, second, ..], _) | (_, [first, second, ..]) => {
                return Err(second.repeats(first).into());
            }
        }
    }
    Ok(pairs)
}

/// For each new StatefulSet with claims that resembles a removed one, that one's id.
fn renames(pairs: &[Pair<'_>]) -> Result<HashMap<usize, Id>, Failure> {
    let traits = |entry: &Entry<'_>| -> Result<Vec<(&str, Text)>, Failure> {
        let (value, id) = (entry.manifest()?, entry.key());
        let claims: Vec<_> = Field::Claims.of(&value).items().iter().map(claim_name).collect();
        let shape = format!("{}/{}", id.namespace, claims.join(","));
        let place = format!("{}:{}", entry.path.display(), claims.join(","));
        let all = [("name", id.name), ("file", place.into()), ("claims", shape.into())];
        Ok(if claims.is_empty() { Vec::new() } else { all.into() })
    };
    let mut removed = HashMap::default();
    for old in pairs.iter().filter_map(|(old, new)| old.filter(|_| new.is_none())) {
        removed.extend(traits(&old)?.into_iter().map(|key| (key, old.id())));
    }
    let mut renames = HashMap::default();
    for (index, pair) in pairs.iter().enumerate().filter(|_| !removed.is_empty()) {
        if let (None, Some(new)) = pair {
            renames.extend(
                traits(new)?.iter().find_map(|key| Some((index, removed.get(key)?.clone()))),
            );
        }
    }
    Ok(renames)
}

fn plan<'r>(
    (before, after): &Pair<'_>,
    renamed_from: Option<&Id>,
    referents: &dyn Fn() -> &'r Referents<'r>,
    settings: &Settings,
) -> Result<Plan, Failure> {
    let manifest =
        |entry: &Option<Entry<'_>>| entry.map_or(Ok(Value::Null), |entry| entry.manifest());
    let (old, new) = (manifest(before)?, manifest(after)?);
    let entry = after.or(*before);
    let is_operated = entry.is_some_and(|entry| entry.is_operated());
    // The operator writes the whole object, which no leftover default can get in the way of.
    let as_operator =
        is_operated.then(|| Settings { apply_mode: Some(ApplyMode::Client), ..settings.clone() });
    let settings = as_operator.as_ref().unwrap_or(settings);
    let (input, nothing) = (Input::new(&new, settings), Surroundings::default());
    let mut observed = match before {
        Some(_) if old != new => Model::running(&old, &settings.server),
        _ => Observed::nothing(Id::of(&new), Basis::Manifest),
    };
    if after.is_some() {
        observed.id = Id::of(&new);
    }
    let mut plan = match (&observed.live, after) {
        _ if old == new => Plan::new(Id::of(&new), Verdict::Unchanged),
        (None, _) => plan_creation(&observed, &input, &nothing, renamed_from.cloned()),
        (Some(live), None) => plan_removal(&observed, live, settings),
        (Some(_), Some(_)) => plan_change(&observed, &input, &nothing),
    };
    if is_operated {
        let written = |entry: &Option<Entry<'_>>| {
            entry.map_or(Ok(Value::Null), |entry| entry.resource.value())
        };
        operator::revise(&mut plan, &written(before)?, &written(after)?, settings);
    }
    plan.file = entry.map(|entry| entry.resource.source.name.clone()).unwrap_or_default();
    let target = Target { entry, manifest: &new, referents, context: None };
    plan.steps = steps(&plan, &observed, &target);
    // The steps are all that an offline plan needs of it, and there may be thousands.
    plan.work = None;
    Ok(plan)
}
