//! Plan: what a change does to a running StatefulSet, and the steps that make it safely.

mod acknowledge;
mod action;
mod change;
mod claims;
mod commands;
mod pairing;
mod risks;
mod shell;
mod waves;

use std::collections::{BTreeMap, BTreeSet};

pub use action::Action;
pub use commands::{Step, Target};
pub use pairing::{Side, compare};
pub use risks::Risk;
#[cfg(feature = "cluster")]
pub use {action::Growth, change::plan_change, change::plan_creation, change::removal};

use crate::data::{Change, Fault, Severity, Text, Value};
use crate::k8s::{ApplyMode, Id, Server, StatefulSet};

/// No StatefulSet is this large. Beyond it, pods are not listed one by one.
const MOST_PODS: i64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unchanged,
    Create,
    Update,
    Rollout,
    Prepare,
    Recreate,
    Delete,
    Blocked,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Create => "create",
            Self::Update => "update",
            Self::Rollout => "rollout",
            Self::Prepare => "prepare",
            Self::Recreate => "recreate",
            Self::Delete => "delete",
            Self::Blocked => "blocked",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Unchanged => "nothing changes",
            Self::Create => "it is new, and a plain apply creates it",
            Self::Update => "a plain apply works, and no pod restarts",
            Self::Rollout => "a plain apply works, and pods restart",
            Self::Prepare => "a plain apply is refused until one step is taken",
            Self::Recreate => {
                "a plain apply is refused; it must be deleted without its pods and created again"
            }
            Self::Delete => "it is removed; a plain delete stops all its pods at once",
            Self::Blocked => "there is no safe way to make this change",
        }
    }

    pub fn needs_more_than_an_apply(self) -> bool {
        self >= Self::Prepare
    }
}

#[derive(Clone, Default)]
pub struct Settings {
    pub server: Server,
    pub apply_mode: ApplyMode,
    /// Verdicts and risks that are accepted for every StatefulSet.
    pub acknowledged: Vec<String>,
}

/// The StatefulSet that a change starts from.
pub struct Current {
    pub set: StatefulSet,
    /// What its deployer last applied.
    pub applied: Value,
    /// `None` in an offline plan.
    pub observed: Option<Observed>,
}

/// What only the cluster can tell.
#[derive(Default)]
pub struct Observed {
    /// By claim and ordinal, those of scaled-down ordinals included.
    pub pvcs: BTreeMap<(Text, i64), Value>,
    /// The pods that are not on the latest revision.
    pub outdated: BTreeSet<i64>,
    /// The fields that the apply changes and another manager owns.
    pub conflicts: Vec<Fault>,
}

impl Current {
    /// The ordinals of the pods, unless the manifest leaves the count to someone else.
    fn ordinals(&self) -> Option<Vec<i64>> {
        let is_stated = self.observed.is_some() || !self.applied["spec"]["replicas"].is_null();
        let ordinals = self.set.ordinals().filter(|range| range.end - range.start <= MOST_PODS);
        ordinals.filter(|_| is_stated).map(Vec::from_iter)
    }
}

pub struct Plan {
    pub id: Id,
    pub file: Text,
    pub verdict: Verdict,
    /// Whether the API server accepts a plain apply.
    pub applies: bool,
    /// Each with whether its field is immutable.
    pub changes: Vec<(Change, bool)>,
    /// The ordinals of the pods that restart together, in order.
    pub waves: Vec<Vec<i64>>,
    pub risks: Vec<Risk>,
    pub notes: Vec<String>,
    pub actions: Vec<Action>,
    /// The actions as commands.
    pub steps: Vec<Step>,
    /// The reason why the verdict is accepted.
    pub acknowledged: Option<String>,
}

impl Plan {
    fn new(id: Id, verdict: Verdict) -> Self {
        Self {
            id,
            file: Text::default(),
            verdict,
            applies: true,
            changes: Vec::new(),
            waves: Vec::new(),
            risks: Vec::new(),
            notes: Vec::new(),
            actions: Vec::new(),
            steps: Vec::new(),
            acknowledged: None,
        }
    }

    /// The verdict and the risks that stop a merge until they are acknowledged.
    pub fn objections(&self) -> Vec<&'static str> {
        let is_open = self.verdict.needs_more_than_an_apply() && self.acknowledged.is_none();
        let risks = self
            .risks
            .iter()
            .filter(|risk| risk.severity == Severity::Error && risk.acknowledged.is_none());
        // Acknowledging `blocked` accepts the reasons for it.
        let risks = risks.map(|risk| risk.id).filter(|id| !risks::REASONS_TO_BLOCK.contains(id));
        let mut all: Vec<_> =
            is_open.then(|| self.verdict.name()).into_iter().chain(risks).collect();
        all.dedup();
        all
    }

    /// Takes in the acknowledgements of `new` and writes the actions out as commands.
    pub fn finish(
        mut self,
        old: &Value,
        new: &Value,
        target: &Target<'_>,
        settings: &Settings,
    ) -> Self {
        acknowledge::apply(&mut self, old, new, &settings.acknowledged);
        let deletes =
            old["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
        self.steps = match self.verdict == Verdict::Recreate && deletes {
            true => vec![target.migrate()],
            false => commands::steps(&self.actions, target),
        };
        self
    }
}
