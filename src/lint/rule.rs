//! What a rule is, what it is given, and what it returns.

use crate::data::{Fault, Severity, Value};
use crate::k8s::schema::Mismatch;
use crate::k8s::{ApplyMode, Server, StatefulSet};

pub struct Rule {
    /// Stable: configs, annotations and other programs refer to it.
    pub id: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
    /// Why it matters and what to do, for `stskit rules` and the reference.
    pub explanation: &'static str,
    pub(super) scope: Scope,
    pub(super) check: fn(&Subject<'_>) -> Vec<Issue>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// The rule draws conclusions from what is absent, so it skips partial StatefulSets.
    WholeObjects,
    AlsoPatches,
}

pub(super) struct Subject<'a> {
    /// As written.
    pub manifest: Value,
    /// After defaulting.
    pub set: StatefulSet,
    pub mismatches: Vec<(Mismatch, Fault)>,
    /// Where kubectl and kustomize read the text differently.
    pub ambiguities: Vec<Fault>,
    /// The governing Service, if the input has it.
    pub service: Option<Value>,
    pub server: &'a Server,
    pub apply_mode: ApplyMode,
}

pub(super) struct Issue {
    pub fault: Fault,
    pub fix: Option<Fix>,
    /// In place of the rule's own, where the rule is less sure.
    pub severity: Option<Severity>,
}

/// A change at the fault's path that keeps the author's meaning.
pub(super) enum Fix {
    Set(Value),
    Remove,
    /// Make the scalar a string of the characters that were typed.
    Quote,
    /// Write the same value in the form that every reader agrees on.
    Respell,
}

impl Issue {
    pub fn new(fault: Fault, fix: Option<Fix>) -> Self {
        Self { fault, fix, severity: None }
    }
}

/// Issues that have no fix.
pub(super) fn unfixable(faults: impl IntoIterator<Item = Fault>) -> Vec<Issue> {
    faults.into_iter().map(|fault| Issue::new(fault, None)).collect()
}
