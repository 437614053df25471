//! A cluster full of StatefulSets.

use serde_json::Value;

use crate::rig::{Cluster, Namespace, eventually, replaced};

/// `count` running copies of `set`, named `db0` to `db99` in each of the namespaces. Each PVC has a PV.
pub fn crowd(cluster: &'static Cluster, count: usize, set: &Value) -> Vec<Namespace> {
    let fill = |_| {
        let namespace = Namespace::new(cluster).with_node();
        let copies = (0..count.min(100)).map(|n| replaced(set, "\"db\"", &format!("\"db{n}\"")));
        namespace.write("all.yaml", copies.map(|set| format!("{set}\n")).collect::<String>());
        namespace.ok("kubectl apply -f all.yaml");
        eventually("the pods and the PVCs", || {
            let is_up = |set: &Value| set["status"]["readyReplicas"] == set["spec"]["replicas"];
            namespace.list("statefulsets").iter().all(is_up)
                && namespace.capacities().values().all(Value::is_string)
        });
        namespace.provision();
        namespace
    };
    (0..count.div_ceil(100)).map(fill).collect()
}
