//! What a StatefulSet owns beside its pods passes to its successor.

use serde_json::json;

use super::way::Way;
use crate::rig::{db, grown};

fn the_successor_owns_them(way: Way) {
    let namespace = way.running(&db("{}"), &grown(&db("{}")));
    namespace
        .ok("kubectl create configmap db && kubectl create service clusterip db --clusterip None");
    namespace.budget(1);
    let paths = ["configmaps/db", "services/db", "poddisruptionbudgets/quorum"]
        .map(|object| namespace.path_of(object));
    let owners = || json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": namespace.uid()}]);
    let before = owners();
    for path in &paths {
        namespace.cluster.send("PATCH", path, &json!({"metadata": {"ownerReferences": before}}));
    }

    way.carry_out(&namespace);
    namespace.await_collection();
    assert_ne!(owners(), before);
    for path in &paths {
        let metadata = namespace.cluster.get(path)["metadata"].take();
        assert_eq!(metadata["ownerReferences"], owners(), "{path}");
        assert!(!metadata["annotations"].to_string().contains("stskit"), "{metadata}");
    }
}

#[test]
fn a_migration_hands_on_a_config_map_a_service_and_a_budget() {
    the_successor_owns_them(Way::Migrate);
}

#[test]
fn the_controller_hands_on_a_config_map_a_service_and_a_budget() {
    the_successor_owns_them(Way::Apply);
}
