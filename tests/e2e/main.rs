//! stskit against the real kustomize, kpt, Helm, pre-commit, git and Kubernetes.
//! `scripts/e2e` installs them and runs this.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

#[path = "../harness/mod.rs"]
mod harness;
mod rig;

mod action;
mod adoption;
mod agreement;
mod applies;
mod build;
mod chaos;
mod compile;
mod controller;
mod corpus;
mod delete;
mod deployers;
mod differential;
mod docs;
mod foresight;
mod git;
mod gitops;
mod hosts;
mod install;
mod interruption;
mod journals;
mod kinds;
mod leftovers;
mod meddling;
mod migrate;
mod network;
mod node;
mod overruling;
mod permissions;
mod redaction;
mod release;
mod restarts;
mod retention;
mod roll;
mod safety;
mod status;
mod steps;
mod switching;
mod volumes;
mod waves;
