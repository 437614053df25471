//! Which pods the controller restarts, and together with which.

use super::{Action, Current, MOST_PODS, Plan};
use crate::data::Value;
use crate::k8s::validate::spec::percentage;
use crate::k8s::{StatefulSet, Strategy};

pub(super) fn of_rollout(
    current: &Current,
    new: &StatefulSet,
    template_changes: bool,
) -> Vec<Vec<i64>> {
    // A placeholder counts as one pod, which still shows that there is a rollout.
    let range = |set: &StatefulSet| {
        set.ordinals().unwrap_or(set.first_ordinal()..set.first_ordinal().saturating_add(1))
    };
    let (before, after) = (range(&current.set), range(new));
    // The partition counts pods from the first ordinal, and pods that a scale-up adds start new.
    let lowest = before.start.max(after.start.saturating_add(new.partition()));
    let is_outdated = |ordinal: &i64| {
        template_changes
            || current.observed.as_ref().is_some_and(|observed| observed.outdated.contains(ordinal))
    };
    let pods = (lowest..before.end.min(after.end)).rev().take(MOST_PODS as usize);
    let pods: Vec<i64> = pods.filter(is_outdated).collect();
    let together = match new.strategy() {
        Some(Strategy::OnDelete) => return Vec::new(),
        Some(Strategy::Recreate) => pods.len(),
        Some(Strategy::RollingUpdate) | None => usize::try_from(budget(new)).unwrap_or(1),
    };
    pods.chunks(together.max(1)).map(<[i64]>::to_vec).collect()
}

/// How many pods may be down at once. A percentage rounds down, whatever the API comment says.
fn budget(set: &StatefulSet) -> i64 {
    let budget = &set.rolling_update()["maxUnavailable"];
    let share = || Some(percentage(budget.text())?.saturating_mul(set.replicas()?) / 100);
    budget.as_int().or_else(share).unwrap_or(1)
}

/// What the waves alone do not say.
pub(super) fn notes(
    current: &Current,
    new: &StatefulSet,
    manifest: &Value,
    template_changes: bool,
    plan: &Plan,
) -> Vec<String> {
    let mut notes = Vec::new();
    let restarts_by_hand =
        plan.actions.iter().any(|action| matches!(action, Action::Restart { .. }));
    if template_changes && !restarts_by_hand {
        if new.strategy() == Some(Strategy::OnDelete) {
            notes.push("Under OnDelete, no pod restarts until it is deleted.".into());
        } else if new.partition() > 0 {
            notes.push(format!(
                "The partition keeps the lowest {} pods on the old template.",
                new.partition()
            ));
        }
        let stated = &manifest["spec"]["updateStrategy"]["rollingUpdate"]["maxUnavailable"];
        if !stated.is_null() && new.rolling_update()["maxUnavailable"].is_null() {
            notes.push(
                "This Kubernetes version drops maxUnavailable, so pods restart one at a time."
                    .into(),
            );
        }
    }
    if !plan.waves.is_empty() && current.ordinals().is_none() {
        notes.push("The old manifest gives no replica count, so the waves assume one pod. `plan --live` knows the real count.".into());
    }
    notes
}
