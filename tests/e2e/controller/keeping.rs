//! No PVC goes but those that someone agreed to lose.

use super::{ARMED, PAUSED, RETAINING, await_event, finish, managed, running};
use crate::harness::patched;
use crate::rig::{each, eventually, grown, single_claim};

const AGREED: &str =
    "metadata: {annotations: {acknowledge.stskit.dev/scale-down-deletes-claims: db-4 is spare}}";

#[test]
fn an_acknowledgement_covers_no_pvc_that_only_a_later_commit_would_destroy() {
    // Beside a growth alone the count acts at once, and beside the other it is held.
    each(&["{}", "spec: {podManagementPolicy: Parallel}"], |other| {
        let old = patched(&single_claim(&managed(ARMED)), "spec: {replicas: 5}");
        let with = |count: u32| {
            let agreed = patched(&patched(&grown(&old), other), AGREED);
            patched(&agreed, &format!("spec: {{replicas: {count}}}"))
        };
        let namespace = running(&old, &with(4), "");
        let mut pvcs = namespace.pvcs();
        namespace.ok("kubectl annotate sts/db stskit.dev/paused=true && kubectl apply -f new.yaml");
        namespace.write("one.yaml", with(1).to_string());
        let denial = namespace.run("kubectl apply -f one.yaml").exits(1).says("denied the request");
        denial.says("data-db-1").says("data-db-2").says("data-db-3");

        namespace.ok("kubectl annotate sts/db stskit.dev/paused-");
        finish(&namespace);
        namespace.assert_reached_new("");
        pvcs.remove("data-db-4");
        eventually("the named PVC to go", || !namespace.pvcs().contains_key("data-db-4"));
        namespace.assert_kept(&pvcs);
    });
}

#[test]
fn a_scale_down_while_the_removal_of_a_claim_is_held_takes_no_pvc_of_it() {
    let old = patched(&managed(ARMED), PAUSED);
    let namespace = running(&old, &single_claim(&old), "");
    let pvcs = namespace.pvcs();
    namespace.ok("kubectl apply -f new.yaml");
    namespace.await_guards("persistentvolumeclaims");
    namespace.scale(2);
    namespace.settle();
    namespace.assert_kept(&pvcs);

    namespace.ok("kubectl annotate sts/db stskit.dev/paused-");
    finish(&namespace);
    await_event(&namespace, "data-db-2");
    namespace.assert_tidy();
    namespace.assert_kept(&pvcs);
}

/// Kubernetes updates no PVC's owners behind an unready pod.
#[test]
fn a_retain_that_is_applied_behind_an_unready_pod_keeps_the_pvcs_from_a_delete() {
    let namespace = running(&managed(ARMED), &managed(RETAINING), "");
    let pvcs = namespace.pvcs();
    namespace.sicken(&["db-0"]);
    namespace.ok("kubectl apply -f new.yaml");
    namespace.await_disowned_pvcs();
    namespace.ok("kubectl delete sts/db");
    eventually("the pods to go", || namespace.list("pods").is_empty());
    namespace.assert_kept(&pvcs);
}

#[test]
fn consent_ends_with_its_annotation_and_with_the_count_that_it_was_for() {
    const AGREED: &str = "acknowledge.stskit.dev/scale-down-deletes-claims";
    // That field manager gets past the webhook, as anything does while it is down.
    let withdraw = format!("kubectl annotate sts/db --field-manager stskit-notes {AGREED}-");
    each(&[&withdraw, "kubectl scale sts/db --replicas 4"], |command| {
        let old = patched(&managed(ARMED), PAUSED);
        let change = format!(
            "{{metadata: {{annotations: {{{AGREED}: spare}}}}, spec: {{replicas: 2, serviceName: peers}}}}"
        );
        let namespace = running(&old, &patched(&old, &change), "");
        namespace
            .run("kubectl apply -f new.yaml")
            .exits(0)
            .says("destroys the PVCs data-db-2, wal-db-2");
        namespace.ok(command);
        namespace.await_guards("persistentvolumeclaims");
    });
}
