//! The same trials, with a commit in place of the command. They share one controller, so each also
//! suffers the kills and the outages of the others.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::disturber::{Deeds, Disturber};
use super::scenario::{Change, Moment, Prelude, Scenario};
use super::witness::{Run, Witness};
use super::{Trial, for_each_seed};
use crate::harness::patched;
use crate::rig::{Cluster, Fate, Installation, Namespace, Request, replaced, while_repeating};

/// What can only happen to a controller.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Twist {
    SecondCommit,
    Revert,
    WebhookDown,
    Renewal,
}

/// A trial as the relay sees it.
struct Seat {
    disturber: Disturber,
    /// Since the last kill.
    requests: Vec<Request>,
    twists: Vec<(Moment, Twist)>,
}

struct Stage {
    installation: Installation,
    /// By namespace.
    seats: Arc<Mutex<BTreeMap<String, Seat>>>,
}

#[test]
fn no_invariant_is_broken() {
    let stage =
        Stage { installation: Installation::new(Cluster::private()), seats: Arc::default() };
    let (seats, process) = (stage.seats.clone(), Arc::new(AtomicU32::new(0)));
    let victim = process.clone();
    stage.installation.relay(move |request, _| {
        let mut seats = seats.lock().unwrap();
        let is_about = |name: &str| {
            request.line.contains(&format!("/{name}/"))
                || request.line.contains(&format!(".{name}."))
                || request.body.contains(&format!("record.{name}."))
        };
        let seat = seats.iter_mut().find(|(name, _)| is_about(name));
        seat.map_or(Fate::Pass, |(_, seat)| seat.judge(request, victim.load(Ordering::Relaxed)))
    });
    let mut replica = stage.installation.start("relayed");
    let restart = || {
        process.store(replica.process, Ordering::Relaxed);
        sleep(Duration::from_millis(20));
        if !Path::new(&format!("/proc/{}", replica.process)).exists() {
            sleep(Duration::from_millis(fastrand::u64(..1500)));
            replica = stage.installation.spawn("relayed", replica.port);
        }
    };
    while_repeating(restart, || for_each_seed(|seed| stage.holds(seed)));
    let log = stage.installation.admin.read("log");
    let faults = log.lines().filter(|line| line.contains("panicked") || line.contains("\"ERROR\""));
    assert_eq!(Vec::from_iter(faults), [""; 0]);
}

impl Seat {
    fn judge(&mut self, request: &Request, process: u32) -> Fate {
        let (moment, kills) = (self.disturber.moment, self.disturber.deeds.kills);
        let fate = self.disturber.judge(request, &self.requests, process);
        self.requests.push(request.clone());
        if self.disturber.deeds.kills > kills {
            self.requests.clear();
        }
        let now = self.disturber.moment;
        match fate {
            // Time for the twist to meet the cluster as this write leaves it.
            Fate::Pass if now > moment && self.twists.iter().any(|(at, _)| *at == now) => {
                Fate::Delay(Duration::from_millis(900))
            }
            fate => fate,
        }
    }
}

fn draw(seed: u64) -> (Scenario, Vec<(Moment, Twist)>) {
    let (mut scenario, mut rng) = (Scenario::of(seed), Rng::with_seed(!seed));
    scenario.change = match scenario.change {
        Change::RollAll => Change::Grow,
        Change::DeleteKeepingPvcs => Change::AddClaim,
        change => change,
    };
    // The controller has more writes to be killed at.
    scenario.kills.iter_mut().for_each(|moment| *moment += rng.usize(..5));
    let mut twists = Vec::from_iter(
        [Twist::WebhookDown, Twist::Renewal].into_iter().filter(|_| rng.u8(..3) == 0),
    );
    if scenario.new_manifest().is_null() {
        (scenario.retention[0], scenario.has_deployer) = ("Retain", false);
    } else if !scenario.is_roll() {
        twists.extend(rng.choice([None, Some(Twist::SecondCommit), Some(Twist::Revert)]).flatten());
    }
    (scenario, twists.into_iter().map(|twist| (rng.usize(1..=11), twist)).collect())
}

impl Stage {
    fn holds(&self, seed: u64) -> bool {
        let (scenario, twists) = draw(seed);
        let namespace = Namespace::new(self.installation.admin.cluster).with_node();
        let trial = Trial::start_in(namespace, scenario);
        let Trial { scenario, namespace, .. } = &trial;
        namespace
            .ok(&format!("kubectl label namespace {} stskit.dev/managed=true", namespace.name));
        if scenario.new_manifest().is_null() {
            namespace.ok("kubectl annotate sts/db stskit.dev/termination=ordered");
            namespace
                .ok("kubectl wait sts/db --for jsonpath={.metadata.finalizers[0]} --timeout 2m");
        }
        // What a plan announces binds the controller too.
        let announce = if scenario.is_roll() {
            "stskit roll db --dry-run"
        } else if scenario.prelude == Prelude::PolicyArrives {
            // The policy is a commit of its own, and is yet to come.
            "yq 'del(.spec.persistentVolumeClaimRetentionPolicy)' new.yaml | stskit plan --live -"
        } else {
            "stskit plan --live new.yaml"
        };
        let mut ran = namespace.run(announce);
        ran.code = -1;
        // A pod that the autoscaler adds before the change begins is made the old way.
        if ran.stdout.contains("Pods restart in") {
            let count = scenario.replicas;
            ran.stdout += &format!("Pods restart in db-{count} db-{}\n", count + 1);
        }
        let runs = [Run { ran, has_ended_a_roll: false, writes: 0, span: (0, 0) }];

        let witness = Witness::start(namespace);
        let disturber = Disturber::new(scenario, namespace);
        let seat = Seat { disturber, requests: Vec::new(), twists: twists.clone() };
        self.seats.lock().unwrap().insert(namespace.name.clone(), seat);
        let mut deployed = Deeds::default();
        let failure = self.deploy(&trial, &mut deployed);
        let seat = self.seats.lock().unwrap().remove(&namespace.name).unwrap();
        let Deeds { sequel, went_unheard, .. } = deployed;
        let deeds = Deeds { sequel, went_unheard, ..seat.disturber.deeds };

        let mut breaches = Vec::from_iter(failure);
        if breaches.is_empty() && !scenario.new_manifest().is_null() {
            breaches.extend(trial.handover(&deeds));
        }
        namespace.await_collection();
        breaches.extend(witness.verdict(namespace, scenario, &deeds, &runs));
        println!(
            "seed {seed}: {:?} of {}, {} kills, {twists:?}, deployer {}: {} breaches",
            scenario.change,
            scenario.replicas,
            deeds.kills,
            scenario.has_deployer,
            breaches.len(),
        );
        if !breaches.is_empty() {
            let log = self.installation.log_of(namespace);
            println!("{scenario:?}\ninvariant {}\n{log}", breaches.join("\ninvariant "));
        }
        breaches.is_empty()
    }

    /// Until all is done. Returns what kept it from being done.
    fn deploy(&self, trial: &Trial, deeds: &mut Deeds) -> Option<String> {
        let Trial { scenario, namespace, .. } = trial;
        let force = if scenario.has_deployer && !scenario.apply_flag.is_empty() {
            "--force-conflicts"
        } else {
            ""
        };
        let apply = |file| {
            format!("kubectl apply {} {force} --validate=false -f {file}", scenario.apply_flag)
        };
        let mut due =
            Vec::from_iter((scenario.prelude != Prelude::Nothing).then(|| apply("old.yaml")));
        due.push(match scenario.change {
            Change::DeleteOrdered => "kubectl delete sts/db --wait=false".into(),
            Change::DeleteOrphan => "kubectl delete sts/db --wait=false --cascade=orphan".into(),
            Change::Roll | Change::RollByZone => format!(
                "kubectl annotate sts/db stskit.dev/roll=auto stskit.dev/roll-by-zone={}",
                scenario.change == Change::RollByZone
            ),
            _ => apply("new.yaml"),
        });
        let (mut said, deadline) = (String::new(), Instant::now() + Duration::from_secs(240));
        // With the webhook down, an apply to an object that is being replaced is lost with it.
        let mut is_heard = true;
        while Instant::now() < deadline {
            if let Some(command) = due.first() {
                let was_up = self.installation.is_webhook_called();
                let ran = namespace.run(command);
                if ran.code == 0 {
                    is_heard = scenario.new_manifest().is_null()
                        || (was_up && self.installation.is_webhook_called());
                    deeds.went_unheard |= !is_heard;
                    due.remove(0);
                }
                said = ran.stderr;
                continue;
            }
            if scenario.has_deployer {
                namespace.run(&apply("new.yaml"));
            }
            let is_done = self.is_done(trial, &mut said);
            match self.next_twist(namespace, is_done) {
                Some(twist @ (Twist::SecondCommit | Twist::Revert)) => {
                    let manifest =
                        if twist == Twist::Revert { scenario.old() } else { second(scenario) };
                    namespace.write("new.yaml", manifest.to_string());
                    (deeds.sequel, due) = (Some(manifest), vec![apply("new.yaml")]);
                }
                Some(twist) => self.disturb(twist),
                None if is_done && is_heard => return None,
                None if is_done => due.push(apply("new.yaml")),
                None => sleep(Duration::from_millis(100)),
            }
        }
        Some(format!("5: it is never done: {said}"))
    }

    fn is_done(&self, Trial { scenario, namespace, .. }: &Trial, said: &mut String) -> bool {
        let set = namespace.set();
        if scenario.new_manifest().is_null() {
            return set.is_null();
        }
        if self.installation.has_vault_of(namespace)
            || set.to_string().contains("stskit.dev/rolling")
        {
            *said = "the controller is at work".into();
            return false;
        }
        let status = namespace.run("stskit status db");
        *said = status.stdout;
        status.code == 0 && !self.installation.has_vault_of(namespace)
    }

    fn next_twist(&self, namespace: &Namespace, is_done: bool) -> Option<Twist> {
        let mut seats = self.seats.lock().unwrap();
        let Seat { twists, disturber, .. } = seats.get_mut(&namespace.name)?;
        let index = twists.iter().position(|(at, _)| is_done || *at <= disturber.moment)?;
        Some(twists.remove(index).1)
    }

    fn disturb(&self, twist: Twist) {
        let (cluster, port) = (self.installation.admin.cluster, self.installation.port);
        if twist == Twist::Renewal {
            let patch = json!({"metadata": {"annotations": {"stskit.dev/certificate": null}}});
            cluster.send(
                "PATCH",
                "/api/v1/namespaces/stskit-system/secrets/stskit-webhook",
                &patch,
            );
            return;
        }
        // The controller works on, and answers the API server with a 404.
        let point_at = move |path: &str| loop {
            let url = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/stskit";
            let mut configuration = cluster.get(url);
            configuration["webhooks"][1]["clientConfig"]["url"] =
                json!(format!("https://127.0.0.1:{port}/{path}"));
            if cluster.send("PUT", url, &configuration)["code"] != 409 {
                return;
            }
        };
        point_at("nowhere");
        std::thread::spawn(move || {
            sleep(Duration::from_secs(2));
            point_at("namespace");
        });
    }
}

fn second(scenario: &Scenario) -> Value {
    let first = scenario.new_manifest();
    let size = if first.to_string().contains("2Gi") { "2Gi" } else { "1Gi" };
    patched(&replaced(&first, size, "3Gi"), "spec: {revisionHistoryLimit: 5}")
}
