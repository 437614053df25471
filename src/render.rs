//! The main job: overrides and then the strategy fix, on every StatefulSet of an input.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::config::{Origin, OverrideConfig};
use crate::data::{Fault, Severity, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{ApplyMode, Id};
use crate::manifest::{Resource, Source};
use crate::overrides::{Kind, Overrides};
use crate::strategy::Workload;
use crate::yaml::Edit;

#[derive(Default)]
pub struct Job<'c> {
    overrides: Overrides,
    /// For each override, its config and its place there.
    origins: Vec<(Resource<'c>, Origin)>,
    pub apply_mode: ApplyMode,
    /// Whether Deployments get the strategy fix too.
    pub deployments: bool,
    /// About the configs themselves.
    pub warnings: Vec<Finding>,
}

/// What became of one StatefulSet.
pub struct Rendered<T> {
    pub edit: Option<Edit>,
    pub warnings: Vec<Finding>,
    pub summary: T,
    matched: Vec<usize>,
}

impl<'c> Job<'c> {
    pub fn add(&mut self, config: OverrideConfig, written_at: Resource<'c>) {
        self.apply_mode = config.apply_mode.unwrap_or(self.apply_mode);
        self.deployments |= config.deployments;
        for (entry, origin) in config.overrides {
            let slips = entry.slips().into_iter().map(|fault| origin.place(fault));
            self.warnings.extend(slips.map(|fault| written_at.finding(Severity::Warning, fault)));
            self.overrides.push(entry);
            self.origins.push((written_at, origin));
        }
    }

    /// The resources of `source` that the job may change.
    pub fn subjects<'s>(&self, source: &'s Source) -> Vec<Resource<'s>> {
        let operators = self.overrides.is_any_for(Kind::RabbitmqCluster);
        source.those(|resource| {
            resource.is_stateful_set()
                || (self.deployments && resource.is_deployment())
                || (operators && resource.is_rabbitmq_cluster())
        })
    }

    /// One result for each of `sets`, in order. Their values are dropped as soon as `summarise`
    /// has seen them before and after, which keeps the memory flat.
    pub fn run<T: Send>(
        &self,
        sets: &[Resource<'_>],
        summarise: impl Fn(Resource<'_>, &Value, &Value) -> T + Sync,
    ) -> Result<Vec<Rendered<T>>, Failure> {
        let each = |set: &Resource<'_>| self.render(*set, &summarise);
        let rendered =
            Failure::gather(sets.par_iter().with_min_len(16).map(each).collect::<Vec<_>>())?;
        let mut matches = vec![Vec::new(); self.origins.len()];
        for (set, one) in sets.iter().zip(&rendered) {
            one.matched.iter().for_each(|&at| matches[at].push(*set));
        }
        self.require_matches(&matches, sets)?;
        Ok(rendered)
    }

    fn render<T>(
        &self,
        set: Resource<'_>,
        summarise: impl Fn(Resource<'_>, &Value, &Value) -> T,
    ) -> Result<Rendered<T>, Failure> {
        let old = set.value()?;
        let about = |severity, (position, fault): (usize, Fault)| Finding {
            resource: Some(set.reference()),
            ..self.finding(severity, position, fault)
        };
        let (kind, workload) = match set.kind() {
            "StatefulSet" => (Some(Kind::StatefulSet), Some(Workload::StatefulSet)),
            "Deployment" => (None, Some(Workload::Deployment)),
            _ => (Some(Kind::RabbitmqCluster), None),
        };
        let (mut new, mut warnings, mut matched) = (old.clone(), Vec::new(), Vec::new());
        if let Some(kind) = kind {
            let done =
                self.overrides.apply(kind, &old).map_err(|fault| about(Severity::Error, fault))?;
            warnings.extend(done.warnings.into_iter().map(|fault| about(Severity::Warning, fault)));
            (new, matched) = (done.value, done.matched);
        }
        let mut respell = Vec::new();
        if let Some(workload) = workload {
            let cleared = workload.fix(&old, &mut new, self.apply_mode);
            warnings.extend(cleared.map(|fault| set.finding(Severity::Warning, fault)));
            // kustomize drops a bare `rollingUpdate:` at its next patch, and keeps a spelt-out null.
            let path = workload.rolling_update_path();
            let is_bare = workload.is_non_rolling(&new)
                && old.at(&path).is_null()
                && set.node.at(&path).is_some_and(|node| node.scalar() != Some("null"));
            respell.extend(is_bare.then_some(path));
        }
        let edit = set.edit(&old, &new, &respell)?;
        Ok(Rendered { edit, warnings, summary: summarise(set, &old, &new), matched })
    }

    /// Each target must have matched something, and that of a patch just one StatefulSet.
    fn require_matches(
        &self,
        matches: &[Vec<Resource<'_>>],
        all: &[Resource<'_>],
    ) -> Result<(), Failure> {
        // Each one is compared with every name, so a config that is all wrong is cut short.
        const MOST_REPORTED: usize = 20;
        let mut present = BTreeMap::<&str, Vec<Id>>::new();
        let targets = self.overrides.targets().zip(matches).enumerate();
        let faults = targets.filter_map(|(at, (target, matched))| {
            let fault = match target? {
                target if matched.is_empty() && !target.optional => {
                    let kind = target.kind.name();
                    let ids =
                        || all.iter().filter(|it| it.kind() == kind).map(|it| it.id()).collect();
                    target.unmatched(present.entry(kind).or_insert_with(ids))
                }
                target if target.is_namesake => {
                    target.ambiguous(&BTreeSet::from_iter(matched.iter().map(|it| it.id())))?
                }
                _ => return None,
            };
            Some(self.finding(Severity::Error, at, fault))
        });
        let findings: Vec<_> = faults.take(MOST_REPORTED).collect();
        if findings.is_empty() { Ok(()) } else { Err(Failure(findings)) }
    }

    fn finding(&self, severity: Severity, position: usize, fault: Fault) -> Finding {
        let (config, origin) = &self.origins[position];
        config.finding(severity, origin.place(fault))
    }
}
