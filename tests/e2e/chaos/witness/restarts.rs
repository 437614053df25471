//! Which pods may go, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde_json::Value;

use super::end_state::is_made_from;
use super::specs::Cause;
use super::{PODS, Replay, SETS, ordinal, set_of, uid};
use crate::chaos::scenario::{Change, Scenario};
use crate::rig::is_ready;
use crate::rig::watch::{Event, name};

#[derive(Default)]
pub struct Restarts {
    /// The ordinals that went for the change, and those of them that are not yet back.
    restarted: BTreeSet<u64>,
    away: BTreeSet<u64>,
    /// Since when each pod has been down, and when the last restart was over.
    down_since: BTreeMap<u64, u64>,
    last_return: u64,
    /// The UIDs of the pods that a higher count has added on a template that was yet to change.
    latecomers: BTreeSet<String>,
}

impl Restarts {
    /// Nobody waits for a pod that is scaled away, and one that comes in its place starts afresh.
    pub fn keep_to(&mut self, ordinals: Range<u64>) {
        self.restarted.retain(|n| ordinals.contains(n));
        self.away.retain(|n| ordinals.contains(n));
        self.down_since.retain(|n, _| ordinals.contains(n));
    }
}

impl Replay<'_> {
    pub(super) fn note_birth(&mut self, pod: &Value) {
        let mut commits = self.deeds.commits.iter().filter(|commit| commit.landed >= self.now);
        let last = self.deeds.commits.iter().rfind(|commit| commit.landed < self.now);
        let is_outdated = last.is_some_and(|commit| !is_made_from(pod, &commit.manifest))
            || commits.any(|commit| !is_made_from(pod, &commit.manifest));
        if ordinal(pod) >= self.scenario.replicas && is_outdated {
            self.restarts.latecomers.insert(uid(pod).into());
        }
    }

    pub(super) fn follow_pod(&mut self, event: &Event, goes: bool) {
        let (pod, n) = (&event.object, ordinal(&event.object));
        let cause = self.specs.cause_of_end(n);
        if goes
            && cause.is_none_or(|cause| cause == Cause::Nobody)
            && self.deeds.evicted.as_ref() != Some(&pod["metadata"]["uid"])
            && !self.is_a_false_start(pod)
        {
            let breach = match cause {
                _ if self.wanted.is_null() => self.judge_stop(pod),
                Some(_) => Some("by a count that nobody asked for".into()),
                None => self.judge_restart(pod),
            };
            self.breaches.extend(
                breach.map(|breach| format!("2: {} went at {} {breach}", name(pod), self.now)),
            );
            self.restarts.restarted.insert(n);
            self.restarts.away.insert(n);
        }
        if is_ready(pod) && !event.is_removal {
            self.restarts.down_since.remove(&n);
            if self.restarts.away.remove(&n) {
                self.restarts.last_return = self.now;
            }
        } else if n < self.scenario.replicas {
            self.restarts.down_since.entry(n).or_insert(self.now);
        }
        self.restarts.keep_to(self.specs.stored());
    }

    /// Whether it took the place of the evicted pod just as the StatefulSet was replaced, and cannot
    /// stay: the deleted one has made it, or the new one from the template that a partition holds.
    /// The manual gives both as limits.
    fn is_a_false_start(&self, pod: &Value) -> bool {
        let is_evicted = self.deeds.evicted.is_some()
            && self.scenario.eviction.is_some_and(|it| it.1 == ordinal(pod));
        let set = self.world[SETS].get("db").map(uid);
        let is_stillborn =
            pod["status"]["phase"] == "Pending" && set_of(pod).is_some_and(|uid| Some(uid) != set);
        let is_held_wrongly = self.scenario.change == Change::GrowUnderCanary
            && ordinal(pod) >= self.scenario.partition()
            && pod["spec"]["containers"][0]["image"] == "postgres:16";
        is_evicted && !self.first_pods.contains(uid(pod)) && (is_stillborn || is_held_wrongly)
    }

    /// A plan can name only the pods that there are, so a latecomer restarts with those.
    fn is_announced(&self, pod: &Value) -> bool {
        let commits = self.deeds.commits_by(self.now);
        let mut planned = commits.iter().flat_map(|commit| &commit.restarts);
        let is_latecomer = self.restarts.latecomers.contains(uid(pod));
        self.announced.restarts.contains(&ordinal(pod))
            || planned.any(|n| *n == ordinal(pod) || is_latecomer)
    }

    fn judge_restart(&self, pod: &Value) -> Option<String> {
        let Restarts { restarted, away, down_since, last_return, .. } = &self.restarts;
        let (Scenario { change, .. }, n) = (self.scenario, ordinal(pod));
        let is_reverted = self.deeds.commits_by(self.now).iter().any(|commit| commit.is_revert);
        // Kubernetes rolls beside an unready pod. stskit must not, if it can have seen that pod.
        let is_by_hand =
            matches!(change, Change::AddClaim | Change::ServiceName) || self.scenario.is_roll();
        let is_free = self.scenario.is_roll() && down_since.contains_key(&n);
        let is_company =
            |other: u64| *change == Change::RollByZone && *last_return > 0 && other % 3 == n % 3;
        let known = down_since
            .iter()
            .filter(|(other, since)| is_by_hand && **other != n && *since < last_return);
        if !self.is_announced(pod) {
            Some("unannounced".into())
        } else if is_reverted && *change == Change::GrowWithImage {
            // Kubernetes takes both templates as they come, and under `Parallel` waits for neither.
            None
        } else if restarted.contains(&n) && !is_reverted {
            Some("for the second time".into())
        } else {
            let mut down = away.iter().chain(known.map(|(other, _)| other));
            down.find(|other| !is_free && !is_company(**other))
                .map(|other| format!("while db-{other} was down"))
        }
    }

    fn judge_stop(&self, pod: &Value) -> Option<String> {
        let is_rescaled = self.scenario.has_deployer || !self.deeds.scales.is_empty();
        let higher =
            self.world[PODS].values().find(|other| ordinal(other) > ordinal(pod) && !is_rescaled);
        if self.scenario.change == Change::DeleteOrphan {
            Some("in an orphan delete".into())
        } else {
            higher.map(|other| format!("before {}", name(other)))
        }
    }
}
