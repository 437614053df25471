//! Killed after any one of its writes, the same command finishes the job.

use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use crate::harness::{Ran, patched};
use crate::rig::{Fate, Namespace, Relay, db, each, grown, single_claim};

/// Sends `signal` once the server has acted on write number `count`, before stskit hears of it.
/// Returns how the run ended, and its writes.
fn run_until(
    namespace: &Namespace,
    command: &str,
    count: usize,
    signal: &'static str,
) -> (Ran, usize) {
    let process = Arc::new(OnceLock::<String>::new());
    let target = process.clone();
    let relay = Relay::start(namespace, move |request, earlier| {
        if !request.is_write()
            || earlier.iter().filter(|request| request.is_write()).count() + 1 != count
        {
            return Fate::Pass;
        }
        let script = format!("kill -{signal} {}", target.wait());
        Fate::LoseAnswer(Box::new(move || {
            assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success())
        }))
    });
    let mut command = namespace.command(&format!("KUBECONFIG=relayed exec {command}"));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    process.set(child.id().to_string()).unwrap();
    (child.wait_with_output().unwrap().into(), relay.writes().len())
}

fn end_state(namespace: &Namespace, pods_before: &Value) -> Value {
    let set = namespace.set();
    let managers = set["metadata"]["managedFields"].as_array().into_iter().flatten();
    let managers = managers.filter(|entry| entry["subresource"] != "status");
    let mut managers: Vec<_> = managers.map(|entry| entry["manager"].to_string()).collect();
    managers.sort();
    let kept: Vec<_> =
        namespace.pods().into_iter().map(|(name, uid)| (pods_before[&name] == uid, name)).collect();
    let (capacities, node) = (namespace.capacities(), namespace.node());
    json!([set["spec"], managers, kept, capacities, node.stopped, node.most_stopping])
}

fn survives_every_interruption(old: &Value, new: &Value, flag: &str, command: &str) {
    let outcome = |count: usize| {
        let namespace = Namespace::running(old, new, flag);
        let (pods, pvcs) = (json!(namespace.pods()), namespace.pvcs());
        let (ran, writes) = run_until(&namespace, command, count, "KILL");
        if ran.code != 0 {
            ran.exits(-1);
            let again = namespace.run(&format!("KUBECONFIG=relayed {command}"));
            assert_eq!(again.code, 0, "after write {count}: {again:#?}");
        }
        if !new.is_null() {
            namespace.assert_reached_new(flag);
        }
        namespace.assert_kept(&pvcs);
        (end_state(&namespace, &pods), writes)
    };
    let (undisturbed, writes) = outcome(usize::MAX);
    each(&Vec::from_iter(1..=writes), |count| {
        assert_eq!(outcome(*count).0, undisturbed, "after write {count}")
    });
}

const MIGRATE: &str = "stskit migrate new.yaml --yes";

#[test]
fn growing_a_claim() {
    let old = db(
        "spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}}",
    );
    survives_every_interruption(&old, &grown(&old), "--server-side", MIGRATE);
}

#[test]
fn adding_a_claim() {
    survives_every_interruption(&single_claim(&db("{}")), &db("{}"), "", MIGRATE);
}

#[test]
fn changing_the_selector() {
    let old = db("spec: {replicas: 2}");
    let new = patched(
        &old,
        "spec: {selector: {matchLabels: {role: main}}, template: {metadata: {labels: {role: main}}}}",
    );
    survives_every_interruption(&old, &new, "", MIGRATE);
}

#[test]
fn switching_to_on_delete() {
    let new = db("spec: {updateStrategy: {type: OnDelete}}");
    for flag in ["", "--server-side"] {
        survives_every_interruption(&db("{}"), &new, flag, MIGRATE);
    }
}

#[test]
fn deleting() {
    let old = db("spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}");
    for cascade in ["ordered", "orphan"] {
        survives_every_interruption(
            &old,
            &Value::Null,
            "",
            &format!("stskit delete db --cascade {cascade} --yes"),
        );
    }
}

#[test]
fn ctrl_c_says_where_things_stand() {
    let new = db("spec: {podManagementPolicy: Parallel}");
    let namespace = Namespace::running(&db("{}"), &new, "");
    let (ran, _) = run_until(&namespace, MIGRATE, 1, "INT");
    ran.exits(2)
        .says("may be deleted and not yet created again")
        .says("Run the same command again");

    namespace.ok("kubectl wait --for=delete sts/db");
    namespace
        .run(&format!("{MIGRATE} --journal-dir elsewhere"))
        .exits(2)
        .says("has no journal of that");
    namespace
        .run("stskit migrate old.yaml --yes")
        .exits(2)
        .says("for another manifest, is unfinished");
    namespace.run(MIGRATE).exits(0).says("was interrupted");
    namespace.assert_reached_new("");
}
