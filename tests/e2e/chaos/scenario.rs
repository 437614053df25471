//! What a seed picks.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::patched;
use crate::rig::{MIGRATE, MODES, db, grown, replaced, single_claim, with_image};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Grow,
    GrowWithImage,
    GrowUnderCanary,
    AddClaim,
    RemoveClaim,
    Selector,
    ServiceName,
    Policy,
    OnDelete,
    DeleteOrdered,
    DeleteKeepingPvcs,
    DeleteOrphan,
    Roll,
    RollAll,
    RollByZone,
}

/// What happens right before the run, so that the controller is still busy with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prelude {
    Nothing,
    PolicyArrives,
    EarlierGrowth,
}

/// The number of a burst of writes. A disturbance comes just before it reaches the server.
pub type Moment = usize;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub change: Change,
    pub replicas: u64,
    pub omits_count: bool,
    pub is_parallel: bool,
    /// `whenDeleted` and `whenScaled`.
    pub retention: [&'static str; 2],
    pub apply_flag: &'static str,
    pub prelude: Prelude,
    pub has_stock_rate_limit: bool,
    /// One for each run that is killed.
    pub kills: Vec<Moment>,
    /// With the pod's ordinal.
    pub eviction: Option<(Moment, u64)>,
    pub crash: Option<(Moment, u64)>,
    /// With the new count.
    pub autoscaler: Option<(Moment, u64)>,
    pub has_deployer: bool,
    pub has_bad_network: bool,
    /// Whether later commits change the count, the ordinals and the policy. They may be denied.
    pub has_series: bool,
    /// Whether it has a second claim, for one of those to remove.
    pub has_spare_claim: bool,
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        use Change::*;
        const CHANGES: [Change; 17] = [
            Grow,
            Grow,
            GrowWithImage,
            GrowUnderCanary,
            AddClaim,
            AddClaim,
            RemoveClaim,
            Selector,
            ServiceName,
            Policy,
            OnDelete,
            DeleteOrdered,
            DeleteKeepingPvcs,
            DeleteOrphan,
            Roll,
            RollAll,
            RollByZone,
        ];
        let rng = &mut Rng::with_seed(seed);
        let only = std::env::var("CHAOS_CHANGES").unwrap_or_default();
        let changes = CHANGES.into_iter().filter(|change| format!("{change:?}").starts_with(&only));
        let (change, replicas) = (rng.choice(Vec::from_iter(changes)).unwrap(), rng.u64(1..=20));
        let moment = |rng: &mut Rng| rng.usize(1..=if change == OnDelete { 5 } else { 9 });
        let sometimes =
            |rng: &mut Rng, numbers| (rng.u8(..3) == 0).then(|| (moment(rng), rng.u64(numbers)));
        let omits_count = rng.bool();
        Self {
            seed,
            change,
            replicas,
            omits_count,
            is_parallel: rng.bool(),
            retention: [(); 2].map(|()| rng.choice(["Delete", "Delete", "Retain"]).unwrap()),
            apply_flag: rng.choice(MODES).unwrap().1,
            prelude: rng
                .choice([Prelude::Nothing, Prelude::PolicyArrives, Prelude::EarlierGrowth])
                .unwrap(),
            has_stock_rate_limit: rng.u8(..4) == 0,
            kills: (0..rng.choice([0, 0, 1, 1, 2]).unwrap()).map(|_| moment(rng)).collect(),
            eviction: sometimes(rng, 0..replicas),
            crash: sometimes(rng, 0..replicas),
            autoscaler: (omits_count && rng.bool())
                .then(|| (moment(rng), rng.u64(1..=replicas + 2))),
            has_deployer: rng.u8(..4) == 0,
            has_bad_network: rng.bool(),
            has_series: false,
            has_spare_claim: false,
        }
    }

    pub fn is_roll(&self) -> bool {
        matches!(self.change, Change::Roll | Change::RollAll | Change::RollByZone)
    }

    /// Whether anything but stskit changes the StatefulSet or its pods.
    pub fn has_meddlers(&self) -> bool {
        self.has_deployer || self.eviction.or(self.crash).or(self.autoscaler).is_some()
    }

    pub fn partition(&self) -> u64 {
        if self.change == Change::GrowUnderCanary { self.replicas / 2 } else { 0 }
    }

    pub fn command(&self) -> &'static str {
        match self.change {
            Change::DeleteOrdered => "stskit delete db --cascade ordered --yes",
            Change::DeleteKeepingPvcs => "stskit delete db --cascade ordered --keep-pvcs --yes",
            Change::DeleteOrphan => "stskit delete db --cascade orphan --yes",
            Change::Roll => "stskit roll db --yes",
            Change::RollAll => "stskit roll db --all --check true --yes",
            Change::RollByZone => "stskit roll db --by-zone --yes",
            _ => MIGRATE,
        }
    }

    /// `old`, before its prelude.
    pub fn first(&self) -> Value {
        match self.prelude {
            Prelude::Nothing => self.old(),
            Prelude::PolicyArrives => {
                patched(&self.old(), "spec: {persistentVolumeClaimRetentionPolicy: null}")
            }
            Prelude::EarlierGrowth => replaced(&self.old(), "1Gi", "700Mi"),
        }
    }

    pub fn old(&self) -> Value {
        let [deleted, scaled] = self.retention;
        let mut spec = json!({
            "replicas": (!self.omits_count).then_some(self.replicas),
            "podManagementPolicy": if self.is_parallel { "Parallel" } else { "OrderedReady" },
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": deleted, "whenScaled": scaled},
        });
        if self.partition() > 0 {
            spec["updateStrategy"] = json!({"rollingUpdate": {"partition": self.partition()}});
        }
        if matches!(self.change, Change::Roll | Change::RollByZone) {
            spec["updateStrategy"] = json!({"type": "OnDelete"});
        }
        let labels =
            json!({"kustomize.toolkit.fluxcd.io/name": self.has_deployer.then_some("apps")});
        let both = db(&json!({"metadata": {"labels": labels}, "spec": spec}).to_string());
        match self.change {
            Change::RemoveClaim => both,
            Change::GrowUnderCanary | Change::Roll | Change::RollByZone => {
                with_image(&single_claim(&both), "postgres:17")
            }
            _ if self.has_spare_claim => both,
            _ => single_claim(&both),
        }
    }

    /// Null for a delete.
    pub fn new_manifest(&self) -> Value {
        let (old, plain) = (self.old(), db("{}"));
        let with = |spec: &str| patched(&old, &format!("spec: {{{spec}}}"));
        match self.change {
            Change::Grow | Change::GrowUnderCanary => grown(&old),
            Change::GrowWithImage => with_image(&grown(&old), "postgres:17"),
            Change::AddClaim => {
                let (template, claims) =
                    (&plain["spec"]["template"], &plain["spec"]["volumeClaimTemplates"]);
                with(&format!("template: {template}, volumeClaimTemplates: {claims}"))
            }
            Change::RemoveClaim => single_claim(&old),
            Change::Selector => with(
                "selector: {matchLabels: {role: main}}, template: {metadata: {labels: {role: main}}}",
            ),
            Change::ServiceName => with("serviceName: peers"),
            Change::Policy if self.is_parallel => with("podManagementPolicy: OrderedReady"),
            Change::Policy => with("podManagementPolicy: Parallel"),
            Change::OnDelete => with("updateStrategy: {type: OnDelete}"),
            Change::Roll | Change::RollAll | Change::RollByZone => old,
            Change::DeleteOrdered | Change::DeleteKeepingPvcs | Change::DeleteOrphan => Value::Null,
        }
    }
}
