//! What an earlier release left half done is finished. Each file of `testdata/unfinished` has the
//! objects as its binary left them, and the manifest that it was on its way to.

use std::fs;

use serde_json::{Value, json};

use super::assert_size;
use super::marks::{packed, unpacked};
use crate::harness::{patched, repository};
use crate::rig::watch::name;
use crate::rig::{Installation, MAIN, MIGRATE, Namespace, eventually, is_ready};
use crate::roll::ROLL;

/// What differs between the cluster that the objects come from and this one.
struct Changes {
    /// The namespace and the UIDs, as they were and as they are.
    names: Vec<(String, String)>,
    /// The controller drops the record of a StatefulSet that is older than its namespace.
    created: Value,
}

impl Changes {
    /// It reaches into the packed marks, and leaves the bytes of one that names nothing.
    fn applied_to(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => {
                let Some((head, json)) = unpacked(text) else {
                    let swap = |text: String, (old, new): &(String, String)| text.replace(old, new);
                    return self.names.iter().fold(text.clone(), swap).into();
                };
                let before: Value = serde_json::from_str(&json).unwrap();
                let after = self.applied_to(&before);
                if after == before {
                    value.clone()
                } else {
                    packed(head, &after.to_string()).into()
                }
            }
            Value::Array(items) => items.iter().map(|item| self.applied_to(item)).collect(),
            Value::Object(fields) => {
                let changed = |key: &str, field: &Value| match key {
                    "creationTimestamp" if field.is_string() => self.created.clone(),
                    _ => self.applied_to(field),
                };
                fields.iter().map(|(key, field)| (key.clone(), changed(key, field))).collect()
            }
            other => other.clone(),
        }
    }
}

/// The URL to which it is posted.
fn home_of(object: &Value) -> String {
    let api = if object["apiVersion"] == "v1" { "api/v1" } else { "apis/apps/v1" };
    let [namespace, kind] =
        [&object["metadata"]["namespace"], &object["kind"]].map(|it| it.as_str().unwrap());
    format!("/{api}/namespaces/{namespace}/{}s", kind.to_lowercase())
}

/// The server gives each object a new UID. So all are created first, and then get their owners and marks.
fn load(file: &str, namespace: &Namespace) {
    let text = fs::read_to_string(repository(&format!("testdata/unfinished/v1-{file}.json")));
    let stored: Value = serde_json::from_str(&text.unwrap()).unwrap();
    let objects = stored["objects"].as_array().unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let send = |method: &str, path: &str, body: &Value| {
        let answer = namespace.cluster.send(method, path, body);
        assert_ne!(answer["kind"], "Status", "{answer}");
        answer
    };
    let mut own = namespace.cluster.get(&format!("/api/v1/namespaces/{}", namespace.name));
    let mut changes = Changes {
        names: vec![(text(&stored["namespace"]), namespace.name.clone())],
        created: own["metadata"]["creationTimestamp"].take(),
    };
    for object in objects {
        let bare = "metadata: {uid: null, ownerReferences: null, managedFields: null}";
        let bare = changes.applied_to(&patched(object, bare));
        let created = send("POST", &home_of(&bare), &bare);
        changes.names.push((text(&object["metadata"]["uid"]), text(&created["metadata"]["uid"])));
    }
    eventually("the pods to run", || {
        namespace.list("pods").iter().all(is_ready)
            && namespace.capacities().values().all(Value::is_string)
    });
    if !namespace.set().is_null() {
        namespace.settle();
    }
    for object in objects.iter().map(|object| changes.applied_to(object)) {
        let path = format!("{}/{}", home_of(&object), name(&object));
        // The managers come last, as the write of another field would be added to them.
        for key in ["ownerReferences", "annotations", "managedFields"] {
            send("PATCH", &path, &json!({"metadata": {key: object["metadata"][key]}}));
        }
    }
    namespace.write("new.yaml", stored["manifest"].to_string());
    namespace.start_record();
}

/// `finish` takes the stored objects to their manifest, which was applied with this flag. It
/// restarts only `stopped`.
fn check(namespace: &Namespace, file: &str, flag: &str, stopped: &[&str], finish: impl FnOnce()) {
    load(file, namespace);
    let mut pvcs = namespace.pvcs();
    let is_scale_down = file.ends_with("scale-down");
    if is_scale_down {
        // Its loss was agreed to, so it may go or stay.
        pvcs.remove("data-db-2");
    }
    namespace.status("db").exits(1);
    finish();
    assert_eq!(namespace.policy(), json!({"whenDeleted": "Delete", "whenScaled": "Delete"}));
    assert_eq!(namespace.set()["spec"]["replicas"], if is_scale_down { 2 } else { 3 });
    namespace.assert_reached_new(flag);
    namespace.assert_kept(&pvcs);
    assert_eq!(namespace.node().stopped, stopped);
}

fn the_controller_finishes(file: &str, flag: &str, stopped: &[&str]) {
    let installation = Installation::lend();
    let namespace = Namespace::new(installation.admin.cluster).with_node();
    let mut replica = None;
    check(&namespace, file, flag, stopped, || {
        replica = Some(installation.start("account"));
        installation.finish(&namespace);
    });
    assert_eq!(namespace.capacities()["data-db-0"], "2Gi");
}

fn migrate_finishes(file: &str, flag: &str) {
    let namespace = Namespace::new(&MAIN).with_node();
    check(&namespace, file, flag, &[], || drop(namespace.ok(MIGRATE)));
    assert_size(&namespace, "2Gi");
}

#[test]
fn a_pending_change_that_was_not_begun_is_carried_out() {
    the_controller_finishes("pending", "", &[]);
}

#[test]
fn a_pending_change_with_an_acknowledged_scale_down_is_carried_out() {
    the_controller_finishes("pending-scale-down", "--server-side", &["db-2"]);
}

#[test]
fn the_controller_goes_on_from_a_policy_that_it_had_switched_off() {
    the_controller_finishes("controller-policy-off", "", &[]);
}

#[test]
fn the_controller_goes_on_from_the_gap() {
    the_controller_finishes("controller-gap", "--server-side", &[]);
}

#[test]
fn the_controller_goes_on_from_its_create() {
    the_controller_finishes("controller-created", "--server-side", &[]);
}

#[test]
fn migrate_goes_on_from_a_policy_that_it_had_switched_off() {
    migrate_finishes("migrate-policy-off", "--server-side");
}

#[test]
fn migrate_goes_on_from_the_gap() {
    migrate_finishes("migrate-gap", "");
}

#[test]
fn migrate_goes_on_from_its_create() {
    migrate_finishes("migrate-created", "");
}

#[test]
fn a_roll_goes_on_from_its_first_pod() {
    let namespace = Namespace::new(&MAIN).with_node();
    check(&namespace, "roll", "", &["db-1", "db-0"], || drop(namespace.ok(ROLL)));
}
