//! Moves that are killed halfway, and then reverted or finished.

use serde_json::{Value, json};

use super::{
    Case, MOVE, Stage, annotated, assert_no_move_is_left, assert_whole, await_only, bound, moved,
    renamed, resized, tally, with_claim_renamed,
};
use crate::harness::signal;
use crate::rig::{Cluster, Fate, Namespace, Request, eventually, replaced};

pub const CASES: [(&str, Case); 11] = [
    ("killed on the way back", a_run_that_is_killed_on_the_way_back_is_finished),
    ("reset by hand", a_disk_that_came_after_a_killed_copy_is_not_replaced),
    ("abandoned rename", a_copy_follows_a_rename_that_was_abandoned),
    ("revert of a copy", a_revert_calls_a_copy_off_until_its_first_swap),
    ("revert of a rename", a_revert_calls_a_rename_off_until_its_first_swap),
    ("half a rename", a_rename_that_is_halfway_leaves_no_pod_out),
    ("half a rename, deleted", a_revert_after_a_delete_takes_back_the_disks_that_have_moved),
    ("call-off of a new name", delete_calls_off_a_takeover_that_has_not_swapped),
    ("old journal", an_old_journal_does_not_stand_in_for_a_takeover),
    ("revert of a broken rename", a_revert_replaces_the_pod_that_a_rename_has_broken),
    ("early revert of a new name", a_new_name_is_finished_before_it_is_reverted),
];

/// Runs the move, and calls `then` with its process when it first makes a write with this `part`.
fn run_until(
    namespace: &Namespace,
    command: &str,
    (method, part): (&'static str, &'static str),
    then: impl Fn(u32) -> Fate + Send + Sync + 'static,
) -> crate::harness::Ran {
    let is_it = move |request: &Request| request.is_write() && request.writes(method, part);
    let judge = move |request: &Request, earlier: &[Request], process| match is_it(request)
        && !earlier.iter().any(is_it)
    {
        true => then(process),
        false => Fate::Pass,
    };
    namespace.run_relayed(command, judge).0
}

#[track_caller]
fn kill_at(namespace: &Namespace, command: &str, write: (&'static str, &'static str)) {
    let command = format!("{command} --journal-dir lost");
    run_until(namespace, &command, write, |process| {
        Fate::LoseAnswer(Box::new(move || signal(process, "KILL")))
    })
    .exits(-1);
}

const REVERT: &str = "stskit migrate old.yaml --yes --mover-image mover:local --timeout 3m";

/// The first mover has copied a link, where the next one finds a folder.
fn a_run_that_is_killed_on_the_way_back_is_finished(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 1, |_, set| {
        let turn = "cd /disks/data; [ -d x ] || { rm x; mkdir x; echo kept > x/file; }";
        set["spec"]["template"]["spec"]["containers"][0]["lifecycle"] =
            json!({"preStop": {"exec": {"command": ["sh", "-c", turn]}}});
    });
    namespace.ok("kubectl exec db-0 -- ln -s x /disks/data/x");
    namespace.write("new.yaml", resized(&set, "24Mi").to_string());
    kill_at(&namespace, MOVE, ("DELETE", "/persistentvolumeclaims/data-db-0"));
    namespace.ok("kubectl delete pods --selector '!app'");
    // The first write that takes all its finalizers lets the old PVC go.
    kill_at(&namespace, MOVE, ("PATCH", r#""finalizers":[]"#));
    eventually("the old PVC to go", || !namespace.pvcs().contains_key("data-db-0"));
    namespace.write("pg.yaml", renamed(&set, "pg", "db").to_string());
    namespace.refuses(&MOVE.replace("new", "pg")).says("error[migration-under-way]");
    namespace.run(MOVE).exits(0);
    assert_eq!(namespace.capacities()["data-db-0"], "24Mi");
    assert_eq!(namespace.ok("kubectl exec db-0 -- cat /disks/data/x/file").trim(), "kept");
    assert_whole(&namespace, 1);
}

fn a_disk_that_came_after_a_killed_copy_is_not_replaced(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 1, |_, _| {});
    let reset = |pvcs: &str| {
        kill_at(&namespace, MOVE, ("POST", "pods/db-0/eviction"));
        let before = namespace.pvcs()["data-db-0"].clone();
        namespace.ok(&format!("kubectl delete pvc {pvcs} --wait=false"));
        namespace
            .ok(r#"kubectl patch pod db-0 --type merge -p '{"metadata":{"finalizers":null}}'"#);
        eventually("a new disk", || {
            namespace.pvcs().get("data-db-0").is_some_and(|it| *it != before)
        });
        namespace.settle();
        namespace.ok("kubectl exec db-0 -- touch /disks/data/fresh");
        bound(&namespace)[0].clone()
    };
    let finish = || {
        namespace.run(MOVE).exits(0);
        namespace.ok("kubectl exec db-0 -- rm /disks/data/fresh");
        assert_no_move_is_left(&namespace);
    };
    namespace.write("new.yaml", resized(&set, "24Mi").to_string());
    let present = reset("data-db-0");
    namespace.refuses(REVERT).says(&format!("`--volume {present}` to stay"));
    namespace.run(&format!("stskit restore db --volume {present} --yes")).exits(0);
    finish();

    // With no PVC left of the copy, as in a namespace that was made again, its marks do not count.
    namespace.write("new.yaml", resized(&set, "20Mi").to_string());
    reset("--all");
    eventually("the copy's PVC to go", || namespace.pvcs().len() == 1);
    namespace.write("new.yaml", resized(&set, "16Mi").to_string());
    finish();
}

fn a_copy_follows_a_rename_that_was_abandoned(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 1, |_, _| {});
    namespace.write("new.yaml", renamed(&set, "pg", "db").to_string());
    kill_at(&namespace, MOVE, ("PATCH", "/persistentvolumes/"));
    namespace.ok("kubectl delete pvc data-pg-0");
    namespace.write("new.yaml", resized(&set, "24Mi").to_string());
    namespace.run(MOVE).exits(0);
    assert_eq!(namespace.capacities()["data-db-0"], "24Mi");
    assert_whole(&namespace, 1);
}

fn a_revert_calls_a_copy_off_until_its_first_swap(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 2, |_, _| {});
    let disks = bound(&namespace);
    namespace.write("new.yaml", moved(&set, "/storageClassName", json!("detached")).to_string());
    kill_at(&namespace, MOVE, ("DELETE", "/persistentvolumeclaims/data-db-1"));
    namespace.run(REVERT).exits(0);
    assert_whole(&namespace, 2);
    assert_eq!(bound(&namespace), disks);
    await_only(&namespace, &disks);

    kill_at(&namespace, MOVE, ("POST", "pods/db-0/eviction"));
    namespace.run("kubectl apply -f old.yaml").exits(1);
    namespace.refuses(REVERT).says("error[claim-cannot-change]").says("stskit.dev/move-data");
    namespace.write("old.yaml", annotated(&set, "stskit.dev/move-data", "back").to_string());
    namespace.run(REVERT).exits(0).says("of the class `restart`: data-db-1.");
    assert_whole(&namespace, 2);
    let now = bound(&namespace);
    assert!(now[0] == disks[0] && now[1] != disks[1]);
}

fn a_revert_calls_a_rename_off_until_its_first_swap(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 2, |_, _| {});
    let disks = bound(&namespace);
    namespace.write("new.yaml", with_claim_renamed(&set).to_string());
    kill_at(&namespace, MOVE, ("POST", "pods/db-0/eviction"));
    eventually("the pod to wait for its disk", || namespace.pods().len() == 2);
    namespace.run(REVERT).exits(0);
    assert_whole(&namespace, 2);
    assert_eq!(Vec::from_iter(namespace.pvcs().keys()), ["data-db-0", "data-db-1"]);

    kill_at(&namespace, MOVE, ("POST", "pods/db-1/eviction"));
    namespace.refuses(REVERT).says("renamed-from.stskit.dev/data: pgdata");
    eventually("the pod to wait for its disk", || namespace.pods().len() == 2);
    namespace
        .write("old.yaml", annotated(&set, "renamed-from.stskit.dev/data", "pgdata").to_string());
    namespace.run(REVERT).exits(0).says("data-db-0 takes over the disk of pgdata-db-0.");
    assert_whole(&namespace, 2);
    assert_eq!(bound(&namespace), disks);
}

/// Kills a rename of the claim once the first of two pods is on its new PVC.
fn halfway(cluster: &'static Cluster) -> (Stage, Value, Vec<String>) {
    let (namespace, set) = tally::running(cluster, 2, |_, _| {});
    let disks = bound(&namespace);
    namespace.write("new.yaml", with_claim_renamed(&set).to_string());
    let is_it =
        |request: &Request| request.is_write() && request.writes("POST", "pods/db-1/eviction");
    let judge = move |request: &Request, _: &[Request], process| {
        if !is_it(request) {
            return Fate::Pass;
        }
        signal(process, "KILL");
        Fate::Throttle(1)
    };
    namespace.run_relayed(&format!("{MOVE} --journal-dir lost"), judge).0.exits(-1);
    (namespace, set, disks)
}

fn a_rename_that_is_halfway_leaves_no_pod_out(cluster: &'static Cluster) {
    let (namespace, set, disks) = halfway(cluster);
    let third = replaced(&set, r#""name":"data""#, r#""name":"third""#);
    namespace.write(
        "old.yaml",
        annotated(&third, "renamed-from.stskit.dev/third", "pgdata").to_string(),
    );
    namespace.refuses(REVERT).says("error[migration-under-way]");
    namespace.ok("kubectl delete pvc pgdata-db-1");
    // Whenever Kubernetes looks at the StatefulSet, it makes a PVC for an empty disk.
    namespace.ok("kubectl annotate statefulset db looked=at");
    eventually("Kubernetes to make the PVC", || namespace.pvcs().contains_key("pgdata-db-1"));
    namespace.refuses(REVERT).says("error[migration-under-way]");
    namespace.run(MOVE).exits(0).says("pgdata-db-1 takes over the disk of data-db-1");
    assert_eq!(bound(&namespace), disks);
    assert_whole(&namespace, 2);
}

fn a_revert_after_a_delete_takes_back_the_disks_that_have_moved(cluster: &'static Cluster) {
    let (namespace, set, disks) = halfway(cluster);
    namespace.ok("stskit delete db --cascade ordered --yes");
    namespace.refuses(REVERT).says("renamed-from.stskit.dev/data: pgdata");
    namespace
        .write("old.yaml", annotated(&set, "renamed-from.stskit.dev/data", "pgdata").to_string());
    namespace.run(REVERT).exits(0);
    assert_eq!(bound(&namespace), disks);
    assert_whole(&namespace, 2);
}

fn delete_calls_off_a_takeover_that_has_not_swapped(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 2, |_, _| {});
    let pvcs = namespace.pvcs();
    namespace.write("new.yaml", renamed(&set, "pg", "db").to_string());
    kill_at(&namespace, MOVE, ("PATCH", r#""replicas":0"#));
    namespace.run("stskit delete pg --cascade ordered --yes").exits(0);
    namespace.run(REVERT).exits(0);
    namespace.ok("kubectl apply -f old.yaml");
    assert_whole(&namespace, 2);
    assert_eq!(namespace.pvcs(), pvcs);
    assert!(!namespace.volumes().iter().any(crate::rig::is_retained));
}

fn an_old_journal_does_not_stand_in_for_a_takeover(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 1, |_, _| {});
    let disks = bound(&namespace);
    namespace.write("new.yaml", renamed(&set, "pg", "db").to_string());
    kill_at(&namespace, MOVE, ("POST", "/persistentvolumeclaims"));
    namespace.ok("kubectl delete pvc data-pg-0");
    namespace.run(&format!("{MOVE} --journal-dir lost")).exits(0).says("takes over the disk of");
    assert_eq!(bound(&namespace), disks);
    assert_whole(&namespace, 1);
}

fn a_revert_replaces_the_pod_that_a_rename_has_broken(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 2, |_, _| {});
    let disks = bound(&namespace);
    namespace.write(
        "new.yaml",
        replaced(&with_claim_renamed(&set), "busybox:local", "absent.invalid/db").to_string(),
    );
    let is_broken = || namespace.ok("kubectl get pod db-0 --ignore-not-found").contains("Image");
    eventually("the first pod to break", || {
        namespace.run(&MOVE.replace("3m", "8s")).code == 2 && is_broken()
    });
    namespace
        .write("old.yaml", annotated(&set, "renamed-from.stskit.dev/data", "pgdata").to_string());
    namespace.run(REVERT).exits(0);
    assert_eq!(bound(&namespace), disks);
    assert_whole(&namespace, 2);
}

fn a_new_name_is_finished_before_it_is_reverted(cluster: &'static Cluster) {
    let (namespace, set) = tally::running(cluster, 1, |_, _| {});
    namespace.write("new.yaml", renamed(&set, "pg", "db").to_string());
    kill_at(&namespace, MOVE, ("DELETE", "/persistentvolumeclaims/data-db-0"));
    namespace.write("old.yaml", renamed(&set, "db", "pg").to_string());
    namespace.refuses(REVERT).says("error[migration-under-way]").says("Finish that first");
    namespace.run(MOVE).exits(0);
    namespace.run(REVERT).exits(0);
    assert_whole(&namespace, 1);
}
