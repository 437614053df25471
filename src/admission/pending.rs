//! The part of an apply that the server cannot take yet. It waits in an annotation, while the
//! object keeps those fields as they were. Clusters store it: a name or a field here is part of the
//! format in `docs/formats.md`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::data::{Text, Value};
use crate::k8s::marks::PENDING;
use crate::k8s::{
    self, Field, Id, LAST_APPLIED, Meta, Retention, Server, StatefulSet, annotate, annotation,
    graft, packed,
};

const COUNT: &str = "replicas";
const TEMPLATE: &str = "template";
const RETENTION: &str = "persistentVolumeClaimRetentionPolicy";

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
    /// The count that was kept in place of a higher one.
    count: Option<i64>,
    /// The policy that was applied, where the object has `Retain` in its place. Otherwise null.
    retention: Value,
    pub acknowledged: BTreeSet<String>,
}

/// The keys of the spec in which `new` must stay as `old` for now. Empty if the server takes it.
pub(super) fn held_fields(old: &Value, new: &Value, server: &Server) -> Vec<Text> {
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
    if keys.contains("selector") || keys.contains("serviceName") || claims(&old) != claims(&new) {
        keys.insert(TEMPLATE.into());
    }
    // The pods that it adds would be made with the old claims.
    if new.replicas() > old.replicas() {
        keys.insert(COUNT.into());
    }
    Vec::from_iter(keys)
}

impl Pending {
    pub fn of(object: &Value) -> Result<Option<Self>, String> {
        let meta = Meta::of(object);
        packed::unpack(&meta, PENDING, &meta.name)
    }

    /// Of the update from `old` to `wanted`, which `manager` makes.
    pub(super) fn holding(fields: Vec<Text>, old: &Value, wanted: &Value, manager: &str) -> Self {
        let last_applied = annotation(wanted, LAST_APPLIED);
        // A deployer in a loop would turn on again what the controller must turn off to delete. Where
        // another manager shares the policy, its next apply would conflict, so that is left to it.
        let policy = Field::Retention.of(wanted);
        let is_own = |(key, word): (&Text, &Value)| {
            word != "Delete"
                || graft::owners(wanted, &["spec", RETENTION, key]).iter().all(|it| *it == manager)
        };
        let is_disarmed =
            Retention::of(wanted) != Retention::RETAIN && policy.entries().iter().all(is_own);
        Self {
            manager: manager.into(),
            applied: graft::excerpt(wanted, &fields),
            last_applied: (last_applied != annotation(old, LAST_APPLIED))
                .then(|| last_applied.as_str().map(Text::from))
                .flatten(),
            count: Field::Replicas.of(old).as_int().filter(|_| fields.contains(&COUNT.into())),
            retention: if is_disarmed { policy.clone() } else { Value::Null },
            acknowledged: BTreeSet::new(),
            fields,
        }
    }

    pub(super) fn holds_template(&self) -> bool {
        self.fields.contains(&TEMPLATE.into())
    }

    /// `wanted`, with all that must wait as it is in `old`.
    pub(super) fn held(&self, old: &Value, wanted: &Value) -> Value {
        let mut object = wanted.clone();
        self.fields.iter().for_each(|key| graft::graft(&mut object, old, key));
        if self.last_applied.is_some() {
            graft::graft_last_applied(&mut object, old, &self.fields, PENDING);
        }
        if !self.retention.is_null() {
            Field::Retention.set(&mut object, Retention::RETAIN);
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

    /// Gives `object` back the policy that was applied, unless someone has set another since.
    pub(super) fn rearm(&self, object: &mut Value) {
        if !self.retention.is_null() && Retention::of(object) == Retention::RETAIN {
            Field::Retention.set(object, &self.retention);
        }
    }

    /// What `live` would be, had the server taken the apply and every write since.
    pub fn released(&self, live: &Value) -> Value {
        let mut object = live.clone();
        let is_rescaled = self.count != Field::Replicas.of(live).as_int();
        for key in self.fields.iter().filter(|key| *key != COUNT || !is_rescaled) {
            graft::graft(&mut object, &self.applied, key);
        }
        let is_still_held = !annotation(&graft::last_applied(live), PENDING).is_null();
        if let Some(text) = self.last_applied.clone().filter(|_| is_still_held) {
            annotate(&mut object, LAST_APPLIED, text);
        }
        self.rearm(&mut object);
        Self::detach(&mut object);
        object
    }
}
