//! Which fields of an apply wait for the controller, and when they cannot. Kubernetes acts on what
//! is stored meanwhile, which is a spec that nobody wrote. So fields that act together wait
//! together, and where that is not enough, the apply is denied.

use std::collections::BTreeSet;

use crate::data::{Text, listing};
use crate::k8s::{self, LiveSet, Server, StatefulSet, managed};
use crate::reconcile::{Observed, guard, pods};

pub const COUNT: &str = "replicas";
/// What the pods are rolled to, and how.
pub const ROLLOUT: [&str; 3] = ["template", "updateStrategy", "minReadySeconds"];

/// The keys of the spec in which `new` must stay as `old` for now. Empty if the server takes it.
pub fn fields(
    [old, new]: [&StatefulSet; 2],
    server: &Server,
    observed: Option<&Observed>,
) -> Vec<Text> {
    let mut changes = k8s::changes(old, new);
    changes.retain(|change| k8s::is_immutable(&change.path, server));
    let keys = old.spec().entries().keys().chain(new.spec().entries().keys());
    let is_changed =
        |key: &&Text| changes.iter().any(|change| change.path.starts_with(["spec", key]));
    let mut keys: BTreeSet<Text> = keys.filter(is_changed).cloned().collect();
    if keys.is_empty() {
        return Vec::new();
    }
    // A rollout may not suit the old claims or selector, and pods should restart only once.
    // Nor should they roll past an unready pod, as only `Parallel` lets them.
    let claims = |set: &StatefulSet| -> Vec<_> {
        set.claim_templates().map(|claim| (Text::from(claim.name()), claim.terms())).collect()
    };
    let is_entwined = keys.contains("selector")
        || keys.contains("serviceName")
        || claims(old) != claims(new)
        || (old.is_parallel() && !new.is_parallel());
    // Pods would come with the old claims, and go by the old policy with the PVCs of the old claims.
    // But one that is being scaled away, and is wanted again, cannot wait.
    let mut pods = observed.iter().flat_map(|observed| observed.pods.keys());
    let holds_count =
        old.spec()[COUNT] != new.spec()[COUNT] && !pods.any(|n| !old.wants(*n) && new.wants(*n));
    if holds_count || is_entwined {
        let changed = ROLLOUT.iter().filter(|key| old.spec()[key] != new.spec()[key]);
        keys.extend(changed.map(|key| Text::from(*key)));
    }
    keys.extend(holds_count.then(|| COUNT.into()));
    Vec::from_iter(keys)
}

pub fn named(fields: &[Text]) -> String {
    listing(fields.iter().map(|key| format!("spec.{key}")))
}

/// A write that leaves a change waiting.
pub struct Held<'a> {
    pub fields: &'a [Text],
    /// What was stored before the write.
    pub old: &'a StatefulSet,
    /// What it is to be once nothing waits.
    pub wanted: &'a StatefulSet,
}

impl Held<'_> {
    /// Why it cannot wait, and the way out. Without `observed`, the pods count as at rest.
    pub fn harm(&self, observed: Option<&Observed>) -> Option<String> {
        let harm = self.of_new_ordinals().or_else(|| self.of_a_new_policy());
        let harm = harm.or_else(|| self.of_moving_pods(observed?))?;
        Some(format!("The change to {} must wait, and meanwhile {harm}", named(self.fields)))
    }

    /// The same for a write that takes the place of a change to `fields`. What it keeps of that
    /// was committed under the earlier policy.
    pub fn harm_of_overtaking(&self) -> Option<String> {
        let harm = self.of_a_new_policy()?;
        Some(format!("The change to {} is still pending, so {harm}", named(self.fields)))
    }

    fn holds(&self, key: &str) -> bool {
        self.fields.iter().any(|field| field == key)
    }

    fn removed_claim(&self) -> Option<&str> {
        let mut names = self.old.claim_templates().map(|claim| claim.name());
        names.find(|name| self.wanted.claim(name).is_none())
    }

    /// A scale passes no webhook, and so must be safe at any moment.
    fn of_new_ordinals(&self) -> Option<String> {
        (self.old.first_ordinal() != self.wanted.first_ordinal()).then(|| {
            "a scale could end pods that the new spec.ordinals keeps. Change spec.ordinals on its own, \
             before or after."
                .into()
        })
    }

    /// The PVCs that the change leaves behind must not come under a policy that destroys them.
    fn of_a_new_policy(&self) -> Option<String> {
        let Self { old, wanted, .. } = self;
        if !wanted.retention().exceeds(old.retention()) {
            return None;
        }
        let is_lowered = self.holds(COUNT) && wanted.replicas() < old.replicas();
        match self.removed_claim() {
            Some(claim) => Some(policy_reaches(&format!("`{claim}`"))),
            None => is_lowered.then(|| policy_reaches("the pods that are yet to go")),
        }
    }

    /// Pods that are not at rest move by what is stored.
    fn of_moving_pods(&self, observed: &Observed) -> Option<String> {
        let live = observed.live.as_ref()?;
        let stored = match self.old.replicas().filter(|_| self.holds(COUNT)) {
            Some(count) => &self.wanted.scaled_to(count),
            None => self.wanted,
        };
        let mut doomed = observed
            .pvcs
            .values()
            .filter(|pvc| guard::is_being_scaled_away(observed, stored, pvc) && !pvc.owns_itself());
        let is_removed = |claim| self.old.claim(claim).is_some() && stored.claim(claim).is_none();
        if let Some(slot) =
            doomed.find_map(|it| it.slot.as_ref().filter(|it| is_removed(&it.claim)))
        {
            return Some(format!(
                "`whenScaled: Delete` would destroy the PVCs of `{}` too, for the pods that are being scaled away. \
                 Apply it again when they are gone, or with `whenScaled: Retain`.",
                slot.claim
            ));
        }
        // A run of the controller's own must always give way to a correction.
        let holds_the_rollout =
            ROLLOUT.iter().any(|key| self.holds(key)) && observed.record().is_none();
        (holds_the_rollout && spreads_its_template(live, stored, observed)).then(|| {
            "pods would go on to start by the earlier template and strategy. Apply it again when the rollout \
             is done. To stop or mend that, apply the pod template, the strategy and the count alone first."
                .into()
        })
    }
}

/// A scale-down that was held may run long after its commit, and a deployer that retries a later
/// policy would land amid it.
pub fn harm_to_leavers([old, wanted]: [&StatefulSet; 2], observed: &Observed) -> Option<String> {
    let leavers = observed.pods.keys().filter(|n| !old.wants(**n) && !wanted.wants(**n));
    let names = listing(leavers.map(|ordinal| observed.pod_name(*ordinal)));
    (wanted.retention().exceeds(old.retention()) && !names.is_empty())
        .then(|| format!("Pods are yet to be scaled away, so {}", policy_reaches(&names)))
}

fn policy_reaches(owners: &str) -> String {
    format!(
        "the new `Delete` in spec.persistentVolumeClaimRetentionPolicy would reach the PVCs of {owners}. \
         Apply it with `Retain` for now, and change the policy afterwards."
    )
}

/// Whether a template that not every pod runs yet would reach another, by a roll or as a new pod.
fn spreads_its_template(live: &LiveSet, stored: &StatefulSet, observed: &Observed) -> bool {
    let is_rolled = managed::rolls(&live.meta) || observed.rolling.is_some();
    let gains_pods = stored.ordinals() != live.set.ordinals();
    let mut outdated =
        pods::running(observed).filter(|(_, pod)| pod.revision != live.status.update_revision);
    outdated.any(|(n, _)| gains_pods || live.set.rolls(n) || (is_rolled && !live.set.holds(n)))
}
