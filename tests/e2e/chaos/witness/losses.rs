//! Which PVCs may go. Each is known by its UID, so no leave passes to a later PVC of the same name.

use std::collections::BTreeSet;

use serde_json::Value;

use super::specs::{Cause, Specs, ordinals};
use super::{items, ordinal, uid};
use crate::chaos::deeds::{Commit, Deeds};
use crate::chaos::scenario::Scenario;
use crate::chaos::twists::CONSENT;
use crate::rig::watch::{Objects, name};

pub struct Losses<'a> {
    scenario: &'a Scenario,
    deeds: &'a Deeds,
    /// How many commits have been looked at.
    seen: usize,
    /// Those with a fresh acknowledgement that Kubernetes may not have acted on yet, each with the
    /// count that was stored when it came.
    consents: Vec<(&'a Commit, u64)>,
    allowed: BTreeSet<String>,
}

fn reason(set: &Value) -> &Value {
    &set["metadata"]["annotations"][CONSENT]
}

impl<'a> Losses<'a> {
    pub fn new(scenario: &'a Scenario, deeds: &'a Deeds) -> Self {
        Self { scenario, deeds, seen: 0, consents: Vec::new(), allowed: BTreeSet::new() }
    }

    pub fn allows(&self, pvc: &Value) -> bool {
        self.allowed.contains(uid(pvc))
    }

    /// A fresh acknowledgement covers the PVCs whose ordinals its commit drops. The cluster is given
    /// as it was just before `now`.
    pub fn note_consent(&mut self, specs: &Specs<'_>, [pods, pvcs]: [&Objects; 2], now: u64) {
        let commits = self.deeds.commits_by(now);
        for (index, commit) in commits.iter().enumerate().skip(self.seen) {
            let heard = commits[..index].iter().rfind(|earlier| earlier.is_heard);
            let mut earlier = heard.map(|it| &it.manifest).into_iter().chain([&specs.set]);
            let given = reason(&commit.manifest);
            if !given.is_null() && earlier.all(|set| reason(set) != given) {
                self.consents.push((commit, specs.stored().count() as u64));
            }
        }
        self.seen = commits.len();
        for (commit, count) in &self.consents {
            let is_dropped = |pvc: &&Value| {
                let n = ordinal(pvc);
                let is_in_use =
                    specs.stored().contains(&n) || pods.contains_key(&format!("db-{n}"));
                is_in_use && !ordinals(&commit.manifest, *count).contains(&n)
            };
            self.allowed.extend(pvcs.values().filter(is_dropped).map(|pvc| uid(pvc).into()));
        }
        // Until Kubernetes has seen a lower count, it may still create a PVC for the higher one.
        self.consents.retain(|(commit, _)| now <= commit.landed || specs.in_force.len() > 1);
    }

    /// The pod is ending. Under `whenScaled: Delete` it may take its PVCs along if a scale has ended
    /// it, or a commit that the webhook missed.
    pub fn note_end(&mut self, pod: &Value, specs: &Specs<'_>, pvcs: &Objects, now: u64) {
        let n = ordinal(pod);
        let is_scaled = specs.cause_of_end(n) == Some(Cause::Scale);
        let dooming =
            specs.in_force.iter().filter(|it| it.deletes_when_scaled && !it.ordinals.contains(&n));
        for spec in dooming {
            for pvc in pvcs.values().filter(|pvc| ordinal(pvc) == n) {
                if spec.is_unheard || (is_scaled && !self.is_being_removed(pvc, now)) {
                    self.allowed.insert(uid(pvc).into());
                }
            }
        }
    }

    /// A command's removal of a claim is pending from the moment that it has guarded the PVC.
    fn is_being_removed(&self, pvc: &Value, now: u64) -> bool {
        let is_guarded = !pvc["metadata"]["annotations"]["stskit.dev/guard"].is_null();
        let manifest = match self.deeds.commits.iter().rfind(|commit| commit.landed < now) {
            Some(commit) => commit.manifest.clone(),
            None if is_guarded => self.scenario.new_manifest(),
            None => return false,
        };
        let mut claims = items(&manifest["spec"]["volumeClaimTemplates"]);
        !manifest.is_null() && !claims.any(|claim| name(pvc).starts_with(name(claim)))
    }
}
