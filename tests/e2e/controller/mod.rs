//! The controller and its webhook, with real deployers.

mod alerts;
mod backups;
mod changes;
mod denials;
mod dependents;
mod deployers;
mod disks;
mod ending;
mod force;
mod foreground;
mod growing;
mod keeping;
mod lifecycle;
mod marks;
mod mutation;
mod obstacles;
mod openshift;
mod outages;
mod replacing;
mod rolling;
mod secrets;
mod trust;
mod upgrade;
mod waiting;
mod way;

use serde_json::Value;

use crate::harness::patched;
use crate::rig::{CONTROLLER, MANAGED, Namespace, db, eventually};

const ARMED: &str =
    "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}";
const RETAINING: &str =
    "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}}";
const ORDERED: &str = "metadata: {annotations: {stskit.dev/termination: ordered}}";
const PENDING: &str = "stskit.dev/pending";
const PAUSED: &str = "metadata: {annotations: {stskit.dev/paused: 'true'}}";

fn managed(patch: &str) -> Value {
    patched(&db(MANAGED), patch)
}

fn countless() -> Value {
    patched(&managed(ARMED), "spec: {replicas: null}")
}

fn running(old: &Value, new: &Value, apply_flag: &str) -> Namespace {
    Namespace::running_on(CONTROLLER.0.admin.cluster, old, new, apply_flag)
}

#[track_caller]
fn finish(namespace: &Namespace) {
    CONTROLLER.0.finish(namespace);
}

fn is_pending(namespace: &Namespace) -> bool {
    !namespace.set()["metadata"]["annotations"][PENDING].is_null()
}

#[track_caller]
fn await_event(namespace: &Namespace, part: &str) {
    eventually(part, || namespace.events().iter().any(|event| event.contains(part)));
}

#[track_caller]
fn assert_size(namespace: &Namespace, size: &str) {
    let mut sizes = namespace.capacities();
    sizes.retain(|name, _| name.starts_with("data-"));
    assert!(!sizes.is_empty() && sizes.values().all(|it| it == size), "{sizes:?}");
}
