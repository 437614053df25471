//! Seeded runs on a cluster where much goes wrong, with a witness that judges the five invariants.
//!
//! `CHAOS_SEEDS=0..20,31` picks other seeds, `CHAOS_CHANGES=Roll` only changes of that name, and
//! `CHAOS_STSKIT` another binary. A seed fixes what happens at which write, but not the controllers'
//! timing.

mod controller;
mod deeds;
mod deployer;
mod disturber;
mod scenario;
mod twists;
mod witness;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use self::deeds::Deeds;
use self::disturber::Disturber;
use self::scenario::{Change, Prelude, Scenario};
use self::witness::{Run, Witness};
use crate::harness::{STSKIT, patched};
use crate::rig::{Fate, MAIN, Namespace, STOCK, each, while_deploying};

#[test]
fn no_invariant_is_broken() {
    for_each_seed(|seed| Trial::start(Scenario::of(seed)).holds());
}

pub fn seeds() -> Vec<u64> {
    let seeds = std::env::var("CHAOS_SEEDS").unwrap_or("0..5".into());
    let number = |text: &str| text.parse::<u64>().expect("CHAOS_SEEDS is like 0..20,31");
    Vec::from_iter(seeds.split(',').flat_map(|part| match part.split_once("..") {
        Some((from, until)) => number(from)..number(until),
        None => number(part)..number(part) + 1,
    }))
}

fn for_each_seed(holds: impl Fn(u64) -> bool + Sync) {
    let (seeds, failed) = (seeds(), Mutex::new(Vec::new()));
    each(&seeds, |seed| {
        if !catch_unwind(AssertUnwindSafe(|| holds(*seed))).unwrap_or(false) {
            failed.lock().unwrap().push(*seed);
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "of {} seeds, these failed", seeds.len());
}

struct Trial {
    scenario: Scenario,
    namespace: Namespace,
    stskit: String,
    runs: Mutex<Vec<Run>>,
}

impl Trial {
    fn start(scenario: Scenario) -> Self {
        let cluster = if scenario.has_stock_rate_limit { &STOCK } else { &MAIN };
        Self::start_in(Namespace::new(cluster).with_node(), scenario)
    }

    fn start_in(namespace: Namespace, scenario: Scenario) -> Self {
        namespace.write("old.yaml", scenario.old().to_string());
        namespace.write("new.yaml", scenario.new_manifest().to_string());
        // A canary needs an earlier template for the partition to hold.
        let first = scenario.first().to_string();
        for manifest in [first.replace("postgres:17", "postgres:16"), first] {
            namespace.write("first.yaml", manifest);
            namespace.ok(&format!("kubectl apply {} -f first.yaml", scenario.apply_flag));
            if scenario.omits_count {
                namespace.scale(scenario.replicas as u32);
            }
            namespace.settle();
        }
        match scenario.change {
            Change::RollByZone => namespace.budget(3),
            Change::Roll => {}
            _ => _ = namespace.ok("kubectl rollout status sts/db"),
        }
        namespace.settle();
        let stskit = std::env::var("CHAOS_STSKIT").unwrap_or(STSKIT.into());
        Self { scenario, namespace, stskit, runs: Mutex::default() }
    }

    /// Each run has a journal folder of its own, as on another machine. Returns its exit code.
    fn run(&self, disturber: Option<Arc<Mutex<Disturber>>>) -> i32 {
        let (namespace, mut runs) = (&self.namespace, self.runs.lock().unwrap());
        let mut command =
            self.scenario.command().replacen("stskit", &self.stskit, 1) + " --timeout 1m";
        if !self.scenario.is_roll() {
            command += &format!(" --journal-dir journals-{}", runs.len());
        } else if runs.iter().any(|run| run.has_ended_a_roll) {
            // Another `--all` would be a new roll.
            command = command.replace(" --all", "");
        }
        let start = namespace.revision();
        let (ran, relay) = namespace.run_relayed(&command, move |request, earlier, process| {
            disturber
                .as_ref()
                .map_or(Fate::Pass, |it| it.lock().unwrap().judge(request, earlier, process))
        });
        let is_gone = self.scenario.new_manifest().is_null()
            && ran.stderr.contains("there is no StatefulSet");
        let code = if is_gone { 0 } else { ran.code };
        let has_ended_a_roll = code == 0
            || (!relay.writes().is_empty()
                && !namespace.set().to_string().contains("stskit.dev/rolling"));
        runs.push(Run {
            ran,
            has_ended_a_roll,
            writes: relay.writes().len(),
            span: (start, namespace.revision()),
        });
        code
    }

    /// Runs it until it is not killed.
    fn disturbed(&self) -> (i32, Deeds) {
        let Self { scenario, namespace, stskit, .. } = self;
        match scenario.prelude {
            Prelude::Nothing => {}
            Prelude::PolicyArrives => {
                _ = namespace.ok(&format!("kubectl apply {} -f old.yaml", scenario.apply_flag))
            }
            Prelude::EarlierGrowth => _ = namespace.ok(&format!("{stskit} migrate old.yaml --yes")),
        }
        let disturber = Arc::new(Mutex::new(Disturber::new(scenario, namespace)));
        let survive = || {
            std::iter::repeat_with(|| self.run(Some(disturber.clone())))
                .find(|code| *code != -1)
                .unwrap()
        };
        let code = std::thread::scope(|scope| {
            // A second run at once, which wants another order.
            if scenario.change == Change::Roll && scenario.seed % 2 == 0 {
                let last =
                    format!("statefulset.kubernetes.io/pod-name=db-{}", scenario.replicas - 1);
                let disturber = &disturber;
                scope.spawn(move || {
                    let roll = format!("{stskit} roll db --last {last} --yes --timeout 1m");
                    let printed = namespace.run(&roll).stdout;
                    disturber.lock().unwrap().deeds.printed_by_rival = printed;
                });
            }
            match scenario.has_deployer {
                true => while_deploying(namespace, scenario.apply_flag, survive),
                false => survive(),
            }
        });
        (code, disturber.lock().unwrap().deeds.clone())
    }

    /// With the deployer paused, it may refuse only while pods are still on their way.
    fn calm(&self) -> i32 {
        if self.scenario.has_deployer {
            let pause = json!({"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}});
            self.namespace.cluster.send("PATCH", &self.namespace.set_path(), &pause);
        }
        for _ in 0..60 {
            match self.run(None) {
                1 => std::thread::sleep(Duration::from_secs(1)),
                code => return code,
            }
        }
        1
    }

    /// What shows that the deployer does not have its StatefulSet back as it was.
    fn handover(&self, deeds: &Deeds) -> Option<String> {
        let Self { scenario, namespace, .. } = self;
        let (spec, counts) = (namespace.set()["spec"].take(), deeds.final_counts(scenario));
        let count = &spec["replicas"];
        if !counts.iter().any(|it| count == it) {
            return Some(format!("4: it has {count} replicas, and not {counts:?}"));
        }
        namespace.settle();
        let (mut next, mut force) = (deeds.wanted(scenario), "");
        // A manifest that states a count would undo a scale, so it follows that.
        if !scenario.omits_count && !deeds.scales.is_empty() {
            next["spec"]["replicas"] = count.clone();
            force = if scenario.apply_flag.is_empty() { "" } else { "--force-conflicts" };
        }
        let later = patched(&next, "spec: {template: {metadata: {annotations: {a: b}}}}");
        namespace.write("next.yaml", next.to_string());
        namespace.write("later.yaml", later.to_string());
        let apply = |file: &str| {
            let ran = namespace.run(&format!(
                "kubectl apply {} {force} -f {file} --dry-run=server -o json",
                scenario.apply_flag
            ));
            serde_json::from_str::<Value>(&ran.stdout).unwrap_or_default()["spec"].take()
        };
        let next = apply("next.yaml");
        (next != spec || apply("later.yaml")["replicas"] != *count)
            .then(|| format!("4: the deployer's next apply is refused, or makes {next} of {spec}"))
    }

    fn holds(self) -> bool {
        let Self { scenario, namespace, .. } = &self;
        let witness = Witness::start(namespace);
        let (code, deeds) = self.disturbed();
        let mut breaches = Vec::new();
        if code != 0 && !scenario.has_meddlers() {
            breaches.push(format!("5: exit {code}, though nobody meddled"));
        }
        match self.calm() {
            0 if scenario.new_manifest().is_null() => {}
            0 => breaches.extend(self.handover(&deeds)),
            code => breaches.push(format!("5: exit {code} on a calm cluster")),
        }
        namespace.await_collection();
        let runs = self.runs.lock().unwrap();
        breaches.extend(witness.verdict(namespace, scenario, &deeds, &runs));

        let codes = Vec::from_iter(runs.iter().map(|run| run.ran.code));
        let Deeds { evicted, has_crashed, scales, .. } = &deeds;
        println!(
            "seed {}: {:?} of {}, exits {codes:?}, evicted {}, crashed {has_crashed}, scaled {}, deployer {}: {} breaches",
            scenario.seed,
            scenario.change,
            scenario.replicas,
            evicted.is_some(),
            !scales.is_empty(),
            scenario.has_deployer,
            breaches.len(),
        );
        if !breaches.is_empty() {
            let told: String = runs
                .iter()
                .take(5)
                .map(|run| format!("--- {:?}\n{}{}", run.span, run.ran.stdout, run.ran.stderr))
                .collect();
            println!("{scenario:?}\ninvariant {}\n{told}", breaches.join("\ninvariant "));
        }
        breaches.is_empty()
    }
}
