//! What stops a migration, and what it gets past.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{patched, repository};
use crate::rig::{Fate, MAIN, Namespace, Relay, db, each, eventually, grown, single_claim};

const MIGRATE: &str = "KUBECONFIG=relayed stskit migrate new.yaml --yes";

fn of_class(class: &str) -> Value {
    serde_json::from_str(&db("{}").to_string().replace("fast", class)).unwrap()
}

#[test]
fn a_failed_check_names_its_cause_and_writes_nothing() {
    let unseen_by_lint = patched(&grown(&db("{}")), "spec: {template: {spec: {dnsPolicy: None}}}");
    let cases = [
        (
            of_class("fixed"),
            grown(&of_class("fixed")),
            "`fixed` does not have allowVolumeExpansion",
        ),
        (
            of_class("absent"),
            grown(&of_class("absent")),
            "is Pending, and only a Bound one can grow",
        ),
        (db("{}"), unseen_by_lint, "in a dry run, the server refused to create"),
        (grown(&db("{}")), db("{}"), "A PVC cannot shrink"),
    ];
    each(&cases, |(old, new, cause)| {
        let namespace = Namespace::running(old, new, "");
        let relay = Relay::start(&namespace, |_, _| Fate::Pass);
        namespace.run(MIGRATE).exits(1).says(cause).says("Nothing was changed.");
        assert_eq!(relay.writes().len(), 0);
    });
}

#[test]
fn nothing_is_written_without_consent() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "");
    let relay = Relay::start(&namespace, |_, _| Fate::Pass);
    let run = |command: &str| namespace.run(&format!("export KUBECONFIG=relayed; {command}"));
    let answering = |answer: &str| {
        run(&format!("echo {answer} | script -qec 'stskit migrate new.yaml' /dev/null"))
    };
    run("stskit migrate new.yaml --dry-run --yes").exits(0).says("All checks passed.");
    run("echo yes | stskit migrate new.yaml").exits(2).says("pass --yes");
    run("stskit delete db --cascade ordered").exits(2).says("pass --yes");
    answering("no").exits(1).says("Nothing was changed.");
    assert_eq!(relay.writes().len(), 0);
    answering("yes").exits(0).says("Done.");
}

#[test]
fn the_documented_role_is_enough_and_less_is_refused_beforehand() {
    let namespace = Namespace::running(&single_claim(&db("{}")), &grown(&db("{}")), "");
    let page = fs::read_to_string(repository("docs/migrate.md")).unwrap();
    let role = page
        .split("```yaml\n")
        .map(|block| block.split("```").next().unwrap())
        .find(|b| b.contains("kind: Role\n"));
    namespace.write(
        "limited",
        namespace.read("kubeconfig").replace("user: {token", "user: {as: operator, token"),
    );
    namespace.ok("kubectl create rolebinding operator --role stskit --user operator");
    let grant = |role: &str, answer: &str| {
        namespace.write("role.yaml", role);
        namespace.ok("kubectl apply -f role.yaml");
        let asks = |verb: &str| {
            namespace.run(&format!("KUBECONFIG=limited kubectl auth can-i {verb} sts")).stdout
        };
        eventually("the role to take effect", || {
            asks("get") == "yes\n" && asks("delete") == answer
        });
    };

    grant(&role.unwrap().replace(", delete", ""), "no\n");
    let before = (namespace.set(), namespace.capacities());
    namespace
        .run("KUBECONFIG=limited stskit migrate new.yaml --yes")
        .exits(1)
        .says("permission to delete statefulsets");
    assert_eq!((namespace.set(), namespace.capacities()), before);

    grant(role.unwrap(), "yes\n");
    namespace.ok("export KUBECONFIG=limited; stskit migrate new.yaml --yes && stskit delete db --cascade ordered --yes");
}

/// Changes the StatefulSet just before stskit's first delete reaches the server.
fn racing(namespace: &Namespace, patch: Value) -> Relay {
    let path = namespace.set_path();
    Relay::start(namespace, move |request, earlier| {
        if request.line.starts_with("DELETE")
            && !earlier.iter().any(|request| request.line.starts_with("DELETE"))
        {
            assert!(
                request.body.contains("\"uid\"") && request.body.contains("\"resourceVersion\"")
            );
            MAIN.send("PATCH", &path, &patch);
        }
        Fate::Pass
    })
}

#[test]
fn a_concurrent_change_stops_it_and_the_next_run_plans_afresh() {
    let old = db("spec: {replicas: null}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    let (uid, pvcs) = (namespace.set()["metadata"]["uid"].clone(), namespace.pvcs());
    racing(&namespace, json!({"spec": {"replicas": 4}}));
    namespace.run(MIGRATE).exits(2).says("someone else has changed spec.replicas");
    assert_eq!(namespace.set()["metadata"]["uid"], uid);
    namespace.settle();
    namespace.ok(MIGRATE);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
    assert_eq!((namespace.pods().len(), &namespace.capacities()["data-db-3"]), (4, &json!("2Gi")));
}

#[test]
fn an_object_that_someone_else_created_meanwhile_is_not_overwritten() {
    let namespace = Namespace::running(&db("{}"), &db("spec: {podManagementPolicy: Parallel}"), "");
    let path = namespace.set_path().replace("/db", "");
    Relay::start(&namespace, move |request, _| {
        if request.is_write() && request.line.starts_with("POST") {
            MAIN.send("POST", &path, &db("{}"));
        }
        Fate::Pass
    });
    let pods = namespace.pods();
    namespace.run(MIGRATE).exits(2).says("someone else has created another");
    namespace.settle();
    assert_eq!(
        (&namespace.set()["spec"]["podManagementPolicy"], namespace.pods()),
        (&json!("OrderedReady"), pods)
    );
}

#[test]
fn throttling_lost_answers_and_dropped_watches_are_retried() {
    let namespace = Namespace::running(&single_claim(&db("{}")), &grown(&db("{}")), "");
    let pvcs = namespace.pvcs();
    Relay::start(&namespace, |request, earlier| {
        let is_first = !earlier.iter().any(|other| other.line == request.line);
        let watches = earlier.iter().filter(|other| other.line.contains("watch=")).count();
        match request.line.contains("watch=") {
            true if watches < 3 => Fate::LoseAnswer(Box::new(|| ())),
            false if is_first && request.is_write() => Fate::LoseAnswer(Box::new(|| ())),
            false if is_first => Fate::Throttle,
            _ => Fate::Pass,
        }
    });
    namespace.ok(MIGRATE);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
    assert_eq!(namespace.node().stopped, ["db-0", "db-1", "db-2"]);
}

#[test]
fn waits_are_bounded_and_name_what_they_wait_for() {
    let namespace = Namespace::running(&single_claim(&db("{}")), &grown(&db("{}")), "");
    let migrate = |flags: &str| namespace.run(&format!("stskit migrate new.yaml --yes {flags}"));
    namespace.node().sick = vec!["db-2"];
    eventually("db-2 to fail", || namespace.set()["status"]["readyReplicas"] == 2);
    migrate("").exits(1).says("db-2 is not ready, and a restart would take a second pod down");

    namespace.node().sick.clear();
    namespace.settle();
    (namespace.node().holds_pods, namespace.node().holds_resizes) = (true, true);
    migrate("--timeout 8s").exits(2).says("timed out after 8s").says("db-0 to terminate");
    namespace.node().holds_pods = false;
    migrate("--timeout 8s").exits(2).says("data-db-0, whose resize is pending on the node");
    namespace.node().holds_resizes = false;
    migrate("").exits(0);
    namespace.assert_reached_new("");
}

#[test]
fn a_field_that_another_manager_owns_is_taken_only_when_acknowledged() {
    let namespace = Namespace::running(&db("{}"), &db("{}"), "--server-side");
    namespace.scale(2);
    namespace.settle();
    namespace.run("kubectl apply --server-side -f new.yaml").exits(1).says("conflict");
    namespace.run("stskit plan --live new.yaml").exits(1).says("`autoscaler` has set it to 2");
    namespace.run("stskit migrate new.yaml --yes").exits(1).says("--acknowledge field-conflict");
    namespace.ok("stskit migrate new.yaml --yes --acknowledge field-conflict");
    namespace.assert_reached_new("--server-side");
}
