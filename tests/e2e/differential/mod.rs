//! The gate against the real deployers, on small repositories that a seed makes up.
//!
//! `DIFFERENTIAL_SEEDS=0..200,317` picks other seeds. Even ones are Argo CD's, and odd ones Flux's.

mod application;
mod contents;
mod dice;
mod gate;
mod kustomization;
mod stage;
mod trial;
mod values;

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::rig::{side_by_side, with_deployers};

/// Runs each seed, and prints how often each thing that `trial` names has happened.
fn for_each_seed(by_default: &str, trial: impl Fn(u64) -> Vec<&'static str> + Sync) {
    let seeds = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or(by_default.into());
    let number = |text: &str| text.parse::<u64>().expect("DIFFERENTIAL_SEEDS is like 0..20,31");
    let seeds = seeds.split(',').flat_map(|part| match part.split_once("..") {
        Some((from, until)) => number(from)..number(until),
        None => number(part)..number(part) + 1,
    });
    let counts = Mutex::new(BTreeMap::<_, usize>::new());
    side_by_side(8, seeds.map(|seed| (format!("seed {seed}"), seed)), |seed| {
        for event in trial(seed).into_iter().chain(["seeds"]) {
            *counts.lock().unwrap().entry(event).or_default() += 1;
        }
    });
    println!("{:?}", counts.into_inner().unwrap());
}

#[test]
fn the_gate_builds_and_deletes_what_argo_cd_and_flux_do() {
    with_deployers(|cluster| for_each_seed("0..16", |seed| trial::run(cluster, seed)));
}

#[test]
fn the_values_of_a_release_are_those_that_flux_gives_helm() {
    for_each_seed("0..24,268", values::run);
}
