//! Killed after any one of its writes, the same command finishes the job, with no journal.

use serde_json::{Value, json};

use crate::harness::{Ran, patched, signal};
use crate::rig::{
    Fate, MIGRATE, MODES, Namespace, THE_CREATE, THE_DELETE, db, each, grown, single_claim,
};

/// Kills it once the server has acted on write number `count`. Returns how the run ended, and how
/// many writes it made.
fn run_until(namespace: &Namespace, command: &str, count: usize) -> (Ran, usize) {
    let command = format!("{command} --journal-dir lost");
    let (ran, relay) = namespace.run_relayed(&command, move |request, earlier, process| {
        match request.is_write() && earlier.iter().filter(|it| it.is_write()).count() + 1 == count {
            true => Fate::LoseAnswer(Box::new(move || signal(process, "KILL"))),
            false => Fate::Pass,
        }
    });
    (ran, relay.writes().len())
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
        let (ran, writes) = run_until(&namespace, command, count);
        if ran.code != 0 {
            ran.exits(-1);
            let again = namespace.run(command);
            let was_over = new.is_null() && again.stderr.contains("there is no StatefulSet");
            assert!(again.code == 0 || was_over, "after write {count}: {again:#?}");
        }
        if !new.is_null() {
            namespace.assert_reached_new(flag);
        }
        namespace.assert_kept(&pvcs);
        namespace.assert_tidy();
        (end_state(&namespace, &pods), writes)
    };
    let (undisturbed, writes) = outcome(usize::MAX);
    each(&Vec::from_iter(1..=writes), |count| {
        assert_eq!(outcome(*count).0, undisturbed, "after write {count}")
    });
}

#[test]
fn growing_a_claim() {
    let old = single_claim(&db(
        "spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}}",
    ));
    survives_every_interruption(&old, &grown(&old), "--server-side", MIGRATE);
}

#[test]
fn adding_a_claim() {
    let new = db("spec: {replicas: 2}");
    survives_every_interruption(&single_claim(&new), &new, "--server-side", MIGRATE);
}

#[test]
fn changing_the_selector() {
    let old = single_claim(&db("spec: {replicas: 2}"));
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
    let old = single_claim(&db(
        "spec: {replicas: 2, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}",
    ));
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
    namespace
        .signal_after(MIGRATE, "INT", THE_DELETE)
        .exits(2)
        .says("may be deleted and not yet created again")
        .says("Run the same command again");
    namespace.run("stskit plan --live new.yaml").exits(1).says("unfinished-migration");
    namespace
        .run("stskit delete db --cascade ordered --yes")
        .exits(2)
        .says("halfway through a migration");
    namespace.run(MIGRATE).exits(0).says("was interrupted");
    namespace.assert_reached_new("");
}

#[test]
fn the_old_manifest_takes_over_from_an_unfinished_run() {
    let deleting =
        "spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}";
    let relabelled =
        "spec: {selector: {matchLabels: {app: pg}}, template: {metadata: {labels: {app: pg}}}}";
    let old = single_claim(&db(deleting));
    let changes =
        [db(deleting), patched(&old, "spec: {serviceName: peers}"), patched(&old, relabelled)];
    let mut cases = Vec::new();
    for (index, new) in changes.iter().enumerate() {
        let writes = [("PATCH", "/statefulsets/"), THE_DELETE, THE_CREATE];
        cases.extend(writes.map(|write| (new, write, MODES[index % 2].1)));
    }
    each(&cases, |(new, write, flag)| {
        let namespace = Namespace::running(&old, new, flag);
        let pvcs = namespace.pvcs();
        namespace.kill_after(MIGRATE, *write);
        namespace.ok(&format!("cp old.yaml new.yaml; {MIGRATE}"));
        namespace.assert_reached_new(flag);
        namespace.assert_kept(&pvcs);
        assert!(namespace.set()["spec"]["replicas"] == 3 && namespace.node().fewest_ready >= 2);
    });
}

#[test]
fn the_old_manifest_takes_over_from_an_unfinished_switch_to_on_delete() {
    let namespace = Namespace::running(
        &db("{}"),
        &db("spec: {updateStrategy: {type: OnDelete}}"),
        "--server-side",
    );
    namespace.kill_after(MIGRATE, ("PUT", "/statefulsets/"));
    namespace.ok(&format!("cp old.yaml new.yaml; {MIGRATE}"));
    namespace.assert_reached_new("--server-side");
    assert_eq!(namespace.set()["spec"]["updateStrategy"]["type"], "RollingUpdate");
}
