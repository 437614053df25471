//! Lint's errors and plan's verdict against what the API server does with a StatefulSet, its pod
//! and its PVCs. `MUTATIONS=0..5000` picks other seeds.

mod mutator;
mod oracle;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use serde_json::{Value, json};

use self::mutator::Mutator;
use self::oracle::Verdict;
use crate::harness::{repository, yaml};
use crate::rig::{BARE, Cluster, GATED, Namespace, OLD, db};

/// These report what only a kubelet or a volume controller refuses, and the server cannot judge.
const BEYOND_THE_SERVER: [&str; 6] = [
    "undeclared-port",
    "root-forbidden",
    "incomplete-image",
    "undefined-variable",
    "volume-mode-mismatch",
    "one-volume-for-all",
];

pub fn variations(group: &str) -> Vec<Value> {
    let all = yaml(&fs::read_to_string(repository("testdata/variations.yaml")).unwrap());
    all[group].as_array().unwrap().clone()
}

fn pointer(part: &str) -> String {
    match part {
        "pod" => "/spec/template/spec".into(),
        "container" => "/spec/template/spec/containers/0".into(),
        "claim" => "/spec/volumeClaimTemplates/0".into(),
        key => format!("/{key}"),
    }
}

/// The sample with these variations, marked as case `number`.
pub fn varied(variations: &[&Value], number: usize) -> Value {
    let mut set = db("{}");
    for (part, patch) in variations.iter().flat_map(|variation| variation.as_object().unwrap()) {
        set.pointer_mut(&pointer(part)).into_iter().for_each(|part| json_patch::merge(part, patch));
    }
    set["metadata"]["annotations"]["case"] = json!(number.to_string());
    serde_json::from_str(&set.to_string().replace("\"NULL\"", "null")).unwrap()
}

#[derive(Default)]
struct Tally {
    running: usize,
    stillborn: usize,
    /// Errors for what the server accepts and can run.
    false_alarms: Vec<String>,
    /// No error for what it cannot.
    misses: Vec<String>,
}

fn by_file<'v>(entries: impl Iterator<Item = &'v Value>) -> BTreeMap<&'v str, Vec<&'v Value>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    entries.for_each(|entry| all.entry(entry["file"].as_str().unwrap()).or_default().push(entry));
    all
}

fn compare(cluster: &'static Cluster, cases: &[Value]) -> Tally {
    let namespace = Namespace::new(cluster);
    for (number, case) in cases.iter().enumerate() {
        namespace.write(&format!("cases/{number}.json"), case.to_string());
        // Plan takes no two StatefulSets of one name and namespace.
        let mut apart = case.clone();
        if apart["metadata"].is_object() && apart["metadata"]["namespace"].is_null() {
            apart["metadata"]["namespace"] = json!(format!("n{number}"));
            namespace.write(&format!("plans/{number}.json"), apart.to_string());
        }
    }
    let stskit = |command: &str| {
        namespace.run(&format!("stskit {command} --format json {}", cluster.flags)).exits(1).json()
    };
    let (linted, planned) = (stskit("lint cases"), stskit("plan /dev/null plans"));
    let errors = by_file(linted["findings"].as_array().unwrap().iter().filter(|finding| {
        finding["severity"] == "error"
            && !BEYOND_THE_SERVER.contains(&finding["rule"].as_str().unwrap())
    }));
    let plans = by_file(planned["statefulSets"].as_array().unwrap().iter());

    let mut tally = Tally::default();
    for (number, case) in cases.iter().enumerate() {
        let verdict = oracle::judge(&namespace, case);
        let errors = errors.get(&*format!("cases/{number}.json"));
        tally.running += usize::from(verdict == Verdict::Runs);
        tally.stillborn += usize::from(matches!(verdict, Verdict::CannotRun(_)));
        let plan = plans.get(&*format!("plans/{number}.json")).map(|plans| plans[0]);
        let is_blocked = plan.map_or(errors.is_some(), |plan| plan["verdict"] == "blocked");
        if verdict == Verdict::Runs && (errors.is_some() || is_blocked) {
            tally.false_alarms.push(format!("{}\n  {case}", json!(errors)));
        } else if verdict != Verdict::Runs && (errors.is_none() || !is_blocked) {
            tally.misses.push(format!("{verdict:?}\n  {case}"));
        }
    }
    println!(
        "{}: of {} cases, {} run and {} fail only as a pod or PVC; {} false alarms, {} misses",
        cluster.flags,
        cases.len(),
        tally.running,
        tally.stillborn,
        tally.false_alarms.len(),
        tally.misses.len(),
    );
    tally.misses.iter().for_each(|miss| println!("missed: {miss}"));
    assert!(tally.running * 5 >= cases.len() && tally.running * 5 <= cases.len() * 4);
    assert!(tally.false_alarms.is_empty(), "false: {}", tally.false_alarms.join("\nfalse: "));
    tally
}

#[test]
fn on_each_written_variation() {
    let written = ["sound", "strategies", "faulty"].map(variations).concat();
    let cases: Vec<_> = written.iter().map(|variation| varied(&[variation], 0)).collect();
    for cluster in [&*BARE, &GATED, &OLD] {
        assert_eq!(compare(cluster, &cases).misses, [""; 0]);
    }
}

fn mutations(cluster: &'static Cluster, default: Range<u64>) {
    let seeds = std::env::var("MUTATIONS").map_or(default, |range| {
        let (from, until) = range.split_once("..").unwrap();
        from.parse().unwrap()..until.parse().unwrap()
    });
    let mut mutator = Mutator::new(cluster);
    let cases: Vec<_> = seeds.map(|seed| mutator.case(seed)).collect();
    println!("{} fields were mutated", mutator.touched.len());
    assert!(compare(cluster, &cases).misses.len() * 100 <= cases.len());
}

#[test]
fn on_mutations_with_the_newest_server() {
    mutations(&BARE, 0..800);
}

#[test]
fn on_mutations_with_an_older_server() {
    mutations(&OLD, 800..1100);
}
