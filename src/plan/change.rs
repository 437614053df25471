//! The verdict on one StatefulSet, and the actions in their one correct order.

use std::collections::BTreeMap;

use super::claims::ClaimChanges;
use super::risks::{self, Risk};
use super::{Action, Current, Plan, Settings, Verdict, waves};
use crate::data::{Fault, FieldPath, Value};
use crate::k8s::{self, ApplyMode, StatefulSet, Strategy, validate};
use crate::strategy::rolling_update_path;

pub fn plan_creation(manifest: &Value, settings: &Settings) -> Plan {
    let new = StatefulSet::stored(manifest, &settings.server);
    let mut plan = Plan::new(new.id(), Verdict::Create);
    refuse(
        &mut plan,
        validate::refusals(manifest, &new, None, &settings.server, settings.apply_mode),
    );
    plan
}

fn refuse(plan: &mut Plan, refusals: Vec<Fault>) {
    const MOST_SHOWN: usize = 20;
    if !refusals.is_empty() {
        (plan.verdict, plan.applies) = (Verdict::Blocked, false);
        plan.risks.extend(refusals.iter().take(MOST_SHOWN).map(risks::invalid));
    }
}

pub(super) fn plan_removal(current: &Current) -> Plan {
    let old = &current.set;
    let mut plan = Plan::new(old.id(), Verdict::Delete);
    // With a name that the server refuses, it never existed.
    if validate::metadata::name(old).is_empty() {
        plan.actions = removal(current, old.deletes_claims_when_deleted());
    }
    plan.risks.extend(risks::of_removal(old));
    plan.risks.extend(risks::of_reconciler(old, old));
    plan
}

/// Ordered termination, and then the delete.
pub fn removal(current: &Current, orphan: bool) -> Vec<Action> {
    let ordinals = current.ordinals().map(|all| all.into_iter().rev().collect());
    let retain = current.set.deletes_claims_when_scaled().then_some(Action::RetainWhenScaled);
    let last = [Action::Terminate { ordinals }, Action::Delete { orphan }];
    check_replicas(current).into_iter().chain(retain).chain(last).collect()
}

fn check_replicas(current: &Current) -> Option<Action> {
    let replicas = current.set.replicas()?;
    (current.observed.is_none() && current.ordinals().is_some())
        .then_some(Action::CheckReplicas { replicas })
}

/// The plan, and the object that it ends with.
pub fn plan_change(current: &Current, manifest: &Value, settings: &Settings) -> (Plan, Value) {
    let (old, server) = (&current.set, &settings.server);
    let mut applied = k8s::apply(old, &current.applied, manifest, settings.apply_mode);
    let is_stuck = Strategy::forbids_rolling_update(&applied["spec"]["updateStrategy"])
        && !applied.at(&rolling_update_path()).is_null()
        && manifest.at(&rolling_update_path()).is_null();
    if is_stuck {
        applied.remove_at(&rolling_update_path());
    }
    let mut new = StatefulSet::stored(&applied, server);
    let mut changes = k8s::changes(old, &new);
    let recreates = changes.iter().any(|change| k8s::is_immutable(&change.path, server));
    if recreates && manifest["spec"]["replicas"].is_null() && old.replicas() != new.replicas() {
        // The steps carry the live count over.
        applied.entry("spec").set("replicas", &old.spec()["replicas"]);
        new = StatefulSet::stored(&applied, server);
        changes = k8s::changes(old, &new);
    }

    let mut plan = Plan::new(new.id(), Verdict::Update);
    let template_changes = changes.iter().any(|change| change.path.is_under("spec.template"));
    let conflicts = current.observed.iter().flat_map(|observed| &observed.conflicts);
    plan.risks.extend(conflicts.map(risks::conflict));
    let force = !plan.risks.is_empty();
    plan.applies = !recreates && !is_stuck && !force;
    plan.waves = waves::of_rollout(current, &new, template_changes);
    let rolls = !plan.waves.is_empty();
    plan.verdict = if recreates {
        recreate(&mut plan, current, &new, manifest, template_changes);
        Verdict::Recreate
    } else if is_stuck {
        prepare(&mut plan, old, &new, settings.apply_mode);
        plan.actions.push(Action::Apply { force });
        Verdict::Prepare
    } else if force {
        plan.actions.push(Action::Apply { force });
        Verdict::Prepare
    } else if changes.is_empty() {
        Verdict::Unchanged
    } else if rolls {
        Verdict::Rollout
    } else {
        Verdict::Update
    };
    let predecessor = Some(old).filter(|_| !recreates);
    refuse(&mut plan, validate::refusals(manifest, &new, predecessor, server, settings.apply_mode));

    if plan.risks.iter().any(|risk| risks::REASONS_TO_BLOCK.contains(&risk.id)) {
        plan.verdict = Verdict::Blocked;
        (plan.actions, plan.waves, plan.notes) = Default::default();
    } else if plan.verdict == Verdict::Unchanged {
        plan.waves.clear();
    } else {
        let notes = waves::notes(current, &new, manifest, template_changes, &plan);
        plan.notes.extend(notes);
    }
    if plan.verdict != Verdict::Unchanged {
        let more = risks::of_change(current, &new, manifest, &plan);
        plan.risks.extend(more);
    }
    let marked =
        changes.into_iter().map(|change| (k8s::is_immutable(&change.path, server), change));
    plan.changes = marked.map(|(immutable, change)| (change, immutable)).collect();
    (plan, applied)
}

fn prepare(plan: &mut Plan, old: &StatefulSet, new: &StatefulSet, mode: ApplyMode) {
    // Clearing a partition while the type is still RollingUpdate would release the held pods.
    let switch_to =
        (old.partition() > 0).then(|| new.spec()["updateStrategy"]["type"].text().into());
    plan.actions = vec![Action::ClearRollingUpdate { switch_to }];
    plan.notes.push(match mode {
        ApplyMode::Client => "The live object holds a `rollingUpdate` that the manifest never stated. Add \
            `rollingUpdate: null` to the manifest (`stskit lint --fix` does), and a plain apply works."
            .into(),
        ApplyMode::Server => "The live object holds a `rollingUpdate` that this apply cannot remove, with or \
            without a null."
            .into(),
    });
}

fn recreate(
    plan: &mut Plan,
    current: &Current,
    new: &StatefulSet,
    manifest: &Value,
    template_changes: bool,
) {
    let old = &current.set;
    let claims = ClaimChanges::between(current, new);
    plan.risks.extend(claims.risks);
    plan.notes.extend(claims.notes);

    let survivors = current.ordinals().map(|all| {
        let stays = |ordinal: &i64| new.ordinals().is_none_or(|range| range.contains(ordinal));
        all.into_iter().filter(stays).collect::<Vec<_>>()
    });
    let moves_service = old.spec()["serviceName"] != new.spec()["serviceName"];
    let restart = if claims.adds {
        plan.notes.push(
            "Until its pods have the new claim, the controller reports ready but replaces no missing pod. \
             So they go lowest ordinal first."
                .into(),
        );
        Some(Action::Restart { ordinals: survivors.clone(), lowest_first: true })
    } else if moves_service && !template_changes && plan.waves.is_empty() {
        plan.notes.push("A pod keeps its old subdomain until it restarts.".into());
        let ordinals = survivors.clone().map(|all| all.into_iter().rev().collect());
        Some(Action::Restart { ordinals, lowest_first: false })
    } else {
        None
    };
    let holds_pods = new.strategy() == Some(Strategy::OnDelete) || new.partition() > 0;
    if holds_pods && restart.is_some() {
        plan.risks.push(Risk::warning("hold-overridden", "The steps restart every pod on the new template, although a partition or OnDelete would hold them back."));
    } else if holds_pods && moves_service {
        plan.risks.push(Risk::warning("old-subdomain", "Pods that the rollout holds back keep the old Service's subdomain until they are deleted."));
    }

    let labels = relabelling(old, new);
    if labels.keys().any(|key| old.pod_labels().get(key).is_some()) {
        plan.risks.push(Risk::warning("pods-relabelled", "The steps change labels of running pods. A Service that selects the old values loses them at once."));
    }
    let omits_replicas = manifest["spec"]["replicas"].is_null();
    let mut carried = Value::Null;
    if omits_replicas && current.ordinals().is_some() {
        carried.put(&FieldPath::of("spec.replicas"), old.spec()["replicas"].clone());
    }
    // Without the one from `kubectl rollout restart`, say, every pod would restart.
    let annotations = FieldPath::of("spec.template.metadata.annotations");
    for (key, value) in new.at(&annotations).entries() {
        if manifest.at(&annotations).get(key).is_none() {
            carried.put(&annotations.key(key), value.clone());
        }
    }

    let actions = &mut plan.actions;
    actions.extend(check_replicas(current));
    actions.extend(restart.as_ref().map(|_| Action::CheckReady { ordinals: survivors }));
    actions.extend(claims.growths.iter().cloned().map(Action::CheckGrowth));
    actions.extend(claims.growths.iter().cloned().map(Action::Grow));
    let reads_replicas = omits_replicas && current.ordinals().is_none();
    actions.push(Action::Recreate {
        ordinals: current.ordinals(),
        labels,
        carried,
        reads_replicas,
    });
    if let Some(Action::Restart { ordinals, .. }) = &restart {
        let assumed = || old.ordinals().into_iter().flatten().take(1).collect();
        plan.waves =
            ordinals.clone().unwrap_or_else(assumed).into_iter().map(|one| vec![one]).collect();
    } else if !plan.waves.is_empty() && new.strategy() == Some(Strategy::RollingUpdate) {
        actions.push(Action::AwaitRollout);
    }
    actions.extend(restart);
    actions.extend(claims.growths.into_iter().map(Action::AwaitGrowth));
}

/// The labels that the running pods need for the new selector to adopt them.
fn relabelling(old: &StatefulSet, new: &StatefulSet) -> BTreeMap<String, Option<String>> {
    let unmet = new.selector().unmet(old.pod_labels());
    unmet.keys().map(|key| (key.into(), new.pod_labels().get(key).map(Value::bare))).collect()
}
