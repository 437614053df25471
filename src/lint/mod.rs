//! Lint: runs the rules on the StatefulSets of a source, and turns their fixes into edits.

mod neighbours;
mod rule;
mod rules;
mod settings;

use rayon::prelude::*;

pub use neighbours::Neighbours;
pub use rule::Rule;
pub use rules::{INVALID_CONFIG, RULES, UNREADABLE_FILE, rule};
pub use settings::{FailOn, Level, Settings};

use self::neighbours::Around;
use self::rule::{Fix, Form, Issue, Subject};
use crate::data::{Fault, FieldPath, Severity, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{Field, StatefulSet, validate};
use crate::manifest::{Resource, Source};
use crate::yaml::Edit;
use crate::{merge, rabbitmq};

/// An annotation with this prefix and a rule's id gives the reason to ignore that rule.
const IGNORE_PREFIX: &str = "ignore.stskit.dev/";
/// Placing a finding takes a walk through its object, so one rule reports at most so many there.
const MOST_PER_RULE: usize = 200;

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
    let resources = source.resources().into_iter();
    for resource in resources.filter(|r| matches!(r.kind(), "StatefulSet" | rabbitmq::KIND)) {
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
    let each = sets.par_iter().with_min_len(16).map(|set| check_one(*set, neighbours, settings));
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
    let findings = place.judge(&subject(manifest, Form::Patch, place, None, settings), settings).0;
    findings.into_iter().map(|finding| Finding { fixable: false, ..finding }).collect()
}

fn check_one<'s>(
    resource: Resource<'s>,
    all: &Neighbours<'s>,
    settings: &Settings,
) -> Result<(Vec<Finding>, Option<Edit>), Failure> {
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
    let subject = subject(manifest, form, place, Some(Around { all, set: resource }), settings);
    let (findings, fixes) = place.judge(&subject, settings);
    Ok((findings, edit(resource, &written, fixes)?))
}

fn subject<'a, 's>(
    manifest: Value,
    form: Form,
    place: Place<'_>,
    around: Option<Around<'a, 's>>,
    settings: &'a Settings,
) -> Subject<'a, 's> {
    let set = StatefulSet::stored(&manifest, &settings.server);
    Subject {
        review: validate::review(&manifest, &set, &settings.server),
        ambiguities: place
            .resource
            .node
            .at(place.root)
            .map_or_else(Vec::new, |node| node.ambiguities()),
        service: std::cell::OnceCell::new(),
        server: &settings.server,
        apply_mode: settings.apply_mode,
        manifest,
        set,
        form,
        around,
    }
}

/// Where a StatefulSet, or a part of one, is written.
#[derive(Clone, Copy)]
struct Place<'a> {
    resource: Resource<'a>,
    written: &'a Value,
    root: &'a FieldPath,
}

impl Place<'_> {
    fn judge(
        self,
        subject: &Subject<'_, '_>,
        settings: &Settings,
    ) -> (Vec<Finding>, Vec<(FieldPath, Fix)>) {
        let (mut findings, mut fixes) = (Vec::new(), Vec::new());
        for rule in RULES.iter().filter(|rule| rule.scope.covers(&subject.form)) {
            let mut issues = (rule.check)(subject);
            issues.retain(|issue| !self.is_operators_own(subject, &issue.fault.path));
            if issues.is_empty() || self.ignores(rule) {
                continue;
            }
            for Issue { fault, fix, severity } in issues.into_iter().take(MOST_PER_RULE) {
                let (fault, fixable) = (fault.under(self.root), fix.is_some());
                let path = fault.path.clone();
                let severity = severity.unwrap_or(rule.severity);
                let Some(finding) = settings.report(rule, severity, self.resource, fault) else {
                    continue;
                };
                fixes.extend(fix.filter(|_| settings.fix).map(|fix| (path, fix)));
                findings.push(Finding { fixable, ..finding });
            }
        }
        findings.sort_by_key(|finding| finding.place.as_ref().map(|place| place.start));
        (findings, fixes)
    }

    fn is_operators_own(self, subject: &Subject<'_, '_>, path: &FieldPath) -> bool {
        matches!(subject.form, Form::Operated(_))
            && self.written.at(self.root).at(path).is_null()
            && !subject.manifest.at(path).is_null()
    }

    fn ignores(self, rule: &Rule) -> bool {
        let reason =
            &self.written["metadata"]["annotations"][format!("{IGNORE_PREFIX}{}", rule.id)];
        !reason.text().trim().is_empty()
    }
}

/// A failure to read, as a finding of the rule for that.
pub fn unreadable(finding: Finding) -> Finding {
    Finding { rule: Some(UNREADABLE_FILE.id), ..finding }
}

fn edit(
    resource: Resource<'_>,
    old: &Value,
    fixes: Vec<(FieldPath, Fix)>,
) -> Result<Option<Edit>, Failure> {
    let (mut new, mut respell) = (old.clone(), Vec::new());
    for (path, fix) in fixes {
        match fix {
            Fix::Set(value) => {
                new.put(&path, value);
                respell.push(path);
            }
            Fix::Remove => new.remove_at(&path),
            Fix::Respell => respell.push(path),
            Fix::Quote => {
                let typed = resource.node.at(&path).and_then(|node| node.scalar());
                typed.into_iter().for_each(|text| new.put(&path, text.into()));
            }
        }
    }
    resource.edit(old, &new, &respell)
}
