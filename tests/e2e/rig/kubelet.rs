//! Plays the scheduler, the kubelet and the storage driver for one namespace, and keeps a record.
//! Each step takes a round, so that a pod stays terminating or unready long enough to be seen.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::Cluster;

#[derive(Default)]
pub struct Node {
    /// Terminating pods stay.
    pub holds_pods: bool,
    /// Resizes stop at `FileSystemResizePending`.
    pub holds_resizes: bool,
    /// The pods that are not let be ready.
    pub sick: Vec<&'static str>,
    /// The names of the pods that were seen terminating, in order.
    pub stopped: Vec<String>,
    pub most_stopping: usize,
    pub fewest_ready: usize,
    seen_stopping: BTreeSet<String>,
}

pub fn is_stopping(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_ready(pod: &Value) -> bool {
    let conditions = pod["status"]["conditions"].as_array();
    !is_stopping(pod)
        && conditions.into_iter().flatten().any(|c| c["type"] == "Ready" && c["status"] == "True")
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Runs until the returned node is dropped.
pub fn start(cluster: &'static Cluster, namespace: &str) -> Arc<Mutex<Node>> {
    let node = Arc::<Mutex<Node>>::default();
    let (weak, root) = (Arc::downgrade(&node), format!("/api/v1/namespaces/{namespace}"));
    std::thread::spawn(move || {
        while let Some(node) = weak.upgrade() {
            let Ok(mut node) = node.lock() else { return };
            node.tend_volumes(cluster, &format!("{root}/persistentvolumeclaims"));
            node.tend_pods(cluster, &format!("{root}/pods"));
            drop(node);
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    node
}

impl Node {
    fn tend_pods(&mut self, cluster: &Cluster, root: &str) {
        let list = cluster.get(root);
        let pods = list["items"].as_array().unwrap();
        self.fewest_ready = self.fewest_ready.min(pods.iter().filter(|pod| is_ready(pod)).count());
        self.most_stopping =
            self.most_stopping.max(pods.iter().filter(|pod| is_stopping(pod)).count());
        for pod in pods {
            let (path, uid) = (format!("{root}/{}", name(pod)), &pod["metadata"]["uid"]);
            let is_healthy = !self.sick.contains(&name(pod));
            if is_stopping(pod) {
                if self.seen_stopping.insert(uid.to_string()) {
                    self.stopped.push(name(pod).into());
                } else if !self.holds_pods {
                    cluster.send(
                        "DELETE",
                        &path,
                        &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}),
                    );
                }
            } else if pod["spec"]["nodeName"].is_null() {
                let binding = json!({"metadata": {"name": name(pod)}, "target": {"name": "node"}});
                cluster.send("POST", &format!("{path}/binding"), &binding);
            } else if is_ready(pod) != is_healthy {
                let ready = if is_healthy { "True" } else { "False" };
                let status =
                    json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]});
                cluster.send(
                    "PATCH",
                    &format!("{path}/status"),
                    &json!({"metadata": {"uid": uid}, "status": status}),
                );
            }
        }
    }

    fn tend_volumes(&self, cluster: &Cluster, root: &str) {
        for pvc in cluster.get(root)["items"].as_array().unwrap() {
            let (path, size) =
                (format!("{root}/{}", name(pvc)), &pvc["spec"]["resources"]["requests"]["storage"]);
            let status = match &pvc["status"]["capacity"]["storage"] {
                capacity if capacity == size || pvc["spec"]["storageClassName"] == "absent" => {
                    continue;
                }
                Value::Null => {
                    cluster.send(
                        "PATCH",
                        &path,
                        &json!({"spec": {"volumeName": pvc["metadata"]["uid"]}}),
                    );
                    json!({"phase": "Bound", "capacity": {"storage": size}})
                }
                _ if self.holds_resizes => {
                    json!({"conditions": [{"type": "FileSystemResizePending", "status": "True"}]})
                }
                _ => json!({"capacity": {"storage": size}, "conditions": null}),
            };
            cluster.send("PATCH", &format!("{path}/status"), &json!({"status": status}));
        }
    }
}
