//! The same trials, with a commit in place of the command. They share one controller, so each also
//! suffers the kills and the outages of the others.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::deeds::Deeds;
use super::deployer::{Deployer, Draft, Outcome};
use super::disturber::Disturber;
use super::scenario::{Change, Moment, Prelude};
use super::twists::{CONSENT, Twist, draw};
use super::witness::{Run, Witness};
use super::{Trial, for_each_seed};
use crate::rig::{Cluster, Fate, Installation, Namespace, Request, while_repeating};

/// What is tried until it succeeds.
enum Due {
    Command(String),
    Commit(Draft),
    /// A denial ends it too.
    Attempt(Draft),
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
    /// The controller's, which changes with each kill.
    process: Arc<AtomicU32>,
}

#[test]
fn no_invariant_is_broken() {
    let installation = Installation::new(Cluster::private());
    let stage = Stage { installation, seats: Arc::default(), process: Arc::default() };
    let (seats, victim) = (stage.seats.clone(), stage.process.clone());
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
        stage.process.store(replica.process, Ordering::Relaxed);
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
        if twists.iter().any(|(_, twist)| *twist == Twist::Resume) {
            namespace.ok("kubectl annotate sts/db stskit.dev/paused=true");
        }
        let webhook =
            || self.installation.is_webhook_called().then(|| self.process.load(Ordering::Relaxed));
        // What a plan announces binds the controller too.
        let mut deployer = Deployer::new(&trial, &webhook);
        let runs = Vec::from_iter(scenario.is_roll().then(|| {
            let mut ran = namespace.run("stskit roll db --dry-run");
            ran.code = -1;
            Run { ran, has_ended_a_roll: false, writes: 0, span: (0, 0) }
        }));

        let witness = Witness::start(namespace);
        let disturber = Disturber::new(scenario, namespace);
        let seat = Seat { disturber, requests: Vec::new(), twists: twists.clone() };
        self.seats.lock().unwrap().insert(namespace.name.clone(), seat);
        let failure = self.deploy(&trial, &mut deployer);
        let seat = self.seats.lock().unwrap().remove(&namespace.name).unwrap();
        let deeds = Deeds { commits: deployer.commits, ..seat.disturber.deeds };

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
            let (breaches, told) = (breaches.join("\ninvariant "), told(&deeds));
            println!("{scenario:?}\ninvariant {breaches}\n{told}{log}");
        }
        breaches.is_empty()
    }

    /// Until all is done. Returns what kept it from being done.
    fn deploy(&self, trial: &Trial, deployer: &mut Deployer<'_>) -> Option<String> {
        let Trial { scenario, namespace, .. } = trial;
        let mut due = Vec::from_iter(
            (scenario.prelude != Prelude::Nothing).then(|| Due::Commit(deployer.prelude())),
        );
        due.push(match scenario.change {
            Change::DeleteOrdered => Due::Command("kubectl delete sts/db --wait=false".into()),
            Change::DeleteOrphan => {
                Due::Command("kubectl delete sts/db --wait=false --cascade=orphan".into())
            }
            Change::Roll | Change::RollByZone => Due::Command(format!(
                "kubectl annotate sts/db stskit.dev/roll=auto stskit.dev/roll-by-zone={}",
                scenario.change == Change::RollByZone
            )),
            _ => Due::Commit(deployer.first()),
        });
        let later = if scenario.has_series { Due::Attempt } else { Due::Commit };
        let (mut said, deadline) = (String::new(), Instant::now() + Duration::from_secs(240));
        let (mut is_done, mut repeated) = (false, 0);
        while Instant::now() < deadline {
            if let Some(next) = due.first() {
                match attempt(next, namespace, deployer) {
                    Ok(()) => _ = due.remove(0),
                    Err(why) => said = why,
                }
                continue;
            }
            let was_done = std::mem::take(&mut is_done);
            match self.next_twist(namespace, was_done) {
                Some(Twist::Commit(edits)) => due.push(later(deployer.next(&edits))),
                Some(Twist::Resume) => {
                    due.push(Due::Command("kubectl annotate sts/db stskit.dev/paused-".into()));
                }
                Some(Twist::Scale(count)) => {
                    let mut seats = self.seats.lock().unwrap();
                    seats.get_mut(&namespace.name).unwrap().disturber.scale(count);
                }
                Some(twist) => self.disturb(&twist),
                None if !was_done => {
                    if scenario.has_deployer {
                        deployer.apply(&deployer.next(&[]));
                    }
                    is_done = self.is_done(trial, &mut said);
                    sleep(Duration::from_millis(if is_done { 0 } else { 100 }));
                }
                None if scenario.new_manifest().is_null()
                    || deployer.is_heard()
                    || repeated == deployer.commits.len() =>
                {
                    return None;
                }
                // With the webhook down, an apply to an object that is being replaced is lost with it.
                None => {
                    repeated = deployer.commits.len();
                    due.push(later(deployer.next(&[])));
                }
            }
        }
        Some(format!("5: it is never done: {said}"))
    }

    fn is_done(&self, Trial { scenario, namespace, .. }: &Trial, said: &mut String) -> bool {
        let set = namespace.set();
        if scenario.new_manifest().is_null() {
            // Guards that were up at the delete can go only after the StatefulSet has.
            *said = "the StatefulSet or a guard is still there".into();
            return set.is_null() && namespace.leftovers().is_empty();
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

    fn disturb(&self, twist: &Twist) {
        let (cluster, port) = (self.installation.admin.cluster, self.installation.port);
        if *twist == Twist::Renewal {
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

/// The error is why it must be tried again.
fn attempt(due: &Due, namespace: &Namespace, deployer: &mut Deployer<'_>) -> Result<(), String> {
    match due {
        Due::Command(command) => {
            let ran = namespace.run(command);
            if ran.code == 0 { Ok(()) } else { Err(ran.stderr) }
        }
        Due::Commit(draft) | Due::Attempt(draft) => match (deployer.apply(draft), due) {
            (Outcome::Admitted, _) | (Outcome::Denied(_), Due::Attempt(_)) => Ok(()),
            (Outcome::Denied(why) | Outcome::Failed(why), _) => Err(why),
        },
    }
}

/// The scales, and the commits but for those that only repeat one that the webhook saw.
fn told(Deeds { commits, scales, .. }: &Deeds) -> String {
    let mut commits = commits.clone();
    commits.dedup_by(|a, b| a.manifest == b.manifest && a.is_heard && b.is_heard);
    let lines = commits.iter().map(|commit| {
        let (spec, span) = (&commit.manifest["spec"], commit.sent..commit.landed);
        let claims = spec["volumeClaimTemplates"].as_array().unwrap().iter();
        let stated = json!({
            "replicas": spec["replicas"],
            "start": spec["ordinals"]["start"],
            "policy": spec["persistentVolumeClaimRetentionPolicy"],
            "sizes": Vec::from_iter(claims.map(|it| &it["spec"]["resources"]["requests"]["storage"])),
            "acknowledged": commit.manifest["metadata"]["annotations"][CONSENT],
        });
        format!("commit in {span:?}, heard {}: {stated}\n", commit.is_heard)
    });
    lines.chain([format!("{scales:?}\n")]).collect()
}
