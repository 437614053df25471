//! Runs the controller on a throwaway cluster with 1,000 managed StatefulSets and 6,000 PVs, and prints the table
//! of `docs/performance.md`. It fails if a target is missed.
#![allow(dead_code, unused_imports, clippy::unwrap_used, clippy::print_stdout)]

#[path = "cluster/crowd.rs"]
mod crowd;
#[path = "../tests/harness/mod.rs"]
mod harness;
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use self::rig::{
    Cluster, Fate, Installation, MANAGED, Namespace, Replica, db, eventually, replaced,
};

const COUNT: usize = 1_000;
const GROWTHS: usize = 50;
/// How many of those are also timed one after another.
const SAMPLE: usize = 10;
const IDLE: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let installation = Installation::new(Cluster::private());
    let namespaces = crowd::crowd(installation.admin.cluster, COUNT, &db(MANAGED));
    namespaces.iter().for_each(|it| it.node().resize_time = Duration::from_secs(5));
    let start = |kubeconfig| {
        let replica = installation.start(kubeconfig);
        eventually("the lists", || {
            replica.metric("stskit_managed_statefulsets") == Some(COUNT as f64)
        });
        replica
    };

    let relay = installation.relay(|_, _| Fate::Pass);
    let (replica, started) = (start("relayed"), Instant::now());
    let kept = || installation.admin.read("log").matches("wrote a PV").count();
    eventually("the disks to be kept", || kept() == 6 * COUNT);
    let keeping = started.elapsed().as_secs_f64();
    sleep(Duration::from_secs(2));
    let earlier = relay.requests().len();
    sleep(IDLE);
    let idle = relay.requests().split_off(earlier);
    let others = idle.iter().filter(|it| !it.is_watch() && !it.line.contains("/leases/")).count();
    let at_first = megabytes(&replica);
    replica.stop();

    let replica = start("account");
    sleep(Duration::from_secs(15));
    let at_rest = megabytes(&replica);
    let set = namespaces[0].cluster.get(&namespaces[0].path_of("statefulsets"))["items"][0].take();
    let set = harness::patched(&set, "{apiVersion: apps/v1, kind: StatefulSet}");
    let same = percentile_99(&installation, &set, &set)?;
    let rollout = percentile_99(&installation, &set, &rig::with_image(&set, "postgres:17"))?;

    let sets = Vec::from_iter(
        (0..GROWTHS).map(|n| (&namespaces[n % namespaces.len()], n / namespaces.len())),
    );
    let at_once = grow(&installation, &sets, "2Gi");
    let sampled: f64 = sets[..SAMPLE].chunks(1).map(|one| grow(&installation, one, "3Gi")).sum();
    let in_turn = sampled * GROWTHS as f64 / SAMPLE as f64;
    let peak = megabytes(&replica);

    println!("| What | Measured | Target |\n|---|--:|--:|");
    println!("| Peak memory, at the first start | {at_first:.0} MB | under 100 MB |");
    println!("| Peak memory, at rest | {at_rest:.0} MB | |");
    println!("| Peak memory, after the growths | {peak:.0} MB | under 100 MB |");
    println!("| Setting all PVs to `Retain`, at the first start | {keeping:.0} s | |");
    println!("| Requests in an idle minute | {} | |", idle.len());
    println!("| Of those, neither a watch nor its lease | {others} | 0 |");
    println!("| The webhook's 99th percentile, for no change | {same:.1} ms | under 10 ms |");
    println!("| The same, for a new image | {rollout:.1} ms | under 10 ms |");
    println!("| {GROWTHS} growths in turn, from {SAMPLE} | {in_turn:.0} s | |");
    println!("| {GROWTHS} growths at once | {at_once:.0} s | under a fifth of that |");
    ensure!(
        peak.max(at_first) < 100.0
            && others == 0
            && same.max(rollout) < 10.0
            && at_once * 5.0 < in_turn,
        "a target is missed"
    );
    Ok(())
}

/// The most memory that it has had.
fn megabytes(replica: &Replica) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", replica.process)).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.unwrap().trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// The seconds from the first apply until the controller is done with all. Each is a namespace, and
/// the number of a StatefulSet in it.
fn grow(installation: &Installation, sets: &[(&Namespace, usize)], size: &str) -> f64 {
    let (admin, start) = (&installation.admin, Instant::now());
    let manifests = sets.iter().map(|(namespace, n)| {
        let mut set =
            replaced(&replaced(&db(MANAGED), "\"db\"", &format!("\"db{n}\"")), "1Gi", size);
        set["metadata"]["namespace"] = json!(namespace.name);
        format!("{set}\n")
    });
    let completed = || admin.read("log").matches("\"Completed\"").count();
    let goal = completed() + sets.len();
    admin.write("grown.yaml", manifests.collect::<String>());
    admin.ok("kubectl apply -f grown.yaml");
    eventually("the growths", || completed() == goal);
    let seconds = start.elapsed().as_secs_f64();
    for (namespace, n) in sets {
        let pvc = namespace
            .cluster
            .get(&namespace.path_of(&format!("persistentvolumeclaims/data-db{n}-0")));
        assert_eq!(pvc["status"]["capacity"]["storage"], size);
    }
    seconds
}

/// In milliseconds, of round trips over one TLS connection, as the API server makes them.
fn percentile_99(installation: &Installation, old: &Value, new: &Value) -> Result<f64> {
    const ROUNDS: usize = 5_000;
    let secret =
        installation.admin.cluster.get("/api/v1/namespaces/stskit-system/secrets/stskit-webhook");
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(
        &BASE64_STANDARD.decode(secret["data"]["ca.crt"].as_str().unwrap())?,
    )?)?;
    #[expect(deprecated, reason = "it is the only provider that is built")]
    let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let socket = TcpStream::connect(("127.0.0.1", installation.port))?;
    socket.set_nodelay(true)?;
    let connection = ClientConnection::new(Arc::new(config), "127.0.0.1".try_into()?)?;
    let mut stream = BufReader::new(StreamOwned::new(connection, socket));

    let request = json!({"uid": "1", "namespace": old["metadata"]["namespace"], "oldObject": old, "object": new});
    let body = json!({"apiVersion": "admission.k8s.io/v1", "request": request}).to_string();
    let post = format!(
        "POST /statefulset HTTP/1.1\r\nHost: stskit\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        stream.get_mut().write_all(post.as_bytes())?;
        let head = Vec::from_iter(
            stream.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
        );
        let length =
            head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let answer = std::io::read_to_string(stream.by_ref().take(length.unwrap()))?;
        times.push(start.elapsed());
        ensure!(answer.contains("\"allowed\":true"), "{answer}");
    }
    times.sort();
    Ok(times[ROUNDS * 99 / 100].as_secs_f64() * 1e3)
}
