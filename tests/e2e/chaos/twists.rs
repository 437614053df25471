//! What a seed picks beyond its scenario in the controller's trials: later commits, and what comes
//! between them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::scenario::{Change, Moment, Scenario};
use crate::harness::patched;
use crate::rig::{replaced, single_claim};

pub const CONSENT: &str = "acknowledge.stskit.dev/scale-down-deletes-claims";

#[derive(Clone, Debug, PartialEq)]
pub enum Twist {
    Commit(Vec<Edit>),
    Scale(u64),
    WebhookDown,
    Renewal,
    /// The StatefulSet is paused from the start until this, so its change stays held.
    Resume,
}

/// What a commit changes in the last manifest that was admitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    GrowAgain,
    /// Takes back the claims, the pod template and the fields that cannot change.
    Revert,
    RemoveClaim,
    /// By so many, but never to none.
    Count(i64),
    FirstOrdinal(u64),
    /// `whenDeleted` and `whenScaled`.
    Retention([&'static str; 2]),
    /// With a reason that is new. Without this edit or the next, an earlier one stays and is stale.
    Acknowledge(usize),
    Unacknowledge,
}

impl Edit {
    pub fn apply_to(self, manifest: &Value, scenario: &Scenario) -> Value {
        let with = |patch: Value| patched(manifest, &patch.to_string());
        match self {
            Self::GrowAgain => {
                let size = if manifest.to_string().contains("2Gi") { "2Gi" } else { "1Gi" };
                patched(&replaced(manifest, size, "3Gi"), "spec: {revisionHistoryLimit: 5}")
            }
            Self::Revert => {
                let spec = &manifest["spec"];
                let kept = json!({"metadata": manifest["metadata"], "spec": {
                    "replicas": spec["replicas"],
                    "ordinals": spec["ordinals"],
                    "persistentVolumeClaimRetentionPolicy": spec["persistentVolumeClaimRetentionPolicy"],
                }});
                patched(&scenario.old(), &kept.to_string())
            }
            Self::RemoveClaim => single_claim(manifest),
            Self::Count(by) => {
                let count = manifest["spec"]["replicas"].as_i64().unwrap();
                with(json!({"spec": {"replicas": (count + by).max(1)}}))
            }
            Self::FirstOrdinal(start) => with(json!({
                "metadata": {"annotations": {"acknowledge.stskit.dev/empty-disks": format!("from {start}")}},
                "spec": {"ordinals": {"start": start}},
            })),
            Self::Retention([deleted, scaled]) => with(json!({"spec": {
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": deleted, "whenScaled": scaled},
            }})),
            Self::Acknowledge(number) => {
                with(json!({"metadata": {"annotations": {CONSENT: format!("commit {number}")}}}))
            }
            Self::Unacknowledge => with(json!({"metadata": {"annotations": {CONSENT: null}}})),
        }
    }
}

/// Twists that are due at once come in the order of the list.
pub fn draw(seed: u64) -> (Scenario, Vec<(Moment, Twist)>) {
    let (mut scenario, rng) = (Scenario::of(seed), &mut Rng::with_seed(!seed));
    scenario.change = match scenario.change {
        Change::RollAll => Change::Grow,
        Change::DeleteKeepingPvcs => Change::AddClaim,
        change => change,
    };
    // The controller has more writes to be killed at.
    scenario.kills.iter_mut().for_each(|moment| *moment += rng.usize(..5));
    let mut twists = Vec::from_iter(
        [Twist::WebhookDown, Twist::Renewal].into_iter().filter(|_| rng.u8(..3) == 0),
    );
    let mut later = Vec::new();
    if scenario.new_manifest().is_null() {
        (scenario.retention[0], scenario.has_deployer) = ("Retain", false);
    } else if !scenario.is_roll() {
        // A partition counts from the first ordinal, and a new strategy is not held.
        let takes_a_series = !matches!(scenario.change, Change::GrowUnderCanary | Change::OnDelete);
        if takes_a_series && rng.u8(..4) > 0 {
            later = series(&mut scenario, rng);
        } else {
            let edit = rng.choice([None, Some(Edit::GrowAgain), Some(Edit::Revert)]).flatten();
            twists.extend(edit.map(|edit| Twist::Commit(vec![edit])));
        }
    }
    let twists = twists.into_iter().map(|twist| (rng.usize(1..=11), twist));
    (scenario, twists.chain(later).collect())
}

/// Commits that follow the first closely, with scales and outages between them.
fn series(scenario: &mut Scenario, rng: &mut Rng) -> Vec<(Moment, Twist)> {
    scenario.has_series = true;
    scenario.omits_count &= rng.bool();
    scenario.has_spare_claim = scenario.change == Change::Grow && rng.bool();
    let length = rng.usize(2..=5);
    // A revert leaves nothing held, so only the last commit may bring one.
    let turns = [
        scenario.has_spare_claim.then(|| (rng.usize(..2), Edit::RemoveClaim)),
        (rng.u8(..3) == 0).then(|| (rng.usize(..length), Edit::GrowAgain)),
        (rng.u8(..3) == 0).then_some((length - 1, Edit::Revert)),
    ];

    let mut twists = Vec::new();
    for number in 0..length {
        let mut edits = dials(scenario, rng);
        edits.extend(turns.iter().flatten().filter(|(at, _)| *at == number).map(|(_, edit)| edit));
        edits.extend(match rng.u8(..if number == 0 { 4 } else { 8 }) {
            0..=2 => Some(Edit::Acknowledge(number)),
            3 => Some(Edit::Unacknowledge),
            _ => None,
        });
        twists.push(Twist::Commit(edits));
        twists.extend(match rng.u8(..8) {
            0..=2 => Some(Twist::Scale(rng.u64(1..=scenario.replicas + 2))),
            3 => Some(Twist::WebhookDown),
            _ => None,
        });
    }
    // Left to itself, a change is held for only a few of the controller's writes.
    if rng.bool() {
        return twists.into_iter().chain([Twist::Resume]).map(|twist| (0, twist)).collect();
    }
    let mut moment = rng.usize(..5);
    let timed = |twist| {
        moment += rng.usize(..2);
        (moment, twist)
    };
    twists.into_iter().map(timed).collect()
}

/// Edits to the fields that decide which PVCs Kubernetes deletes.
fn dials(scenario: &Scenario, rng: &mut Rng) -> Vec<Edit> {
    let count = Edit::Count(rng.choice([-3, -2, -1, -1, 1, 2]).unwrap());
    let start = Edit::FirstOrdinal(rng.u64(..3));
    let policy = [(); 2].map(|()| rng.choice(["Delete", "Delete", "Retain"]).unwrap());
    let odds = if scenario.omits_count { [0, 4, 5] } else { [6, 1, 2] };
    let edits = [count, start, Edit::Retention(policy)].into_iter().zip(odds);
    edits.filter(|(_, eighths)| rng.u8(..8) < *eighths).map(|(edit, _)| edit).collect()
}
