//! The controller's part in kept disks, and what is said of them. `node::disks` has real ones.

use serde_json::{Value, json};

use super::{ARMED, await_event, finish, managed, running};
use crate::harness::{assert_has, patched};
use crate::rig::watch::name;
use crate::rig::{
    CONTROLLER, Installation, Namespace, eventually, grown, is_retained, single_claim,
};

const KEPT: &str = "Their disks are kept for 72h, and `stskit restore` can bring them back.";

fn keeping(keep: &str) -> Value {
    let annotation = format!("metadata: {{annotations: {{stskit.dev/keep-disks: '{keep}'}}}}");
    single_claim(&patched(&managed(ARMED), &annotation))
}

fn with_disks(namespace: Namespace) -> Namespace {
    namespace.provision();
    namespace.await_kept();
    namespace
}

fn policies(namespace: &Namespace) -> Vec<bool> {
    namespace.volumes().iter().map(is_retained).collect()
}

#[test]
fn plan_delete_and_the_webhook_say_that_a_disk_is_kept_and_still_stop() {
    let old = keeping("72h");
    let namespace = running(&old, &patched(&old, "spec: {replicas: 2}"), "");
    let commands = [
        "stskit plan --live new.yaml",
        "kubectl apply -f new.yaml",
        "stskit delete db --cascade ordered --dry-run",
    ];
    for command in commands {
        let ran = namespace.run(command);
        assert!(!(ran.stdout + &ran.stderr).contains("are kept for"), "with no PV, it cannot know");
    }
    let namespace = with_disks(namespace);
    namespace.run(commands[0]).exits(1).says("error[scale-down-deletes-claims]").says(KEPT);
    namespace.run(commands[1]).exits(1).says("denied").says(KEPT);
    namespace.run(commands[2]).exits(0).says("DESTROYED").says(KEPT);

    namespace.ok("kubectl annotate pvc data-db-0 stskit.dev/keep-disks=0");
    eventually("its policy to come back", || policies(&namespace) == [false, true, true]);
    namespace.run(commands[2]).says("Only the disks of data-db-1, data-db-2 are kept for 72h");
}

#[test]
fn disks_that_would_pile_up_draw_a_warning_and_so_does_a_time_that_cannot_be_read() {
    let (old, new) = (single_claim(&managed("{}")), single_claim(&managed(ARMED)));
    let namespace = with_disks(running(&old, &new, ""));
    let warnings = |set: &Value| {
        namespace.write("try.yaml", set.to_string());
        namespace.run("kubectl apply --dry-run=server -f try.yaml").exits(0).stderr
    };
    assert_has(&warnings(&new), "these pile up");
    assert_has(&warnings(&patched(&new, "metadata: {name: other}")), "these pile up");
    assert!(!warnings(&keeping("72h")).contains("pile up"));
    assert_has(&warnings(&keeping("72")), "counts as `forever`");
    namespace.ok("kubectl apply -f new.yaml");
    namespace.status("db").says("remark[disks-pile-up]");

    namespace
        .ok(&format!("kubectl annotate namespace {} stskit.dev/keep-disks=1h", namespace.name));
    eventually("the time to count", || !namespace.status("db").stdout.contains("disks-pile-up"));
    assert!(!warnings(&patched(&new, "metadata: {name: other}")).contains("pile up"));
}

#[test]
fn a_release_is_told_and_counted_and_a_shorter_time_does_not_reach_it() {
    let mut old = keeping("72h");
    old["spec"]["volumeClaimTemplates"][0]["metadata"]["annotations"] = json!({"note": "hunter2"});
    let namespace = with_disks(running(&old, &grown(&old), ""));
    namespace.ok("kubectl apply -f new.yaml");
    finish(&namespace);
    assert!(!json!(namespace.volumes()).to_string().contains("hunter2"));
    // Kubernetes passes over a PVC that its cache still shows as the deleted StatefulSet's.
    namespace.await_collection();
    namespace.scale(1);
    namespace.release(2);
    await_event(&namespace, "DiskKept: The disk");
    let metric = format!("stskit_kept_disk_bytes{{namespace=\"{}\"}}", namespace.name);
    eventually("the metric", || CONTROLLER.1.metric(&metric) == Some(2.0 * f64::from(1 << 30)));
    namespace
        .status("db")
        .exits(0)
        .says("remark[disks-kept]: Kept from deleted PVCs: 2 disks, 2Gi in all");

    namespace.ok("kubectl annotate --overwrite sts/db stskit.dev/keep-disks=0");
    eventually("the bound one to be let go", || policies(&namespace) == [false, true, true]);
    eventually("their time", || namespace.disks().iter().all(|it| it["expires"].is_string()));
    let disk = namespace.disks().remove(0);
    let [released, expires] = ["released", "expires"]
        .map(|it| humantime::parse_rfc3339(disk[it].as_str().unwrap()).unwrap());
    assert_eq!(expires.duration_since(released).unwrap().as_secs(), 72 * 3600);
    let expected = json!({"namespace": namespace.name, "pvc": "data-db-1", "statefulSet": "db", "size": "1Gi", "state": "kept", "keep": "72h"});
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(disk[key], *value));

    let volume = disk["volume"].as_str().unwrap();
    namespace.ok(&format!("kubectl delete pv {volume} --wait=false && kubectl patch pv {volume} -p '{{\"metadata\": {{\"finalizers\": null}}}}'"));
    await_event(&namespace, "DiskAbandoned");
    assert_has(&namespace.events().join("\n"), "handle-of-data-db-1");

    // Without the mark it is someone else's.
    let volume = namespace.disks()[0]["volume"].clone();
    namespace.ok(&format!("kubectl annotate pv {volume} stskit.dev/kept-"));
    assert_eq!(namespace.disks()[0]["state"], "retained");
    namespace.refuses(&format!("stskit discard {volume} --yes")).says("error[disk-retained]");
    eventually("the metric to go", || CONTROLLER.1.metric(&metric).is_none());
}

#[test]
fn a_tenant_reaches_no_disk_of_another_and_keeps_none_beyond_the_limit() {
    let installation = Installation::lend();
    let _replica = installation.start_with("--keep-disks 8s");
    let set = keeping("forever");
    let [victim, tenant] = [(); 2].map(|()| with_disks(installation.running(&set, &set, "")));
    let (before, stolen) = (victim.volumes(), name(&victim.volumes()[0]).to_owned());
    tenant.apply(&format!(
        "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: bait, annotations: {{stskit.dev/keep-disks: '0'}}}},
          spec: {{volumeName: {stolen}, storageClassName: absent, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}"
    ));
    tenant.scale(2);
    tenant.release(1);
    await_event(&tenant, "is kept for 8s");
    await_event(&tenant, "DiskExpired");
    assert_eq!(policies(&tenant), [true, true, false]);
    assert_eq!(tenant.disks()[0]["state"], "deleting");
    assert_eq!(victim.volumes(), before);
    assert!(!tenant.events().concat().contains(&stolen));

    tenant.ok(&format!(
        "kubectl create serviceaccount user && cp kubeconfig user &&
         kubectl create role user --verb '*' --resource statefulsets,pods,persistentvolumeclaims &&
         kubectl create rolebinding user --role user --serviceaccount {}:user &&
         kubectl --kubeconfig user config set-credentials admin --token $(kubectl create token user)",
        tenant.name
    ));
    tenant.run("KUBECONFIG=user stskit disks -A").exits(2).says("cannot list");
    tenant.run("KUBECONFIG=user stskit status db").exits(0).says("kept disks are not shown");
    let stealing = format!("KUBECONFIG=user stskit restore pvc/bait --volume {stolen} --yes");
    tenant.run(&stealing).exits(2).says("forbidden");
}

#[test]
fn an_uninstall_gives_bound_pvs_their_policy_back_and_names_the_others() {
    let installation = Installation::take();
    let (admin, _replica) = (&installation.admin, installation.start("account"));
    let set = keeping("1h");
    let namespace = with_disks(installation.running(&set, &set, ""));
    namespace.scale(2);
    namespace.release(1);
    namespace.ok("kubectl delete pvc data-db-1 --wait=false");
    admin.ok("kubectl delete mutatingwebhookconfiguration stskit &&
         kubectl -n stskit-system wait --for=create configmap/stskit-drained --timeout 1m");
    assert_eq!(policies(&namespace), [false, true, true]);
    assert!(!namespace.volumes()[0]["metadata"]["annotations"].to_string().contains("stskit"));
    let named = admin.ok(
        "kubectl -n stskit-system get configmap stskit-drained -o jsonpath='{.data.kept-disks}'",
    );
    assert_has(&named, &format!("{}/data-db-1 Bound\n", namespace.name));
    assert_has(&named, &format!("{}/data-db-2 Released\n", namespace.name));

    admin.ok("kubectl apply -f install.yaml");
    namespace.await_kept();
}

#[test]
fn a_new_image_under_the_old_role_still_carries_out_changes() {
    let installation = Installation::take();
    installation.admin.ok(
        "kubectl get clusterrole stskit -o json |
         jq '(.rules[] | select(.resources == [\"persistentvolumes\"]).verbs) = [\"list\"]' | kubectl replace -f -",
    );
    let _replica = installation.start("account");
    let old = managed("{}");
    let namespace = installation.running(&old, &grown(&old), "");
    namespace.ok("kubectl apply -f new.yaml");
    installation.finish(&namespace);
    assert_has(&installation.admin.read("log"), "cannot keep disks");
}
