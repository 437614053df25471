//! Matches the StatefulSets of an old and a new side, and plans each pair.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::change::{plan_change, plan_creation, plan_removal};
use super::{Current, Plan, Settings, Target, Verdict, risks};
use crate::data::{Fault, FieldPath, Severity, Text, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{Id, StatefulSet, claim_name};
use crate::manifest::{Resource, Source};

/// The files of one side.
#[derive(Default)]
pub struct Side {
    /// Each with its path within the side, which is what its counterpart is called too.
    pub files: Vec<(PathBuf, Source)>,
    /// Whether the names of the sources are files that `kubectl` can read later.
    pub is_on_disk: bool,
    /// Whether each folder may define the same StatefulSet, as environments in a repository do.
    pub is_repository: bool,
}

#[derive(Clone, Copy)]
pub struct Entry<'s> {
    pub resource: Resource<'s>,
    path: &'s Path,
    is_partial: bool,
    /// The name of its file, if applying that touches no other StatefulSet.
    pub own_file: Option<&'s str>,
}

impl Entry<'_> {
    fn key(&self) -> Id {
        let id = self.resource.id();
        Id { namespace: id.namespace_or_default().into(), ..id }
    }

    fn about(&self, severity: Severity, message: String, help: &str) -> Finding {
        self.resource
            .finding(severity, Fault::new(&FieldPath::of("metadata.name"), message).help(help))
    }

    fn skipped(&self) -> Finding {
        let help = "plan the rendered overlay to see what a patch does";
        self.about(Severity::Info, "skipped a partial StatefulSet".into(), help)
    }

    fn repeats(&self, first: &Self) -> Finding {
        let (file, line) = (&first.resource.source.name, first.resource.node.position().line);
        let message = format!("this StatefulSet is defined twice: also at {file}:{line}");
        self.about(Severity::Error, message, "remove one, or plan each environment on its own")
    }
}

impl Side {
    fn entries(&self) -> Result<Vec<Entry<'_>>, Failure> {
        let sets = self.files.par_iter().flat_map_iter(|(path, source)| {
            let resources = source.resources();
            let sets: Vec<_> = resources.iter().copied().filter(|r| r.is_stateful_set()).collect();
            let is_own =
                self.is_on_disk && sets.len() == 1 && resources.iter().all(|r| r.is_deployable());
            sets.into_iter()
                .map(move |set| (set, path.as_path(), is_own.then_some(source.name.as_str())))
        });
        let entries = sets.collect::<Vec<_>>().into_par_iter().map(|(resource, path, own_file)| {
            if resource.is_encrypted() {
                let fault =
                    Fault::new(&FieldPath::of("sops"), "this StatefulSet is encrypted with SOPS");
                return Err(resource
                    .finding(Severity::Error, fault.help("plan its decrypted form"))
                    .into());
            }
            Ok(Entry {
                resource,
                path,
                is_partial: resource.is_partial(&resource.value()?),
                own_file,
            })
        });
        Failure::gather(entries.collect::<Vec<_>>())
    }

    /// The whole StatefulSets. `promoted` keeps a partial one, and the others go to `notices`.
    fn whole<'s>(
        &self,
        entries: Vec<Entry<'s>>,
        promoted: impl Fn(&Entry<'s>) -> bool,
        notices: &mut Vec<Finding>,
    ) -> Result<Vec<Entry<'s>>, Failure> {
        let (whole, partial): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|e| !e.is_partial || promoted(e));
        notices.extend(partial.iter().map(Entry::skipped));
        let mut seen = HashMap::default();
        for entry in &whole {
            let scope = entry.path.parent().filter(|_| self.is_repository);
            if let Some(first) = seen.insert((scope, entry.key()), entry) {
                return Err(entry.repeats(first).into());
            }
        }
        Ok(whole)
    }

    #[cfg(feature = "cluster")]
    pub fn stateful_sets(&self, notices: &mut Vec<Finding>) -> Result<Vec<Entry<'_>>, Failure> {
        self.whole(self.entries()?, |_| false, notices)
    }
}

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
    let plans =
        pairs.par_iter().enumerate().map(|(index, pair)| plan(pair, renames.get(&index), settings));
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
        let (value, id) = (entry.resource.value()?, entry.key());
        let claims: Vec<_> =
            value["spec"]["volumeClaimTemplates"].items().iter().map(claim_name).collect();
        let shape = format!("{}/{}", id.namespace, claims.join(","));
        let place = format!("{}:{}", entry.path.display(), claims.join(","));
        let all = [("name", id.name), ("file", place.into()), ("claims", shape.into())];
        Ok(if claims.is_empty() { Vec::new() } else { all.into() })
    };
    let mut removed = HashMap::default();
    for old in pairs.iter().filter_map(|(old, new)| old.filter(|_| new.is_none())) {
        removed.extend(traits(&old)?.into_iter().map(|key| (key, old.resource.id())));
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

fn plan(
    (before, after): &Pair<'_>,
    renamed_from: Option<&Id>,
    settings: &Settings,
) -> Result<Plan, Failure> {
    let value =
        |entry: &Option<Entry<'_>>| entry.map_or(Ok(Value::Null), |entry| entry.resource.value());
    let (old, new) = (value(before)?, value(after)?);
    let current = || Current {
        set: StatefulSet::stored(&old, &settings.server),
        applied: old.clone(),
        observed: None,
    };
    let mut plan = match (before, after) {
        _ if old == new => Plan::new(Id::of(&new), Verdict::Unchanged),
        (None, _) => plan_creation(&new, settings),
        (_, None) => plan_removal(&current()),
        _ => plan_change(&current(), &new, settings).0,
    };
    plan.risks.extend(renamed_from.map(|old| risks::renamed(old, &plan.id)));
    plan.file =
        after.or(*before).map(|entry| entry.resource.source.name.clone()).unwrap_or_default();
    let target = Target {
        id: plan.id.clone(),
        first_ordinal: old["spec"]["ordinals"]["start"].as_int().unwrap_or(0),
        manifest: &new,
        file: after.and_then(|entry| entry.own_file),
        apply_mode: settings.apply_mode,
        field_manager: None,
        context: None,
    };
    // A removed StatefulSet has no new manifest, so its last one speaks for it.
    let (earlier, speaking) = if after.is_some() { (&old, &new) } else { (&new, &old) };
    Ok(plan.finish(earlier, speaking, &target, settings))
}
