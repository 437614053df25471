//! What can go wrong with a change. An error puts data or every pod at risk, and stops a merge.

use super::{Current, Plan, Verdict};
use crate::data::{Fault, Severity, Value, listing};
use crate::k8s::deployers::{self, PULUMI_DELETION_POLICY};
use crate::k8s::{Id, StatefulSet, Strategy};

pub(super) const CLAIM_RENAMED: &str = "claim-renamed";
pub(super) const CLAIM_SHRINKS: &str = "claim-shrinks";
pub(super) const CLAIM_FIXED: &str = "claim-cannot-change";
const INVALID: &str = "invalid-manifest";
pub(super) const REASONS_TO_BLOCK: [&str; 4] = [CLAIM_RENAMED, CLAIM_SHRINKS, CLAIM_FIXED, INVALID];

pub struct Risk {
    /// Stable: annotations and other programs refer to it.
    pub id: &'static str,
    pub severity: Severity,
    pub message: String,
    /// The reason why it is accepted.
    pub acknowledged: Option<String>,
}

impl Risk {
    /// Whether the harm comes from the steps themselves, and not from a deployer left to itself.
    #[cfg(feature = "cluster")]
    pub fn stops_a_migration(&self) -> bool {
        let is_a_deployers = self.id == "force-replace" || self.id.starts_with("pulumi-");
        self.severity == Severity::Error && self.acknowledged.is_none() && !is_a_deployers
    }

    pub(super) fn error(id: &'static str, message: impl Into<String>) -> Self {
        Self { id, severity: Severity::Error, message: message.into(), acknowledged: None }
    }

    pub(super) fn warning(id: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(id, message) }
    }
}

pub(super) fn invalid(fault: &Fault) -> Risk {
    Risk::error(INVALID, format!("The server refuses the new manifest at {fault}"))
}

pub(super) fn conflict(fault: &Fault) -> Risk {
    Risk::error("field-conflict", format!("Server-side apply conflicts at {fault}"))
}

pub(super) fn renamed(old: &Id, new: &Id) -> Risk {
    Risk::error(
        "empty-disks",
        format!(
            "{new} looks like {old} under another name. PVCs are found by name and namespace, so its pods would \
         start on new, empty disks. Keep the old name, or copy the data first."
        ),
    )
}

pub(super) fn of_removal(old: &StatefulSet) -> Option<Risk> {
    (old.deletes_claims_when_deleted() && !old.claims().is_empty()).then(|| {
        Risk::error("removal-deletes-claims", "With `whenDeleted: Delete`, a plain delete or a prune destroys every PVC. The steps keep them.")
    })
}

pub(super) fn of_reconciler(old: &StatefulSet, new: &StatefulSet) -> Option<Risk> {
    let owners = old["metadata"]["ownerReferences"].items();
    let operator = owners.iter().find(|owner| owner["controller"] == Value::Bool(true));
    let operator = operator.map(|owner| {
        (format!("The operator of its {}", owner["kind"].text()), "stop that operator")
    });
    let gitops = || {
        deployers::reconciler(new)
            .or(deployers::reconciler(old))
            .map(|(name, pause)| (name.into(), pause))
    };
    let (name, pause) = operator.or_else(gitops)?;
    Some(Risk::warning(
        "pause-reconciler",
        format!(
            "{name} reconciles this StatefulSet and could undo the steps halfway. First {pause}."
        ),
    ))
}

pub(super) fn of_change(
    current: &Current,
    new: &StatefulSet,
    manifest: &Value,
    plan: &Plan,
) -> Vec<Risk> {
    let old = &current.set;
    let mut risks = scaling(current, new, manifest, plan.verdict);
    for force in deployers::forces(new).into_iter().filter(|force| force.always || !plan.applies) {
        risks.push(Risk::error("force-replace", format!(
            "{} will replace the StatefulSet because of {}, which deletes every pod at once{}. Remove that annotation.",
            force.deployer,
            force.annotation,
            if old.deletes_claims_when_deleted() { ", and with `whenDeleted: Delete` every PVC" } else { "" },
        )));
    }
    let is_pulumi = deployers::is_deployed_by_pulumi(old) || deployers::is_deployed_by_pulumi(new);
    if is_pulumi && plan.verdict >= Verdict::Recreate && !deployers::pulumi_orphans(old) {
        let (id, advice) = match deployers::pulumi_orphans(new) {
            true => (
                "pulumi-orphan-too-late",
                "is only on the new object, where it has no effect. Deploy it",
            ),
            false => ("pulumi-orphan-missing", "is missing. Deploy it"),
        };
        risks.push(Risk::error(id, format!(
            "Pulumi will replace the StatefulSet and delete every pod at once: `{PULUMI_DELETION_POLICY}: orphan` \
             {advice} on its own, one update earlier."
        )));
    }
    if !plan.actions.is_empty() {
        risks.extend(of_reconciler(old, new));
    }
    let releases = old.strategy() == Some(Strategy::OnDelete) || new.partition() < old.partition();
    if releases && new.strategy() == Some(Strategy::RollingUpdate) && current.observed.is_none() {
        risks.push(Risk::warning("pending-rollout", "Pods that were held on an older template now restart. `plan --live` knows whether there are any."));
    }
    risks
}

fn scaling(current: &Current, new: &StatefulSet, manifest: &Value, verdict: Verdict) -> Vec<Risk> {
    let old = &current.set;
    let mut risks = Vec::new();
    let omits_replicas = manifest["spec"]["replicas"].is_null();
    let destroys = new.deletes_claims_when_scaled() && !old.claims().is_empty();
    if omits_replicas && verdict == Verdict::Recreate {
        let loss = if destroys { " and delete the other PVCs" } else { "" };
        risks.push(Risk::warning("replicas-omitted", format!(
            "Created from the manifest alone, it would scale to 1{loss}. The steps carry the live count over."
        )));
    }
    let (Some(before), Some(after)) = (old.ordinals(), new.ordinals()) else { return risks };
    if omits_replicas && old.replicas() != new.replicas() {
        risks.push(Risk::warning("replicas-dropped", format!(
            "Without `replicas`, the apply scales it from {} to 1. Keep the field, or first hand it to the autoscaler.",
            before.end - before.start
        )));
    }
    let lost =
        (before.start..before.end.min(after.start)).chain(before.start.max(after.end)..before.end);
    let lost: Vec<i64> = lost.take(super::MOST_PODS as usize).collect();
    let name = old.id().name;
    if destroys && !lost.is_empty() {
        risks.push(Risk::error(
            "scale-down-deletes-claims",
            format!(
                "With `whenScaled: Delete`, scaling down destroys the PVCs of {}.",
                listing(lost.iter().map(|ordinal| format!("{name}-{ordinal}")))
            ),
        ));
    } else if destroys && current.ordinals().is_none() && !omits_replicas {
        risks.push(Risk::error("scale-down-deletes-claims", format!(
            "With `whenScaled: Delete`, the PVCs of any pods beyond the new count of {} are destroyed. `plan --live` knows whether there are any.",
            after.end - after.start
        )));
    }
    let gains_pods = !after.is_empty() && (after.start < before.start || after.end > before.end);
    if before.start != after.start && !lost.is_empty() && gains_pods && !old.claims().is_empty() {
        risks.push(Risk::error("empty-disks", "With another `ordinals.start`, pods stop and others start under new names, on new, empty disks."));
    }
    risks
}
