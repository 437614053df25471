//! A `Delete` retention policy, and the ways in which it reaches PVCs that were meant to stay.

use serde_json::{Value, json};

use crate::harness::patched;
use crate::rig::{
    Fate, MAIN, MIGRATE, MODES, Namespace, STOCK, THE_DELETE, db, each, eventually, grown,
    printed_steps, while_deploying,
};

const TWENTY: &str = "spec: {replicas: 20, podManagementPolicy: Parallel}";
const DELETING: &str = "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}";

/// The controller is still writing owners onto the PVCs when `command` starts.
fn right_after_the_policy_arrives(command: &str) {
    let deleting = patched(&db(TWENTY), DELETING);
    let namespace = Namespace::running_on(&STOCK, &db(TWENTY), &grown(&deleting), "");
    namespace.write("deleting.yaml", deleting.to_string());
    namespace.write("newer.yaml", grown(&deleting).to_string().replace("2Gi", "3Gi"));
    let pvcs = namespace.pvcs();
    namespace.ok(&format!("set -e; kubectl apply -f deleting.yaml; {command}"));
    namespace.assert_kept(&pvcs);
    namespace.assert_tidy();
}

#[test]
fn two_growths_in_a_row_keep_every_pvc() {
    right_after_the_policy_arrives(
        "stskit migrate new.yaml --yes; stskit migrate newer.yaml --yes",
    );
}

#[test]
fn an_orphan_delete_keeps_every_pvc() {
    right_after_the_policy_arrives("stskit delete db --cascade orphan --yes");
}

#[test]
fn the_printed_steps_keep_every_pvc() {
    let steps = ["deleting.yaml new.yaml", "new.yaml newer.yaml"].map(printed_steps);
    right_after_the_policy_arrives(&steps.join(";"));
}

const SCALING: &str =
    "spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}";
const FLUX: &str = "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps}}";

#[test]
fn a_deployer_that_keeps_applying_the_old_manifest_costs_no_pvc() {
    let old = patched(&db(SCALING), FLUX);
    each(&[MIGRATE, "stskit delete db --cascade ordered --yes"], |command| {
        let namespace = Namespace::running(&old, &grown(&old), "--server-side");
        let pvcs = namespace.pvcs();
        let ran = while_deploying(&namespace, "--server-side", || namespace.run(command));
        assert!([0, 2].contains(&ran.code), "{ran:#?}");
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn a_deployer_that_wins_the_gap_with_one_replica_costs_no_pvc_and_the_count_comes_back() {
    let old = patched(&db(SCALING), FLUX);
    each(&MODES, |(_, flag)| {
        let namespace = Namespace::running(&old, &grown(&old), flag);
        let pvcs = namespace.pvcs();
        namespace.kill_after(MIGRATE, THE_DELETE);
        namespace
            .ok(&format!("kubectl wait --for=delete sts/db && kubectl apply {flag} -f old.yaml"));
        eventually("two pods to be scaled away", || namespace.list("pods").len() == 1);
        namespace.assert_kept(&pvcs);

        namespace.ok(MIGRATE);
        namespace.assert_reached_new(flag);
        namespace.assert_kept(&pvcs);
        assert_eq!(namespace.set()["spec"]["replicas"], 3);
    });
}

#[test]
fn a_server_side_deployer_that_wins_the_gap_by_a_create_can_still_remove_a_field() {
    let (old, flag) = (db(SCALING), "--server-side --field-manager helm-controller");
    let new = patched(&grown(&old), "spec: {minReadySeconds: 1}");
    each(&["old.yaml", "new.yaml"], |file| {
        let namespace = Namespace::running(&old, &new, flag);
        let pvcs = namespace.pvcs();
        namespace.kill_after(MIGRATE, THE_DELETE);
        namespace.await_gap();
        namespace.ok(&format!("kubectl create --field-manager helm-controller -f {file}"));
        eventually("two pods to be scaled away", || namespace.list("pods").len() == 1);
        namespace.ok(MIGRATE);

        namespace.write("new.yaml", grown(&old).to_string());
        namespace.ok(&format!("kubectl apply {flag} -f new.yaml"));
        let spec = namespace.set()["spec"].take();
        assert_eq!((spec.get("minReadySeconds"), spec["replicas"].as_u64()), (None, Some(3)));
        namespace.assert_reached_new(flag);
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn an_orphan_delete_under_such_a_deployer_needs_an_acknowledgement() {
    let old = patched(&db(SCALING), FLUX);
    let namespace = Namespace::running(&old, &old, "--server-side");
    namespace
        .refuses("stskit delete db --cascade orphan --yes")
        .says("destroys the PVCs data-db-1, data-db-2, wal-db-1, wal-db-2")
        .says("--acknowledge scale-down-deletes-claims");
}

#[test]
fn a_pod_that_is_evicted_in_the_gap_still_counts() {
    each(&["db-1", "db-2"], |pod| {
        let namespace = Namespace::running(&db(SCALING), &grown(&db(SCALING)), "");
        let pvcs = namespace.pvcs();
        namespace.kill_after(MIGRATE, THE_DELETE);
        namespace.ok("kubectl wait --for=delete sts/db");
        namespace.delete_pods(&[pod]);
        namespace.ok(MIGRATE);
        namespace.assert_reached_new("");
        namespace.assert_kept(&pvcs);
        assert_eq!(namespace.set()["spec"]["replicas"], 3);
    });
}

#[test]
fn a_scale_down_under_way_loses_no_pvc_to_a_delete_or_a_migration() {
    let delete = |cascade| format!("stskit delete db --cascade {cascade} --yes");
    each(&[delete("ordered"), delete("orphan"), MIGRATE.into()], |command| {
        let namespace = Namespace::running(&db(SCALING), &grown(&db(SCALING)), "");
        let pvcs = namespace.pvcs();
        namespace.node().holds_pods = true;
        namespace.scale(1);
        eventually("the pods to own their PVCs", || {
            let is_doomed = |pvc: &&Value| pvc["metadata"]["ownerReferences"][0]["kind"] == "Pod";
            namespace.list("persistentvolumeclaims").iter().filter(is_doomed).count() == 4
        });
        if command != MIGRATE {
            namespace.sicken(&["db-0"]);
        }
        let node = namespace.shared_node();
        let (ran, _) = namespace.run_relayed(command, move |request, earlier, _| {
            let raised = earlier.iter().filter(|it| it.writes("PATCH", "stskit.dev/guard"));
            node.lock().unwrap().holds_pods &= request.is_write() || raised.count() < 6;
            Fate::Pass
        });
        assert!(!ran.exits(0).stdout.to_lowercase().contains("destroy"));
        namespace.ok("kubectl delete pods --all --wait=false");
        eventually("the pods to go", || namespace.stopping().is_empty());
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn a_pvc_that_lasts_only_as_long_as_its_pod_stops_a_restart() {
    let namespace = Namespace::running(&db("{}"), &db("spec: {serviceName: peers}"), "");
    namespace.ok("kubectl delete pvc/data-db-1 --wait=false");
    namespace
        .refuses(MIGRATE)
        .says("deleted the PVCs data-db-1")
        .says("--acknowledge claim-terminating");
}

#[test]
fn an_unfinished_run_does_not_hide_that_a_manifest_drops_the_count() {
    let old = patched(&db(SCALING), "spec: {replicas: 3}");
    let switched = patched(&old, "spec: {updateStrategy: {type: OnDelete}}");
    let cases = [
        (switched, "--server-side", ("PUT", "/statefulsets/")),
        (grown(&old), "--server-side", ("PATCH", "\"stskit.dev/guard\":null")),
        (grown(&old), "", ("PATCH", "\"stskit.dev/guard\":null")),
    ];
    each(&cases, |(new, flag, write)| {
        let namespace = Namespace::running(&old, new, flag);
        namespace.kill_after(MIGRATE, *write);
        namespace.write("new.yaml", patched(new, "spec: {replicas: null}").to_string());
        namespace.run("stskit plan --live new.yaml").exits(1).says("scale-down-deletes-claims");
        namespace.refuses(MIGRATE).says("destroys the PVCs data-db-1, data-db-2");
    });
}

#[test]
fn a_policy_that_arrives_in_place_takes_no_pvc_of_a_scale_down_that_the_plan_did_not_see() {
    let new = patched(&db(SCALING), "spec: {updateStrategy: {type: OnDelete}}");
    let namespace = Namespace::running(&db("spec: {replicas: null}"), &new, "");
    let (pvcs, node, scale) =
        (namespace.pvcs(), namespace.shared_node(), namespace.set_path() + "/scale");
    let (ran, _) = namespace.run_relayed(MIGRATE, move |request, earlier, _| {
        let has = |method: &str, part: &str| earlier.iter().any(|it| it.writes(method, part));
        node.lock().unwrap().holds_pods = !has("PATCH", "\"stskit.dev/guard\":null");
        if request.is_write() && !has("", "") {
            MAIN.send("PATCH", &scale, &json!({"spec": {"replicas": 1}}));
        }
        Fate::Pass
    });
    ran.exits(0);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_pvc_that_an_earlier_policy_gave_to_the_set_outlives_its_removal() {
    each(
        &[&printed_steps("old.yaml /dev/null"), "stskit delete db --cascade ordered --yes"],
        |command| {
            let namespace = Namespace::running(&db(DELETING), &Value::Null, "");
            let pvcs = namespace.pvcs();
            namespace.scale(1);
            namespace.settle();
            namespace.write("old.yaml", db("spec: {replicas: 1}").to_string());
            namespace.ok("kubectl apply -f old.yaml");
            namespace.settle();
            assert!(
                namespace.list("persistentvolumeclaims")[2]
                    .to_string()
                    .contains("\"kind\":\"StatefulSet\"")
            );
            namespace.ok(command);
            namespace.assert_kept(&pvcs);
        },
    );
}
