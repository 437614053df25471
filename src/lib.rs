//! Change Kubernetes StatefulSets safely: a KRM function, a linter, a planner and a migrator.
//!
//! The product is the `stskit` command. This library is its body, and exports only [`run`].

mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod config;
mod data;
mod finding;
mod k8s;
mod krm;
mod lint;
mod manifest;
mod merge;
mod overrides;
mod plan;
#[cfg(any(test, fuzzing))]
pub mod properties;
mod render;
mod report;
mod strategy;
mod yaml;

pub use cli::run;
