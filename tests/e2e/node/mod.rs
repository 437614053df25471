//! The controller as `install --image` prints it, on a real node, beside PostgreSQL under constant writes.

mod disks;
mod full;
mod moves;
mod production;

use serde_json::{Value, json};

use crate::rig::postgres::{self, Database, PODS};
use crate::rig::{MANAGED, Namespace, replaced, while_repeating, with_node};

#[test]
fn a_disk_grows_and_a_claim_is_added_with_no_write_lost() {
    with_node(|cluster| {
        postgres::prepare(cluster);
        let (namespace, first) = (Namespace::new(cluster), postgres::manifest(MANAGED, "online"));
        let database = Database::start(&namespace, &first);
        let (pvcs, larger) = (namespace.pvcs(), replaced(&first, "300Mi", "600Mi"));
        while_repeating(
            || database.write(),
            || {
                grow(&namespace, &larger, &database);
                add_claim(&namespace, &larger, &database);
            },
        );
        database.assert_all_stored();
        namespace.assert_kept(&pvcs);
        namespace.assert_tidy();
    });
}

fn grow(namespace: &Namespace, larger: &Value, database: &Database) {
    let (pods, size) = (namespace.pods(), |pod| database.mebibytes(pod, "/data")[0]);
    assert!(PODS.into_iter().all(|pod| size(pod) <= 300));
    apply(namespace, larger, database);
    assert!(PODS.into_iter().all(|pod| size(pod) > 500));
    assert_eq!(namespace.pods(), pods);
    for pod in namespace.list("pods") {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    }
    assert_eq!(database.failed_writes(), [""; 0]);
}

fn add_claim(namespace: &Namespace, set: &Value, database: &Database) {
    let mut set = set.clone();
    let mount = json!({"name": "archive", "mountPath": "/archive"});
    for (list, item) in [
        ("/spec/volumeClaimTemplates", postgres::claim("archive", "online")),
        ("/spec/template/spec/containers/0/volumeMounts", mount),
    ] {
        set.pointer_mut(list).unwrap().as_array_mut().unwrap().push(item);
    }
    apply(namespace, &set, database);
    for pod in PODS {
        assert!((200..=300).contains(&database.mebibytes(pod, "/archive")[0]));
        assert!(database.mebibytes(pod, "/data")[0] > 500);
    }
}

/// Returns once the change is carried out. Each server takes a write before it and after it.
fn apply(namespace: &Namespace, set: &Value, database: &Database) {
    database.await_write();
    namespace.apply(&set.to_string());
    namespace.ok("stskit status db --wait --timeout 4m");
    namespace.settle();
    database.await_write();
}
