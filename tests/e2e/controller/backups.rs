//! PVCs come back from a backup that was taken in the middle of a change, marks and all.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::marks::{RECORD, pvcs_during_the_change};
use super::way::Way;
use super::{ARMED, finish};
use crate::rig::watch::name;
use crate::rig::{CONTROLLER, MAIN, Namespace, db, each, eventually, grown, single_claim};

fn old() -> Value {
    single_claim(&db(ARMED))
}

/// The PVCs as they were at the last moment when one had the record.
fn backup(way: Way) -> Vec<Value> {
    let versions = pvcs_during_the_change(way, &way.running(&old(), &grown(&old())));
    let has_record = |pvc: &Value| pvc["metadata"]["annotations"][RECORD].is_string();
    let until = versions.iter().rposition(has_record).unwrap();
    let latest = BTreeMap::from_iter(versions[..=until].iter().map(|pvc| (name(pvc), pvc.clone())));
    latest.into_values().collect()
}

/// As Velero does it, with new UIDs and no owners. The deployer then applies its manifest.
fn restore(backup: &[Value], namespace: &Namespace, way: Way) {
    for pvc in backup {
        let (labels, annotations) = (&pvc["metadata"]["labels"], &pvc["metadata"]["annotations"]);
        let metadata = json!({"name": name(pvc), "labels": labels, "annotations": annotations});
        let mut restored = json!({"metadata": metadata, "spec": pvc["spec"]});
        restored["spec"]["volumeName"].take();
        let root = namespace.path_of("persistentvolumeclaims");
        assert_eq!(
            namespace.cluster.send("POST", &root, &restored)["kind"],
            "PersistentVolumeClaim"
        );
    }
    namespace.write("new.yaml", way.manifest(&grown(&old())).to_string());
    namespace.ok("kubectl apply -f new.yaml");
    namespace.settle();
}

#[test]
fn the_controller_clears_the_marks_of_a_managed_stateful_set() {
    each(&[Way::Apply, Way::Migrate], |interrupted| {
        let namespace = Namespace::new(CONTROLLER.0.admin.cluster).with_node();
        restore(&backup(*interrupted), &namespace, Way::Apply);
        let (uid, pvcs) = (namespace.uid(), namespace.pvcs());
        finish(&namespace);
        eventually("the marks to go", || namespace.leftovers().is_empty());
        assert_eq!(namespace.uid(), uid);
        namespace.assert_reached_new("");
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn migrate_clears_the_marks_of_any_other_with_no_acknowledgement() {
    each(&[Way::Apply, Way::Migrate], |interrupted| {
        let namespace = Namespace::new(&MAIN).with_node();
        restore(&backup(*interrupted), &namespace, Way::Migrate);
        let (uid, pvcs) = (namespace.uid(), namespace.pvcs());
        Way::Migrate.carry_out(&namespace);
        namespace.status("db").exits(0);
        assert_eq!(namespace.uid(), uid);
        namespace.assert_reached_new("");
        namespace.assert_kept(&pvcs);
    });
}
