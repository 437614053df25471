//! PostgreSQL on the real node. Each pod is a server of its own.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Cluster, Namespace, db, eventually, is_ready};
use crate::harness::{Ran, STSKIT, patched, repository, yaml};

pub const PODS: [&str; 3] = ["db-0", "db-1", "db-2"];
pub const IMAGE: &str = "postgres:local";
/// The same under another name.
pub const NEXT_IMAGE: &str = "postgres:next";

/// The kubelet opens a volume's files to `fsGroup` at each mount, and PostgreSQL refuses that.
const START: &str = "[ -d $PGDATA ] || { initdb -U postgres -A trust --no-locale --no-sync --wal-segsize 1 && sync &&
    echo host all all all trust >> $PGDATA/pg_hba.conf; } && chmod 700 $PGDATA && exec postgres -h '*'";

/// Gives the node the images, and starts the controller from its own manifests. The namespace that
/// comes back is managed, and has `install.yaml`.
pub fn prepare(cluster: &'static Cluster) -> Namespace {
    let admin = Namespace::new(cluster);
    let (node, bin) = (std::env::var("NODE_DIR").unwrap(), bin());
    let passwd = repository("scripts/image/passwd");
    let root = bin.strip_suffix("/bin").unwrap();
    let controller = json!({"Entrypoint": ["/stskit"], "User": "65534:65534"});
    let postgres = json!({"Env": [format!("PATH={bin}:/bin"), "PGDATA=/data/pg"]});
    let mover = json!({"Env": ["PATH=/bin"], "User": "65534:65534"});
    admin.ok(&format!(
        "export NODE_DIR={node} &&
         node-image stskit:local '{controller}' {STSKIT}=/stskit {passwd:?}=/etc/passwd &&
         node-image {IMAGE} '{postgres}' --busybox {passwd:?}=/etc/passwd \
           {bin}/{{postgres,initdb,pg_isready}} {root}/lib/{{plpgsql,dict_snowball}}.so {root}/share &&
         node-image mover:local '{mover}' --busybox /usr/bin/rsync=/bin/rsync &&
         ctr -n k8s.io images tag docker.io/library/{{{IMAGE},{NEXT_IMAGE}}} &&
         stskit install --image stskit:local --mover-image mover:local | tee install.yaml | kubectl apply -f - &&
         kubectl label namespace {} stskit.dev/managed=true &&
         kubectl -n stskit-system rollout status deployment/stskit --timeout 2m",
        admin.name
    ));
    eventually("the webhook to be called through its Service", || admin.is_webhook_called());
    admin
}

impl Namespace {
    /// Starts two more kubelets, with the images that the first has. Returns once they take pods and disks.
    pub fn add_nodes(&self) {
        self.ok(&format!(
            "export NODE_DIR={}; node-add 2 && node-add 3",
            std::env::var("NODE_DIR").unwrap()
        ));
        eventually("three nodes", || {
            let items = |path| self.cluster.get(path)["items"].as_array().unwrap().clone();
            let nodes = items("/api/v1/nodes");
            items("/apis/storage.k8s.io/v1/csinodes")
                .iter()
                .filter(|it| it["spec"]["drivers"].is_array())
                .count()
                == 3
                && nodes.iter().all(|node| node["spec"]["taints"].is_null())
        });
    }
}

fn bin() -> String {
    std::env::var("POSTGRES_BIN").expect("scripts/e2e sets POSTGRES_BIN")
}

/// With one claim `data` of 300Mi.
pub fn manifest(patch: &str, class: &str) -> Value {
    let mut set = patched(
        &db(patch),
        "spec: {template: {spec: {securityContext: {runAsUser: 65534, fsGroup: 65534}}}}",
    );
    set["spec"]["volumeClaimTemplates"] = json!([claim("data", class)]);
    set["spec"]["template"]["spec"]["containers"] = json!([{
        "name": "db",
        "image": IMAGE,
        "command": ["sh", "-c", START],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "readinessProbe": {
            "exec": {"command": ["pg_isready", "-h", "127.0.0.1", "-U", "postgres"]},
            "periodSeconds": 3,
            "timeoutSeconds": 10,
        },
    }]);
    set
}

pub fn service() -> Value {
    yaml(
        "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, selector: {app: db}}}",
    )
}

pub fn claim(name: &str, class: &str) -> Value {
    yaml(&format!(
        "{{metadata: {{name: {name}}}, spec: {{accessModes: [ReadWriteOnce], storageClassName: {class},
            resources: {{requests: {{storage: 300Mi}}}}}}}}"
    ))
}

pub struct Database<'a> {
    namespace: &'a Namespace,
    pods: &'static [&'static str],
    /// The namespace and the name that the StatefulSet has by now.
    place: Mutex<(String, String)>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    rounds: usize,
    /// For each pod, the rounds whose write it acknowledged.
    acknowledged: [BTreeSet<usize>; PODS.len()],
    failed: Vec<String>,
}

impl<'a> Database<'a> {
    /// Returns once each server has a table to write to.
    pub fn start(namespace: &'a Namespace, set: &Value) -> Self {
        Self::start_by(namespace, || {
            [&service(), set].iter().for_each(|it| namespace.apply(&it.to_string()))
        })
    }

    /// The same, where `deploy` brings the Service and the StatefulSet.
    pub fn start_by(namespace: &'a Namespace, deploy: impl FnOnce()) -> Self {
        Self::of(namespace, PODS.len(), || {
            deploy();
            namespace.settle();
        })
    }

    /// With this many servers, of any kind of workload.
    pub fn of(namespace: &'a Namespace, count: usize, deploy: impl FnOnce()) -> Self {
        let place = Mutex::new((namespace.name.clone(), "db".into()));
        let database = Self { namespace, pods: &PODS[..count], place, log: Mutex::default() };
        deploy();
        database.await_reachable();
        for pod in database.pods {
            database.sql(pod, "create table writes (id int)").exits(0);
        }
        database
    }

    /// From now on, `db-0` stands for the first pod of this StatefulSet.
    pub fn is_now(&self, namespace: &Namespace, set: &str) {
        *self.place.lock().unwrap() = (namespace.name.clone(), set.into());
    }

    pub fn await_reachable(&self) {
        eventually("PostgreSQL", || self.pods.iter().all(|pod| self.sql(pod, "select").code == 0));
    }

    fn sql(&self, pod: &str, statement: &str) -> Ran {
        let (namespace, set) = self.place.lock().unwrap().clone();
        self.namespace.run(&format!(
            "PGCONNECT_TIMEOUT=5 {}/psql -h {}.db.{namespace}.svc.cluster.local -U postgres -Atc '{statement}'",
            bin(),
            pod.replace("db", &set),
        ))
    }

    /// One row to each server.
    pub fn write(&self) {
        let round = self.log.lock().unwrap().rounds;
        let insert = format!("insert into writes values ({round})");
        let answers = Vec::from_iter(self.pods.iter().map(|pod| self.sql(pod, &insert)));
        let mut log = self.log.lock().unwrap();
        log.rounds += 1;
        for (pod, ran) in answers.into_iter().enumerate() {
            match ran.code {
                0 => _ = log.acknowledged[pod].insert(round),
                _ => log.failed.push(ran.stderr),
            }
        }
        drop(log);
        std::thread::sleep(Duration::from_millis(300));
    }

    /// Someone else must be calling `write`.
    pub fn await_write(&self) {
        let now = self.log.lock().unwrap().rounds;
        eventually("a write to each server", || {
            self.acknowledged().iter().all(|rounds| rounds.last() > Some(&now))
        });
    }

    pub fn failed_writes(&self) -> Vec<String> {
        self.log.lock().unwrap().failed.clone()
    }

    /// A file takes nearly all of each disk, and PostgreSQL the rest. Returns once those servers have
    /// crashed, and have failed to start again.
    pub fn fill(&self, pods: &[&str]) {
        for pod in pods {
            self.sql(pod, "create table ballast (id int)").exits(0);
            let free = self.mebibytes(pod, "/data")[1];
            self.namespace
                .ok(&format!("kubectl exec {pod} -- fallocate -l {}M /data/ballast", free - 3));
        }
        // Unlike a table, the log cannot fail a statement and go on.
        let flood = "select count(pg_logical_emit_message(true, $$$$, repeat($$x$$, 9999))) from generate_series(1, 9999)";
        for pod in pods {
            eventually("PostgreSQL to crash for good", || {
                self.sql(pod, flood);
                let pod =
                    self.namespace.cluster.get(&self.namespace.path_of(&format!("pods/{pod}")));
                !is_ready(&pod) && pod["status"]["containerStatuses"][0]["restartCount"] != 0
            });
            eventually("the cause in its log", || {
                self.namespace
                    .run(&format!("kubectl logs {pod}"))
                    .stdout
                    .contains("No space left on device")
            });
        }
    }

    /// The size of a file system and what is free of it, as the container sees them.
    pub fn mebibytes(&self, pod: &str, path: &str) -> [u32; 2] {
        let table = self.namespace.ok(&format!("kubectl exec {pod} -- df -Pm {path}"));
        let cells = Vec::from_iter(table.lines().last().unwrap().split_whitespace());
        [1, 3].map(|column| cells[column].parse().unwrap())
    }

    /// For each server, the rounds whose write it has acknowledged so far.
    pub fn acknowledged(&self) -> Vec<BTreeSet<usize>> {
        self.log.lock().unwrap().acknowledged[..self.pods.len()].to_vec()
    }

    pub fn assert_all_stored(&self) {
        self.assert_stored(&self.acknowledged());
    }

    pub fn assert_stored(&self, writes: &[BTreeSet<usize>]) {
        for (pod, acknowledged) in self.pods.iter().zip(writes) {
            let rows = self.sql(pod, "select id from writes").exits(0).stdout;
            let stored = rows.lines().map(|row| row.parse().unwrap()).collect();
            let lost = Vec::from_iter(acknowledged.difference(&stored));
            assert!(
                lost.is_empty() && !acknowledged.is_empty(),
                "{pod} lost these writes: {lost:?}"
            );
        }
    }
}

/// The node ends with the test, so a failure shows what there was to see. Otherwise this makes room.
impl Drop for Database<'_> {
    fn drop(&mut self) {
        let namespace = self.namespace;
        if std::thread::panicking() {
            let ran = namespace.run(&format!(
                "kubectl get pods,pvc; stskit status; kubectl events; kubectl logs -l app=db --prefix --tail 8
                 kubectl -n stskit-system logs -l app.kubernetes.io/name=stskit --tail -1 | grep '\"{}\"'",
                namespace.name
            ));
            println!("{}{}", ran.stdout, ran.stderr);
        }
        namespace.run(&format!("kubectl delete namespace {} --wait=false", namespace.name));
    }
}
