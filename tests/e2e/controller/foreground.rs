//! A foreground delete, which is Argo CD's default, under `stskit.dev/termination: ordered`.

use serde_json::Value;

use super::{ORDERED, await_event, managed, running};
use crate::harness::patched;
use crate::rig::{Installation, Namespace, each, eventually};

const DELETE: &str = "kubectl delete sts/db --cascade=foreground --wait=false";

fn await_protection(namespace: &Namespace) {
    eventually("the finalizer", || !namespace.set()["metadata"]["finalizers"].is_null());
    namespace.await_guards("pods");
}

#[track_caller]
fn assert_ended_in_order(namespace: &Namespace) {
    eventually("it to go", || namespace.set().is_null() && namespace.list("pods").is_empty());
    eventually("the record", || namespace.node().stopped.len() == 3);
    assert_eq!(namespace.node().most_stopping, 1);
    assert_eq!(namespace.node().stopped, ["db-2", "db-1", "db-0"]);
}

#[test]
fn the_pods_end_highest_first() {
    each(&["OrderedReady", "Parallel"], |policy| {
        let old = patched(&managed(ORDERED), &format!("spec: {{podManagementPolicy: {policy}}}"));
        let namespace = running(&old, &old, "");
        let pvcs = namespace.pvcs();
        await_protection(&namespace);
        namespace.ok(DELETE);
        assert_ended_in_order(&namespace);
        namespace.assert_kept(&pvcs);
        eventually("the guards to be lifted", || namespace.leftovers().is_empty());
    });
}

/// Once the garbage collector has run, it looks just like an orphan delete.
#[test]
fn one_that_nobody_saw_ends_no_pod_until_a_person_says_how() {
    let installation = Installation::lend();
    let replica = installation.start("account");
    let old = managed(ORDERED);
    let [ordered, orphan] = [(); 2].map(|()| installation.running(&old, &old, ""));
    let both = [&ordered, &orphan];
    both.into_iter().for_each(await_protection);
    let pods = both.map(Namespace::pods);
    drop(replica);
    for namespace in both {
        namespace.ok(DELETE);
        eventually("the garbage collector", || {
            !namespace.set()["metadata"]["finalizers"].to_string().contains("foregroundDeletion")
        });
    }
    assert_eq!(both.map(Namespace::pods), pods);
    let _replica = installation.start("account");
    both.into_iter().for_each(|namespace| await_event(namespace, "Stalled: "));
    assert_eq!(both.map(Namespace::pods), pods);

    ordered.ok("stskit delete db --cascade ordered --yes");
    assert_ended_in_order(&ordered);
    orphan.ok("stskit delete db --cascade orphan --yes");
    orphan.await_collection();
    assert_eq!((orphan.set(), &orphan.pods()), (Value::Null, &pods[1]));
    both.into_iter().for_each(Namespace::assert_tidy);
}
