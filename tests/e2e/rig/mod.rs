//! Throwaway clusters, and what stands in for their nodes.

mod cases;
mod cluster;
mod controller;
mod deployer;
mod enclosure;
mod http;
mod kill;
mod kubelet;
mod namespace;
pub mod postgres;
mod relay;
mod volumes;
pub mod watch;

use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde_json::Value;

pub use cases::{is_full_matrix, side_by_side};
pub use cluster::{BARE, Cluster, GATED, MAIN, OLD, STOCK};
pub use controller::{CONTROLLER, Installation, MANAGED, Replica};
pub use deployer::{while_deploying, while_repeating};
pub use enclosure::{with_deployers, with_node, with_node_and_deployers};
pub use http::serve;
pub use kill::{THE_CREATE, THE_DELETE};
pub use kubelet::{CRASHING, Node, TOO_LARGE, is_ready, is_stopping, ordinal};
pub use namespace::{Namespace, is_owned_by};
pub use relay::{Fate, Relay, Request};
pub use volumes::is_retained;

use crate::harness::{DB, patched, yaml};

/// kubectl's flag for each apply mode.
pub const MODES: [(&str, &str); 2] = [("client", ""), ("server", "--server-side")];

/// A patch that the server refuses and lint does not, since it takes an empty list for none.
pub const UNSEEN_BY_LINT: &str = "spec: {template: {spec: {resources: {claims: []}}}}";

pub const MIGRATE: &str = "stskit migrate new.yaml --yes";

/// A script that pastes into a shell the steps that `stskit plan` prints for these arguments.
pub fn printed_steps(arguments: &str) -> String {
    format!("{{ stskit plan {arguments} || true; }} | sed -n 's/^      //p' | grep . | sh -e")
}

pub fn db(patch: &str) -> Value {
    patched(&yaml(DB), patch)
}

/// `set` with one text in place of another.
pub fn replaced(set: &Value, from: &str, to: &str) -> Value {
    assert!(set.to_string().contains(from));
    serde_json::from_str(&set.to_string().replace(from, to)).unwrap()
}

/// `set` with 2Gi for the claim `data`.
pub fn grown(set: &Value) -> Value {
    replaced(set, "1Gi", "2Gi")
}

pub fn with_image(set: &Value, image: &str) -> Value {
    replaced(set, "postgres:16", image)
}

/// `set` without the claim `wal`.
pub fn single_claim(set: &Value) -> Value {
    let mut set = set.clone();
    for list in ["/spec/volumeClaimTemplates", "/spec/template/spec/containers/0/volumeMounts"] {
        set.pointer_mut(list).unwrap().as_array_mut().unwrap().truncate(1);
    }
    set
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(Duration::from_secs(120), what, holds);
}

#[track_caller]
pub fn within(time: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + time;
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Cases mostly wait, so a few run at a time.
pub fn each<T: Sync>(cases: &[T], check: impl Fn(&T) + Sync + Send) {
    assert!(!cases.is_empty());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.install(|| cases.par_iter().with_max_len(1).for_each(check));
}
