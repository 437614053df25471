//! What a change of the claim templates means for the PVCs that exist.

use foldhash::HashMap;

use super::Current;
use super::action::Growth;
use super::risks::{self, Risk};
use crate::data::{Value, listing};
use crate::k8s::{Quantity, StatefulSet, claim_name};

/// The fields that a PVC keeps for life, and what each is called.
const FIXED: [(&str, &str); 5] = [
    ("storageClassName", "storage class"),
    ("accessModes", "access modes"),
    ("volumeMode", "volume mode"),
    ("volumeName", "volume"),
    ("selector", "volume selector"),
];
const MOVE_THE_DATA: &str =
    "Keep the old value, or start a second StatefulSet with the new one and move the data to it.";

#[derive(Default)]
pub(super) struct ClaimChanges {
    pub growths: Vec<Growth>,
    pub adds: bool,
    pub risks: Vec<Risk>,
    pub notes: Vec<String>,
}

fn size(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

impl ClaimChanges {
    pub fn between(current: &Current, new: &StatefulSet) -> Self {
        fn by_name(set: &StatefulSet) -> HashMap<&str, &Value> {
            set.claims().iter().map(|claim| (claim_name(claim), claim)).collect()
        }
        fn missing<'s>(set: &'s StatefulSet, from: &HashMap<&str, &Value>) -> Vec<&'s str> {
            set.claims().iter().map(claim_name).filter(|name| !from.contains_key(name)).collect()
        }
        let (before, after) = (by_name(&current.set), by_name(new));
        let (added, removed) = (missing(new, &before), missing(&current.set, &after));
        let mut all = Self { adds: !added.is_empty(), ..Self::default() };
        let [added, removed] =
            [added, removed].map(|names| listing(names.iter().map(|name| format!("`{name}`"))));
        match (all.adds, removed.is_empty()) {
            (true, false) => all.risks.push(Risk::error(risks::CLAIM_RENAMED, format!(
                "The claim {removed} gives way to {added}, so every pod would start on new, empty disks. Keep the \
                 old name. If the new claim is meant to be empty, add it in one change and remove the old one in the next."
            ))),
            (false, false) => all.risks.push(Risk::warning("claim-left-behind", format!(
                "The PVCs of the claim {removed} stay, with their data, and no pod will mount them once it restarts."
            ))),
            _ => {}
        }
        for claim in new.claims() {
            if let Some(old) = before.get(claim_name(claim)).filter(|old| **old != claim) {
                all.compare(current, old, claim);
            }
        }
        all
    }

    fn compare(&mut self, current: &Current, old: &Value, new: &Value) {
        let name = claim_name(new);
        // Live, the PVCs are the judge: they may have been changed by hand already.
        let pvcs: Option<Vec<(i64, &Value)>> = current.observed.as_ref().map(|observed| {
            let own = observed.pvcs.range((name.into(), i64::MIN)..=(name.into(), i64::MAX));
            own.map(|((_, ordinal), pvc)| (*ordinal, pvc)).collect()
        });
        let holds = |test: &dyn Fn(&Value) -> bool| {
            pvcs.as_ref().is_some_and(|pvcs| pvcs.iter().all(|(_, pvc)| test(pvc)))
        };
        for (field, what) in FIXED {
            let (from, to) = (&old["spec"][field], &new["spec"][field]);
            let is_reordered = from.has_children()
                && from.items().len() == to.items().len()
                && !from.items().is_empty()
                && from.items().iter().all(|item| to.items().contains(item));
            if from != to && !is_reordered && !holds(&|pvc| pvc["spec"][field] == *to) {
                let message = format!(
                    "A PVC cannot change its {what}, and the claim `{name}` does. {MOVE_THE_DATA}"
                );
                self.risks.push(Risk::error(risks::CLAIM_FIXED, message));
            }
        }
        if old["metadata"] != new["metadata"] {
            self.notes.push(format!("Existing PVCs of the claim `{name}` keep their labels and annotations. Only new ones get the change."));
        }
        let (Some(from), Some(to)) = (Quantity::of(size(old)), Quantity::of(size(new))) else {
            if size(old) != size(new) && !size(new).is_null() {
                let message = format!(
                    "The sizes of the claim `{name}` cannot be compared. Plan with the placeholders filled in."
                );
                self.risks.push(Risk::error(risks::CLAIM_FIXED, message));
            }
            return;
        };
        if to < from && !holds(&|pvc| Quantity::of(size(pvc)) <= Some(to)) {
            let message = format!(
                "A PVC cannot shrink, and the claim `{name}` goes from {from} to {to}. {MOVE_THE_DATA}"
            );
            self.risks.push(Risk::error(risks::CLAIM_SHRINKS, message));
        } else if to != from {
            let small = pvcs
                .as_ref()
                .map(|pvcs| pvcs.iter().filter(|(_, pvc)| Quantity::of(size(pvc)) < Some(to)));
            let ordinals = small
                .map(|small| small.map(|(ordinal, _)| *ordinal).collect())
                .or_else(|| current.ordinals());
            if pvcs.is_none() && self.growths.is_empty() {
                self.notes.push("PVCs of scaled-down pods are not seen offline. `stskit migrate` grows those too.".into());
            }
            if ordinals.as_ref().is_none_or(|ordinals: &Vec<i64>| !ordinals.is_empty()) {
                self.growths.push(Growth { claim: name.into(), size: to.to_string(), ordinals });
            }
        }
    }
}
