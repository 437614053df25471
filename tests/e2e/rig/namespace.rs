//! A namespace of a test's own, with a sandbox whose kubeconfig points at it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::kubelet::{self, Node, is_ready, is_stopping, name};
use super::{Cluster, MAIN, eventually};
use crate::harness::Sandbox;

pub struct Namespace {
    pub cluster: &'static Cluster,
    pub name: String,
    sandbox: Sandbox,
    node: Option<Arc<Mutex<Node>>>,
}

impl Deref for Namespace {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Namespace {
    pub fn new(cluster: &'static Cluster) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        cluster.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let mut sandbox = Sandbox::new();
        sandbox.write(
            "kubeconfig",
            cluster.kubeconfig.replace("namespace: default", &format!("namespace: {name}")),
        );
        sandbox.kubeconfig = sandbox.path("kubeconfig");
        Self { cluster, name, sandbox, node: None }
    }

    pub fn with_node(mut self) -> Self {
        self.node = Some(kubelet::start(self.cluster, &self.name));
        self
    }

    /// `old` applied with this flag and running, and `new` in `new.yaml`. If `old` has no replica
    /// count, an autoscaler has made it 3.
    pub fn running(old: &Value, new: &Value, apply_flag: &str) -> Self {
        Self::running_on(&MAIN, old, new, apply_flag)
    }

    pub fn running_on(
        cluster: &'static Cluster,
        old: &Value,
        new: &Value,
        apply_flag: &str,
    ) -> Self {
        let namespace = Self::new(cluster).with_node();
        namespace.write("old.yaml", old.to_string());
        namespace.write("new.yaml", new.to_string());
        namespace.ok(&format!("kubectl apply {apply_flag} -f old.yaml"));
        if old["spec"]["replicas"].is_null() {
            namespace.scale(3);
        }
        namespace.settle();
        namespace.start_record();
        namespace
    }

    pub fn node(&self) -> MutexGuard<'_, Node> {
        self.node.as_ref().unwrap().lock().unwrap()
    }

    pub fn start_record(&self) {
        let mut node = self.node();
        (node.stopped, node.most_stopping, node.fewest_ready) = (vec![], 0, usize::MAX);
    }

    pub fn set_path(&self) -> String {
        format!("/apis/apps/v1/namespaces/{}/statefulsets/db", self.name)
    }

    /// Null if there is none.
    pub fn set(&self) -> Value {
        Some(self.cluster.get(&self.set_path()))
            .filter(|set| set["kind"] != "Status")
            .unwrap_or_default()
    }

    pub fn scale(&self, replicas: u32) {
        let path = self.set_path() + "/scale?fieldManager=autoscaler";
        self.cluster.send("PATCH", &path, &json!({"spec": {"replicas": replicas}}));
    }

    pub fn list(&self, resource: &str) -> Vec<Value> {
        let list = self.cluster.get(&format!("/api/v1/namespaces/{}/{resource}", self.name));
        list["items"].as_array().unwrap().clone()
    }

    fn by_name(&self, resource: &str, pointer: &str) -> BTreeMap<String, Value> {
        let staying = self.list(resource).into_iter().filter(|object| !is_stopping(object));
        staying
            .map(|object| {
                (name(&object).into(), object.pointer(pointer).cloned().unwrap_or_default())
            })
            .collect()
    }

    /// UIDs by name, of those that are not being deleted.
    pub fn pods(&self) -> BTreeMap<String, Value> {
        self.by_name("pods", "/metadata/uid")
    }

    pub fn pvcs(&self) -> BTreeMap<String, Value> {
        self.by_name("persistentvolumeclaims", "/metadata/uid")
    }

    pub fn capacities(&self) -> BTreeMap<String, Value> {
        self.by_name("persistentvolumeclaims", "/status/capacity/storage")
    }

    pub fn stopping(&self) -> Vec<String> {
        self.list("pods")
            .iter()
            .filter(|pod| is_stopping(pod))
            .map(|pod| name(pod).into())
            .collect()
    }

    /// Waits until the StatefulSet owns as many ready pods as it wants.
    pub fn settle(&self) {
        eventually(&format!("the pods of {} to be ready", self.name), || {
            let (set, pods) = (self.set(), self.list("pods"));
            let is_own = |pod: &Value| {
                pod["metadata"]["ownerReferences"][0]["uid"] == set["metadata"]["uid"]
            };
            set["status"]["observedGeneration"] == set["metadata"]["generation"]
                && set["status"]["readyReplicas"] == set["spec"]["replicas"]
                && set["spec"]["replicas"] == pods.len()
                && pods.iter().all(|pod| is_ready(pod) && is_own(pod))
        });
    }

    /// Returns once the garbage collector has dealt with an object that was doomed after all others.
    pub fn await_collection(&self) {
        let root = format!("/api/v1/namespaces/{}/configmaps", self.name);
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
        let doomed = json!({"metadata": {"name": "doomed", "ownerReferences": [owner]}});
        for _ in 0..3 {
            assert_eq!(self.cluster.send("POST", &root, &doomed)["kind"], "ConfigMap");
            eventually("the garbage collector", || {
                self.cluster.get(&format!("{root}/doomed"))["code"] == 404
            });
        }
    }

    /// `new.yaml` is what runs, on every pod, and applying it changes nothing.
    #[track_caller]
    pub fn assert_reached_new(&self, apply_flag: &str) {
        self.settle();
        let set = self.set();
        self.ok(&format!("kubectl apply {apply_flag} -f new.yaml"));
        assert_eq!(self.set()["spec"], set["spec"]);
        self.run("stskit plan --live new.yaml").exits(0).says("No changes in 1 ");
        for pod in self.list("pods") {
            assert_eq!(
                pod["metadata"]["labels"]["controller-revision-hash"],
                set["status"]["updateRevision"]
            );
            assert_eq!(pod["spec"]["subdomain"], set["spec"]["serviceName"]);
        }
    }

    #[track_caller]
    pub fn assert_kept(&self, pvcs: &BTreeMap<String, Value>) {
        let now = self.pvcs();
        assert!(
            !pvcs.is_empty() && pvcs.iter().all(|(name, uid)| now.get(name) == Some(uid)),
            "{pvcs:?}\n{now:?}"
        );
    }
}

/// Takes the load off the controllers for the tests that follow.
impl Drop for Namespace {
    fn drop(&mut self) {
        if self.node.take().is_some() {
            self.cluster.send("DELETE", &self.set_path(), &json!({"propagationPolicy": "Orphan"}));
        }
    }
}
