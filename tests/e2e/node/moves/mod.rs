//! Moving data on the real node. `CASES=PART` picks cases by name.

mod chaos;
mod controller;
mod exact;
mod refusals;
mod reverts;
mod rows;
mod tally;

use serde_json::{Value, json};

use super::disks::{assert_no_swap_is_left, bound, has_file};
use crate::rig::watch::name;
use crate::rig::{Cluster, Namespace, eventually, postgres, side_by_side, with_node};

const MOVE: &str = "stskit migrate new.yaml --yes --mover-image mover:local --timeout 3m";

type Case = fn(&'static Cluster);

#[test]
fn a_copy_is_exact_or_is_refused_and_no_fault_loses_a_write() {
    with_node(|cluster| {
        postgres::prepare(cluster);
        let named = exact::CASES
            .into_iter()
            .chain(refusals::CASES)
            .chain(reverts::CASES)
            .chain(controller::CASES);
        let named = named.map(|(name, case)| (name.to_owned(), Ok(case)));
        let seeds =
            crate::chaos::seeds().into_iter().map(|seed| (format!("seed {seed}"), Err(seed)));
        side_by_side(4, named.chain(seeds), |case| match case {
            Ok(case) => case(cluster),
            Err(seed) => chaos::Scenario::of(seed).holds(cluster),
        });
    });
}

fn annotated(set: &Value, key: &str, value: &str) -> Value {
    let mut set = set.clone();
    set["metadata"]["annotations"][key] = json!(value);
    set
}

/// `set` with this value in the spec of each claim, and the annotation that allows a copy.
fn moved(set: &Value, pointer: &str, value: Value) -> Value {
    let mut set = annotated(set, "stskit.dev/move-data", &format!("for {value}"));
    for claim in set["spec"]["volumeClaimTemplates"].as_array_mut().unwrap() {
        *claim["spec"].pointer_mut(pointer).unwrap() = value.clone();
    }
    set
}

fn resized(set: &Value, size: &str) -> Value {
    moved(set, "/resources/requests/storage", json!(size))
}

/// `set` with the name `pgdata` for its claim `data`, and the annotation that takes the disks over.
fn with_claim_renamed(set: &Value) -> Value {
    let set = crate::rig::replaced(set, r#""name":"data""#, r#""name":"pgdata""#);
    annotated(&set, "renamed-from.stskit.dev/pgdata", "data")
}

fn renamed(set: &Value, name: &str, from: &str) -> Value {
    let mut set = annotated(set, "stskit.dev/renamed-from", from);
    set["metadata"]["name"] = json!(name);
    set
}

/// No mover, no PVC of a move's own, and no other mark is left.
#[track_caller]
fn assert_no_move_is_left(namespace: &Namespace) {
    assert_no_swap_is_left(namespace);
    for object in [namespace.list("pods"), namespace.list("persistentvolumeclaims")].concat() {
        let marks = object["metadata"]["annotations"].to_string();
        let is_marked = ["move", "guard", "record"]
            .iter()
            .any(|it| marks.contains(&format!("stskit.dev/{it}\"")));
        assert!(!is_marked && !name(&object).contains("-stskit-"), "{object}");
    }
    for set in namespace.list("statefulsets") {
        assert!(set["metadata"]["annotations"]["stskit.dev/working"].is_null(), "{set}");
    }
}

/// Each of this many pods writes, none has lost a write, and nothing is left of the move.
#[track_caller]
fn assert_whole(namespace: &Namespace, pods: usize) {
    tally::await_writes(namespace, pods);
    assert_eq!(tally::losses(namespace), [""; 0]);
    assert_no_move_is_left(namespace);
}

/// Returns once the namespace has no PV but these.
#[track_caller]
fn await_only(namespace: &Namespace, volumes: &[String]) {
    eventually("the other disks to be deleted", || {
        namespace.volumes().iter().all(|it| volumes.iter().any(|own| own == name(it)))
    });
    assert!(volumes.iter().all(|volume| has_file(volume)));
}

/// Shows what there was to see if a case fails, and makes room.
struct Stage(Namespace);

impl std::ops::Deref for Stage {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let objects = self.run("kubectl get sts,pods,pvc -o wide; kubectl events | tail -n 25");
            let log = self.run("kubectl logs -n stskit-system deploy/stskit --all-pods --tail 10");
            println!("{}{}", objects.stdout, log.stdout);
        }
        self.run(&format!("kubectl delete namespace {} --wait=false", self.name));
    }
}
