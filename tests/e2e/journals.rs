//! Runs that the first release left unfinished. It kept a journal of format 1, and no record.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{repository, yaml};
use crate::rig::{MIGRATE, Namespace, each, grown, single_claim};

const ORPHAN: &str = "kubectl delete sts/db --cascade=orphan";

/// As those runs had it.
fn db(patch: &str) -> Value {
    let mut set = crate::rig::db(patch);
    set["spec"]["template"]["spec"]["containers"][0].as_object_mut().unwrap().remove("command");
    set
}

/// A released journal, as it would read had its run been in this namespace.
fn transplanted(file: &str, namespace: &Namespace) -> Value {
    let mut journal = released(file);
    journal["live"] = namespace.set();
    journal["desired"]["metadata"]["namespace"] = json!(namespace.name);
    (journal["pods"], journal["pvcs"]) = (json!(namespace.pods()), json!(namespace.pvcs()));
    journal
}

fn released(file: &str) -> Value {
    yaml(&fs::read_to_string(repository(&format!("testdata/journals/v1-{file}.json"))).unwrap())
}

/// Runs `command` with the journal, which must end up finished.
fn finish(namespace: &Namespace, journal: &Value, command: &str) {
    let uid = journal["live"]["metadata"]["uid"].as_str().unwrap();
    let path = format!("journals/{}_db_{uid}_1.json", namespace.name);
    namespace.write(&path, journal.to_string());
    namespace.ok(&format!("{command} --journal-dir journals"));
    let after = yaml(&namespace.read(&path));
    assert_eq!([&after["version"], &after["state"]], [&json!(1), &json!("finished")]);
}

#[test]
fn an_unfinished_migration_is_finished() {
    let deleting = db(
        "spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}}",
    );
    assert_eq!(released("grow-claim")["manifest"], grown(&deleting));
    let grow = r#"kubectl patch pvc data-db-0 data-db-1 data-db-2 -p '{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}'"#;
    let clear = r#"kubectl patch sts/db --type merge --field-manager stskit -p '{"spec":{"updateStrategy":{"rollingUpdate":null}}}'"#;
    let cases = [
        (
            "grow-claim",
            deleting,
            "--server-side",
            format!("{grow} && {ORPHAN} && kubectl delete pod/db-2"),
        ),
        ("change-selector", db("spec: {replicas: 2}"), "", ORPHAN.into()),
        (
            "add-claim",
            single_claim(&db("{}")),
            "",
            format!("{ORPHAN} && kubectl create -f desired.json"),
        ),
        ("switch-strategy", db("{}"), "--server-side", clear.into()),
    ];
    each(&cases, |(file, old, flag, done)| {
        let namespace = Namespace::running(old, &released(file)["manifest"], flag);
        let (mut journal, pvcs) = (transplanted(file, &namespace), namespace.pvcs());
        namespace.write("desired.json", journal["desired"].to_string());
        namespace.ok(done);
        if !journal["createdUid"].is_null() {
            journal["createdUid"] = namespace.set()["metadata"]["uid"].take();
        }
        finish(&namespace, &journal, MIGRATE);
        namespace.assert_reached_new(flag);
        namespace.assert_kept(&pvcs);
        assert_eq!(namespace.set()["spec"]["replicas"], journal["live"]["spec"]["replicas"]);
    });
}

#[test]
fn an_unfinished_delete_is_finished() {
    each(&["kubectl scale sts/db --replicas 1", "kubectl delete sts/db"], |done| {
        let namespace = Namespace::running(&db("spec: {replicas: 2}"), &Value::Null, "");
        let (journal, pvcs) = (transplanted("delete-ordered", &namespace), namespace.pvcs());
        namespace.ok(done);
        finish(&namespace, &journal, "stskit delete db --cascade ordered --yes");
        assert_eq!(namespace.set(), Value::Null);
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn without_the_journal_the_advice_leaves_no_pvc_out() {
    let old = db("spec: {replicas: null}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    namespace.ok(&format!("{ORPHAN} && kubectl delete pod/db-2"));
    namespace.run(MIGRATE).exits(2).says("apply the manifest with `replicas: 3`");
}
