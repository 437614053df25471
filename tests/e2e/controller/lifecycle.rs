//! The controller's own life, on a cluster where it may be stopped: one after another, from its
//! install to its removal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{ARMED, assert_size, await_event, managed};
use crate::harness::patched;
use crate::rig::{
    Cluster, Fate, Installation, MODES, Namespace, Replica, THE_CREATE, THE_DELETE, each,
    eventually, grown, is_stopping, replaced, single_claim,
};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/stskit";
const OPTED_OUT: &str = "metadata: {labels: {stskit.dev/managed: 'false'}}";

#[test]
fn from_install_to_removal() {
    let installation = Installation::new(Cluster::private());
    the_deployer_applies_in_the_gap(&installation);
    the_deployer_applies_while_the_policy_is_off(&installation);
    an_apply_that_missed_the_policy_going_off_is_repeated(&installation);
    it_holds_nothing_blindly_that_could_cost_a_pvc(&installation);
    its_own_delete_is_not_taken_for_a_users(&installation);
    it_comes_back_to_a_gap(&installation);
    a_delete_of_the_successor_stands(&installation);
    a_count_of_one_stands(&installation);
    two_replicas_share_the_work(&installation);
    it_leaves_nothing_behind(&installation);
    its_deployment_is_restricted(&installation);
}

fn countless() -> Value {
    patched(&managed(ARMED), "spec: {replicas: null}")
}

fn await_gap(namespace: &Namespace) {
    eventually("the gap", || namespace.set().is_null());
}

/// One that gets a 429 for this write while the flag is true.
fn held_at(
    installation: &Installation,
    (method, part): (&'static str, &'static str),
) -> (Replica, Arc<AtomicBool>) {
    let is_held = Arc::new(AtomicBool::new(false));
    let shared = is_held.clone();
    installation.relay(move |request, _| match shared.load(Ordering::Relaxed) {
        true if request.writes(method, part) => Fate::Throttle(0),
        _ => Fate::Pass,
    });
    (installation.start("relayed"), is_held)
}

fn the_deployer_applies_while_the_policy_is_off(installation: &Installation) {
    let (_replica, is_held) = held_at(installation, THE_DELETE);
    let (kept, armed) = (managed("{}"), managed(ARMED));
    let opted_out = patched(&kept, OPTED_OUT);
    // What comes before the commit, the commit, and the policy at the end.
    let commits = [
        ("true", &kept, "Retain"),
        ("true", &grown(&kept), "Retain"),
        ("true", &opted_out, "Retain"),
        ("kubectl annotate sts/db stskit.dev/pending-", &kept, "Retain"),
        ("true", &armed, "Delete"),
        ("true", &grown(&armed), "Delete"),
    ];
    let flags = ["", "--server-side --force-conflicts"];
    let cases = Vec::from_iter(commits.iter().flat_map(|commit| flags.map(|flag| (commit, flag))));
    let namespaces = Mutex::new(Vec::new());
    is_held.store(true, Ordering::Relaxed);
    each(&cases, |((first, commit, policy), flag)| {
        let namespace =
            Namespace::running_on(installation.admin.cluster, &armed, &grown(&armed), flag);
        namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
        eventually("the policy to be off", || when_scaled(&namespace) == "Retain");
        namespace.write("new.yaml", commit.to_string());
        namespace.ok(&format!("{first} && kubectl apply {flag} -f new.yaml"));
        namespaces.lock().unwrap().push((namespace, *flag, *policy));
    });
    is_held.store(false, Ordering::Relaxed);
    each(&namespaces.into_inner().unwrap(), |(namespace, flag, policy)| {
        installation.finish(namespace);
        assert_eq!(when_scaled(namespace), *policy, "{flag} {}", namespace.read("new.yaml"));
        namespace.assert_reached_new(flag);
    });
}

/// kubectl reads the object before the policy is off, so its patch has no word of the policy.
fn an_apply_that_missed_the_policy_going_off_is_repeated(installation: &Installation) {
    let (_replica, is_held) = held_at(installation, THE_DELETE);
    let old = managed(ARMED);
    let namespace = Namespace::running_on(installation.admin.cluster, &old, &grown(&old), "");
    is_held.store(true, Ordering::Relaxed);
    namespace.ok("kubectl apply -f new.yaml");
    eventually("the policy to be off", || when_scaled(&namespace) == "Retain");
    let second = replaced(&grown(&old), "2Gi", "3Gi");
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": second.to_string()});
    let claims = json!({"volumeClaimTemplates": second["spec"]["volumeClaimTemplates"]});
    let patch = json!({"metadata": {"annotations": applied}, "spec": claims});
    namespace.write("patch.json", patch.to_string());
    namespace
        .run("kubectl patch sts/db --field-manager kubectl-client-side-apply --patch-file patch.json")
        .exits(1)
        .says("apply again");
    namespace.write("new.yaml", second.to_string());
    namespace.ok("kubectl apply -f new.yaml");
    is_held.store(false, Ordering::Relaxed);
    installation.finish(&namespace);
    assert_eq!(when_scaled(&namespace), "Delete");
    namespace.assert_reached_new("");
}

fn when_scaled(namespace: &Namespace) -> Value {
    namespace.set()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"].take()
}

/// The finalizer of an ordered delete holds the controller's own delete too, for a moment.
fn its_own_delete_is_not_taken_for_a_users(installation: &Installation) {
    let (_replica, is_held) = held_at(installation, ("PATCH", "finalizers"));
    let old = managed("metadata: {annotations: {stskit.dev/termination: ordered}}");
    let namespace = Namespace::running_on(installation.admin.cluster, &old, &grown(&old), "");
    let is_held_alone =
        || namespace.set()["metadata"]["finalizers"] == json!(["stskit.dev/ordered-termination"]);
    eventually("the finalizer", is_held_alone);
    is_held.store(true, Ordering::Relaxed);
    namespace.ok("kubectl apply -f new.yaml");
    eventually("the delete", || is_stopping(&namespace.set()) && is_held_alone());
    namespace.write("out.yaml", patched(&old, OPTED_OUT).to_string());
    for write in ["apply -f old.yaml", "apply -f out.yaml", "label sts/db stskit.dev/managed-"] {
        namespace.run(&format!("kubectl {write}")).exits(1).says("The controller is replacing");
    }
    is_held.store(false, Ordering::Relaxed);
    installation.finish(&namespace);
    namespace.ok("kubectl annotate sts/db stskit.dev/termination-");
}

fn the_deployer_applies_in_the_gap(installation: &Installation) {
    let (_replica, is_held) = held_at(installation, THE_CREATE);
    for ((_, flag), file) in
        MODES.into_iter().flat_map(|mode| [(mode, "old.yaml"), (mode, "new.yaml")])
    {
        let (old, new) = (single_claim(&countless()), grown(&countless()));
        let namespace = Namespace::running_on(installation.admin.cluster, &old, &new, flag);
        let pvcs = namespace.pvcs();
        is_held.store(true, Ordering::Relaxed);
        namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
        await_gap(&namespace);
        namespace.status("db").exits(1).says("change-pending");
        namespace.write("low.yaml", patched(&old, "spec: {replicas: 2}").to_string());
        namespace
            .run(&format!("kubectl apply {flag} -f low.yaml"))
            .exits(1)
            .says("destroys the PVCs data-db-2");
        namespace.ok(&format!("kubectl apply {flag} -f {file}"));
        assert_eq!(namespace.set()["spec"]["replicas"], 3);
        is_held.store(false, Ordering::Relaxed);
        installation.finish(&namespace);
        namespace.ok(&format!("kubectl diff {flag} -f {file}"));
        assert_eq!(namespace.node().stopped.len(), if file == "old.yaml" { 0 } else { 3 });
        namespace.assert_tidy();
        namespace.assert_kept(&pvcs);
    }
}

fn it_holds_nothing_blindly_that_could_cost_a_pvc(installation: &Installation) {
    let [plain, armed] = ["{}", ARMED].map(|policy| {
        let old = managed(policy);
        Namespace::running_on(installation.admin.cluster, &old, &grown(&old), "")
    });
    installation.relay(|request, _| match request.line.contains("/pods?") {
        true => Fate::Throttle(1),
        false => Fate::Pass,
    });
    let _replica = installation.start("relayed");
    let apply = |namespace: &Namespace, set: &Value| {
        namespace.write("new.yaml", set.to_string());
        namespace.run("kubectl apply --dry-run=server -f new.yaml")
    };
    apply(&plain, &grown(&managed("{}"))).exits(0).says("will carry out");
    apply(&armed, &grown(&managed(ARMED))).exits(1).says("did not say in time");
    for set in ["{}", OPTED_OUT, "metadata: {name: second}"].map(managed) {
        apply(&plain, &set).exits(0);
        apply(&plain, &patched(&set, ARMED)).exits(1).says("did not say in time");
    }
}

/// It is killed at its delete. Then a policy refuses the create for a while, or the deployer applies
/// with no webhook to give it the count, or the namespace is deleted.
fn it_comes_back_to_a_gap(installation: &Installation) {
    const REFUSED: &str = "kubectl create --dry-run=server -f new.yaml";
    let twice = "kubectl apply -f new.yaml &&
        kubectl patch sts/db -p '{\"spec\": {\"minReadySeconds\": 1}}'";
    for meanwhile in [REFUSED, twice, "kubectl delete namespace NAME --wait=false"] {
        let namespace = Namespace::running_on(
            installation.admin.cluster,
            &countless(),
            &grown(&countless()),
            "",
        );
        let pvcs = namespace.pvcs();
        let replica = halted_after(installation, THE_DELETE);
        namespace.ok("kubectl apply -f new.yaml");
        await_gap(&namespace);
        drop(replica);
        if meanwhile == REFUSED {
            namespace.forbid("CREATE", "statefulsets");
            eventually("the policy to hold", || namespace.run(REFUSED).code != 0);
        } else {
            namespace.ok(&meanwhile.replace("NAME", &namespace.name));
        }
        if meanwhile.contains("apply") {
            eventually("the pods to be scaled away", || namespace.list("pods").len() == 1);
        }
        let _replica = installation.start("account");
        if meanwhile.contains("delete") {
            eventually("the vault to go", || !installation.has_vault_of(&namespace));
            continue;
        }
        if meanwhile == REFUSED {
            await_event(&namespace, "Stalled: ");
            namespace.allow_all();
        }
        installation.finish(&namespace);
        assert_eq!(namespace.set()["spec"]["replicas"], 3);
        namespace.assert_tidy();
        namespace.assert_kept(&pvcs);
    }
}

/// One that may repeat this write after a conflict, and gets a 429 for every later one.
fn halted_after(
    installation: &Installation,
    (method, part): (&'static str, &'static str),
) -> Replica {
    installation.relay(move |request, earlier| {
        let is_later = request.is_write() && !request.writes(method, part);
        match is_later && earlier.iter().any(|it| it.writes(method, part)) {
            true => Fate::Throttle(1),
            false => Fate::Pass,
        }
    });
    installation.start("relayed")
}

/// It is killed once it has handed the successor back, which then looks like a deployer's with no count.
fn a_count_of_one_stands(installation: &Installation) {
    let (old, new) = (managed("{}"), grown(&managed("spec: {replicas: 1}")));
    let namespace = Namespace::running_on(installation.admin.cluster, &old, &new, "");
    let replica = halted_after(installation, ("PATCH", "managedFields"));
    namespace.ok("kubectl apply -f new.yaml");
    eventually("the successor to be handed back", || {
        let set = namespace.set();
        set["spec"]["replicas"] == 1
            && !set["metadata"]["managedFields"].to_string().contains("\"stskit\"")
    });
    drop(replica);
    let _replica = installation.start("account");
    installation.finish(&namespace);
    assert_eq!(namespace.set()["spec"]["replicas"], 1);
}

/// It is killed before it has noted the successor, or after that.
fn a_delete_of_the_successor_stands(installation: &Installation) {
    for (write, cascade) in [(THE_CREATE, "background"), (("PATCH", "managedFields"), "orphan")] {
        let old = managed("{}");
        let namespace = Namespace::running_on(installation.admin.cluster, &old, &grown(&old), "");
        let (uid, pvcs) = (namespace.set()["metadata"]["uid"].take(), namespace.pvcs());
        let replica = halted_after(installation, write);
        namespace.ok("kubectl apply -f new.yaml");
        eventually("the successor", || {
            let metadata = namespace.set()["metadata"].take();
            let is_handed_back = !metadata["managedFields"].to_string().contains("\"stskit\"");
            metadata.get("uid").is_some_and(|it| *it != uid)
                && (write == THE_CREATE || is_handed_back)
        });
        drop(replica);
        namespace.settle();
        namespace.ok(&format!("kubectl delete sts/db --cascade={cascade}"));
        namespace.await_collection();
        let _replica = installation.start("account");
        eventually("the vault to go", || !installation.has_vault_of(&namespace));
        assert_eq!(namespace.set(), Value::Null);
        namespace.assert_tidy();
        namespace.assert_kept(&pvcs);
    }
}

fn two_replicas_share_the_work(installation: &Installation) {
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
    let namespace = Namespace::running_on(cluster, &old, &grown(&old), "");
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
fn it_leaves_nothing_behind(installation: &Installation) {
    let (admin, cluster) = (&installation.admin, installation.admin.cluster);
    let _replica = installation.start("account");
    let old =
        patched(&managed(ARMED), "metadata: {annotations: {stskit.dev/termination: ordered}}");
    let namespace = Namespace::running_on(cluster, &old, &grown(&old), "");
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
}

fn its_deployment_is_restricted(installation: &Installation) {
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
