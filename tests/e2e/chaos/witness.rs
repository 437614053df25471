//! Judges the invariants from the server's event stream and from what stskit printed. It shares no
//! code with stskit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::disturber::Deeds;
use super::scenario::{Change, Scenario};
use crate::harness::Ran;
use crate::rig::watch::{Event, Objects, Watch, name, revision};
use crate::rig::{Namespace, eventually, is_ready, is_stopping};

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
    printed: String,
    world: [Objects; 3],
    now: u64,
    /// The lowest count that anyone but stskit has set.
    floor: u64,
    has_deployer_created: bool,
    /// The UIDs of the pods from before the first run.
    first_pods: Vec<Value>,
    /// The pods that went for the change, and those of them that are not yet back.
    restarted: BTreeSet<String>,
    away: BTreeSet<String>,
    /// Since when each pod has been down, and when the last restart was over.
    down_since: BTreeMap<String, u64>,
    last_return: u64,
    breaches: Vec<String>,
}

fn ordinal(object: &Value) -> u64 {
    name(object).rsplit('-').next().unwrap().parse().unwrap()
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
        let (world, restarted, away, down_since, breaches) = Default::default();
        Self {
            scenario,
            deeds,
            wanted: deeds.sequel.clone().unwrap_or(scenario.new_manifest()),
            printed: runs
                .iter()
                .map(|run| &run.ran.stdout)
                .chain([&deeds.printed_by_rival])
                .cloned()
                .collect(),
            world,
            now: 0,
            floor: u64::MAX,
            has_deployer_created: false,
            first_pods: Vec::new(),
            restarted,
            away,
            down_since,
            last_return: 0,
            breaches,
        }
    }

    /// Whether a printed line that holds `sign` names this object.
    fn was_named(&self, sign: &str, object: &Value) -> bool {
        let mut words = self
            .printed
            .lines()
            .filter(|line| line.contains(sign))
            .flat_map(|line| line.split([' ', ',', ';', '.']));
        // A long list of waves ends in "and so many more".
        words.any(|word| word == name(object) || word == "more")
    }

    fn take_in(&mut self, kind: usize, event: &Event, is_judged: bool) {
        let (object, before) = (&event.object, event.apply_to(&mut self.world[kind]));
        self.now = event.revision;
        if let Some((_, count)) = self.deeds.scaled.filter(|(at, _)| *at <= self.now) {
            self.floor = self.floor.min(count);
        }
        if !is_judged {
            self.first_pods.extend((kind == PODS).then(|| object["metadata"]["uid"].clone()));
            return;
        }
        let goes = (event.is_removal || is_stopping(object))
            && before.as_ref().is_some_and(|it| !is_stopping(it));
        match kind {
            SETS if before.is_none()
                && !is_touched_by_stskit(object)
                && (self.scenario.has_deployer
                    || self.deeds.sequel.is_some()
                    || self.deeds.went_unheard) =>
            {
                self.has_deployer_created = true;
                self.floor = self.floor.min(object["spec"]["replicas"].as_u64().unwrap());
            }
            PVCS if goes => self.judge_loss(object),
            PODS => self.follow_pod(event, goes),
            _ => {}
        }
    }

    fn judge_loss(&mut self, pvc: &Value) {
        let is_scaled_away = self.scenario.retention[1] == "Delete"
            && self.deeds.scaled.is_some_and(|(at, count)| at < self.now && ordinal(pvc) >= count);
        if !is_scaled_away && !self.was_named("DESTROYED", pvc) {
            self.breaches.push(format!("1: PVC {} was lost at {}", name(pvc), self.now));
        }
    }

    fn follow_pod(&mut self, event: &Event, goes: bool) {
        let (pod, floor) = (&event.object, self.floor);
        let is_kept = |name: &String| name[3..].parse::<u64>().unwrap() < floor;
        self.away.retain(is_kept);
        self.down_since.retain(|name, _| is_kept(name));
        if goes
            && ordinal(pod) < floor
            && self.deeds.evicted.as_ref() != Some(&pod["metadata"]["uid"])
            && !self.is_a_false_start(pod)
        {
            let breach =
                if self.wanted.is_null() { self.judge_stop(pod) } else { self.judge_restart(pod) };
            self.breaches.extend(
                breach.map(|breach| format!("2: {} went at {} {breach}", name(pod), self.now)),
            );
            self.restarted.insert(name(pod).into());
            self.away.insert(name(pod).into());
        }
        if is_ready(pod) && !event.is_removal {
            self.down_since.remove(name(pod));
            if self.away.remove(name(pod)) {
                self.last_return = self.now;
            }
        } else if ordinal(pod) < self.scenario.replicas {
            self.down_since.entry(name(pod).into()).or_insert(self.now);
        }
    }

    /// Whether it took the place of the evicted pod just as the StatefulSet was replaced, and cannot
    /// stay: the deleted one has made it, or the new one from the template that a partition holds.
    /// The manual gives both as limits.
    fn is_a_false_start(&self, pod: &Value) -> bool {
        let is_evicted = self.deeds.evicted.is_some()
            && self.scenario.eviction.is_some_and(|it| it.1 == ordinal(pod));
        let set = self.world[SETS].get("db").map(|set| &set["metadata"]["uid"]);
        let is_stillborn = pod["status"]["phase"] == "Pending"
            && pod["metadata"]["ownerReferences"][0].get("uid").is_some_and(|uid| Some(uid) != set);
        let is_held_wrongly = self.scenario.change == Change::GrowUnderCanary
            && ordinal(pod) >= self.scenario.partition()
            && pod["spec"]["containers"][0]["image"] == "postgres:16";
        is_evicted
            && !self.first_pods.contains(&pod["metadata"]["uid"])
            && (is_stillborn || is_held_wrongly)
    }

    fn is_reverted(&self) -> bool {
        self.deeds.sequel == Some(self.scenario.old())
    }

    fn judge_restart(&self, pod: &Value) -> Option<String> {
        // Kubernetes rolls beside an unready pod. stskit must not, if it can have seen that pod.
        let Scenario { change, .. } = self.scenario;
        let is_by_hand =
            matches!(change, Change::AddClaim | Change::ServiceName) || self.scenario.is_roll();
        let is_free = self.scenario.is_roll() && self.down_since.contains_key(name(pod));
        let is_company = |other: &str| {
            *change == Change::RollByZone
                && self.last_return > 0
                && crate::rig::ordinal(other) % 3 == crate::rig::ordinal(name(pod)) % 3
        };
        let known = self.down_since.iter().filter(|(other, since)| {
            is_by_hand && *other != name(pod) && **since < self.last_return
        });
        let sign = if self.scenario.is_roll() { ". db-" } else { "Pods restart in" };
        if !self.was_named(sign, pod) {
            Some("unannounced".into())
        } else if self.is_reverted() && *change == Change::GrowWithImage {
            // Kubernetes takes both templates as they come, and under `Parallel` waits for neither.
            None
        } else if self.restarted.contains(name(pod)) && !self.is_reverted() {
            Some("for the second time".into())
        } else {
            let mut down = self.away.iter().chain(known.map(|(other, _)| other));
            down.find(|other| !is_free && !is_company(other))
                .map(|other| format!("while {other} was down"))
        }
    }

    fn judge_stop(&self, pod: &Value) -> Option<String> {
        let is_rescaled = self.scenario.has_deployer || self.deeds.scaled.is_some();
        let higher =
            self.world[PODS].values().find(|other| ordinal(other) > ordinal(pod) && !is_rescaled);
        if self.scenario.change == Change::DeleteOrphan {
            Some("in an orphan delete".into())
        } else {
            higher.map(|other| format!("before {}", name(other)))
        }
    }

    /// A part of the end state that does not hold now.
    fn unmet(&self) -> Option<String> {
        let set = self.world[SETS].get("db");
        let is_marked = |object: &&Value| {
            let metadata = &object["metadata"];
            metadata["annotations"].to_string().contains("stskit")
                || items(&metadata["ownerReferences"]).any(|owner| owner["uid"] == metadata["uid"])
        };
        if let Some(marked) =
            self.world[PODS].values().chain(self.world[PVCS].values()).find(is_marked)
        {
            return Some(format!("{} has a guard or a record", name(marked)));
        }
        match set {
            None if self.wanted.is_null() => {
                let is_ordered =
                    self.scenario.change != Change::DeleteOrphan && !self.has_deployer_created;
                self.world[PODS]
                    .values()
                    .find(|pod| is_ordered && !is_stopping(pod))
                    .map(|pod| format!("{} runs", name(pod)))
            }
            Some(set) if !self.wanted.is_null() && !is_stopping(set) => self.unmet_in(set),
            _ => Some(format!("the StatefulSet's presence is {}", set.is_some())),
        }
    }

    fn unmet_in(&self, set: &Value) -> Option<String> {
        let spec = &self.wanted["spec"];
        if !contains(&set["spec"], spec) || is_touched_by_stskit(set) {
            return Some("the StatefulSet or its managers are not as wanted".into());
        }
        let is_wanted = |object: &&Value| {
            !is_stopping(object) && Some(ordinal(object)) < set["spec"]["replicas"].as_u64()
        };
        let claims = Vec::from_iter(items(&spec["volumeClaimTemplates"]));
        let is_migrated = |pod: &Value| {
            let is_held = ordinal(pod) < self.scenario.partition();
            let (image, wanted_image) = (
                &pod["spec"]["containers"][0]["image"],
                &spec["template"]["spec"]["containers"][0]["image"],
            );
            pod["metadata"]["ownerReferences"][0]["uid"] == set["metadata"]["uid"]
                && !(self.scenario.change == Change::RollAll
                    && self.first_pods.contains(&pod["metadata"]["uid"]))
                && contains(&pod["metadata"]["labels"], &spec["template"]["metadata"]["labels"])
                && pod["spec"]["subdomain"] == spec["serviceName"]
                && items(&pod["spec"]["volumes"]).count() == claims.len()
                && if is_held {
                    image == "postgres:16" || self.has_deployer_created
                } else {
                    image == wanted_image
                }
        };
        let is_grown = |pvc: &Value| {
            let claim = claims.iter().find(|claim| name(pvc).starts_with(name(claim)));
            let size = claim.map(|claim| &claim["spec"]["resources"]["requests"]["storage"]);
            let capacity = pvc["status"]["capacity"].get("storage");
            size.is_none_or(|size| {
                let request = &pvc["spec"]["resources"]["requests"]["storage"];
                (request == size || self.is_reverted()) && capacity.is_none_or(|it| it == request)
            })
        };
        let pod = self.world[PODS].values().filter(is_wanted).find(|pod| !is_migrated(pod));
        let pvc = self.world[PVCS].values().filter(is_wanted).find(|pvc| !is_grown(pvc));
        pod.or(pvc).map(|object| format!("{} is not as wanted", name(object)))
    }
}

/// Whether `whole` is `part` with defaults filled in.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(part)) => part.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}
