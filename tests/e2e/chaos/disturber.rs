//! Brings about a scenario's disturbances, each at its place among stskit's requests.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::deeds::{Deeds, Scale};
use super::scenario::{Moment, Scenario};
use crate::harness::signal;
use crate::rig::watch::revision;
use crate::rig::{Cluster, Fate, Namespace, Node, Request};

pub struct Disturber {
    scenario: Scenario,
    cluster: &'static Cluster,
    node: Arc<Mutex<Node>>,
    pods_path: String,
    set_path: String,
    rng: Rng,
    /// The bursts of writes so far, over all runs.
    pub moment: Moment,
    /// The same, in this run.
    own_moment: Moment,
    pub deeds: Deeds,
}

impl Disturber {
    pub fn new(scenario: &Scenario, namespace: &Namespace) -> Self {
        Self {
            scenario: scenario.clone(),
            cluster: namespace.cluster,
            node: namespace.shared_node(),
            pods_path: namespace.path_of("pods"),
            set_path: namespace.set_path(),
            rng: Rng::with_seed(scenario.seed),
            moment: 0,
            own_moment: 0,
            deeds: Deeds::default(),
        }
    }

    pub fn judge(&mut self, request: &Request, earlier: &[Request], process: u32) -> Fate {
        if earlier.is_empty() {
            self.own_moment = 0;
            // It is asked only once, so that a wrong address shows at once.
            return Fate::Pass;
        }
        if request.is_write() && !earlier.last().is_some_and(Request::is_write) {
            (self.moment, self.own_moment) = (self.moment + 1, self.own_moment + 1);
            self.meddle();
            if self.scenario.kills.get(self.deeds.kills) == Some(&self.own_moment) {
                self.deeds.kills += 1;
                return Fate::LoseAnswer(Box::new(move || signal(process, "KILL")));
            }
        }
        match self.rng.u8(..if request.is_write() || request.is_watch() { 16 } else { 80 }) {
            _ if !self.scenario.has_bad_network => Fate::Pass,
            0 => Fate::LoseAnswer(Box::new(|| ())),
            1 if request.is_watch() => Fate::Silence,
            1 => Fate::TimeOut,
            2 => Fate::Delay(Duration::from_millis(self.rng.u64(..700))),
            3 => Fate::Throttle(0),
            _ => Fate::Pass,
        }
    }

    fn meddle(&mut self) {
        let Scenario { eviction, crash, autoscaler, .. } = self.scenario;
        let due = |planned: Option<(Moment, u64)>| {
            planned.filter(|(at, _)| *at == self.moment).map(|(_, n)| n)
        };
        if let Some(ordinal) = due(eviction) {
            let pod = self.cluster.send(
                "DELETE",
                &format!("{}/db-{ordinal}", self.pods_path),
                &Value::Null,
            );
            self.deeds.evicted = pod["metadata"].get("uid").cloned();
        }
        if let Some(ordinal) = due(crash) {
            let (node, length) =
                (self.node.clone(), Duration::from_millis(self.rng.u64(300..2500)));
            node.lock().unwrap().sick = vec![format!("db-{ordinal}")];
            self.deeds.has_crashed = true;
            std::thread::spawn(move || {
                std::thread::sleep(length);
                node.lock().unwrap().sick.clear();
            });
        }
        if let Some(count) = due(autoscaler) {
            self.scale(count);
        }
    }

    /// As an autoscaler does, it writes only a count that differs.
    pub fn scale(&mut self, count: u64) {
        if self.cluster.get(&self.set_path)["spec"]["replicas"] == count {
            return;
        }
        let path = format!("{}/scale?fieldManager=autoscaler", self.set_path);
        let scale = self.cluster.send("PATCH", &path, &json!({"spec": {"replicas": count}}));
        if scale["kind"] == "Scale" {
            self.deeds.scales.push(Scale { revision: revision(&scale), count });
        }
    }
}
