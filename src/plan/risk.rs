//! What can go wrong with a change, and what each risk stops.

use crate::data::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    InvalidManifest,
    OperatorRefuses,
    ClaimRenamed,
    ClaimShrinks,
    ClaimCannotChange,
    EmptyDisks,
    ScaleDownDeletesClaims,
    RemovalDeletesClaims,
    ClaimTerminating,
    ClaimCannotBind,
    FieldConflict,
    PodsUnready,
    Unschedulable,
    QuotaExceeded,
    HeldByFinalizer,
    HoldLost,
    ConfigMissing,
    BudgetsOverlap,
    /// By a dry run. A policy may refuse the user a pod that it lets the controller create.
    PodRefused,
    DriverRefuses,
    ForceReplace,
    /// A forced replace that takes the PVCs with it.
    ForceDestroys,
    PulumiOrphanMissing,
    PulumiOrphanTooLate,
    ReplicasDropped,
    ReplicasOmitted,
    PauseReconciler,
    ClaimLeftBehind,
    PendingRollout,
    HoldOverridden,
    OldSubdomain,
    PodsRelabelled,
    TemplateDeferred,
    BudgetBlocks,
    BudgetIgnored,
    UnfinishedMigration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// There is no safe way, whatever is acknowledged.
    Blocks,
    /// Once acknowledged, the template changes and the PVCs stay as they are.
    BlocksUnlessAcknowledged,
    /// The steps themselves would do the harm.
    StopsARun,
    /// A deployer that is left to itself would do the harm, and a run is the way around it.
    FailsTheGate,
    Warns,
}

impl Risk {
    /// The ids are stable: annotations and other programs refer to them.
    fn properties(self) -> (&'static str, Effect) {
        use Effect::{Blocks, BlocksUnlessAcknowledged, FailsTheGate, StopsARun, Warns};
        match self {
            Self::InvalidManifest => ("invalid-manifest", Blocks),
            Self::OperatorRefuses => ("operator-refuses", Blocks),
            Self::ClaimRenamed => ("claim-renamed", Blocks),
            Self::ClaimShrinks => ("claim-shrinks", BlocksUnlessAcknowledged),
            Self::ClaimCannotChange => ("claim-cannot-change", BlocksUnlessAcknowledged),
            Self::EmptyDisks => ("empty-disks", StopsARun),
            Self::ScaleDownDeletesClaims => ("scale-down-deletes-claims", StopsARun),
            Self::RemovalDeletesClaims => ("removal-deletes-claims", FailsTheGate),
            Self::ClaimTerminating => ("claim-terminating", StopsARun),
            Self::ClaimCannotBind => ("claim-cannot-bind", StopsARun),
            Self::FieldConflict => ("field-conflict", StopsARun),
            Self::PodsUnready => ("pods-unready", StopsARun),
            Self::Unschedulable => ("unschedulable", StopsARun),
            Self::QuotaExceeded => ("quota-exceeded", StopsARun),
            Self::HeldByFinalizer => ("held-by-finalizer", StopsARun),
            Self::HoldLost => ("hold-lost", StopsARun),
            Self::ConfigMissing => ("config-missing", StopsARun),
            Self::BudgetsOverlap => ("budgets-overlap", StopsARun),
            Self::PodRefused => ("pod-refused", StopsARun),
            Self::DriverRefuses => ("driver-refuses", StopsARun),
            Self::ForceReplace => ("force-replace", FailsTheGate),
            Self::ForceDestroys => ("force-replace", StopsARun),
            Self::PulumiOrphanMissing => ("pulumi-orphan-missing", FailsTheGate),
            Self::PulumiOrphanTooLate => ("pulumi-orphan-too-late", FailsTheGate),
            Self::ReplicasDropped => ("replicas-dropped", Warns),
            Self::ReplicasOmitted => ("replicas-omitted", Warns),
            Self::PauseReconciler => ("pause-reconciler", Warns),
            Self::ClaimLeftBehind => ("claim-left-behind", Warns),
            Self::PendingRollout => ("pending-rollout", Warns),
            Self::HoldOverridden => ("hold-overridden", Warns),
            Self::OldSubdomain => ("old-subdomain", Warns),
            Self::PodsRelabelled => ("pods-relabelled", Warns),
            Self::TemplateDeferred => ("template-deferred", Warns),
            Self::BudgetBlocks => ("budget-blocks", Warns),
            Self::BudgetIgnored => ("budget-ignored", Warns),
            Self::UnfinishedMigration => ("unfinished-migration", Warns),
        }
    }

    pub fn id(self) -> &'static str {
        self.properties().0
    }

    fn effect(self) -> Effect {
        self.properties().1
    }

    pub fn severity(self) -> Severity {
        if self.effect() == Effect::Warns { Severity::Warning } else { Severity::Error }
    }

    pub(super) fn because(self, message: impl Into<String>) -> Concern {
        Concern { risk: self, message: message.into(), acknowledged: None }
    }
}

/// A risk, as one change runs it.
#[derive(Clone)]
pub struct Concern {
    pub risk: Risk,
    pub message: String,
    /// The reason why it is accepted.
    pub acknowledged: Option<String>,
}

impl Concern {
    pub(super) fn blocks(&self) -> bool {
        self.risk.effect() == Effect::Blocks
            || (self.can_be_waived() && self.acknowledged.is_none())
    }

    pub(super) fn can_be_waived(&self) -> bool {
        self.risk.effect() == Effect::BlocksUnlessAcknowledged
    }

    /// One that blocks is accepted with the verdict, and not on its own.
    pub(super) fn fails_the_gate(&self) -> bool {
        matches!(self.risk.effect(), Effect::StopsARun | Effect::FailsTheGate)
            && self.acknowledged.is_none()
    }

    pub fn stops_a_run(&self) -> bool {
        self.risk.effect() == Effect::StopsARun && self.acknowledged.is_none()
    }
}
