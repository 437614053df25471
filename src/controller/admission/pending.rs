//! The part of an apply that the server cannot take yet. It waits in an annotation, while the
//! object keeps those fields as they were. Clusters store it: a name or a field here is part of the
//! format in `docs/reference/formats.md`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::policy;
use crate::data::{Text, Value};
use crate::k8s::marks::PENDING;
use crate::k8s::{Field, Id, LAST_APPLIED, Meta, annotate, annotation, graft, packed};
use crate::plan::held::{COUNT, ROLLOUT};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    /// The field manager whose next write replaces it.
    pub manager: Text,
    /// The keys of the spec that are held.
    pub fields: Vec<Text>,
    /// Those fields as they were applied, with their `managedFields`.
    applied: Value,
    /// The annotation that kubectl wrote with them.
    last_applied: Option<Text>,
    /// The count that was kept in place of another.
    count: Option<i64>,
    /// Whether a scale had set that count. If not, a later one shows even if it ends at the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    scaled: bool,
    /// The digest of the other fields that could have changed, and were kept.
    #[serde(rename = "template")]
    kept: Option<String>,
    pub acknowledged: BTreeSet<String>,
    /// The keys of the retention policy that its manager has set to `Delete`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub armed: Vec<Text>,
}

/// Of those `fields` that are held although anyone could change them. A count is noted apart.
fn digest(object: &Value, fields: &[Text]) -> Option<String> {
    let held = ROLLOUT.iter().filter(|key| fields.iter().any(|field| field == *key));
    let text: String = held.map(|key| object["spec"][key].to_string()).collect();
    (!text.is_empty()).then(|| format!("{:x}", Sha256::digest(text)))
}

impl Pending {
    pub fn of(object: &Value) -> Result<Option<Self>, String> {
        let meta = Meta::of(object);
        packed::unpack(&meta, PENDING, &meta.name)
    }

    /// Of the update from `old` to `wanted`, which `manager` makes.
    pub(super) fn holding(fields: Vec<Text>, old: &Value, wanted: &Value, manager: &str) -> Self {
        let last_applied = annotation(wanted, LAST_APPLIED);
        let count = Field::Replicas.of(old).as_int().filter(|_| fields.contains(&COUNT.into()));
        Self {
            manager: manager.into(),
            applied: graft::excerpt(wanted, &fields),
            last_applied: (last_applied != annotation(old, LAST_APPLIED))
                .then(|| last_applied.as_str().map(Text::from))
                .flatten(),
            scaled: count.is_some() && graft::is_scaled(old),
            count,
            kept: digest(old, &fields),
            acknowledged: BTreeSet::new(),
            armed: policy::armed_by(wanted, manager),
            fields,
        }
    }

    /// Whether `object` has another value in a field that was kept, which a release would undo.
    pub(super) fn is_overtaken_in(&self, object: &Value) -> bool {
        self.kept.is_some() && self.kept != digest(object, &self.fields)
    }

    /// `wanted`, with all that must wait as it is in `old`.
    pub(super) fn held(&self, old: &Value, wanted: &Value) -> Value {
        let mut object = wanted.clone();
        self.fields.iter().for_each(|key| graft::graft(&mut object, old, key));
        if self.last_applied.is_some() {
            graft::graft_last_applied(&mut object, old, &self.fields, PENDING);
        }
        object
    }

    /// Has `object` carry it until its manager applies again.
    pub(super) fn attach(&self, object: &mut Value) -> Result<(), String> {
        let text = packed::pack(&Id::of(object).name, self).map_err(|error| error.to_string())?;
        annotate(object, PENDING, text);
        graft::entrust(object, PENDING, &self.manager);
        Ok(())
    }

    pub(super) fn detach(object: &mut Value) {
        annotate(object, PENDING, Value::Null);
        graft::disown(object, &["metadata", "annotations", PENDING]);
    }

    /// What `live` would be, had the server taken the apply and every write since.
    pub fn released(&self, live: &Value) -> Result<Value, String> {
        if self.is_overtaken_in(live) {
            return Err(format!(
                "someone has changed a field that is held since `{}` applied this change; apply it again, or \
                 remove the annotation {PENDING}",
                self.manager
            ));
        }
        Ok(self.over(live))
    }

    /// `live` with the fields that are held as they were applied. A scale wins over the count.
    pub(super) fn over(&self, live: &Value) -> Value {
        let mut object = live.clone();
        let is_rescaled = self.count != Field::Replicas.of(live).as_int()
            || (graft::is_scaled(live) && !self.scaled);
        for key in self.fields.iter().filter(|key| *key != COUNT || !is_rescaled) {
            graft::graft(&mut object, &self.applied, key);
        }
        let is_still_held = !annotation(&graft::last_applied(live), PENDING).is_null();
        if let Some(text) = self.last_applied.clone().filter(|_| is_still_held) {
            annotate(&mut object, LAST_APPLIED, text);
        }
        Self::detach(&mut object);
        object
    }
}
