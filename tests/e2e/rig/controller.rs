//! stskit's controller as `install` sets it up, run beside the cluster under its own ServiceAccount.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::ops::Deref;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};

use super::watch::name;
use super::{Cluster, Fate, Namespace, Relay, Request, db, eventually};
use crate::harness::signal;

pub const MANAGED: &str = "metadata: {labels: {stskit.dev/managed: 'true'}}";
const ACCOUNT: &str = "system:serviceaccount:stskit-system:stskit";

/// For the tests that leave it running.
pub static CONTROLLER: LazyLock<(Installation, Replica)> = LazyLock::new(|| {
    let installation = Installation::new(Cluster::private());
    let replica = installation.start("account");
    (installation, replica)
});

pub struct Installation {
    /// Its sandbox has `install.yaml`, the kubeconfig `account`, and the `log`.
    pub admin: Namespace,
    /// The one that the webhook's URL names.
    pub port: u16,
}

/// An installation that one test has to itself, until it drops this.
pub struct Loan(Option<Installation>);

/// Those that no test is using. None has a replica running.
static SPARE: Mutex<Vec<Installation>> = Mutex::new(Vec::new());

/// A replica that gets a 429 for certain requests, while it is told to.
pub struct Throttled {
    relay: Relay,
    is_on: Arc<AtomicBool>,
    is_chosen: Arc<dyn Fn(&Request) -> bool + Send + Sync>,
    _replica: Replica,
}

pub struct Replica {
    pub process: u32,
    pub port: u16,
    metrics_port: u16,
    /// When its stdin closes, it kills the controller.
    script: Child,
}

/// Below the ephemeral ones, so that no connection takes it while a controller restarts.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Installation {
    pub fn new(cluster: &'static Cluster) -> Self {
        Self::by(cluster, |admin| drop(admin.ok("kubectl apply -f install.yaml")))
    }

    /// Where `deploy` is what applies `install.yaml`.
    pub fn by(cluster: &'static Cluster, deploy: impl FnOnce(&Namespace)) -> Self {
        let (admin, port) = (Namespace::new(cluster), free_port());
        admin.ok(&format!("stskit install --url https://127.0.0.1:{port} > install.yaml"));
        deploy(&admin);
        admin.ok(&format!(
            "cp kubeconfig account &&
             kubectl --kubeconfig account config set-credentials admin \
               --token $(kubectl -n stskit-system create token stskit --duration 5h) &&
             kubectl label namespace {} stskit.dev/managed=true",
            admin.name
        ));
        Self { admin, port }
    }

    /// For a test that starts and stops its own replicas. A cluster is slow to start, so it goes
    /// on to a later test.
    pub fn lend() -> Loan {
        Loan(Some(Self::take()))
    }

    /// For a test that leaves it unfit for another.
    pub fn take() -> Self {
        let spare = SPARE.lock().unwrap().pop();
        spare.unwrap_or_else(|| Self::new(Cluster::private()))
    }

    pub fn running(&self, old: &Value, new: &Value, apply_flag: &str) -> Namespace {
        Namespace::running_on(self.admin.cluster, old, new, apply_flag)
    }

    /// Writes the kubeconfig `relayed`, with which the controller has the same permissions.
    pub fn relay(
        &self,
        judge: impl Fn(&Request, &[Request]) -> Fate + Send + Sync + 'static,
    ) -> Relay {
        let relay = Relay::start(&self.admin, judge);
        let users =
            format!("{{users: [{{name: relayed, user: {{as: '{ACCOUNT}'}}}}], current-context");
        let config = self.admin.read("relayed").replacen("{current-context", &users, 1);
        self.admin.write(
            "relayed",
            config.replace("{cluster: relayed", "{user: relayed, cluster: relayed"),
        );
        relay
    }

    /// Returns once the API server calls it.
    pub fn start(&self, kubeconfig: &str) -> Replica {
        let replica = self.spawn(kubeconfig, self.port);
        self.await_webhook();
        replica
    }

    /// It starts with the throttle off.
    pub fn start_throttled(
        &self,
        is_chosen: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Throttled {
        let (is_on, is_chosen) = (Arc::new(AtomicBool::new(false)), Arc::new(is_chosen));
        let shared = (is_on.clone(), is_chosen.clone());
        let relay = self.relay(move |request, _| match shared.0.load(Ordering::Relaxed) {
            true if shared.1(request) => Fate::Throttle(0),
            _ => Fate::Pass,
        });
        Throttled { relay, is_on, is_chosen, _replica: self.start("relayed") }
    }

    /// One that cannot get past this write until it is released.
    pub fn start_held_at(&self, (method, part): (&'static str, &'static str)) -> Throttled {
        let replica = self.start_throttled(move |request| request.writes(method, part));
        replica.throttle();
        replica
    }

    /// One that the webhook's URL does not name.
    pub fn start_another(&self) -> Replica {
        let replica = self.spawn("account", free_port());
        eventually("it to be ready", || replica.get("/readyz").is_some());
        replica
    }

    /// With further flags.
    pub fn start_with(&self, flags: &str) -> Replica {
        let replica = self.spawn_with("account", self.port, flags);
        self.await_webhook();
        replica
    }

    pub fn spawn(&self, kubeconfig: &str, port: u16) -> Replica {
        self.spawn_with(kubeconfig, port, "")
    }

    fn spawn_with(&self, kubeconfig: &str, port: u16, flags: &str) -> Replica {
        let metrics_port = free_port();
        let mut command = self.admin.command(&format!(
            "KUBECONFIG={kubeconfig} stskit controller {flags} --listen 127.0.0.1:{port} \
               --metrics-listen 127.0.0.1:{metrics_port} >&2 & echo $!; cat; kill -9 $! 2>/dev/null; wait"
        ));
        let log = std::fs::File::options().create(true).append(true).open(self.admin.path("log"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.unwrap());
        let mut script = command.spawn().unwrap();
        let line = BufReader::new(script.stdout.as_mut().unwrap()).lines().next().unwrap();
        Replica { process: line.unwrap().parse().unwrap(), port, metrics_port, script }
    }

    pub fn is_webhook_called(&self) -> bool {
        self.admin.is_webhook_called()
    }

    pub fn await_webhook(&self) {
        eventually("the webhook to be called", || self.is_webhook_called());
    }

    /// The lines that name this namespace.
    pub fn log_of(&self, namespace: &Namespace) -> String {
        let (log, name) = (self.admin.read("log"), format!("\"{}\"", namespace.name));
        log.lines().filter(|line| line.contains(&name)).map(|line| format!("{line}\n")).collect()
    }

    pub fn has_vault_of(&self, namespace: &Namespace) -> bool {
        let path =
            format!("/api/v1/namespaces/stskit-system/configmaps/record.{}.db", namespace.name);
        self.admin.cluster.get(&path)["kind"] == "ConfigMap"
    }

    /// Returns once the controller has nothing left to do for the StatefulSet.
    #[track_caller]
    pub fn finish(&self, namespace: &Namespace) {
        let ran = namespace.run("stskit status db --wait --timeout 100s");
        assert_eq!(ran.code, 0, "{}\n{}", ran.stdout, self.log_of(namespace));
        eventually("the vault to go", || !self.has_vault_of(namespace));
    }
}

impl Deref for Loan {
    type Target = Installation;

    fn deref(&self) -> &Installation {
        self.0.as_ref().unwrap()
    }
}

/// What a failed test leaves behind must not fail the next.
impl Drop for Loan {
    fn drop(&mut self) {
        let Some(installation) = self.0.take().filter(|_| !std::thread::panicking()) else {
            return;
        };
        let cluster = installation.admin.cluster;
        // The next replica inherits no ordered delete, and need not wait out the term of one that was killed.
        for set in cluster.get("/apis/apps/v1/statefulsets")["items"].as_array().unwrap() {
            let namespace = set["metadata"]["namespace"].as_str().unwrap();
            let path = format!("/apis/apps/v1/namespaces/{namespace}/statefulsets/{}", name(set));
            cluster.send("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
        }
        let lease = "/apis/coordination.k8s.io/v1/namespaces/stskit-system/leases/stskit";
        cluster.send("PATCH", lease, &json!({"spec": {"holderIdentity": ""}}));
        SPARE.lock().unwrap().push(installation);
    }
}

impl Throttled {
    pub fn throttle(&self) {
        self.is_on.store(true, Ordering::Relaxed);
    }

    pub fn release(&self) {
        self.is_on.store(false, Ordering::Relaxed);
    }

    /// Returns once it has tried such a request in this namespace.
    #[track_caller]
    pub fn await_attempt(&self, namespace: &Namespace) {
        let path = format!("/namespaces/{}/", namespace.name);
        eventually("the controller to get there", || {
            self.relay.requests().iter().any(|it| it.line.contains(&path) && (self.is_chosen)(it))
        });
    }
}

impl Replica {
    /// `None` unless it answers 200.
    pub fn get(&self, path: &str) -> Option<String> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let answer = agent.get(format!("http://127.0.0.1:{}{path}", self.metrics_port)).call();
        answer.ok()?.body_mut().read_to_string().ok()
    }

    /// `name` comes with its labels.
    pub fn metric(&self, name: &str) -> Option<f64> {
        let text = self.get("/metrics")?;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }

    pub fn leads(&self) -> bool {
        self.metric("stskit_leader") == Some(1.0)
    }

    pub fn stop(self) {
        signal(self.process, "TERM");
        eventually("it to stop", || self.get("/healthz").is_none());
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        drop(self.script.stdin.take());
        _ = self.script.wait();
    }
}

impl Namespace {
    /// For one that is managed.
    pub fn is_webhook_called(&self) -> bool {
        let mut probe = db("metadata: {name: probe}");
        probe["metadata"]["annotations"] = json!({"stskit.dev/pending": "forged"});
        let answer =
            self.cluster.send("POST", &(self.path_of("statefulsets") + "?dryRun=All"), &probe);
        answer["kind"] == "StatefulSet"
            && answer["metadata"]["annotations"]["stskit.dev/pending"].is_null()
    }

    /// The reasons and the messages of the controller's Events, oldest first.
    pub fn events(&self) -> Vec<String> {
        let mut all = self.list("events");
        all.retain(|event| event["source"]["component"] == "stskit");
        all.sort_by_key(super::watch::revision);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        all.iter().map(|event| text(&event["reason"]) + ": " + &text(&event["message"])).collect()
    }
}
