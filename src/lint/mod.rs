//! Lint: finds the StatefulSets of a source, whole or partial, and has the rules judge each.

mod neighbours;
mod place;
mod rule;
mod rules;
mod settings;

use rayon::prelude::*;

pub use neighbours::Neighbours;
pub use rule::Rule;
pub use rules::{INVALID_CONFIG, RULES, UNREADABLE_FILE, rule};
pub use settings::{FailOn, Level, Settings};

use self::neighbours::Around;
use self::place::Place;
use self::rule::Form;
use crate::data::{Fault, FieldPath, Severity, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::Field;
use crate::manifest::{Resource, Source};
use crate::yaml::Edit;
use crate::{merge, rabbitmq};

/// An annotation with this prefix and a rule's id gives the reason to ignore that rule.
const IGNORE_PREFIX: &str = "ignore.stskit.dev/";

#[derive(Default)]
pub struct Linted {
    pub findings: Vec<Finding>,
    /// The fixes, if the settings ask for them.
    pub edits: Vec<Edit>,
    pub stateful_sets: usize,
    pub configs: usize,
    /// The StatefulSets that were not checked, and why.
    pub notices: Vec<Finding>,
}

impl Linted {
    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.edits.extend(other.edits);
        self.notices.extend(other.notices);
        self.stateful_sets += other.stateful_sets;
        self.configs += other.configs;
    }
}

pub fn check<'s>(
    source: &'s Source,
    neighbours: &Neighbours<'s>,
    settings: &Settings,
) -> Result<Linted, Failure> {
    let (mut sets, mut notices) = (Vec::new(), Vec::new());
    for resource in
        source.resources().filter(|r| matches!(r.kind(), "StatefulSet" | rabbitmq::KIND))
    {
        let skip = |key: &str, why: &str| {
            resource
                .finding(Severity::Info, Fault::new(&FieldPath::of(key), format!("skipped: {why}")))
        };
        // kpt's patches are marked as local config.
        let is_listed = source.is_patch
            && resource.is("apps/v1", "StatefulSet")
            && resource.function().is_none();
        if resource.api_version().starts_with("apps/v1beta") {
            notices
                .push(skip("apiVersion", "no server since 1.16 takes this version; use apps/v1"));
        } else if resource.is_encrypted() {
            notices.push(skip("sops", "it is encrypted with SOPS"));
        } else if resource.is_stateful_set() || is_listed || has_block(resource) {
            sets.push(resource);
        }
    }
    let own = Neighbours::of([source]);
    let around = |set: &Resource<'s>| Around { own: &own, all: neighbours, set: *set };
    let each = sets.par_iter().with_min_len(16).map(|set| check_one(around(set), settings));
    let mut all = Linted { stateful_sets: sets.len(), notices, ..Linted::default() };
    for (findings, edit) in Failure::gather(each.collect::<Vec<_>>())? {
        all.findings.extend(findings);
        all.edits.extend(edit);
    }
    Ok(all)
}

/// A notice for each StatefulSet that lacks so much that only what it states is checked.
pub fn taken_for_patches(source: &Source) -> Vec<Finding> {
    let is_partial = |set: Resource<'_>| {
        let looks_whole = [Field::Selector, Field::Template]
            .iter()
            .all(|field| set.node.at(&field.path()).is_some());
        set.is_stateful_set()
            && !looks_whole
            && set.value().is_ok_and(|value| set.is_partial(&value))
    };
    let fault = Fault::new(
        &FieldPath::of("spec"),
        "it lacks parts of a whole StatefulSet, so it is checked as a patch",
    );
    source
        .those(is_partial)
        .into_iter()
        .map(|set| set.finding(Severity::Info, fault.clone()))
        .collect()
}

fn has_block(resource: Resource<'_>) -> bool {
    resource.is_rabbitmq_cluster() && resource.node.at(&rabbitmq::block_path()).is_some()
}

/// The findings in the partial StatefulSet at `root` of a config, whose value is `written`.
pub fn check_override(
    resource: Resource<'_>,
    written: &Value,
    root: &FieldPath,
    settings: &Settings,
) -> Vec<Finding> {
    let manifest = merge::without_directives(written.at(root));
    let place = Place { resource, written, root };
    let findings = place.judge(&place.subject(manifest, Form::Patch, None, settings), settings).0;
    findings.into_iter().map(|finding| Finding { fixable: false, ..finding }).collect()
}

fn check_one(
    around: Around<'_, '_>,
    settings: &Settings,
) -> Result<(Vec<Finding>, Option<Edit>), Failure> {
    let resource = around.set;
    let written = match resource.value() {
        Ok(value) => value,
        Err(Failure(findings)) => {
            return Ok((findings.into_iter().map(unreadable).collect(), None));
        }
    };
    let is_operated = resource.kind() == rabbitmq::KIND;
    let root = if is_operated { rabbitmq::block_path() } else { FieldPath::default() };
    let is_partial =
        if is_operated { resource.source.is_patch } else { resource.is_partial(&written) };
    let (manifest, form) = match (is_partial, is_operated) {
        (true, _) => (merge::without_directives(written.at(&root)), Form::Patch),
        (false, true) => (rabbitmq::stateful_set(&written), Form::Operated(written.clone())),
        (false, false) => (written.clone(), Form::Whole),
    };
    let place = Place { resource, written: &written, root: &root };
    let subject = place.subject(manifest, form, Some(around), settings);
    let (findings, fixes) = place.judge(&subject, settings);
    Ok((findings, place.edit(fixes)?))
}

/// A failure to read, as a finding of the rule for that.
pub fn unreadable(finding: Finding) -> Finding {
    Finding { rule: Some(UNREADABLE_FILE.id), ..finding }
}
