//! What the controller says while disks grow, and what `status` says beside it.

use serde_json::json;

use super::{PAUSED, assert_size, await_event, finish, managed, running};
use crate::harness::patched;
use crate::rig::{
    CONTROLLER, CRASHING, MIGRATE, MODES, Namespace, each, eventually, grown, single_claim,
    with_image,
};

fn is_working(namespace: &Namespace) -> bool {
    !namespace.set()["metadata"]["annotations"]["stskit.dev/working"].is_null()
}

fn has_completed(namespace: &Namespace) -> bool {
    namespace.events().iter().any(|event| event.starts_with("Completed"))
}

/// Returns once the controller waits for this. Its log says so at once, and an Event only later.
#[track_caller]
fn await_wait(namespace: &Namespace, what: &str) {
    eventually(&format!("the controller to wait for {what}"), || {
        CONTROLLER.0.log_of(namespace).contains(what)
    });
}

#[test]
fn it_is_at_work_from_the_apply_until_the_file_systems_have_grown() {
    each(&MODES, |(_, flag)| {
        let old = single_claim(&managed("{}"));
        let namespace = running(&old, &grown(&old), flag);
        namespace.node().holds_resizes = true;
        let mark = "-o jsonpath='{.metadata.annotations.stskit\\.dev/working}'";
        assert_eq!(
            namespace.ok(&format!("kubectl apply {flag} -f new.yaml {mark}")),
            "v1/db/controller"
        );
        await_wait(&namespace, "the node to grow the file system");
        namespace.ok(&format!("kubectl apply {flag} -f new.yaml && kubectl replace -f new.yaml"));
        assert!(is_working(&namespace) && !has_completed(&namespace));

        let row =
            "data-db-1   2Gi       1Gi        the node to grow the file system of PVC data-db-1";
        let ran = namespace.status("").exits(1).says(row).says("so wait for that");
        assert!(!ran.stdout.contains("roll "), "{}", ran.stdout);
        let pvc = &namespace.status("--format json").json()["statefulSets"][0]["pvcs"][1];
        let shown = [&pvc["request"], &pvc["capacity"], &pvc["waitsFor"]["id"]];
        assert_eq!(shown, [&json!("2Gi"), &json!("1Gi"), &json!("node")]);

        namespace.node().holds_resizes = false;
        await_event(&namespace, "Completed");
        assert_size(&namespace, "2Gi");
        namespace.assert_tidy();
    });
}

#[test]
fn auto_restarts_the_pods_whose_disks_need_it_with_the_leader_last() {
    let auto =
        "metadata: {annotations: {stskit.dev/roll: auto, stskit.dev/roll-last: role=leader}}";
    let old = managed(auto);
    let namespace = running(&old, &grown(&old), "");
    namespace.node().resizes_offline = true;
    namespace.ok("kubectl label pod db-2 role=leader && kubectl apply -f new.yaml");
    await_event(&namespace, "Completed");
    assert_size(&namespace, "2Gi");
    finish(&namespace);
    assert_eq!(namespace.node().stopped, ["db-1", "db-0", "db-2"]);
    assert!(namespace.events().iter().all(|event| !event.starts_with("Stalled")));
}

#[test]
fn a_change_that_is_reverted_before_it_began_is_said_to_be_called_off() {
    let old = patched(&managed("{}"), PAUSED);
    let namespace = running(&old, &grown(&old), "");
    namespace.ok("kubectl apply -f new.yaml");
    await_event(&namespace, "Stalled: it is paused");
    namespace.ok("kubectl apply -f old.yaml");
    await_event(&namespace, "CalledOff");
    finish(&namespace);
    assert!(!is_working(&namespace) && !has_completed(&namespace));
}

#[test]
fn a_migration_that_was_left_to_its_disks_holds_up_no_later_commit() {
    let old = managed("{}");
    let namespace = running(&old, &grown(&old), "");
    namespace.node().holds_resizes = true;
    namespace.run(&format!("{MIGRATE} --timeout 5s")).exits(2).says("the node to grow");
    assert!(is_working(&namespace));
    namespace.ok("sed -i s/2Gi/3Gi/ new.yaml && kubectl apply -f new.yaml");
    await_event(&namespace, "Started");
    namespace.node().holds_resizes = false;
    finish(&namespace);
    assert_size(&namespace, "3Gi");
    namespace.assert_reached_new("");
}

#[test]
fn a_pvc_that_is_not_bound_yet_keeps_no_other_from_growing() {
    let old = single_claim(&managed("spec: {replicas: 1}"));
    let namespace = running(&old, &patched(&grown(&old), "spec: {replicas: 2}"), "");
    namespace.node().holds_bindings = true;
    namespace.scale(2);
    eventually("the second PVC", || namespace.pvcs().len() == 2);
    namespace.ok("kubectl apply -f new.yaml");
    // The first PVC may grow before the StatefulSet is replaced. This wait comes after that.
    await_wait(&namespace, "PVC data-db-1 to be bound");
    eventually("the first PVC to grow", || namespace.capacities()["data-db-0"] == "2Gi");
    namespace.status("").exits(1).says("PVC data-db-1 to be bound");
    assert!(!has_completed(&namespace));
    namespace.node().holds_bindings = false;
    finish(&namespace);
    assert_size(&namespace, "2Gi");
    assert!(namespace.events().iter().all(|event| !event.starts_with("Stalled")));
}

#[test]
fn a_roll_that_lets_the_change_go_on_outlasts_it() {
    let old = single_claim(&managed("{}"));
    let namespace = running(&old, &grown(&old), "");
    namespace.node().resizes_offline = true;
    namespace.write("bad.yaml", with_image(&old, CRASHING).to_string());
    namespace.ok("kubectl apply -f bad.yaml");
    eventually("a pod to crash", || namespace.status("").stdout.contains("CrashLoopBackOff"));
    namespace.ok("sed -i s/1Gi/2Gi/ bad.yaml && kubectl apply -f bad.yaml");
    eventually("the crashed pod's disk", || namespace.capacities()["data-db-2"] == "2Gi");
    namespace.ok("kubectl apply -f new.yaml");
    namespace.status("").exits(1).says("stskit roll db");
    namespace.ok("stskit roll db --yes");
    assert_size(&namespace, "2Gi");
    finish(&namespace);
    namespace.assert_reached_new("");
}

#[test]
fn status_says_when_it_may_not_check_the_webhook() {
    let namespace = running(&managed("{}"), &managed("{}"), "");
    namespace.ok("kubectl create role reader --verb list --resource sts,pods,pvc &&
         kubectl create rolebinding reader --role reader --user reader &&
         cp kubeconfig reader && kubectl --kubeconfig reader config set users.admin.act-as reader");
    eventually("the role", || namespace.run("KUBECONFIG=reader stskit status").code == 0);
    namespace.run("KUBECONFIG=reader stskit status").says("the webhook is not checked");
    assert_eq!(namespace.status("").exits(0).stderr, "");
}
