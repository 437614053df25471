//! Someone else changes the StatefulSet or its pods while a run is under way.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::Ran;
use crate::rig::{
    Fate, MAIN, MIGRATE, Namespace, Request, THE_CREATE, THE_DELETE, db, each, grown, replaced,
    single_claim, with_image,
};

/// Sends the request just before stskit's first such write reaches the server. With no new
/// manifest, stskit deletes in order.
fn racing(
    namespace: &Namespace,
    (method, part): (&'static str, &'static str),
    (verb, path, body): (&'static str, String, Value),
) -> Ran {
    let command = if namespace.read("new.yaml") == "null" {
        "stskit delete db --cascade ordered --yes"
    } else {
        MIGRATE
    };
    let (ran, _) = namespace.run_relayed(command, move |request, earlier, _| {
        if request.writes(method, part) && !earlier.iter().any(|it| it.writes(method, part)) {
            assert_ne!(MAIN.send(verb, &path, &body)["status"], "Failure");
        }
        Fate::Pass
    });
    ran
}

#[test]
fn a_concurrent_change_stops_it_and_the_next_run_plans_afresh() {
    let old = db("spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    let (set, pvcs) = (namespace.set(), namespace.pvcs());
    let patch = json!({"spec": {"minReadySeconds": 1}});
    racing(&namespace, THE_DELETE, ("PATCH", namespace.set_path(), patch))
        .exits(2)
        .says("someone else has changed spec.minReadySeconds");
    for kept in ["/metadata/uid", "/spec/persistentVolumeClaimRetentionPolicy"] {
        assert_eq!(namespace.set().pointer(kept), set.pointer(kept));
    }
    namespace.assert_tidy();
    namespace.ok(MIGRATE);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_new_count_that_never_landed_is_not_done() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("spec: {replicas: 5}")), "");
    let pvcs = namespace.pvcs();
    let (path, theirs) = (namespace.set_path().replace("/db", ""), grown(&db("{}")));
    racing(&namespace, THE_CREATE, ("POST", path, theirs))
        .exits(2)
        .says("the count 3 in place of 5");
    namespace.assert_tidy();
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_count_that_an_autoscaler_sets_at_the_last_moment_is_kept() {
    let old = db("spec: {replicas: null}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    let patch = json!({"spec": {"replicas": 4}});
    racing(&namespace, THE_DELETE, ("PATCH", namespace.set_path() + "/scale", patch)).exits(0);
    namespace.assert_reached_new("");
    assert_eq!((namespace.pods().len(), &namespace.capacities()["data-db-3"]), (4, &json!("2Gi")));
}

#[test]
fn a_scale_down_in_the_middle_of_the_restarts_does_not_hold_it_up() {
    let new = db("spec: {replicas: null}");
    let namespace = Namespace::running(&single_claim(&new), &new, "");
    let patch = json!({"spec": {"replicas": 2}});
    racing(
        &namespace,
        ("POST", "/db-1/eviction"),
        ("PATCH", namespace.set_path() + "/scale", patch),
    )
    .exits(0);
    namespace.assert_reached_new("");
    assert_eq!(namespace.pods().len(), 2);
}

#[test]
fn an_object_that_someone_else_created_meanwhile_is_not_overwritten() {
    let namespace = Namespace::running(&db("{}"), &db("spec: {podManagementPolicy: Parallel}"), "");
    let pods = namespace.pods();
    racing(&namespace, THE_CREATE, ("POST", namespace.set_path().replace("/db", ""), db("{}")))
        .exits(2)
        .says("someone else has created another");
    namespace.settle();
    namespace.assert_tidy();
    assert_eq!(
        (&namespace.set()["spec"]["podManagementPolicy"], namespace.pods()),
        (&json!("OrderedReady"), pods)
    );
}

#[test]
fn a_pod_that_is_replaced_while_the_prompt_waits_is_still_restarted() {
    let old = single_claim(&db("{}"));
    let changes = [
        db("{}"),
        single_claim(&db("spec: {serviceName: peers}")),
        with_image(&grown(&old), "postgres:17"),
    ];
    each(&changes, |new| {
        let namespace = Namespace::running(&old, new, "");
        let mut command = namespace.command("script -qec 'stskit migrate new.yaml' /dev/null");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        assert!(output.by_ref().lines().any(|line| line.unwrap().contains("All checks passed")));
        namespace.delete_pods(&["db-1"]);
        namespace.settle();
        child.stdin.as_mut().unwrap().write_all(b"yes\n").unwrap();
        let rest = std::io::read_to_string(output).unwrap();
        assert!(child.wait().unwrap().success(), "{rest}");
        namespace.assert_reached_new("");
        assert_eq!(namespace.node().stopped.len(), 4);
    });
}

#[test]
fn an_ordered_delete_is_not_done_when_someone_else_orphans_the_pods() {
    let namespace = Namespace::running(&db("{}"), &Value::Null, "");
    let (pods, orphan) = (namespace.pods(), json!({"propagationPolicy": "Orphan"}));
    racing(&namespace, ("PATCH", "/statefulsets/"), ("DELETE", namespace.set_path(), orphan))
        .exits(2)
        .says("and left db-0, db-1");
    assert_eq!(namespace.pods(), pods);
    namespace.assert_tidy();
}

#[test]
fn someone_elses_switch_to_retain_is_not_undone() {
    let old = db("spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    let retain =
        json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}});
    racing(
        &namespace,
        ("PATCH", "/persistentvolumeclaims/"),
        ("PATCH", namespace.set_path(), retain),
    )
    .exits(2);
    assert_eq!(
        namespace.set()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"],
        "Retain"
    );
}

#[test]
fn a_run_lists_by_label_until_a_pvc_without_the_labels_comes_into_use() {
    let is_whole_list = |request: &&Request| {
        request.line.starts_with("GET")
            && request.line.contains("/persistentvolumeclaims?")
            && !request.line.contains("labelSelector")
    };
    let old =
        db("spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    let (ran, relay) = namespace.run_relayed(MIGRATE, |_, _, _| Fate::Pass);
    ran.exits(0);
    // One for the plan, and one as the run starts.
    assert_eq!(relay.requests().iter().filter(is_whole_list).count(), 2);

    namespace.write("new.yaml", replaced(&old, "1Gi", "3Gi").to_string());
    let (pvcs, scale) =
        (namespace.path_of("persistentvolumeclaims"), namespace.set_path() + "/scale");
    let restored = json!({"metadata": {"name": "data-db-3"}, "spec": old["spec"]["volumeClaimTemplates"][0]["spec"]});
    let (ran, relay) = namespace.run_relayed(MIGRATE, move |request, earlier, _| {
        if request.is_write() && !earlier.iter().any(Request::is_write) {
            assert_eq!(MAIN.send("POST", &pvcs, &restored)["kind"], "PersistentVolumeClaim");
            MAIN.send("PATCH", &scale, &json!({"spec": {"replicas": 4}}));
        }
        Fate::Pass
    });
    ran.exits(0);
    let writes = relay.writes();
    let first = |(method, part)| writes.iter().position(|it| it.writes(method, part)).unwrap();
    assert!(first(("PATCH", "/data-db-3")) < first(THE_DELETE));
    namespace.assert_reached_new("");
    assert_eq!(namespace.capacities()["data-db-3"], "3Gi");
}
