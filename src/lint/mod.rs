//! Lint: runs the rules on the StatefulSets of a source, and turns their fixes into edits.

mod rule;
mod rules;
mod services;
mod settings;

use rayon::prelude::*;

pub use rule::Rule;
pub use rules::{RULES, UNREADABLE_FILE, rule};
pub use services::Services;
pub use settings::{FailOn, Level, Settings};

use self::rule::{Fix, Issue, Scope, Subject};
use crate::data::{Fault, FieldPath, Severity, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{StatefulSet, validate};
use crate::manifest::{Resource, Source};
use crate::merge;
use crate::yaml::Edit;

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
    /// The StatefulSets that were not checked, and why.
    pub notices: Vec<Finding>,
}

pub fn check(
    source: &Source,
    services: &Services<'_>,
    settings: &Settings,
) -> Result<Linted, Failure> {
    let (mut sets, mut notices) = (Vec::new(), Vec::new());
    for resource in source.resources().into_iter().filter(|r| r.kind() == "StatefulSet") {
        let skip = |key: &str, why: &str| {
            resource
                .finding(Severity::Info, Fault::new(&FieldPath::of(key), format!("skipped: {why}")))
        };
        if resource.api_version().starts_with("apps/v1beta") {
            notices
                .push(skip("apiVersion", "no server since 1.16 takes this version; use apps/v1"));
        } else if resource.is_encrypted() {
            notices.push(skip("sops", "it is encrypted with SOPS"));
        } else if resource.is_stateful_set() {
            sets.push(resource);
        }
    }
    let each = sets.par_iter().with_min_len(16).map(|set| check_one(*set, services, settings));
    let mut all = Linted { stateful_sets: sets.len(), notices, ..Linted::default() };
    for (findings, edit) in Failure::gather(each.collect::<Vec<_>>())? {
        all.findings.extend(findings);
        all.edits.extend(edit);
    }
    Ok(all)
}

fn check_one(
    resource: Resource<'_>,
    services: &Services<'_>,
    settings: &Settings,
) -> Result<(Vec<Finding>, Option<Edit>), Failure> {
    let written = match resource.value() {
        Ok(value) => value,
        Err(Failure(findings)) => {
            return Ok((findings.into_iter().map(unreadable).collect(), None));
        }
    };
    let is_partial = resource.is_partial(&written);
    let manifest = if is_partial { merge::without_directives(&written) } else { written.clone() };
    let subject = Subject {
        set: StatefulSet::stored(&manifest, &settings.server),
        mismatches: validate::mismatches(&manifest, &settings.server),
        ambiguities: resource.node.ambiguities(),
        service: services.governing(resource, manifest["spec"]["serviceName"].text()),
        server: &settings.server,
        apply_mode: settings.apply_mode,
        manifest,
    };
    let (mut findings, mut fixes) = (Vec::new(), Vec::new());
    for rule in RULES.iter().filter(|rule| !is_partial || rule.scope == Scope::AlsoPatches) {
        let issues = (rule.check)(&subject);
        if issues.is_empty() || is_ignored(&written, rule) {
            continue;
        }
        for Issue { fault, fix, severity } in issues.into_iter().take(MOST_PER_RULE) {
            let Some(severity) = settings.severity(rule, severity) else { continue };
            let fixable = fix.is_some();
            fixes.extend(fix.filter(|_| settings.fix).map(|fix| (fault.path.clone(), fix)));
            findings.push(Finding {
                rule: Some(rule.id),
                fixable,
                ..resource.finding(severity, fault)
            });
        }
    }
    findings.sort_by_key(|finding| finding.place.as_ref().map(|place| place.start));
    Ok((findings, edit(resource, &written, fixes)?))
}

/// A failure to read, as a finding of the rule for that.
pub fn unreadable(finding: Finding) -> Finding {
    Finding { rule: Some(UNREADABLE_FILE.id), ..finding }
}

fn is_ignored(manifest: &Value, rule: &Rule) -> bool {
    let reason = &manifest["metadata"]["annotations"][format!("{IGNORE_PREFIX}{}", rule.id)];
    !reason.text().trim().is_empty()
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
