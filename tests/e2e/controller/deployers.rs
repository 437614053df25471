//! Helm and Flux, neither of them paused.

use std::sync::Mutex;

use super::{ARMED, assert_size, finish, managed};
use crate::harness::patched;
use crate::rig::{CONTROLLER, Namespace, each, grown, single_claim, while_repeating, with_image};

#[test]
fn helm_upgrades_and_rolls_back() {
    let helm_3 = std::env::var("HELM_3_BIN").expect("scripts/e2e sets HELM_3_BIN") + "/helm";
    each(&[(&*helm_3, ""), ("helm", ""), ("helm", "--server-side=false")], |(helm, flag)| {
        let namespace = Namespace::new(CONTROLLER.0.admin.cluster).with_node();
        let (first, second) =
            (single_claim(&managed(ARMED)), with_image(&grown(&managed(ARMED)), "postgres:17"));
        let third = patched(
            &second,
            "spec: {updateStrategy: {type: OnDelete}, podManagementPolicy: Parallel}",
        );
        namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
        let release = |set: &serde_json::Value| {
            namespace.write("chart/templates/db.yaml", set.to_string());
            namespace.ok(&format!("{helm} upgrade --install db ./chart {flag}"));
            finish(&namespace);
        };
        release(&first);
        let (spec, pvcs) = (namespace.set()["spec"].take(), namespace.pvcs());
        namespace.start_record();
        release(&second);
        assert_eq!(
            (namespace.images(), namespace.pvcs().len()),
            (vec!["postgres:17".into(); 3], 6)
        );
        release(&third);
        let reached = namespace.set();
        assert_eq!(reached["spec"]["updateStrategy"]["type"], "OnDelete");
        release(&third);
        assert_eq!(namespace.set()["spec"], reached["spec"]);

        namespace.ok(&format!("{helm} rollback db 1 {flag}"));
        finish(&namespace);
        assert_eq!(namespace.set()["spec"], spec);
        assert_eq!(namespace.node().most_stopping, 1);
        assert_size(&namespace, "2Gi");
        namespace.assert_tidy();
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn helm_3_drops_no_removal_that_is_pending() {
    let helm = std::env::var("HELM_3_BIN").expect("scripts/e2e sets HELM_3_BIN") + "/helm";
    let namespace = Namespace::new(CONTROLLER.0.admin.cluster).with_node();
    namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    let release = |set: &serde_json::Value| {
        namespace.write("chart/templates/db.yaml", set.to_string());
        namespace.run(&format!("{helm} upgrade --install db ./chart"))
    };
    let ordered = managed("{}");
    release(&patched(&ordered, "spec: {podManagementPolicy: Parallel}")).exits(0);
    finish(&namespace);
    namespace.ok("kubectl annotate sts/db stskit.dev/paused=true");
    release(&ordered).exits(0);
    let later = with_image(&ordered, "postgres:17");
    release(&later).exits(1).says("It would drop spec.podManagementPolicy");
    namespace.ok("kubectl annotate sts/db stskit.dev/paused-");
    finish(&namespace);
    release(&later).exits(0);
    finish(&namespace);
    assert_eq!(namespace.set()["spec"]["podManagementPolicy"], "OrderedReady");
    assert_eq!(namespace.images(), vec!["postgres:17"; 3]);
}

#[test]
fn flux_applies_in_a_tight_loop_with_no_count() {
    each(&["", "-force"], |flag| {
        let namespace = Namespace::new(CONTROLLER.0.admin.cluster).with_node();
        let both = patched(&managed(ARMED), "spec: {replicas: null}");
        let first = single_claim(&both);
        let commit = Mutex::new(first.clone());
        let apply = || {
            let commit = commit.lock().unwrap();
            namespace.write("commit.yaml", commit.to_string());
            namespace.run(&format!("flux-apply {flag} < commit.yaml"))
        };
        apply().exits(0);
        namespace.scale(3);
        namespace.settle();
        namespace.start_record();
        let pvcs = namespace.pvcs();
        let on_delete = patched(&grown(&first), "spec: {updateStrategy: {type: OnDelete}}");
        while_repeating(
            || {
                apply();
                // Lets the other thread have the lock.
                std::thread::sleep(std::time::Duration::from_millis(1));
            },
            || {
                for next in [on_delete, grown(&both), first] {
                    *commit.lock().unwrap() = next;
                    apply().exits(0);
                    finish(&namespace);
                    apply().exits(0).says("db unchanged");
                    assert_eq!(namespace.set()["spec"]["replicas"], 3);
                }
            },
        );
        assert_eq!((namespace.node().stopped.len(), namespace.pods().len()), (6, 3));
        assert_eq!(namespace.node().fewest_ready, 2);
        assert_size(&namespace, "2Gi");
        namespace.assert_tidy();
        namespace.assert_kept(&pvcs);
    });
}
