//! The main job: overrides and then the strategy fix, on every StatefulSet of an input.

use rayon::prelude::*;

use crate::config::{Origin, OverrideConfig};
use crate::data::{Fault, Severity, Value};
use crate::finding::{Failure, Finding};
use crate::k8s::{ApplyMode, Id};
use crate::manifest::Resource;
use crate::overrides::Overrides;
use crate::strategy;
use crate::yaml::Edit;

#[derive(Default)]
pub struct Job<'c> {
    overrides: Overrides,
    /// For each override, its config and its place there.
    origins: Vec<(Resource<'c>, Origin)>,
    pub apply_mode: ApplyMode,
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
        for (entry, origin) in config.overrides {
            self.overrides.push(entry);
            self.origins.push((written_at, origin));
        }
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
        let mut is_matched = vec![false; self.origins.len()];
        rendered.iter().flat_map(|one| &one.matched).for_each(|&at| is_matched[at] = true);
        self.require_matches(&is_matched, sets)?;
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
        let overridden =
            self.overrides.apply(&old).map_err(|fault| about(Severity::Error, fault))?;
        let mut warnings: Vec<_> =
            overridden.warnings.into_iter().map(|w| about(Severity::Warning, w)).collect();
        let mut new = overridden.value;
        let cleared = strategy::fix(&old, &mut new, self.apply_mode);
        warnings.extend(cleared.map(|fault| set.finding(Severity::Warning, fault)));

        // kustomize drops a bare `rollingUpdate:` at its next patch, and keeps a spelt-out null.
        let path = strategy::rolling_update_path();
        let is_bare = strategy::is_non_rolling(&new)
            && old.at(&path).is_null()
            && set.node.at(&path).is_some_and(|node| node.scalar() != Some("null"));
        let edit = set.edit(&old, &new, &Vec::from_iter(is_bare.then_some(path)))?;
        Ok(Rendered {
            edit,
            warnings,
            summary: summarise(set, &old, &new),
            matched: overridden.matched,
        })
    }

    fn require_matches(&self, is_matched: &[bool], sets: &[Resource<'_>]) -> Result<(), Failure> {
        // Each one is compared with every name, so a config that is all wrong is cut short.
        const MOST_REPORTED: usize = 20;
        let targets = self.overrides.targets().enumerate().filter(|(at, _)| !is_matched[*at]);
        let unmatched =
            targets.filter_map(|(at, target)| Some((at, target.filter(|t| !t.optional)?)));
        let unmatched: Vec<_> = unmatched.take(MOST_REPORTED).collect();
        if unmatched.is_empty() {
            return Ok(());
        }
        let present: Vec<Id> = sets.iter().map(|set| set.id()).collect();
        let faults = unmatched.into_iter().map(|(at, target)| (at, target.unmatched(&present)));
        Err(Failure(faults.map(|(at, fault)| self.finding(Severity::Error, at, fault)).collect()))
    }

    fn finding(&self, severity: Severity, position: usize, fault: Fault) -> Finding {
        let (config, origin) = &self.origins[position];
        config.finding(severity, origin.place(fault))
    }
}
