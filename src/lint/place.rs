//! Runs the rules on one StatefulSet where it is written, and turns their fixes into an edit.

use std::cell::OnceCell;

use super::neighbours::Around;
use super::rule::{Fix, Form, Issue, Rule, Subject};
use super::{IGNORE_PREFIX, RULES, Settings};
use crate::data::{FieldPath, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{StatefulSet, validate};
use crate::manifest::Resource;
use crate::yaml::Edit;

/// Placing a finding takes a walk through its object, so one rule reports at most so many there.
const MOST_PER_RULE: usize = 200;

/// Where a StatefulSet, or a part of one, is written.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub resource: Resource<'a>,
    /// The value of the whole resource.
    pub written: &'a Value,
    pub root: &'a FieldPath,
}

impl Place<'_> {
    pub fn subject<'a, 's>(
        self,
        manifest: Value,
        form: Form,
        around: Option<Around<'a, 's>>,
        settings: &'a Settings,
    ) -> Subject<'a, 's> {
        let set = StatefulSet::stored(&manifest, &settings.server);
        let node = self.resource.node.at(self.root);
        Subject {
            review: validate::review(&manifest, &set, &settings.server),
            ambiguities: node.map_or_else(Vec::new, |node| node.ambiguities()),
            service: OnceCell::new(),
            server: &settings.server,
            apply_mode: settings.apply_mode,
            manifest,
            set,
            form,
            around,
        }
    }

    pub fn judge(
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

    pub fn edit(self, fixes: Vec<(FieldPath, Fix)>) -> Result<Option<Edit>, Failure> {
        let Self { resource, written: old, .. } = self;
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
}
