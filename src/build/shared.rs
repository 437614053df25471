//! The objects of one root that matter to others.

use super::documents::declaration;
use crate::data::{Text, Value};
use crate::k8s::mounts::uses_pvc;
use crate::k8s::{Field, Id};

/// The names of the PVCs and Namespaces that no workload among `objects` uses.
pub(super) fn unused(objects: &[Value]) -> Vec<Text> {
    let workloads = || objects.iter().filter(|object| !Field::Template.of(object).is_null());
    let is_unused = |object: &&Value| match (object["kind"].text(), Id::of(object).name) {
        ("PersistentVolumeClaim", name) => !workloads().any(|workload| uses_pvc(workload, &name)),
        ("Namespace", name) => !workloads().any(|workload| Id::of(workload).namespace == name),
        _ => false,
    };
    objects.iter().filter(is_unused).map(|object| Id::of(object).name).collect()
}

pub(super) fn is_shared(object: &Value) -> bool {
    let is_data = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Namespace"]
        .contains(&object["kind"].text());
    (is_data && object["apiVersion"] == "v1") || declaration(object).is_some()
}
