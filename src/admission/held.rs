//! Which fields of an apply must wait. Kubernetes acts on what is stored meanwhile, so fields that
//! act together wait together: a part of them would be a spec that nobody wrote or checked.

use std::collections::BTreeSet;

use crate::data::{Text, Value};
use crate::k8s::{self, Server, StatefulSet};
use crate::reconcile::Observed;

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
