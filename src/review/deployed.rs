//! What the settings of a root mean for a StatefulSet that it deploys.

use super::root::{Deployer, Root};
use crate::data::Value;
use crate::k8s::deployers;
use crate::plan::Plan;
use crate::plan::Risk;
use crate::plan::Verdict;
use crate::plan::replaced;

/// `old` is the StatefulSet before the change, and the roots are those that hold it on each side.
pub(super) fn revise(plan: &mut Plan, old: &Value, before: Option<&Root>, after: Option<&Root>) {
    match (before, after) {
        (Some(root), None) if plan.verdict == Verdict::Delete => removed(plan, old, root),
        (Some(before), Some(after)) => moved(plan, old, before, after),
        _ => {}
    }
    let Some(root) = after.or(before).filter(|_| plan.verdict != Verdict::Unchanged) else {
        return;
    };
    let Root { name, policy, .. } = root;
    if let Some(force) = policy.force.filter(|force| force.always || !plan.applies)
        && !plan.changes.is_empty()
    {
        let (risk, loss) = replaced(old);
        plan.risks.push(risk.because(format!(
            "{name} has `{}`, so it may replace the StatefulSet, which deletes every pod at once{loss}. \
             Turn that off first.",
            force.setting
        )));
    }
    let pause = match policy.deployer {
        Some(Deployer::FluxKustomize) => Some(deployers::PAUSE_FLUX_KUSTOMIZE),
        Some(Deployer::FluxHelm) => Some(deployers::PAUSE_FLUX_HELM),
        Some(Deployer::Argo) => Some(deployers::PAUSE_ARGO),
        Some(Deployer::Helm) | None => None,
    };
    if policy.is_suspended {
        plan.risks.retain(|concern| concern.risk != Risk::PauseReconciler);
        plan.risks.push(
            Risk::Suspended.because(format!(
                "{name} is suspended, so nothing is applied until it is resumed."
            )),
        );
    } else if let Some(pause) = pause.filter(|_| plan.work.is_some())
        && plan.risks.iter().all(|concern| concern.risk != Risk::PauseReconciler)
    {
        plan.risks.push(
            Risk::PauseReconciler
                .because(format!("{name} could undo the steps halfway. First {pause}.")),
        );
    }
    plan.notes.extend(root.unknowns.iter().map(Into::into));
}

fn removed(plan: &mut Plan, old: &Value, root: &Root) {
    if !root.deletes(old) {
        *plan = Plan::new(plan.id.clone(), Verdict::Unchanged);
        plan.risks.push(Risk::LeftRunning.because(format!(
            "{} no longer deploys it, but does not delete it either. It keeps running.",
            root.name
        )));
    }
}

fn moved(plan: &mut Plan, old: &Value, before: &Root, after: &Root) {
    let is_declared = |root: &Root| root.policy.deployer.is_some_and(|it| it != Deployer::Helm);
    if !is_declared(before) || !is_declared(after) {
        return;
    }
    let (replacement, loss) = replaced(old);
    let cluster = |root: &Root| {
        if root.cluster.is_empty() {
            "its deployer's own cluster".into()
        } else {
            format!("`{}`", root.cluster)
        }
    };
    let direct = (before.name != after.name && before.deletes(old)).then_some(&before.name);
    let mut parts = before.installation.iter().zip(&after.installation);
    if before.cluster != after.cluster {
        plan.risks.push(Risk::EmptyDisks.because(format!(
            "It moves from {} to {}. If that is another cluster, its pods start there on new, empty disks.",
            cluster(before),
            cluster(after)
        )));
    } else if let Some(pruner) = direct.or(before.pruned_by.as_ref()) {
        plan.risks.push(Risk::ChangesHands.because(format!(
            "{pruner} lets go of it, and may prune it before another root has taken it over. That deletes every \
             pod at once{loss}. Turn pruning off, one change earlier."
        )));
    } else if let Some(((what, _), _)) = parts.find(|(old, new)| old != new) {
        plan.risks.push(replacement.because(format!(
            "With another {what}, Flux uninstalls the release and installs it again, which deletes every pod at \
             once{loss}. Keep the old one."
        )));
    }
}
