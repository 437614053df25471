//! What would keep a new StatefulSet from running its pods is met while the old one still stands.

use super::way::Way;
use super::{assert_size, is_pending};
use crate::rig::{Namespace, db, eventually, grown, is_stopping, single_claim};

/// The change is refused in words that hold `cause`, and nothing is written.
#[track_caller]
fn assert_refused(way: Way, namespace: &Namespace, cause: &str) {
    let (uid, pods) = (namespace.uid(), namespace.pods());
    way.attempt(namespace).exits(1).says(cause);
    assert_eq!((namespace.uid(), namespace.pods()), (uid, pods));
    assert!(!is_stopping(&namespace.set()) && !is_pending(namespace));
    assert_size(namespace, "1Gi");
    namespace.assert_tidy();
}

/// The change grows the PVCs, and then waits for `cause` with the StatefulSet as it was.
#[track_caller]
fn assert_waits(way: Way, namespace: &Namespace, cause: &str) {
    let before = namespace.set();
    let is_replaced = || namespace.uid() != before["metadata"]["uid"];
    let ran = way.attempt(namespace);
    if way == Way::Apply {
        assert_eq!(ran.code, 0, "{ran:#?}");
        let is_wait = |event: &String| event.starts_with("Waiting") && event.contains(cause);
        eventually("it to wait", || is_replaced() || namespace.events().iter().any(is_wait));
    }
    assert!(!is_replaced(), "the StatefulSet is replaced: {ran:#?}\n{:#?}", namespace.events());
    if way == Way::Migrate {
        ran.exits(2).says(cause);
    }
    let mut data = namespace.pvcs().into_keys().filter(|name| name.starts_with("data-"));
    assert!(data.all(|name| {
        let pvc =
            namespace.cluster.get(&namespace.path_of(&format!("persistentvolumeclaims/{name}")));
        pvc["spec"]["resources"]["requests"]["storage"] == "2Gi"
    }));
    assert_eq!(namespace.set()["spec"], before["spec"]);
}

/// The garbage collector orphans a pod by updating it, and the policy refuses that.
fn a_policy_that_the_pods_violate(way: Way) {
    let namespace = way.running(&db("{}"), &grown(&db("{}")));
    namespace.require(("CREATE, UPDATE", "pods"), "has(object.metadata.labels.team)");
    eventually("the policy to hold", || {
        namespace.run("kubectl annotate pod/db-0 probe=1 --dry-run=server").code != 0
    });
    assert_refused(way, &namespace, &format!("ValidatingAdmissionPolicy '{}'", namespace.name));
}

#[test]
fn a_policy_that_the_running_pods_violate_stops_a_migration() {
    a_policy_that_the_pods_violate(Way::Migrate);
}

#[test]
fn a_policy_that_the_running_pods_violate_denies_an_apply() {
    a_policy_that_the_pods_violate(Way::Apply);
}

fn a_quota_that_admits_no_successor(way: Way) {
    let namespace = way.running(&db("{}"), &grown(&db("{}")));
    namespace.quota("count/statefulsets.apps=0");
    assert_refused(way, &namespace, "quota-exceeded");
}

#[test]
fn a_quota_that_admits_no_successor_stops_a_migration() {
    a_quota_that_admits_no_successor(Way::Migrate);
}

#[test]
fn a_quota_that_admits_no_successor_denies_an_apply() {
    a_quota_that_admits_no_successor(Way::Apply);
}

/// With a claim that its pods lack, the new StatefulSet would replace no pod that is lost.
fn a_budget_that_allows_no_eviction(way: Way) {
    let namespace = way.running(&single_claim(&db("{}")), &grown(&db("{}")));
    let pvcs = namespace.pvcs();
    namespace.budget(0);
    assert_waits(way, &namespace, "budget");
    namespace.delete_pods(&["db-2"]);
    namespace.settle();

    namespace.budget(1);
    way.carry_out(&namespace);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_migration_that_adds_a_claim_waits_for_a_budget_with_the_stateful_set_as_it_was() {
    a_budget_that_allows_no_eviction(Way::Migrate);
}

#[test]
fn an_apply_that_adds_a_claim_waits_for_a_budget_with_the_stateful_set_as_it_was() {
    a_budget_that_allows_no_eviction(Way::Apply);
}

/// A new StatefulSet adopts no terminating pod. It would not hear of its end, and would create it
/// again only after a back-off.
fn a_pod_that_is_slow_to_end(way: Way) {
    let namespace = way.running(&db("{}"), &grown(&db("{}")));
    let pvcs = namespace.pvcs();
    namespace.node().holds_pods = true;
    namespace.ok("kubectl delete pod/db-1 --wait=false");
    assert_waits(way, &namespace, "db-1");

    namespace.node().holds_pods = false;
    way.carry_out(&namespace);
    namespace.assert_reached_new("");
    namespace.assert_kept(&pvcs);
    assert_eq!(namespace.node().stopped, ["db-1"]);
}

#[test]
fn a_migration_leaves_a_terminating_pod_to_the_stateful_set_that_owns_it() {
    a_pod_that_is_slow_to_end(Way::Migrate);
}

#[test]
fn an_apply_leaves_a_terminating_pod_to_the_stateful_set_that_owns_it() {
    a_pod_that_is_slow_to_end(Way::Apply);
}
