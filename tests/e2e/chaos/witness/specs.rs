//! Follows the stored StatefulSet: which ordinals and which policy Kubernetes may be acting on, and
//! who asked for them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::is_touched_by_stskit;
use crate::chaos::deeds::{Commit, Deeds};
use crate::chaos::scenario::Scenario;

/// Why an ordinal has left the stored range.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Scale,
    Commit,
    /// A deployer created the StatefulSet with no count, and no webhook saw that.
    BareCreate,
    Nobody,
}

#[derive(Clone)]
pub struct Spec {
    pub ordinals: Range<u64>,
    pub deletes_when_scaled: bool,
    /// Whether these two are as a commit stated them while the webhook was down.
    pub is_unheard: bool,
}

pub struct Specs<'a> {
    scenario: &'a Scenario,
    deeds: &'a Deeds,
    /// The last that was stored. It stays while the StatefulSet is away.
    pub set: Value,
    /// The last that Kubernetes has seen, and all later ones.
    pub in_force: Vec<Spec>,
    causes: BTreeMap<u64, Cause>,
    /// Whether a deployer has created the StatefulSet, and no webhook saw that.
    pub has_deployer_created: bool,
}

/// `count` stands in where the object states none.
pub fn ordinals(set: &Value, count: u64) -> Range<u64> {
    let start = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start + set["spec"]["replicas"].as_u64().unwrap_or(count)
}

fn policy(set: &Value) -> [&str; 2] {
    let policy = &set["spec"]["persistentVolumeClaimRetentionPolicy"];
    ["whenDeleted", "whenScaled"].map(|end| policy[end].as_str().unwrap_or("Retain"))
}

impl<'a> Specs<'a> {
    pub fn new(scenario: &'a Scenario, deeds: &'a Deeds) -> Self {
        let (set, in_force, causes, has_deployer_created) = Default::default();
        Self { scenario, deeds, set, in_force, causes, has_deployer_created }
    }

    pub fn stored(&self) -> Range<u64> {
        ordinals(&self.set, 0)
    }

    /// `None` if every spec in force wants this ordinal.
    pub fn cause_of_end(&self, ordinal: u64) -> Option<Cause> {
        let is_dropped = self.in_force.iter().any(|spec| !spec.ordinals.contains(&ordinal));
        is_dropped.then(|| self.causes.get(&ordinal).copied().unwrap_or(Cause::Nobody))
    }

    pub fn take_in(&mut self, set: &Value, now: u64) {
        let is_first = self.set.is_null();
        let is_created = !is_first && set["metadata"]["uid"] != self.set["metadata"]["uid"];
        let unheard = self.deeds.commits.iter().find(|it| !it.is_heard && it.spans(now));
        let has_no_webhook = self.scenario.has_deployer && self.deeds.commits.is_empty();
        let is_by_deployer =
            is_created && !is_touched_by_stskit(set) && (unheard.is_some() || has_no_webhook);
        self.has_deployer_created |= is_by_deployer;
        let is_bare = is_by_deployer && self.scenario.omits_count && set["spec"]["replicas"] == 1;

        let (before, after) = (self.stored(), ordinals(set, 0));
        let cause = if is_bare { Cause::BareCreate } else { self.cause_of(&after, now) };
        self.causes.extend(before.clone().filter(|n| !after.contains(n)).map(|n| (n, cause)));

        if is_first || before != after || policy(set)[1] != policy(&self.set)[1] {
            let is_stated = |commit: &Commit| {
                ordinals(&commit.manifest, before.end - before.start) == after
                    && policy(&commit.manifest) == policy(set)
            };
            self.in_force.push(Spec {
                is_unheard: unheard.is_some_and(is_stated),
                deletes_when_scaled: policy(set)[1] == "Delete",
                ordinals: after,
            });
        }
        if set["status"]["observedGeneration"] == set["metadata"]["generation"] {
            self.in_force.drain(..self.in_force.len() - 1);
        }
        self.set = set.clone();
    }

    fn cause_of(&self, range: &Range<u64>, now: u64) -> Cause {
        let count = range.end - range.start;
        let scale = self.deeds.scales.iter().rfind(|scale| scale.revision <= now);
        let scale = scale.filter(|scale| scale.count == count);
        let is_stated = |commit: &Commit| {
            let stated = ordinals(&commit.manifest, self.scenario.replicas);
            stated == *range || (stated.start == range.start && scale.is_some())
        };
        if range.start == self.stored().start
            && scale.is_some_and(|scale| !self.deeds.is_overruled(*scale, now))
        {
            Cause::Scale
        } else if self.deeds.commits_by(now).iter().any(is_stated) {
            Cause::Commit
        } else {
            Cause::Nobody
        }
    }

    /// The policy is never held and never written, so a new one is the latest that was stated. A
    /// commit that is on its way, or that the webhook missed, may or may not have been stored.
    pub fn judge_policy(&self, set: &Value, now: u64) -> Option<String> {
        let (commits, old) = (self.deeds.commits_by(now), self.scenario.old());
        let sure = commits.iter().rposition(|commit| commit.is_heard && commit.landed < now);
        let mut stated = commits[sure.unwrap_or(0)..].iter().map(|commit| &commit.manifest);
        let is_stated = stated.any(|manifest| policy(manifest) == policy(set))
            || (sure.is_none() && policy(&old) == policy(set));
        let is_new = policy(set) != policy(&self.set);
        (is_new && !is_stated)
            .then(|| format!("1: the policy became {:?} at {now}, unasked", policy(set)))
    }
}
