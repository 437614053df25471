//! A namespace of a test's own, with a sandbox whose kubeconfig points at it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

use super::kubelet::{self, Node, is_ready, is_stopping};
use super::watch::{name, revision};
use super::{Cluster, Fate, MAIN, Relay, eventually};
use crate::harness::{Ran, Sandbox, yaml};

const GUARD: &str = "stskit.dev/guard";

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
        sandbox.time_limit = Duration::from_mins(5);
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

    pub fn shared_node(&self) -> Arc<Mutex<Node>> {
        self.node.clone().unwrap()
    }

    pub fn start_record(&self) {
        let now = self.revision();
        let mut node = self.node();
        (node.since, node.ready) = (now, vec![]);
        (node.stopped, node.most_stopping, node.fewest_ready) = (vec![], 0, usize::MAX);
    }

    /// The cluster's latest.
    pub fn revision(&self) -> u64 {
        revision(&self.cluster.get(&(self.path_of("configmaps") + "?limit=1")))
    }

    /// The URL of a resource, or of one of its objects.
    pub fn path_of(&self, resource: &str) -> String {
        let api = match resource.split('/').next() {
            Some("statefulsets" | "controllerrevisions") => "/apis/apps/v1",
            Some("poddisruptionbudgets") => "/apis/policy/v1",
            _ => "/api/v1",
        };
        format!("{api}/namespaces/{}/{resource}", self.name)
    }

    /// Applies an object that is written in YAML.
    #[track_caller]
    pub fn apply(&self, object: &str) {
        self.write("object.json", yaml(object).to_string());
        self.ok("kubectl apply -f object.json");
    }

    /// A budget `quorum` for the pods. Returns once its controller has counted them.
    pub fn budget(&self, max_unavailable: u32) {
        self.apply(&format!(
            "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: quorum}},
              spec: {{maxUnavailable: {max_unavailable}, selector: {{matchLabels: {{app: db}}}}}}}}"
        ));
        let path = self.path_of("poddisruptionbudgets/quorum");
        eventually("the budget to be counted", || is_observed(&self.cluster.get(&path)));
    }

    /// A quota `limits`. Returns once its controller has counted what is in use.
    pub fn quota(&self, hard: &str) {
        self.ok(&format!("kubectl create quota limits --hard {hard}"));
        let path = self.path_of("resourcequotas/limits");
        eventually("the quota to be counted", || {
            self.cluster.get(&path)["status"]["used"].is_object()
        });
    }

    /// Makes a policy that soon refuses each such request here that fails the CEL expression.
    pub fn require(&self, (operation, resource): (&str, &str), expression: &str) {
        let name = &self.name;
        let head =
            format!("apiVersion: admissionregistration.k8s.io/v1, metadata: {{name: {name}}}");
        let rule = format!(
            "apiGroups: ['*'], apiVersions: [v1], operations: [{operation}], resources: [{resource}]"
        );
        self.apply(&format!(
            "{{{head}, kind: ValidatingAdmissionPolicy, spec: {{matchConstraints: {{resourceRules: [{{{rule}}}]}},
               validations: [{{expression: \"{expression}\", message: this is immutable today}}]}}}}"
        ));
        self.apply(&format!(
            "{{{head}, kind: ValidatingAdmissionPolicyBinding, spec: {{policyName: {name}, validationActions: [Deny],
               matchResources: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}}}}}}}"
        ));
    }

    pub fn forbid(&self, operation: &str, resource: &str) {
        self.require((operation, resource), "false");
    }

    pub fn allow_all(&self) {
        self.ok(&format!("kubectl delete validatingadmissionpolicy {}", self.name));
    }

    /// Returns once they are unready.
    pub fn sicken(&self, pods: &[&str]) {
        self.node().sick = pods.iter().map(|pod| (*pod).into()).collect();
        eventually("the pods to fail", || {
            let is_sick = |pod: &&Value| pods.contains(&name(pod)) && !is_ready(pod);
            self.list("pods").iter().filter(is_sick).count() == pods.len()
        });
    }

    /// Returns once they are gone. `kubectl delete` will not do: in 1.34 it may take the next pod of
    /// the same name for the old one, and wait a week for that to go.
    #[track_caller]
    pub fn delete_pods(&self, pods: &[impl AsRef<str>]) {
        let paths = pods.iter().map(|pod| self.path_of(&format!("pods/{}", pod.as_ref())));
        let deleted = paths.map(|path| (self.cluster.send("DELETE", &path, &Value::Null), path));
        for (pod, path) in Vec::from_iter(deleted) {
            assert_eq!(pod["kind"], "Pod", "{pod}");
            eventually(&format!("pod {} to go", name(&pod)), || {
                self.cluster.get(&path)["metadata"]["uid"] != pod["metadata"]["uid"]
            });
        }
    }

    /// Deletes every PVC and then every pod, so that a StatefulSet comes back on empty disks.
    #[track_caller]
    pub fn lose_disks(&self) {
        self.ok("kubectl delete pvc --all --wait=false");
        self.delete_pods(&Vec::from_iter(self.pods().into_keys()));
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

    /// Of the StatefulSet. Null if there is none.
    pub fn uid(&self) -> Value {
        self.set()["metadata"]["uid"].take()
    }

    /// The retention policy of the StatefulSet.
    pub fn policy(&self) -> Value {
        self.set()["spec"]["persistentVolumeClaimRetentionPolicy"].take()
    }

    pub fn scale(&self, replicas: u32) {
        let path = self.set_path() + "/scale?fieldManager=autoscaler";
        self.cluster.send("PATCH", &path, &json!({"spec": {"replicas": replicas}}));
    }

    pub fn list(&self, resource: &str) -> Vec<Value> {
        let list = self.cluster.get(&self.path_of(resource));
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

    pub fn images(&self) -> Vec<Value> {
        self.by_name("pods", "/spec/containers/0/image").into_values().collect()
    }

    pub fn stopping(&self) -> Vec<String> {
        self.list("pods")
            .iter()
            .filter(|pod| is_stopping(pod))
            .map(|pod| name(pod).into())
            .collect()
    }

    /// Returns once the StatefulSet is gone.
    #[track_caller]
    pub fn await_gap(&self) {
        eventually("the gap", || self.set().is_null());
    }

    /// Returns once Kubernetes has acted on the latest spec of every StatefulSet.
    pub fn await_observation(&self) {
        eventually("Kubernetes to observe the spec", || {
            self.list("statefulsets").iter().all(is_observed)
        });
    }

    /// Runs `stskit status` once it has more to say than `not-observed`.
    pub fn status(&self, arguments: &str) -> Ran {
        self.await_observation();
        self.run(&format!("stskit status {arguments}"))
    }

    /// Waits until the StatefulSet owns as many ready pods as it wants.
    pub fn settle(&self) {
        eventually(&format!("the pods of {} to be ready", self.name), || {
            let (set, pods) = (self.set(), self.list("pods"));
            let is_own = |pod: &Value| {
                pod["metadata"]["ownerReferences"][0]["uid"] == set["metadata"]["uid"]
            };
            !set.is_null()
                && is_observed(&set)
                && set["status"]["readyReplicas"] == set["spec"]["replicas"]
                && set["spec"]["replicas"] == pods.len()
                && pods.iter().all(|pod| is_ready(pod) && is_own(pod))
        });
    }

    /// Returns once the garbage collector has dealt with an object that was doomed after all others.
    pub fn await_collection(&self) {
        let root = self.path_of("configmaps");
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
        self.assert_tidy();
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

    /// `command` exits 1 without a single write.
    #[track_caller]
    pub fn refuses(&self, command: &str) -> Ran {
        let relay = Relay::start(self, |_, _| Fate::Pass);
        let ran = self.run(&format!("export KUBECONFIG=relayed; {command}"));
        assert!(relay.writes().is_empty(), "{ran:#?}");
        ran.exits(1).says("Nothing was changed.")
    }

    /// Returns once every object of this resource has the guard.
    #[track_caller]
    pub fn await_guards(&self, resource: &str) {
        eventually(&format!("the guards on the {resource}"), || {
            self.list(resource).iter().all(|object| is_owned_by(object, "Namespace"))
        });
    }

    /// Returns once a delete of the StatefulSet would take no PVC with it.
    #[track_caller]
    pub fn await_disowned_pvcs(&self) {
        eventually("the PVCs to lose their owner", || {
            !self.list("persistentvolumeclaims").iter().any(|pvc| is_owned_by(pvc, "StatefulSet"))
        });
    }

    /// The objects that have a guard, a record or a field manager of stskit's.
    pub fn leftovers(&self) -> Vec<Value> {
        let set = self.set();
        let is_ordered = !is_stopping(&set)
            && set["metadata"]["annotations"]["stskit.dev/termination"] == "ordered";
        let is_marked = |object: &Value, may_be_guarded: bool| {
            let mut annotations = object["metadata"]["annotations"].clone();
            if may_be_guarded && annotations.is_object() {
                annotations.as_object_mut().unwrap().remove(GUARD);
            }
            annotations.to_string().contains("stskit")
                || is_owned_by(object, "PersistentVolumeClaim")
                || (is_owned_by(object, "Namespace") && !may_be_guarded)
        };
        let mut left = Vec::new();
        left.extend(self.list("pods").into_iter().filter(|pod| is_marked(pod, is_ordered)));
        let pvcs = self.list("persistentvolumeclaims");
        left.extend(pvcs.into_iter().filter(|pvc| is_marked(pvc, false)));
        // Kubernetes copies the StatefulSet's annotations to each new revision, stskit's too.
        left.extend(self.list("controllerrevisions").into_iter().filter(|revision| {
            let has = |mark: &&str| !revision["metadata"]["annotations"][mark].is_null();
            is_owned_by(revision, "Namespace") || [GUARD, "stskit.dev/record"].iter().any(has)
        }));
        let has = |mark: &&str| set.to_string().contains(&format!("stskit.dev/{mark}"));
        if set["metadata"]["managedFields"].to_string().contains("\"manager\":\"stskit")
            || ["pending", "rolling", "stalled", "wake", "working"].iter().any(has)
        {
            left.push(set);
        }
        left
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        let left = self.leftovers();
        assert!(left.is_empty(), "{}", json!(left));
    }

    #[track_caller]
    pub fn assert_kept(&self, pvcs: &BTreeMap<String, Value>) {
        self.await_collection();
        let now = self.pvcs();
        assert!(
            !pvcs.is_empty() && pvcs.iter().all(|(name, uid)| now.get(name) == Some(uid)),
            "{pvcs:?}\n{now:?}"
        );
    }
}

pub fn is_owned_by(object: &Value, kind: &str) -> bool {
    let owners = object["metadata"]["ownerReferences"].as_array();
    owners.into_iter().flatten().any(|owner| owner["kind"] == kind)
}

fn is_observed(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
}

/// Takes the load off the controllers for the tests that follow.
impl Drop for Namespace {
    fn drop(&mut self) {
        if self.node.take().is_some() {
            self.cluster.send("DELETE", &self.set_path(), &json!({"propagationPolicy": "Orphan"}));
        }
    }
}
