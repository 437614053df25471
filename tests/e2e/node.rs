//! The controller as `install --image` prints it, on a real node, beside PostgreSQL under constant writes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::harness::{Ran, STSKIT, patched, repository, yaml};
use crate::rig::{MANAGED, Namespace, db, eventually, replaced, while_repeating, with_node};

/// Each is a server of its own.
const PODS: [&str; 2] = ["db-0", "db-1"];

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: db},
    spec: {clusterIP: None, selector: {app: db}}}";

/// The kubelet opens a volume's files to `fsGroup` at each mount, and PostgreSQL refuses that.
const START: &str = "[ -d $PGDATA ] || { initdb -U postgres -A trust --no-locale &&
    echo host all all all trust >> $PGDATA/pg_hba.conf; } && chmod 700 $PGDATA && exec postgres -h '*'";

#[test]
fn a_disk_grows_and_a_claim_is_added_with_no_write_lost() {
    with_node(|cluster| {
        let namespace = Namespace::new(cluster);
        let _report = Report(&namespace);
        load_images(&namespace);
        let first = postgres();
        namespace.ok("stskit install --image stskit:local | kubectl apply -f -");
        namespace.apply(SERVICE);
        namespace.apply(&first.to_string());
        namespace.ok("kubectl -n stskit-system rollout status deployment/stskit --timeout 2m");
        namespace.settle();
        for pod in PODS {
            eventually("PostgreSQL", || sql(&namespace, pod, "select").code == 0);
            sql(&namespace, pod, "create table writes (id int)").exits(0);
        }
        let larger = replaced(&first, "300Mi", "600Mi");
        namespace.write("larger.yaml", larger.to_string());
        // The server refuses this one unless the webhook amends it.
        eventually("the webhook to be called through its Service", || {
            namespace.run("kubectl apply --dry-run=server -f larger.yaml").code == 0
        });

        let (pvcs, writer) = (namespace.pvcs(), Writer::new(&namespace));
        while_repeating(
            || writer.write(),
            || {
                grow(&namespace, &larger, &writer);
                add_claim(&namespace, &larger, &writer);
            },
        );
        writer.assert_all_stored();
        namespace.assert_kept(&pvcs);
        namespace.assert_tidy();
    });
}

fn grow(namespace: &Namespace, larger: &Value, writer: &Writer) {
    let pods = namespace.pods();
    assert!(PODS.iter().all(|pod| mebibytes(namespace, pod, "/data") <= 300));
    apply(namespace, larger, writer);
    eventually("the file systems to grow", || {
        PODS.iter().all(|pod| mebibytes(namespace, pod, "/data") > 500)
    });
    assert_eq!(namespace.pods(), pods);
    for pod in namespace.list("pods") {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    }
    assert_eq!(writer.log.lock().unwrap().failed, [""; 0]);
}

fn add_claim(namespace: &Namespace, set: &Value, writer: &Writer) {
    let mut set = set.clone();
    let mount = json!({"name": "archive", "mountPath": "/archive"});
    for (list, item) in [
        ("/spec/volumeClaimTemplates", claim("archive")),
        ("/spec/template/spec/containers/0/volumeMounts", mount),
    ] {
        set.pointer_mut(list).unwrap().as_array_mut().unwrap().push(item);
    }
    apply(namespace, &set, writer);
    for pod in PODS {
        assert!((200..=300).contains(&mebibytes(namespace, pod, "/archive")));
        assert!(mebibytes(namespace, pod, "/data") > 500);
    }
}

/// Returns once the change is carried out. Each server takes a write before it and after it.
fn apply(namespace: &Namespace, set: &Value, writer: &Writer) {
    writer.await_write();
    namespace.apply(&set.to_string());
    namespace.ok("stskit status db --wait --timeout 4m");
    namespace.settle();
    writer.await_write();
}

fn load_images(namespace: &Namespace) {
    let (node, bin) = (std::env::var("NODE_DIR").unwrap(), postgres_bin());
    let passwd = repository("scripts/image/passwd");
    let root = bin.strip_suffix("/bin").unwrap();
    let controller = json!({"Entrypoint": ["/stskit"], "User": "65534:65534"});
    let postgres = json!({"Env": [format!("PATH={bin}:/bin"), "PGDATA=/data/pg"]});
    namespace.ok(&format!(
        "export NODE_DIR={node} &&
         node-image stskit:local '{controller}' {STSKIT}=/stskit {passwd:?}=/etc/passwd &&
         node-image postgres:local '{postgres}' --busybox {passwd:?}=/etc/passwd \
           {bin}/{{postgres,initdb,pg_isready}} {root}/lib/{{plpgsql,dict_snowball}}.so {root}/share"
    ));
}

fn postgres_bin() -> String {
    std::env::var("POSTGRES_BIN").expect("scripts/e2e sets POSTGRES_BIN")
}

fn postgres() -> Value {
    let mut set = patched(
        &db(MANAGED),
        "spec: {replicas: 2, template: {spec: {securityContext: {runAsUser: 65534, fsGroup: 65534}}}}",
    );
    set["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
    set["spec"]["template"]["spec"]["containers"] = json!([{
        "name": "db",
        "image": "postgres:local",
        "command": ["sh", "-c", START],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "readinessProbe": {
            "exec": {"command": ["pg_isready", "-h", "127.0.0.1", "-U", "postgres"]},
            "periodSeconds": 2,
            "timeoutSeconds": 10,
        },
    }]);
    set
}

fn claim(name: &str) -> Value {
    yaml(&format!(
        "{{metadata: {{name: {name}}}, spec: {{accessModes: [ReadWriteOnce], storageClassName: online,
            resources: {{requests: {{storage: 300Mi}}}}}}}}"
    ))
}

/// The size of a file system, as the container sees it.
fn mebibytes(namespace: &Namespace, pod: &str, path: &str) -> u32 {
    let table = namespace.ok(&format!("kubectl exec {pod} -- df -Pm {path}"));
    table.lines().last().unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn sql(namespace: &Namespace, pod: &str, statement: &str) -> Ran {
    namespace.run(&format!(
        "PGCONNECT_TIMEOUT=10 {}/psql -h {pod}.db.{}.svc.cluster.local -U postgres -Atc '{statement}'",
        postgres_bin(),
        namespace.name
    ))
}

struct Writer<'a> {
    namespace: &'a Namespace,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    rounds: usize,
    /// For each pod, the rounds whose write it acknowledged.
    acknowledged: [BTreeSet<usize>; PODS.len()],
    failed: Vec<String>,
}

impl<'a> Writer<'a> {
    fn new(namespace: &'a Namespace) -> Self {
        Self { namespace, log: Mutex::default() }
    }

    /// One row to each server.
    fn write(&self) {
        let round = self.log.lock().unwrap().rounds;
        let insert = format!("insert into writes values ({round})");
        let answers = PODS.map(|pod| sql(self.namespace, pod, &insert));
        let mut log = self.log.lock().unwrap();
        log.rounds += 1;
        for (pod, ran) in answers.into_iter().enumerate() {
            match ran.code {
                0 => _ = log.acknowledged[pod].insert(round),
                _ => log.failed.push(ran.stderr),
            }
        }
    }

    fn await_write(&self) {
        let now = self.log.lock().unwrap().rounds;
        eventually("a write to each server", || {
            self.log.lock().unwrap().acknowledged.iter().all(|rounds| rounds.last() > Some(&now))
        });
    }

    fn assert_all_stored(&self) {
        for (pod, acknowledged) in PODS.iter().zip(&self.log.lock().unwrap().acknowledged) {
            let rows = sql(self.namespace, pod, "select id from writes").exits(0).stdout;
            let stored = rows.lines().map(|row| row.parse().unwrap()).collect();
            let lost = Vec::from_iter(acknowledged.difference(&stored));
            assert!(lost.is_empty(), "{pod} lost these writes: {lost:?}");
            println!("{pod} has all {} writes that it acknowledged", acknowledged.len());
        }
    }
}

/// The node ends with the test, so a failure shows what there was to see.
struct Report<'a>(&'a Namespace);

impl Drop for Report<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let ran = self.0.run(
                "kubectl get pods,pvc -A; kubectl events; kubectl logs -l app=db --prefix --tail 20
                 kubectl -n stskit-system logs -l app.kubernetes.io/name=stskit --tail 50",
            );
            println!("{}{}", ran.stdout, ran.stderr);
        }
    }
}
