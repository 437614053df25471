//! The controller's own life: its replicas, its certificate and its removal.

use serde_json::{Value, json};

use super::{ARMED, ORDERED, assert_size, await_event, managed};
use crate::harness::patched;
use crate::rig::{Installation, eventually, grown};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/stskit";

#[test]
fn two_replicas_share_the_work() {
    let installation = Installation::lend();
    let (admin, cluster) = (&installation.admin, installation.admin.cluster);
    let first = installation.start("account");
    eventually("a leader", || first.leads());
    let second = installation.start_another();

    let bundle = || cluster.get(WEBHOOKS)["webhooks"][0]["clientConfig"]["caBundle"].take();
    let trusted = bundle();
    admin.ok("kubectl apply -f install.yaml && kubectl diff -f install.yaml && kubectl apply --server-side -f install.yaml");
    assert_eq!(bundle(), trusted);
    let served = || admin.read("log").matches("serving a new certificate").count();
    let earlier = served();
    admin.ok("kubectl -n stskit-system annotate secret stskit-webhook stskit.dev/certificate-");
    eventually("both to serve a new certificate", || {
        assert!(installation.is_webhook_called(), "a renewal is no outage");
        served() == earlier + 2
    });
    assert!(bundle() != trusted && installation.is_webhook_called());

    // The follower serves the webhook, and the leader does the work.
    let point_at = |port: u16| {
        admin.ok(&format!("stskit install --url https://127.0.0.1:{port} | kubectl apply -f -"));
    };
    point_at(second.port);
    eventually("the follower to be called", || {
        installation.is_webhook_called()
            && second.metric(r#"stskit_admissions_total{ruling="amended"}"#).is_some()
    });
    let old = managed("{}");
    let namespace = installation.running(&old, &grown(&old), "");
    namespace.ok("kubectl apply -f new.yaml");
    installation.finish(&namespace);
    assert!(first.leads() && !second.leads());

    // A leader that is killed is replaced after its term, and one that is stopped gives way.
    drop(first);
    namespace.ok("sed -i s/2Gi/3Gi/ new.yaml && kubectl apply -f new.yaml");
    installation.finish(&namespace);
    assert_size(&namespace, "3Gi");
    second.stop();
    let lease = cluster.get("/apis/coordination.k8s.io/v1/namespaces/stskit-system/leases/stskit");
    assert_eq!(lease["spec"]["holderIdentity"], "");
    point_at(installation.port);
}

/// By the steps of the manual.
#[test]
fn it_leaves_nothing_behind() {
    let installation = Installation::lend();
    let admin = &installation.admin;
    let _replica = installation.start("account");
    let old = patched(&managed(ARMED), ORDERED);
    let namespace = installation.running(&old, &grown(&old), "");
    let pvcs = namespace.pvcs();
    namespace.ok("kubectl annotate sts/db stskit.dev/paused=true && kubectl apply -f new.yaml");
    await_event(&namespace, "Stalled");

    admin.ok("kubectl delete mutatingwebhookconfiguration stskit");
    let wait = "kubectl -n stskit-system wait --for=create configmap/stskit-drained --timeout";
    admin.run(&format!("{wait} 5s")).exits(1);
    namespace.ok("kubectl annotate sts/db stskit.dev/paused-");
    admin.ok(&format!("{wait} 1m"));
    assert_eq!(namespace.set()["metadata"]["finalizers"], Value::Null);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);

    admin.ok("kubectl apply -f install.yaml");
    installation.await_webhook();
    admin.ok("kubectl -n stskit-system wait --for=delete configmap/stskit-drained --timeout 1m");
    eventually("the finalizer", || !namespace.set()["metadata"]["finalizers"].is_null());
    admin.ok(&format!("kubectl delete mutatingwebhookconfiguration stskit && {wait} 1m"));
    admin.ok("stskit install --image stskit:1 | kubectl apply --dry-run=server -f - 2>&1 >/dev/null | { ! grep .; }");
    namespace.ok("kubectl delete sts/db --timeout 1m");

    // The next test finds it installed.
    admin.ok("kubectl apply -f install.yaml");
    installation.await_webhook();
}

#[test]
fn stskit_delete_finishes_an_ordered_delete_that_a_hasty_uninstall_left_hanging() {
    let installation = Installation::take();
    let replica = installation.start("account");
    let old = managed(ORDERED);
    let [ordered, orphan] = [(); 2].map(|()| installation.running(&old, &old, ""));
    for namespace in [&ordered, &orphan] {
        eventually("the finalizer", || !namespace.set()["metadata"]["finalizers"].is_null());
    }
    drop(replica);
    installation.admin.ok("kubectl delete --wait=false -f install.yaml");

    let pods = orphan.pods();
    for (namespace, cascade) in [(&ordered, "ordered"), (&orphan, "orphan")] {
        let pvcs = namespace.pvcs();
        namespace.ok("kubectl delete sts/db --wait=false");
        namespace.ok(&format!("stskit delete db --cascade {cascade} --yes --timeout 30s"));
        assert_eq!(namespace.set(), Value::Null);
        namespace.assert_kept(&pvcs);
        namespace.assert_tidy();
    }
    assert_eq!(ordered.node().stopped, ["db-2", "db-1", "db-0"]);
    assert_eq!(orphan.pods(), pods);
}

#[test]
fn its_deployment_is_restricted() {
    let installation = Installation::take();
    let (admin, cluster) = (&installation.admin, installation.admin.cluster);
    admin.ok("stskit install --image stskit:1 | kubectl apply -f -");
    let mut pod = cluster.get("/apis/apps/v1/namespaces/stskit-system/deployments/stskit")["spec"]
        ["template"]
        .take();
    pod["metadata"]["name"] = json!("stskit");
    let create =
        |pod: &Value| cluster.send("POST", "/api/v1/namespaces/stskit-system/pods?dryRun=All", pod);
    assert_eq!(create(&pod)["kind"], "Pod");
    assert_eq!(create(&patched(&pod, "spec: {securityContext: null}"))["code"], 403);

    // No controller here empties a namespace.
    admin.ok(
        "stskit install --image stskit:1 | kubectl delete --ignore-not-found --wait=false -f -",
    );
    assert_eq!(admin.ok("kubectl get clusterroles,clusterrolebindings,mutatingwebhookconfigurations -l app.kubernetes.io/name=stskit"), "");
}
