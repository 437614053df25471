//! Overrides: which StatefulSets each one changes, and how. A fault's path points into the config.

mod guard;
mod operator;
mod target;

use foldhash::HashMap;

pub use target::{Kind, Target};

use self::target::names_of;
use crate::data::{Fault, FieldPath, Text, Value, object};
use crate::k8s::{Field, is_host_annotation};
use crate::merge::{self, JsonPatch};

#[derive(Debug, Default)]
pub struct Override {
    /// `None` is every StatefulSet.
    pub target: Option<Target>,
    pub stateful_set: Value,
    pub json_patch: JsonPatch,
    pub allow_unknown_fields: bool,
    /// Whether it was written for kustomize, so that its name and namespace only say what it is for.
    pub is_patch: bool,
}

impl Override {
    /// The faults that show before it meets a StatefulSet, with paths relative to this override.
    pub fn check(&self) -> Result<(), Fault> {
        guard::patch(&self.stateful_set, self.allow_unknown_fields).map_err(in_stateful_set)
    }

    /// What it does not do, though it seems to, whatever it meets.
    pub fn slips(&self) -> Vec<Fault> {
        let patch = &self.stateful_set;
        let is_merged = [patch, &patch["spec"]].iter().all(|part| part["$patch"] != "replace");
        Vec::from_iter((is_merged && *Field::Claims.of(patch) == Value::from(Vec::new())).then(
            || {
                let path = FieldPath::of("statefulSet.spec.volumeClaimTemplates");
                Fault::new(&path, "claims merge by name, so an empty list changes nothing").help(
                    "to remove all, write `volumeClaimTemplates: null`; to remove one, list \
                 `{metadata: {name: NAME}, $patch: delete}`",
                )
            },
        ))
    }

    fn apply(&self, base: &Value, warnings: &mut Vec<Fault>) -> Result<Value, Fault> {
        if self.kind() == Kind::RabbitmqCluster {
            return operator::apply(self, base, warnings);
        }
        let mut result = self.patch(base, warnings)?;
        guard::result(base, &result, &self.stateful_set)?;
        keep_host_annotations(base, &mut result);
        if self.is_patch {
            warnings.extend(guard::init_order(&result, &self.stateful_set).map(in_stateful_set));
        }
        Ok(result)
    }

    fn kind(&self) -> Kind {
        self.target.as_ref().map_or(Kind::StatefulSet, |target| target.kind)
    }

    /// The merge, and then the JSON patch.
    fn patch(&self, base: &Value, warnings: &mut Vec<Fault>) -> Result<Value, Fault> {
        let mut slips = Vec::new();
        let mut merged =
            merge::merge(base, &self.stateful_set, &mut slips).map_err(in_stateful_set)?;
        warnings.extend(slips.into_iter().map(in_stateful_set));
        if self.is_patch {
            let metadata = &base["metadata"];
            merged.entry("metadata").merge_flat(
                &object! { "name" => &metadata["name"], "namespace" => &metadata["namespace"] },
            );
        }
        if self.json_patch.is_empty() {
            return Ok(merged);
        }
        let in_json_patch = |fault: Fault| fault.under(&FieldPath::of("jsonPatch"));
        let result = self.json_patch.apply(&merged).map_err(in_json_patch)?;
        guard::shape(&merged, &result, self.allow_unknown_fields).map_err(in_json_patch)?;
        Ok(result)
    }
}

fn in_stateful_set(fault: Fault) -> Fault {
    fault.under(&FieldPath::of("statefulSet"))
}

/// kpt would move a resource that lost these to another file, and kustomize would lose track of it.
fn keep_host_annotations(base: &Value, result: &mut Value) {
    let annotations = base["metadata"]["annotations"].entries();
    for (key, value) in annotations.iter().filter(|(key, _)| is_host_annotation(key)) {
        if result["metadata"]["annotations"].get(key) != Some(value) {
            result.entry("metadata").entry("annotations").set(key, value);
        }
    }
}

/// Overrides in the order that they apply, indexed so that each StatefulSet meets only those
/// that may name it.
#[derive(Default)]
pub struct Overrides {
    all: Vec<Override>,
    by_name: HashMap<Text, Vec<usize>>,
    unnamed: Vec<usize>,
}

/// What the overrides made of one StatefulSet. Each `usize` is the position of an override.
pub struct Overridden {
    pub value: Value,
    pub matched: Vec<usize>,
    pub warnings: Vec<(usize, Fault)>,
}

impl Overrides {
    pub fn push(&mut self, entry: Override) {
        match entry.target.as_ref().and_then(Target::exact_name) {
            Some(name) => self.by_name.entry(name.into()).or_default().push(self.all.len()),
            None => self.unnamed.push(self.all.len()),
        }
        self.all.push(entry);
    }

    pub fn is_any_for(&self, kind: Kind) -> bool {
        self.all.iter().any(|entry| entry.kind() == kind)
    }

    pub fn targets(&self) -> impl Iterator<Item = Option<&Target>> {
        self.all.iter().map(|entry| entry.target.as_ref())
    }

    pub fn apply(&self, kind: Kind, base: &Value) -> Result<Overridden, (usize, Fault)> {
        let mut done = Overridden { value: base.clone(), matched: vec![], warnings: vec![] };
        let mut next = 0;
        while let Some(position) = self.candidate(&done.value, next) {
            next = position + 1;
            let entry = &self.all[position];
            if entry.kind() == kind
                && entry.target.as_ref().is_none_or(|target| target.matches(&done.value))
            {
                let mut warnings = Vec::new();
                done.value = entry.apply(&done.value, &mut warnings).map_err(|f| (position, f))?;
                done.matched.push(position);
                done.warnings.extend(warnings.into_iter().map(|fault| (position, fault)));
            }
        }
        Ok(done)
    }

    /// The first override at or after `from` that may match.
    fn candidate(&self, stateful_set: &Value, from: usize) -> Option<usize> {
        let named = names_of(stateful_set).filter_map(|name| self.by_name.get(name));
        let first = |list: &Vec<usize>| list.get(list.partition_point(|&at| at < from)).copied();
        named.chain([&self.unnamed]).filter_map(first).min()
    }
}
