//! Which PVCs are a StatefulSet's.

use std::ops::Range;

use super::keep::KEEP_DISKS;
use super::{Field, Meta, Retention, Slot, managed, marks};
use crate::data::{Text, Value, object};

/// As much of a StatefulSet as bears on the disks of its PVCs. The controller holds thousands.
#[derive(Clone, Debug, PartialEq)]
pub struct PvcUser {
    /// With only those of stskit's labels and annotations that do.
    pub meta: Meta,
    pub retention: Retention,
    pub ordinals: Range<i64>,
    claims: Vec<Text>,
    /// The PVCs that its pod template names.
    mounted: Vec<Text>,
}

impl PvcUser {
    pub fn of(object: &Value) -> Self {
        Self::new(&Meta::of(object), object)
    }

    pub fn new(meta: &Meta, stateful_set: &Value) -> Self {
        let Meta { name, uid, labels, mut annotations, is_terminating, .. } = meta.clone();
        annotations.entries_mut().retain(|key, _| key == KEEP_DISKS || key == marks::WORKING);
        let labels = object! { managed::LABEL => &labels[managed::LABEL] };
        let spec = &stateful_set["spec"];
        let first = Field::Ordinals.of(stateful_set)["start"].as_int().unwrap_or(0);
        let volumes = spec["template"]["spec"]["volumes"].items().iter();
        let claims = spec["volumeClaimTemplates"].items().iter();
        Self {
            meta: Meta { name, uid, labels, annotations, is_terminating, ..Meta::default() },
            retention: Retention::of(stateful_set),
            ordinals: first..first + Field::Replicas.of(stateful_set).as_int().unwrap_or(1),
            claims: claims.map(|claim| super::claim_name(claim).into()).collect(),
            mounted: volumes
                .filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str().map(Text::from))
                .collect(),
        }
    }

    /// Where the PVC of this name is of one of its claim templates.
    pub fn slot(&self, pvc: &str) -> Option<Slot> {
        Slot::of(pvc, &self.meta.name).filter(|slot| self.claims.contains(&slot.claim))
    }

    pub fn uses(&self, pvc: &str) -> bool {
        self.slot(pvc).is_some() || self.mounted.iter().any(|name| name == pvc)
    }

    /// The ordinals of the pods that it wants, and that mount the PVC.
    pub fn ordinals_on(&self, pvc: &str) -> Range<i64> {
        match self.slot(pvc) {
            Some(Slot { ordinal, .. }) if self.ordinals.contains(&ordinal) => ordinal..ordinal + 1,
            None if self.uses(pvc) => self.ordinals.clone(),
            _ => 0..0,
        }
    }
}
