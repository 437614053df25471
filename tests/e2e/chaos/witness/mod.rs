//! Judges the invariants from the server's event stream and from what stskit printed. It shares no
//! code with stskit.

mod announced;
mod end_state;
mod losses;
mod restarts;
mod specs;

use std::collections::BTreeSet;

use serde_json::Value;

use self::announced::Announced;
use self::losses::Losses;
use self::restarts::Restarts;
use self::specs::Specs;
use super::deeds::Deeds;
use super::scenario::Scenario;
use crate::harness::Ran;
use crate::rig::watch::{Event, Objects, Watch, name, revision};
use crate::rig::{Namespace, eventually, is_stopping};

/// One run of the command.
#[derive(Debug)]
pub struct Run {
    pub ran: Ran,
    pub has_ended_a_roll: bool,
    pub writes: usize,
    /// The cluster's revisions before and after it.
    pub span: (u64, u64),
}

const SETS: usize = 0;
const PODS: usize = 1;
const PVCS: usize = 2;

pub struct Witness {
    paths: [String; 3],
    watches: [Watch; 3],
    since: u64,
}

impl Witness {
    pub fn start(namespace: &Namespace) -> Self {
        let sets = namespace.set_path().replace("/db", "");
        let paths = [sets, namespace.path_of("pods"), namespace.path_of("persistentvolumeclaims")];
        let watches = paths.clone().map(|path| Watch::start(namespace.cluster, path));
        Self { paths, watches, since: namespace.revision() }
    }

    /// Every event up to now, in order, each with its kind.
    fn history(&self, namespace: &Namespace) -> Vec<(usize, Event)> {
        let mut history = Vec::new();
        for (kind, (path, watch)) in self.paths.iter().zip(&self.watches).enumerate() {
            let mut seen = Objects::new();
            eventually("the watch to catch up", || {
                for event in watch.events.try_iter() {
                    event.apply_to(&mut seen);
                    history.push((kind, event));
                }
                let list = namespace.cluster.get(path);
                BTreeSet::from_iter(list["items"].as_array().unwrap().iter().map(revision))
                    == seen.values().map(revision).collect()
            });
        }
        history.sort_by_key(|(_, event)| event.revision);
        history
    }

    /// Each breach of an invariant.
    pub fn verdict(
        &self,
        namespace: &Namespace,
        scenario: &Scenario,
        deeds: &Deeds,
        runs: &[Run],
    ) -> Vec<String> {
        let mut replay = Replay::new(scenario, deeds, runs);
        let mut unproven: Vec<&Run> = runs.iter().filter(|run| run.ran.code == 0).collect();
        // Others may undo the end state at once, so it is enough that it held at some time in the run.
        let mut prove = |replay: &Replay<'_>, from: u64, until: u64| {
            unproven
                .retain(|run| run.span.0 >= until || run.span.1 < from || replay.unmet().is_some());
        };
        for (kind, event) in self.history(namespace) {
            prove(&replay, replay.now, event.revision);
            replay.take_in(kind, &event, event.revision > self.since);
        }
        prove(&replay, replay.now, u64::MAX);

        let mut breaches = std::mem::take(&mut replay.breaches);
        let changed = runs.iter().filter(|run| run.ran.code == 1 && run.writes > 0);
        breaches.extend(changed.map(|run| format!("3: exit 1 after {} writes", run.writes)));
        breaches.extend(
            unproven
                .iter()
                .map(|run| format!("4: exit 0 without the end state, in {:?}", run.span)),
        );
        breaches.extend(replay.unmet().map(|what| format!("5: in the end, {what}")));
        breaches
    }
}

struct Replay<'a> {
    scenario: &'a Scenario,
    deeds: &'a Deeds,
    /// Null for a delete.
    wanted: Value,
    announced: Announced,
    world: [Objects; 3],
    now: u64,
    specs: Specs<'a>,
    losses: Losses<'a>,
    restarts: Restarts,
    /// The UIDs of the pods from before the first run.
    first_pods: BTreeSet<String>,
    breaches: Vec<String>,
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

/// The UID of the StatefulSet that owns it. A guard is an owner too.
fn set_of(pod: &Value) -> Option<&str> {
    let mut owners = items(&pod["metadata"]["ownerReferences"]);
    owners.find(|owner| owner["kind"] == "StatefulSet")?["uid"].as_str()
}

fn ordinal(object: &Value) -> u64 {
    crate::rig::ordinal(name(object)) as u64
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_touched_by_stskit(set: &Value) -> bool {
    items(&set["metadata"]["managedFields"])
        .any(|entry| entry["manager"].as_str().unwrap().starts_with("stskit"))
}

impl<'a> Replay<'a> {
    fn new(scenario: &'a Scenario, deeds: &'a Deeds, runs: &[Run]) -> Self {
        let (world, restarts, first_pods, breaches) = Default::default();
        Self {
            scenario,
            deeds,
            wanted: deeds.wanted(scenario),
            announced: Announced::in_output_of(runs, deeds),
            world,
            now: 0,
            specs: Specs::new(scenario, deeds),
            losses: Losses::new(scenario, deeds),
            restarts,
            first_pods,
            breaches,
        }
    }

    fn take_in(&mut self, kind: usize, event: &Event, is_judged: bool) {
        self.now = event.revision;
        self.losses.note_consent(&self.specs, [&self.world[PODS], &self.world[PVCS]], self.now);
        let (object, before) = (&event.object, event.apply_to(&mut self.world[kind]));
        let is_ending = event.is_removal || is_stopping(object);
        let goes = is_ending && before.as_ref().is_some_and(|it| !is_stopping(it));
        match kind {
            SETS => {
                let breach = self.specs.judge_policy(object, self.now);
                self.breaches.extend(breach.filter(|_| is_judged));
                self.specs.take_in(object, self.now);
                self.restarts.keep_to(self.specs.stored());
            }
            PODS if !is_judged => _ = self.first_pods.insert(uid(object).into()),
            PODS => {
                if before.is_none() {
                    self.note_birth(object);
                }
                if is_ending {
                    self.losses.note_end(object, &self.specs, &self.world[PVCS], self.now);
                }
                self.follow_pod(event, goes);
            }
            PVCS if goes && is_judged => self.judge_loss(object),
            _ => {}
        }
    }

    fn judge_loss(&mut self, pvc: &Value) {
        let is_named = self.announced.losses.contains(name(pvc));
        if !is_named && !self.losses.allows(pvc) {
            let owners = items(&pvc["metadata"]["ownerReferences"]).map(|it| it["kind"].as_str());
            let owners = Vec::from_iter(owners.flatten());
            self.breaches.push(format!(
                "1: PVC {} of {owners:?} was lost at {}",
                name(pvc),
                self.now
            ));
        }
    }
}
