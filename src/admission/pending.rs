//! The part of an apply that the server cannot take yet. It waits in an annotation, while the
//! object keeps those fields as they were. Clusters store it: a name or a field here is part of the
//! format in `docs/reference/formats.md`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::data::{Text, Value};
use crate::k8s::marks::PENDING;
use crate::k8s::{
    self, Field, Id, LAST_APPLIED, Meta, Server, StatefulSet, annotate, annotation, graft, packed,
};

const COUNT: &str = "replicas";
const TEMPLATE: &str = "template";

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
    /// The digest of the template that was kept in place of another.
    template: Option<String>,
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
    let is_entwined =
        keys.contains("selector") || keys.contains("serviceName") || claims(&old) != claims(&new);
    if is_entwined && old.template() != new.template() {
        keys.insert(TEMPLATE.into());
    }
    // The pods that it adds would be made with the old claims.
    if new.replicas() > old.replicas() {
        keys.insert(COUNT.into());
    }
    Vec::from_iter(keys)
}

fn template_digest(object: &Value) -> String {
    format!("{:x}", Sha256::digest(Field::Template.of(object).to_string()))
}

impl Pending {
    pub fn of(object: &Value) -> Result<Option<Self>, String> {
        let meta = Meta::of(object);
        packed::unpack(&meta, PENDING, &meta.name)
    }

    /// Of the update from `old` to `wanted`, which `manager` makes.
    pub(super) fn holding(fields: Vec<Text>, old: &Value, wanted: &Value, manager: &str) -> Self {
        let last_applied = annotation(wanted, LAST_APPLIED);
        Self {
            manager: manager.into(),
            applied: graft::excerpt(wanted, &fields),
            last_applied: (last_applied != annotation(old, LAST_APPLIED))
                .then(|| last_applied.as_str().map(Text::from))
                .flatten(),
            count: Field::Replicas.of(old).as_int().filter(|_| fields.contains(&COUNT.into())),
            template: fields.contains(&TEMPLATE.into()).then(|| template_digest(old)),
            acknowledged: BTreeSet::new(),
            fields,
        }
    }

    /// Whether `object` has another template than the one that was kept, which a release would undo.
    pub(super) fn is_overtaken_in(&self, object: &Value) -> bool {
        self.template.as_ref().is_some_and(|digest| *digest != template_digest(object))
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
                "someone has changed the pod template since `{}` applied this change; apply it again, or \
                 remove the annotation {PENDING}",
                self.manager
            ));
        }
        let mut object = live.clone();
        let is_rescaled = self.count != Field::Replicas.of(live).as_int();
        for key in self.fields.iter().filter(|key| *key != COUNT || !is_rescaled) {
            graft::graft(&mut object, &self.applied, key);
        }
        let is_still_held = !annotation(&graft::last_applied(live), PENDING).is_null();
        if let Some(text) = self.last_applied.clone().filter(|_| is_still_held) {
            annotate(&mut object, LAST_APPLIED, text);
        }
        Self::detach(&mut object);
        Ok(object)
    }
}
