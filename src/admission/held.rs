//! Which fields of an apply must wait. Kubernetes acts on what is stored meanwhile, so fields that
//! act together wait together: a part of them would be a spec that nobody wrote or checked.

use std::collections::BTreeSet;

use crate::data::{Text, Value, listing};
use crate::k8s::{self, LiveSet, Server, StatefulSet, managed};
use crate::reconcile::{Observed, pods};

pub(super) const COUNT: &str = "replicas";
/// Which pods there are.
pub(super) const MEMBERS: [&str; 2] = [COUNT, "ordinals"];
/// What the pods are rolled to, and how.
pub(super) const ROLLOUT: [&str; 3] = ["template", "updateStrategy", "minReadySeconds"];

/// The keys of the spec in which `new` must stay as `old` for now. Empty if the server takes it.
pub(super) fn held_fields(
    old: &Value,
    new: &Value,
    server: &Server,
    observed: Option<&Observed>,
) -> Vec<Text> {
    if old["spec"] == new["spec"] {
        return Vec::new();
    }
    let (old, new) = (StatefulSet::stored(old, server), StatefulSet::stored(new, server));
    let mut changes = k8s::changes(&old, &new);
    changes.retain(|change| k8s::is_immutable(&change.path, server));
    let keys = old.spec().entries().keys().chain(new.spec().entries().keys());
    let is_changed =
        |key: &&Text| changes.iter().any(|change| change.path.is_under(&format!("spec.{key}")));
    let mut keys: BTreeSet<Text> = keys.filter(is_changed).cloned().collect();
    if keys.is_empty() {
        return Vec::new();
    }
    // A new template may not suit the old claims or selector, and pods should restart only once.
    let claims = |set: &StatefulSet| -> Vec<_> {
        set.claim_templates().map(|claim| (Text::from(claim.name()), claim.terms())).collect()
    };
    let is_entwined =
        keys.contains("selector") || keys.contains("serviceName") || claims(&old) != claims(&new);
    let changed = |group: &[&str]| -> Vec<Text> {
        let changed = group.iter().filter(|key| old.spec()[key] != new.spec()[key]);
        changed.map(|key| Text::from(*key)).collect()
    };
    // Pods would come with the old claims, and go by the old policy with the PVCs of the old claims.
    // But one that is being scaled away, and is wanted again, cannot wait.
    let mut pods = observed.iter().flat_map(|observed| observed.pods.keys());
    let members = match pods.any(|n| !old.wants(*n) && new.wants(*n)) {
        true => Vec::new(),
        false => changed(&MEMBERS),
    };
    if !members.is_empty() || (is_entwined && old.template() != new.template()) {
        keys.extend(changed(&ROLLOUT));
    }
    keys.extend(members);
    Vec::from_iter(keys)
}

pub(super) fn named(fields: &[Text]) -> String {
    listing(fields.iter().map(|key| format!("spec.{key}")))
}

/// Waiting is harmless while the pods are at rest. Otherwise they move by what is `stored`.
pub(super) fn refuse_harm(
    held: &[Text],
    [stored, wanted]: [StatefulSet; 2],
    observed: &Observed,
) -> Result<(), String> {
    // A run of the controller's own guards the PVCs, and must always give way to a correction.
    let Some(live) = observed.live.as_ref().filter(|_| observed.record().is_none()) else {
        return Ok(());
    };
    let holds_the_rollout = held.iter().any(|key| ROLLOUT.contains(&key.as_str()));
    let removed = stored.claim_templates().find(|claim| wanted.claim(claim.name()).is_none());
    let destroys = stored.retention().deletes_when_scaled
        && observed.pods.keys().any(|ordinal| !stored.wants(*ordinal));
    let harm = match removed {
        Some(claim) if destroys => format!(
            "`whenScaled: Delete` would destroy the PVCs of `{}` too, for the pods that are being scaled away. \
             Apply it again when they are gone, or with `whenScaled: Retain`.",
            claim.name()
        ),
        _ if holds_the_rollout && spreads_its_template(live, &stored, observed) => {
            "pods would go on to start by the earlier template and strategy. Apply it again when the rollout \
             is done. To stop or mend that, apply the pod template, the strategy and the count alone first."
                .into()
        }
        _ => return Ok(()),
    };
    Err(format!("It changes {}, which must wait, and meanwhile {harm}", named(held)))
}

/// Whether a template that not every pod runs yet would reach another, by a roll or as a new pod.
fn spreads_its_template(live: &LiveSet, stored: &StatefulSet, observed: &Observed) -> bool {
    let is_rolled = managed::rolls(&live.meta) || observed.rolling.is_some();
    let gains_pods = stored.ordinals() != live.set.ordinals();
    let mut outdated =
        pods::running(observed).filter(|(_, pod)| pod.revision != live.status.update_revision);
    outdated.any(|(n, _)| gains_pods || live.set.rolls(n) || (is_rolled && !live.set.holds(n)))
}
