//! Throwaway clusters, and what stands in for their nodes.

mod cluster;
mod kubelet;
mod namespace;
mod relay;

use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde_json::Value;

pub use cluster::{BARE, Cluster, GATED, MAIN, OLD, STOCK};
pub use namespace::Namespace;
pub use relay::{Fate, Relay};

use crate::harness::{DB, patched, yaml};

/// kubectl's flag for each apply mode.
pub const MODES: [(&str, &str); 2] = [("client", ""), ("server", "--server-side")];

pub fn db(patch: &str) -> Value {
    patched(&yaml(DB), patch)
}

/// `set` with 2Gi for the claim `data`.
pub fn grown(set: &Value) -> Value {
    serde_json::from_str(&set.to_string().replace("1Gi", "2Gi")).unwrap()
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
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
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
