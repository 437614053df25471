//! What an operator does with the PVCs of its resource, under its default settings.

use crate::data::{Text, Value};
use crate::images::Database;

#[derive(Debug)]
pub struct Pvcs {
    /// Those that a resource asks for.
    pub of: fn(&Value) -> Vec<Disk>,
    /// Whether a larger size in this resource reaches those that exist, if their class can grow.
    pub grow: fn(&Value) -> bool,
    pub on_shrink: Response,
    /// To another class, access mode or selector.
    pub on_other_terms: Response,
    /// Whether it refuses any claim that comes to a group of pods, or goes from one.
    pub has_fixed_claims: bool,
    /// Whether it deletes its StatefulSet for any change to a claim. Without one, its pods have an emptyDir.
    pub recreates: bool,
    /// The fields whose change it does not carry out.
    pub fixed: &'static [&'static str],
    /// The fields by which a new resource gets the data of another.
    pub seeds: &'static [&'static str],
    /// The kind that has its disks, if it has none itself.
    pub pools: Option<&'static str>,
    pub engine: Option<Engine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Refuses,
    /// It accepts the resource, and then makes no change to its storage at all.
    Stalls,
    /// Only the PVCs that it creates later get the change.
    LeavesPvcs,
}

/// The database that a resource runs.
#[derive(Debug)]
pub struct Engine {
    pub database: Database,
    /// As a tag would start. Empty where the resource does not say.
    pub version: fn(&Value) -> String,
    /// Whether the operator converts the data for a later major version.
    pub upgrades: bool,
}

/// One PVC for each pod of a group.
pub struct Disk {
    /// What they are called, with `N` for a pod's number. That is what makes two the same disk.
    pub pvcs: String,
    /// The node set or the shard, where a resource has several.
    pub group: Text,
    /// In the form of a claim template.
    pub claim: Value,
    /// The folder on it that the pods mount.
    pub folder: Text,
    pub pods: Option<i64>,
    pub when_deleted: End,
    pub when_scaled: End,
    /// When the resource stays, and no longer asks for it.
    pub when_dropped: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Kept,
    Destroyed,
    /// Deleted, once the other pods have the data.
    Drained,
    Refused,
}

impl End {
    pub(super) fn destroyed_if(condition: bool) -> Self {
        if condition { Self::Destroyed } else { Self::Kept }
    }
}

impl Disk {
    /// One that goes with its resource, and outlives its pod.
    pub(super) fn new(pvcs: String, claim: Value, pods: &Value) -> Self {
        Self {
            pvcs,
            group: Text::default(),
            claim,
            folder: Text::default(),
            pods: if pods.is_null() { Some(1) } else { pods.as_int() },
            when_deleted: End::Destroyed,
            when_scaled: End::Kept,
            when_dropped: End::Kept,
        }
    }
}
