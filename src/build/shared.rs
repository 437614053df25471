//! The objects of one root that matter to others.

use super::documents::declaration;
use crate::data::{Text, Value};
use crate::k8s::mounts::uses_pvc;
use crate::k8s::{CRD, Field, Id};

/// The names of the PVCs, Namespaces and CRDs that nothing among `objects` uses.
pub(super) fn unused(objects: &[Value]) -> Vec<Text> {
    let workloads = || objects.iter().filter(|object| !Field::Template.of(object).is_null());
    let is_unused = |object: &&Value| match (object["kind"].text(), Id::of(object).name) {
        ("PersistentVolumeClaim", name) => !workloads().any(|workload| uses_pvc(workload, &name)),
        ("Namespace", name) => !workloads().any(|workload| Id::of(workload).namespace == name),
        (CRD, _) => !objects.iter().any(|it| it["kind"] == object["spec"]["names"]["kind"]),
        _ => false,
    };
    objects.iter().filter(is_unused).map(|object| Id::of(object).name).collect()
}

pub(super) fn is_shared(object: &Value) -> bool {
    let is_data = ["ConfigMap", "Secret", "PersistentVolumeClaim", "Namespace"]
        .contains(&object["kind"].text());
    (is_data && object["apiVersion"] == "v1")
        || object["kind"] == CRD
        || declaration(object).is_some()
}
