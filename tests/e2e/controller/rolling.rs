//! `stskit.dev/roll: auto`.

use super::{await_event, finish, managed, running};
use crate::harness::patched;
use crate::rig::{CRASHING, eventually, grown, with_image};

const AUTO: &str =
    "{metadata: {annotations: {stskit.dev/roll: auto}}, spec: {updateStrategy: {type: OnDelete}}}";

#[test]
fn outdated_pods_are_replaced_one_at_a_time_with_the_leader_last() {
    let old =
        patched(&managed(AUTO), "metadata: {annotations: {stskit.dev/roll-last: role=leader}}");
    let namespace = running(&old, &with_image(&grown(&old), "postgres:17"), "");
    namespace.ok("kubectl label pod db-2 role=leader && kubectl apply -f new.yaml");
    finish(&namespace);
    await_event(&namespace, "Completed: The pods are replaced.");
    namespace.assert_reached_new("");
    let node = namespace.node();
    assert_eq!(
        (&node.stopped[..], node.fewest_ready),
        (&["db-1", "db-0", "db-2"].map(String::from)[..], 2)
    );
}

#[test]
fn a_bad_template_takes_one_pod_and_its_correction_mends_that() {
    for strategy in ["OnDelete", "RollingUpdate"] {
        let old =
            patched(&managed(AUTO), &format!("spec: {{updateStrategy: {{type: {strategy}}}}}"));
        let namespace = running(&old, &with_image(&old, "postgres:17"), "");
        namespace.write("bad.yaml", with_image(&old, CRASHING).to_string());
        namespace.ok("kubectl apply -f bad.yaml");
        eventually("a pod to crash", || {
            namespace.run("stskit status").stdout.contains("CrashLoopBackOff")
        });
        assert_eq!(namespace.images(), ["postgres:16", "postgres:16", CRASHING]);
        namespace.ok("kubectl apply -f new.yaml");
        finish(&namespace);
        assert_eq!(
            (namespace.images(), namespace.node().fewest_ready),
            (vec!["postgres:17".into(); 3], 2)
        );
    }
}

#[test]
fn no_pod_goes_while_it_is_paused() {
    let old = managed(AUTO);
    let namespace = running(&old, &with_image(&old, "postgres:17"), "");
    namespace.ok("kubectl annotate sts/db stskit.dev/paused=true && kubectl apply -f new.yaml");
    await_event(&namespace, "Stalled: it is paused");
    assert_eq!(namespace.node().stopped, [""; 0]);
    namespace.ok("kubectl annotate sts/db stskit.dev/paused-");
    finish(&namespace);
    assert_eq!(namespace.images(), ["postgres:17"; 3]);
}
