//! What was really done to a StatefulSet, which the witness must not blame on stskit.

use serde_json::Value;

use super::scenario::Scenario;

#[derive(Clone, Default)]
pub struct Deeds {
    /// The pod's UID.
    pub evicted: Option<Value>,
    pub has_crashed: bool,
    pub scales: Vec<Scale>,
    pub kills: usize,
    /// By a second run at once.
    pub printed_by_rival: String,
    /// In order. Only the controller's trials have any.
    pub commits: Vec<Commit>,
}

/// One that changed the stored count.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub revision: u64,
    pub count: u64,
}

/// An apply that the server took. A deployer may repeat one.
#[derive(Clone)]
pub struct Commit {
    pub manifest: Value,
    /// The cluster's revisions before and after it.
    pub sent: u64,
    pub landed: u64,
    /// Whether the webhook is known to have seen it.
    pub is_heard: bool,
    pub is_revert: bool,
    /// The ordinals in the waves of its plan.
    pub restarts: Vec<u64>,
}

impl Commit {
    pub fn count(&self) -> Option<u64> {
        self.manifest["spec"]["replicas"].as_u64()
    }

    pub fn spans(&self, revision: u64) -> bool {
        self.sent < revision && revision <= self.landed
    }
}

impl Deeds {
    /// The manifest that must hold in the end. Null for a delete.
    pub fn wanted(&self, scenario: &Scenario) -> Value {
        let first = scenario.new_manifest();
        self.commits.last().filter(|_| !first.is_null()).map_or(first, |it| it.manifest.clone())
    }

    pub fn is_reverted(&self) -> bool {
        self.commits.iter().any(|commit| commit.is_revert)
    }

    /// Those that may have reached the server by this revision.
    pub fn commits_by(&self, revision: u64) -> &[Commit] {
        &self.commits[..self.commits.partition_point(|commit| commit.sent < revision)]
    }

    /// Whether a commit after the scale, and before this revision, has brought another count.
    pub fn is_overruled(&self, scale: Scale, revision: u64) -> bool {
        let mut pairs = self.commits_by(revision).windows(2);
        pairs.any(|pair| pair[1].sent >= scale.revision && pair[1].count() != pair[0].count())
    }

    /// The counts that it may have in the end. After a scale, a commit that repeats its count may
    /// bring that back, or leave a pending change as it is.
    pub fn final_counts(&self, scenario: &Scenario) -> Vec<u64> {
        let last = self.commits.last();
        let stated = last.and_then(Commit::count);
        match (self.scales.last(), stated) {
            (None, _) => vec![stated.unwrap_or(scenario.replicas)],
            (Some(scale), Some(stated)) if self.is_overruled(*scale, u64::MAX) => vec![stated],
            (Some(scale), Some(stated)) if last.is_some_and(|it| it.landed > scale.revision) => {
                vec![scale.count, stated]
            }
            (Some(scale), _) => vec![scale.count],
        }
    }
}
