//! Others write while the controller replaces the StatefulSet.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{ARMED, RETAINING, assert_size, countless, managed};
use crate::harness::{patched, yaml};
use crate::rig::{
    Installation, MODES, THE_CREATE, THE_DELETE, each, eventually, grown, is_stopping, single_claim,
};

const OPTED_OUT: &str = "metadata: {labels: {stskit.dev/managed: 'false'}}";

fn both(policy: &str) -> Value {
    json!({"whenDeleted": policy, "whenScaled": policy})
}

/// A growth under `Delete` has come as far as the delete. Each case has what runs then, the commit
/// that follows it, and the policy at the end.
fn commit_before_the_delete(commits: &[(&str, Value, &str)]) {
    let installation = Installation::lend();
    let replica = installation.start_held_at(THE_DELETE);
    let old = single_claim(&managed(ARMED));
    let flags = ["", "--server-side --force-conflicts"];
    let cases = Vec::from_iter(commits.iter().flat_map(|commit| flags.map(|flag| (commit, flag))));
    let committed = Mutex::new(Vec::new());
    each(&cases, |((first, commit, policy), flag)| {
        let namespace = installation.running(&old, &grown(&old), flag);
        let pvcs = namespace.pvcs();
        namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
        replica.await_attempt(&namespace);
        namespace.write("new.yaml", single_claim(commit).to_string());
        namespace.ok(&format!("{first} && kubectl apply {flag} -f new.yaml"));
        committed.lock().unwrap().push((namespace, pvcs, *flag, *policy));
    });
    replica.release();
    each(&committed.into_inner().unwrap(), |(namespace, pvcs, flag, policy)| {
        installation.finish(namespace);
        assert_eq!(namespace.policy(), both(policy), "{flag} {}", namespace.read("new.yaml"));
        namespace.assert_reached_new(flag);
        namespace.assert_kept(pvcs);
    });
}

#[test]
fn a_revert_just_before_the_delete_ends_with_its_policy_and_every_pvc() {
    commit_before_the_delete(&[
        ("true", managed(ARMED), "Delete"),
        ("true", managed("{}"), "Retain"),
        ("kubectl annotate sts/db stskit.dev/pending-", managed("{}"), "Retain"),
    ]);
}

#[test]
fn a_commit_of_the_same_growth_just_before_the_delete_ends_with_its_policy_and_every_pvc() {
    commit_before_the_delete(&[
        ("true", grown(&managed("{}")), "Retain"),
        ("true", grown(&managed(ARMED)), "Delete"),
    ]);
}

#[test]
fn an_opt_out_just_before_the_delete_ends_with_its_policy_and_every_pvc() {
    commit_before_the_delete(&[
        ("true", managed(OPTED_OUT), "Retain"),
        ("true", patched(&managed(ARMED), OPTED_OUT), "Delete"),
    ]);
}

#[test]
fn a_retain_that_is_set_by_hand_just_before_the_delete_stands() {
    let installation = Installation::lend();
    let replica = installation.start_held_at(THE_DELETE);
    let old = managed(ARMED);
    let namespace = installation.running(&old, &grown(&old), "");
    let (uid, pvcs) = (namespace.uid(), namespace.pvcs());
    namespace.ok("kubectl apply -f new.yaml");
    replica.await_attempt(&namespace);
    namespace.ok(&format!("kubectl patch sts/db -p '{}'", yaml(RETAINING)));
    replica.release();
    installation.finish(&namespace);
    assert_eq!(namespace.policy(), both("Retain"));
    assert_ne!(namespace.uid(), uid);
    assert_size(&namespace, "2Gi");
    namespace.assert_tidy();
    namespace.assert_kept(&pvcs);
}

/// The finalizer of an ordered delete holds the controller's own delete too, for a moment.
#[test]
fn its_own_delete_is_not_taken_for_a_users() {
    let installation = Installation::lend();
    let replica = installation.start_throttled(|request| request.writes("PATCH", "finalizers"));
    let old = managed("metadata: {annotations: {stskit.dev/termination: ordered}}");
    let namespace = installation.running(&old, &grown(&old), "");
    let is_held_alone =
        || namespace.set()["metadata"]["finalizers"] == json!(["stskit.dev/ordered-termination"]);
    eventually("the finalizer", is_held_alone);
    replica.throttle();
    namespace.ok("kubectl apply -f new.yaml");
    eventually("the delete", || is_stopping(&namespace.set()) && is_held_alone());
    namespace.write("out.yaml", patched(&old, OPTED_OUT).to_string());
    for write in ["apply -f old.yaml", "apply -f out.yaml", "label sts/db stskit.dev/managed-"] {
        namespace.run(&format!("kubectl {write}")).exits(1).says("The controller is replacing");
    }
    replica.release();
    installation.finish(&namespace);
    namespace.ok("kubectl annotate sts/db stskit.dev/termination-");
}

#[test]
fn a_deployer_that_applies_in_the_gap_keeps_the_count_and_the_pvcs() {
    let installation = Installation::lend();
    let replica = installation.start_held_at(THE_CREATE);
    for ((_, flag), file) in
        MODES.into_iter().flat_map(|mode| [(mode, "old.yaml"), (mode, "new.yaml")])
    {
        let (old, new) = (single_claim(&countless()), grown(&countless()));
        let namespace = installation.running(&old, &new, flag);
        let pvcs = namespace.pvcs();
        replica.throttle();
        namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
        namespace.await_gap();
        namespace.status("db").exits(1).says("change-pending");
        namespace.write("low.yaml", patched(&old, "spec: {replicas: 2}").to_string());
        namespace
            .run(&format!("kubectl apply {flag} -f low.yaml"))
            .exits(1)
            .says("destroys the PVCs data-db-2");
        namespace.ok(&format!("kubectl apply {flag} -f {file}"));
        assert_eq!(namespace.set()["spec"]["replicas"], 3);
        replica.release();
        installation.finish(&namespace);
        namespace.ok(&format!("kubectl diff {flag} -f {file}"));
        assert_eq!(namespace.node().stopped.len(), if file == "old.yaml" { 0 } else { 3 });
        namespace.assert_tidy();
        namespace.assert_kept(&pvcs);
    }
}

/// That is how Flux corrects the drift of a Helm release.
#[test]
fn a_server_side_deployer_that_creates_in_the_gap_gets_its_fields_but_no_count() {
    let installation = Installation::lend();
    let replica = installation.start_held_at(THE_CREATE);
    let flag = "--server-side --field-manager helm-controller";
    let new = patched(&grown(&countless()), "spec: {minReadySeconds: 1}");
    let namespace = installation.running(&countless(), &new, flag);
    let pvcs = namespace.pvcs();
    namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
    namespace.await_gap();
    namespace.ok("kubectl create --field-manager helm-controller -f new.yaml");
    replica.release();
    installation.finish(&namespace);

    namespace.write("new.yaml", grown(&countless()).to_string());
    namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
    let spec = namespace.set()["spec"].take();
    assert_eq!([&spec["minReadySeconds"], &spec["replicas"]], [&Value::Null, &json!(3)]);
    namespace.assert_reached_new(flag);
    assert_eq!(namespace.node().stopped, [""; 0]);
    namespace.assert_kept(&pvcs);
}
