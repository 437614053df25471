//! The controller's own Deployment: its upgrades, its place on the nodes, and the way to it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use crate::harness::Ran;
use crate::rig::watch::name;
use crate::rig::{
    Namespace, db, eventually, grown, is_full_matrix, is_stopping, postgres, while_repeating,
    with_node,
};

const PODS: &str = "/api/v1/namespaces/stskit-system/pods";
const DEPLOYMENT: &str = "-n stskit-system deployment/stskit";

#[test]
fn it_is_upgraded_with_no_call_dropped_and_works_behind_a_firewall() {
    with_node(|cluster| {
        let admin = postgres::prepare(cluster);
        let old = db("spec: {replicas: 0}");
        admin.apply(&old.to_string());
        admin.write("new.yaml", grown(&old).to_string());
        upgrade(&admin, if is_full_matrix() { 20 } else { 5 });
        shut_firewall(&admin);
        spread(&admin);
    });
}

/// The server refuses this apply unless the webhook amends it.
fn apply(admin: &Namespace) -> Ran {
    admin.run("kubectl apply --dry-run=server -f new.yaml")
}

fn upgrade(admin: &Namespace, times: usize) {
    let failed_open = || {
        admin.ok("kubectl get --raw /metrics | { grep '^apiserver_admission_webhook_fail_open_count' || true; }")
    };
    let (earlier, mut calls, mut dropped) = (failed_open(), 0, 0);
    let call = || {
        calls += 1;
        dropped += usize::from(!admin.is_webhook_called());
        std::thread::sleep(Duration::from_millis(20));
    };
    while_repeating(call, || {
        for round in 0..times {
            admin.ok(&format!(
                "ctr -n k8s.io images tag docker.io/library/stskit:{{local,{round}}} &&
                 stskit install --image stskit:{round} | kubectl apply -f - &&
                 kubectl rollout status {DEPLOYMENT} --timeout 2m"
            ));
            apply(admin).exits(0);
        }
        eventually("the old pods to go", || {
            admin.cluster.get(PODS)["items"].as_array().unwrap().len() == 2
        });
    });
    println!("{times} upgrades dropped {dropped} of {calls} calls");
    assert_eq!((dropped, failed_open()), (0, earlier));
}

/// As in a private GKE cluster, the API server reaches pods on two ports only. The kubelet's probes pass.
fn shut_firewall(admin: &Namespace) {
    let rule =
        "OUTPUT -d 10.201.0.0/16 -p tcp --syn -m multiport ! --dports 443,10250,8080 -j DROP";
    admin.ok(&format!("iptables -I {rule}"));
    apply(admin).exits(0);
    admin.run("stskit status db").exits(0);

    let install = |flags| {
        admin.ok(&format!(
            "stskit install --image stskit:local {flags} | kubectl apply -f - &&
             kubectl rollout status {DEPLOYMENT} --timeout 2m"
        ));
    };
    install("--port 8443");
    eventually("status to see it", || admin.run("stskit status db").code == 1);
    admin.run("stskit status db --timeout 2s").exits(1).says("problem[webhook-unreached]");
    install("");
    admin.ok("stskit status db --wait --timeout 2m");
}

/// The scheduler takes a second node at its word. No pod starts there, so the budget keeps the other.
fn spread(admin: &Namespace) {
    let cluster = admin.cluster;
    let status = cluster.get("/api/v1/nodes/node")["status"].take();
    let metadata = json!({"name": "second", "labels": {"kubernetes.io/hostname": "second"}});
    cluster.send("POST", "/api/v1/nodes", &json!({"metadata": metadata, "status": status}));
    cluster.send("PATCH", "/api/v1/nodes/second", &json!({"spec": {"taints": null}}));
    let staying = || {
        let mut pods = cluster.get(PODS)["items"].as_array().unwrap().clone();
        pods.retain(|pod| !is_stopping(pod));
        pods
    };
    let evict = |pod: &str| {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        cluster.send("POST", &format!("{PODS}/{pod}/eviction"), &eviction)["code"].take()
    };
    let names = Vec::from_iter(staying().iter().map(|pod| name(pod).to_owned()));
    eventually("the budget to let one go", || evict(&names[0]) == 201);
    assert_eq!(evict(&names[1]), 429);
    eventually("a replica on each node", || {
        let nodes = staying()
            .into_iter()
            .filter_map(|pod| Some(pod["spec"]["nodeName"].as_str()?.to_owned()));
        BTreeSet::from_iter(nodes).len() == 2
    });
}
