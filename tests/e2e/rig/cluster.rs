//! Each cluster starts at its first use, and stops when the test process ends.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::repository;

const GATE: &str = "MaxUnavailableStatefulSet=true";

/// Each has one node of the same name, and pods go to them in turn.
pub const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];

const CONTROLLERS: &[&str] = &["--controllers"];

pub static MAIN: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(CONTROLLERS, &[]));
/// Its controllers have the stock rate limit, so that a sync lasts long enough to race with.
pub static STOCK: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::start(CONTROLLERS, &[("CONTROLLER_QPS", "20")]));
pub static GATED: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::start(CONTROLLERS, &[("FEATURE_GATES", GATE)]));
/// An API server alone.
pub static BARE: LazyLock<Cluster> = LazyLock::new(|| Cluster::start(&[], &[]));
pub static OLD: LazyLock<Cluster> = LazyLock::new(|| {
    let bin = std::env::var("OLD_SERVER_BIN").expect("scripts/e2e sets OLD_SERVER_BIN");
    Cluster::start(&[], &[("PATH", &format!("{bin}:{}", std::env::var("PATH").unwrap()))])
});

pub struct Cluster {
    pub kubeconfig: String,
    /// Of `kubectl proxy`, which takes plain HTTP.
    pub address: String,
    /// The flags that describe this cluster to stskit.
    pub flags: String,
    agent: ureq::Agent,
    /// Its stdin closes with this process, which stops it.
    _script: Child,
}

impl Cluster {
    /// One of a test's own, with controllers.
    pub fn private() -> &'static Self {
        Box::leak(Box::new(Self::start(CONTROLLERS, &[])))
    }

    /// The same, where only someone who may delete an object may give it an owner, as on OpenShift.
    pub fn enforcing_owners() -> &'static Self {
        let plugin = ("ADMISSION_PLUGINS", "OwnerReferencesPermissionEnforcement");
        Box::leak(Box::new(Self::start(CONTROLLERS, &[plugin])))
    }

    /// The one that KUBECONFIG names, within `scripts/with-node`.
    pub fn of_node() -> &'static Self {
        Box::leak(Box::new(Self::connect(&mut Command::new("env"))))
    }

    /// The one that KUBECONFIG names, within `scripts/with-deployers`.
    pub(super) fn of_deployers() -> &'static Self {
        let cluster = Self::of_node();
        cluster.add_classes_and_nodes();
        cluster
    }

    fn start(options: &[&str], environment: &[(&str, &str)]) -> Self {
        let mut script = Command::new(repository("scripts/with-cluster"));
        let mut cluster = Self::connect(script.args(options).envs(environment.iter().copied()));
        if let Some((_, gates)) = environment.iter().find(|(name, _)| *name == "FEATURE_GATES") {
            cluster.flags += &format!(" --feature-gates {gates}");
        }
        cluster.add_classes_and_nodes();
        cluster
    }

    /// `wrapper` runs its further arguments as a command, with KUBECONFIG set.
    fn connect(wrapper: &mut Command) -> Self {
        let mut script = wrapper
            .args([
                "sh",
                "-c",
                r#"echo "$KUBECONFIG"; kubectl proxy --port 0 2>/dev/null & cat; kill $!"#,
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(script.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let kubeconfig = std::fs::read_to_string(lines.next().expect("no cluster")).unwrap();
        let address = lines.next().unwrap().rsplit(' ').next().unwrap().to_owned();
        let config = ureq::Agent::config_builder().timeout_global(Some(Duration::from_mins(2)));
        let agent = config.http_status_as_error(false).proxy(None).build().into();
        let mut cluster =
            Self { kubeconfig, address, flags: String::new(), agent, _script: script };
        cluster.flags = format!("--kube-version {}", cluster.get("/version")["gitVersion"]);
        cluster
    }

    fn add_classes_and_nodes(&self) {
        for (name, expands) in [("fast", true), ("fixed", false)] {
            let class = json!({"metadata": {"name": name}, "provisioner": "test", "allowVolumeExpansion": expands});
            self.send("POST", "/apis/storage.k8s.io/v1/storageclasses", &class);
        }
        for zone in ZONES {
            let metadata = json!({"name": zone, "labels": {"topology.kubernetes.io/zone": zone}});
            let status = json!({"allocatable": {"cpu": "1k", "memory": "1Ti"}});
            self.send("POST", "/api/v1/nodes", &json!({"metadata": metadata, "status": status}));
            self.send(
                "PATCH",
                &format!("/api/v1/nodes/{zone}"),
                &json!({"spec": {"taints": null}}),
            );
        }
    }

    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, &Value::Null)
    }

    /// The answer, which is a `Status` if the server refuses.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut answer =
            self.agent.run(request.header("Content-Type", kind).body(body).unwrap()).unwrap();
        serde_json::from_slice(&answer.body_mut().read_to_vec().unwrap()).unwrap()
    }
}
