//! `stskit migrate` and `plan --live`, when all goes well.

use serde_json::{Value, json};

use crate::harness::{files_under, patched};
use crate::rig::{Fate, MODES, Namespace, Relay, db, each, grown, single_claim};
use crate::steps::golden_changes;

#[test]
fn every_kind_of_plan_is_carried_out_in_both_apply_modes() {
    let changes = golden_changes(&["prepare-on-delete-server", "recreate-"]);
    let cases: Vec<_> =
        changes.iter().flat_map(|change| MODES.map(|mode| (change, mode))).collect();
    each(&cases, |((case, old, new), (mode, flag))| {
        let namespace = Namespace::running(old, new, flag);
        let (pods, pvcs) = (namespace.pods(), namespace.pvcs());
        let plan = namespace.run("stskit plan --live new.yaml --format json").exits(1).json();
        let waves = plan["statefulSets"][0]["waves"].as_array().unwrap();
        namespace
            .run("stskit migrate new.yaml --yes")
            .exits(0)
            .says("Context: throwaway")
            .says(&format!("{mode}-side"));

        namespace.assert_reached_new(flag);
        let promised: Vec<String> = waves.iter().map(|wave| format!("db-{}", wave[0])).collect();
        assert_eq!(namespace.node().stopped, promised, "{case} {mode}");
        assert_eq!(namespace.pods() == pods, waves.is_empty(), "{case} {mode}");
        assert!(namespace.node().fewest_ready >= 2, "{case} {mode}");
        assert_eq!(namespace.set()["spec"]["replicas"], 3, "{case} {mode}");
        assert!(pvcs.iter().all(|(name, uid)| namespace.pvcs()[name] == *uid), "{case} {mode}");

        // A later change, and a field that is dropped, meet no trace of stskit.
        let next = "{metadata: {labels: null}, spec: {updateStrategy: {type: RollingUpdate}, template: {spec: {hostname: x}}}}";
        namespace.write("next.yaml", patched(new, next).to_string());
        let next = namespace
            .run(&format!("kubectl apply {flag} -f next.yaml --dry-run=server -o json"))
            .exits(0)
            .json();
        assert_eq!(
            (&next["spec"]["replicas"], &next["metadata"]["labels"]),
            (&json!(3), &Value::Null),
            "{case} {mode}"
        );
    });
}

#[test]
fn growth_reaches_the_pvcs_of_scaled_down_pods() {
    let old = db("spec: {replicas: null}");
    let namespace = Namespace::running(&old, &grown(&old), "");
    namespace.scale(2);
    namespace.settle();
    let (pods, pvcs) = (namespace.pods(), namespace.pvcs());
    namespace.run("stskit plan --live new.yaml").exits(1).says("recreate");
    namespace
        .run("stskit migrate new.yaml --yes")
        .exits(0)
        .says("grow 3 PVCs of `data` to 2Gi (data-db-0, data-db-1, data-db-2)");
    namespace.assert_reached_new("");
    assert_eq!((namespace.pods(), namespace.pvcs()), (pods, pvcs));
    let capacities: Vec<Value> = namespace.capacities().into_values().collect();
    assert_eq!(capacities, ["2Gi", "2Gi", "2Gi", "512Mi", "512Mi", "512Mi"]);
    namespace.run("stskit migrate new.yaml --yes").exits(0).says("nothing to migrate");
}

#[test]
fn a_claim_is_added_one_pod_at_a_time_under_parallel_and_on_delete() {
    each(&["podManagementPolicy: Parallel", "updateStrategy: {type: OnDelete}"], |spec| {
        let new = db(&format!("spec: {{{spec}}}"));
        let namespace = Namespace::running(&single_claim(&new), &new, "");
        namespace.ok("stskit migrate new.yaml --yes");
        namespace.assert_reached_new("");
        assert_eq!(namespace.node().stopped, ["db-0", "db-1", "db-2"]);
        assert_eq!(namespace.node().fewest_ready, 2);
        assert_eq!(namespace.pvcs().len(), 6);
    });
}

#[test]
fn what_others_put_on_the_pod_template_restarts_nothing() {
    each(&MODES, |(_, flag)| {
        let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), flag);
        namespace.ok("kubectl rollout restart sts/db && kubectl rollout status sts/db");
        namespace.settle();
        let pods = namespace.pods();
        namespace.ok("stskit migrate new.yaml --yes");
        namespace.assert_reached_new(flag);
        assert_eq!(namespace.pods(), pods);
    });
}

#[test]
fn a_canary_stays_held_through_the_switch_to_on_delete() {
    let namespace = Namespace::running(&db("{}"), &db("{}"), "--server-side");
    let canary = "spec: {template: {metadata: {annotations: {release: two}}}}";
    namespace.write("canary.yaml", db(canary).to_string());
    namespace.write(
        "new.yaml",
        patched(&db(canary), "spec: {updateStrategy: {type: OnDelete}}").to_string(),
    );
    namespace.ok(r#"kubectl patch sts/db -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":2}}}}'"#);
    namespace.ok("kubectl apply --server-side -f canary.yaml && kubectl rollout status sts/db");
    namespace.ok("stskit migrate new.yaml --yes && kubectl apply --server-side -f new.yaml");
    namespace.settle();
    assert_eq!(namespace.node().stopped, ["db-2"]);
    namespace.ok("kubectl apply --server-side -f canary.yaml");
}

#[test]
fn a_wrong_namespace_is_not_taken_for_a_finished_job() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "");
    namespace
        .run("stskit migrate new.yaml --yes -n default")
        .exits(0)
        .says("Found none of these StatefulSets in the namespace default");
}

#[test]
fn a_renamed_set_beside_the_old_one_would_start_on_empty_disks() {
    let namespace = Namespace::running(&db("{}"), &db("metadata: {name: postgres}"), "");
    namespace.run("stskit plan --live new.yaml").exits(1).says("error[empty-disks]");
}

#[test]
fn plan_live_takes_the_version_and_the_apply_mode_from_the_cluster_and_not_from_the_config() {
    let new = db(
        "spec: {revisionHistoryLimit: 3, updateStrategy: {type: OnDelete, rollingUpdate: null}}",
    );
    let namespace = Namespace::running(&db("{}"), &new, "--server-side");
    namespace.write(".stskit.yaml", "{apiVersion: stskit.dev/v1, kind: StatefulSetLint, spec: {kubeVersion: '1.30', applyMode: client}}");
    namespace.run("stskit plan old.yaml new.yaml").exits(1).says("Plan: 1 recreate.");
    namespace.run("stskit plan --live new.yaml").exits(1).says("Plan: 1 prepare.");
}

#[test]
fn the_journal_holds_the_old_object_and_the_plan() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "");
    let uid = namespace.set()["metadata"]["uid"].clone();
    let ran = namespace.run("stskit migrate new.yaml --yes --journal-dir journals").exits(0);
    let [path] = &files_under(&namespace.path("journals"))[..] else { panic!("{ran:?}") };
    ran.says(path.file_name().unwrap().to_str().unwrap());
    let journal: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!([&journal["version"], &journal["state"]], [&json!(2), &json!("finished")]);
    assert_eq!(
        [&journal["live"]["metadata"]["uid"], &journal["plan"]["verdict"]],
        [&uid, &json!("recreate")]
    );
}

#[test]
fn a_hundred_replicas_take_requests_linear_in_the_pvcs_and_pods_and_little_memory() {
    let old = db("spec: {replicas: 100, podManagementPolicy: Parallel}");
    let new = grown(&old).to_string().replace("512Mi", "3Gi");
    let namespace = Namespace::running(&old, &serde_json::from_str(&new).unwrap(), "");
    let (pods, pvcs) = (namespace.pods(), namespace.pvcs());
    let relay = Relay::start(&namespace, |_, _| Fate::Pass);
    namespace
        .ok("KUBECONFIG=relayed command time -f %M -o kilobytes stskit migrate new.yaml --yes");
    let (requests, kilobytes) =
        (relay.requests().len(), namespace.read("kilobytes").trim().parse::<u32>().unwrap());
    println!("{requests} requests for {} PVCs, in {kilobytes} kB", pvcs.len());
    // Each PVC and each pod takes a dry run, a guard and its lifting.
    assert!(
        requests <= 3 * (200 + 100) + 200 && kilobytes < 100_000,
        "{requests} requests, {kilobytes} kB"
    );
    assert_eq!((namespace.pods(), namespace.pvcs()), (pods, pvcs));
    assert!(namespace.capacities().values().all(|size| size == "2Gi" || size == "3Gi"));
}
