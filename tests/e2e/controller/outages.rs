//! The controller is killed halfway, or cannot see, and the cluster goes on without it.

use super::{ARMED, RETAINING, await_event, countless, is_pending, managed};
use crate::harness::patched;
use crate::rig::{
    Fate, Installation, Namespace, Replica, THE_CREATE, THE_DELETE, eventually, grown, is_owned_by,
    single_claim,
};

/// One that may repeat this write after a conflict, and gets a 429 for every later one.
fn halted_after(
    installation: &Installation,
    (method, part): (&'static str, &'static str),
) -> Replica {
    installation.relay(move |request, earlier| {
        let is_later = request.is_write() && !request.writes(method, part);
        match is_later && earlier.iter().any(|it| it.writes(method, part)) {
            true => Fate::Throttle(1),
            false => Fate::Pass,
        }
    });
    installation.start("relayed")
}

/// The controller is killed at its delete, and is not back yet.
fn left_in_the_gap(installation: &Installation) -> Namespace {
    let namespace = installation.running(&countless(), &grown(&countless()), "");
    let _replica = halted_after(installation, THE_DELETE);
    namespace.ok("kubectl apply -f new.yaml");
    namespace.await_gap();
    namespace
}

#[test]
fn a_create_that_a_policy_refuses_is_tried_again() {
    let installation = Installation::lend();
    let namespace = left_in_the_gap(&installation);
    let pvcs = namespace.pvcs();
    namespace.forbid("CREATE", "statefulsets");
    eventually("the policy to hold", || {
        namespace.run("kubectl create --dry-run=server -f new.yaml").code != 0
    });
    let _replica = installation.start("account");
    await_event(&namespace, "Stalled: ");
    namespace.allow_all();
    installation.finish(&namespace);
    assert_eq!((&namespace.set()["spec"]["replicas"], pvcs.len()), (&3.into(), 6));
    namespace.assert_tidy();
    namespace.assert_kept(&pvcs);
}

#[test]
fn a_count_that_a_deployer_lost_in_the_gap_comes_back() {
    let installation = Installation::lend();
    let namespace = left_in_the_gap(&installation);
    let pvcs = namespace.pvcs();
    namespace.ok("kubectl apply -f new.yaml");
    namespace.ok(r#"kubectl patch sts/db -p '{"spec": {"minReadySeconds": 1}}'"#);
    eventually("the pods to be scaled away", || namespace.list("pods").len() == 1);
    let _replica = installation.start("account");
    installation.finish(&namespace);
    assert_eq!((&namespace.set()["spec"]["replicas"], pvcs.len()), (&3.into(), 6));
    namespace.assert_tidy();
    namespace.assert_kept(&pvcs);
}

#[test]
fn the_record_of_a_namespace_that_is_deleted_in_the_gap_goes_too() {
    let installation = Installation::lend();
    let namespace = left_in_the_gap(&installation);
    assert!(installation.has_vault_of(&namespace));
    namespace.ok(&format!("kubectl delete namespace {} --wait=false", namespace.name));
    let _replica = installation.start("account");
    eventually("the vault to go", || !installation.has_vault_of(&namespace));
}

/// It is killed once it has handed the successor back, which then looks like a deployer's with no count.
#[test]
fn a_count_of_one_stands() {
    let installation = Installation::lend();
    let (old, new) = (managed("{}"), grown(&managed("spec: {replicas: 1}")));
    let namespace = installation.running(&old, &new, "");
    let replica = halted_after(&installation, ("PATCH", "managedFields"));
    namespace.ok("kubectl apply -f new.yaml");
    eventually("the successor to be handed back", || {
        let set = namespace.set();
        set["spec"]["replicas"] == 1
            && !set["metadata"]["managedFields"].to_string().contains("\"stskit\"")
    });
    drop(replica);
    let _replica = installation.start("account");
    installation.finish(&namespace);
    assert_eq!(namespace.set()["spec"]["replicas"], 1);
}

/// It is killed before it has noted the successor, or after that. The pods are guarded in the first case,
/// so the delete ends none, and nothing shows that there was a successor. In the second, the PVCs stay guarded
/// until the pods have a StatefulSet again.
#[test]
fn a_delete_of_the_successor_stands_once_that_is_noted_and_costs_no_pod_before() {
    let installation = Installation::lend();
    for (write, cascade) in [(THE_CREATE, "background"), (("PATCH", "managedFields"), "orphan")] {
        let old = managed("{}");
        let namespace = installation.running(&old, &grown(&old), "");
        let (uid, pods, pvcs) = (namespace.uid(), namespace.pods(), namespace.pvcs());
        let replica = halted_after(&installation, write);
        namespace.ok("kubectl apply -f new.yaml");
        eventually("the successor", || {
            let metadata = namespace.set()["metadata"].take();
            let is_handed_back = !metadata["managedFields"].to_string().contains("\"stskit\"");
            metadata.get("uid").is_some_and(|it| *it != uid)
                && (write == THE_CREATE || is_handed_back)
        });
        drop(replica);
        eventually("the pods to be adopted", || namespace.set()["status"]["readyReplicas"] == 3);
        namespace.ok(&format!("kubectl delete sts/db --cascade={cascade}"));
        namespace.await_collection();
        let _replica = installation.start("account");
        if write != THE_CREATE {
            let guarded = |kind| {
                let all = namespace.list(kind).into_iter();
                all.filter(|it| is_owned_by(it, "Namespace")).count()
            };
            eventually("the pods' guards to go", || guarded("pods") == 0);
            assert!(namespace.set().is_null() && installation.has_vault_of(&namespace));
            assert_eq!(guarded("persistentvolumeclaims"), pvcs.len());
            namespace.ok("kubectl apply -f new.yaml");
        }
        eventually("the vault to go", || !installation.has_vault_of(&namespace));
        assert_eq!((namespace.set().is_null(), namespace.pods()), (false, pods));
        eventually("the guards to go", || namespace.leftovers().is_empty());
        namespace.assert_kept(&pvcs);
    }
}

#[test]
fn a_change_that_is_admitted_while_no_pod_can_be_listed_costs_no_pvc() {
    let installation = Installation::lend();
    let replica = installation.start_throttled(|request| request.line.contains("/pods?"));
    let old = managed(ARMED);
    let changes = [grown(&old), single_claim(&old)].map(|new| {
        let namespace = installation.running(&old, &new, "");
        (namespace.pvcs(), namespace)
    });
    replica.throttle();
    for (_, namespace) in &changes {
        namespace.ok("kubectl apply -f new.yaml");
        assert!(is_pending(namespace));
    }
    replica.release();
    for (pvcs, namespace) in &changes {
        installation.finish(namespace);
        namespace.assert_reached_new("");
        namespace.assert_kept(pvcs);
    }
}

#[test]
fn a_retain_and_a_scale_that_reach_the_successor_during_an_outage_stand() {
    let installation = Installation::lend();
    let new = |patch| patched(&grown(&managed(patch)), "spec: {replicas: null}");
    let namespace = installation.running(&countless(), &new(ARMED), "");
    let uid = namespace.uid();
    let replica = halted_after(&installation, THE_CREATE);
    namespace.ok("kubectl apply -f new.yaml");
    eventually("the successor", || !namespace.uid().is_null() && namespace.uid() != uid);
    drop(replica);
    namespace.write("new.yaml", new(RETAINING).to_string());
    namespace.ok("kubectl apply -f new.yaml && kubectl scale sts/db --replicas 4");
    let _replica = installation.start("account");
    installation.finish(&namespace);
    assert_eq!(
        (namespace.policy()["whenDeleted"].as_str(), namespace.pods().len()),
        (Some("Retain"), 4)
    );
}

#[test]
fn a_gap_that_a_person_has_finished_is_not_filled_again_after_a_later_delete() {
    let installation = Installation::lend();
    let old = managed("{}");
    let namespace = installation.running(&old, &grown(&old), "");
    let replica = halted_after(&installation, THE_DELETE);
    namespace.ok("kubectl apply -f new.yaml");
    namespace.await_gap();
    drop(replica);
    namespace.ok("stskit migrate new.yaml --yes --acknowledge controller-at-work");
    namespace.ok("stskit delete db --cascade orphan --yes");
    let _replica = installation.start("account");
    eventually("the vault to go", || !installation.has_vault_of(&namespace));
    assert!(namespace.set().is_null());
}
