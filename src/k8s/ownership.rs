//! Who owns which field of a live object, from its `managedFields` and its last applied form.

use super::apply::LAST_APPLIED;
use super::schema::{self, ROOT, Type};
use super::{ApplyMode, Server, StatefulSet, is_immutable};
use crate::data::{Fault, FieldPath, Map, Value, diff};

const CLIENT_SIDE: &str = "kubectl-client-side-apply";

/// The one who deploys a live object, and how.
pub struct Deployer<'v> {
    live: &'v Value,
    pub mode: ApplyMode,
    pub manager: &'v str,
    entry: Option<&'v Value>,
}

fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"]
        .items()
        .iter()
        .filter(|entry| entry["subresource"] != "status")
}

impl<'v> Deployer<'v> {
    /// The deployer is the manager that owns the selector, which nobody else has reason to write.
    pub fn of(live: &'v Value, mode: Option<ApplyMode>) -> Self {
        let owner = |operation: &str| {
            let owns_selector =
                |entry: &&Value| !entry["fieldsV1"]["f:spec"]["f:selector"].is_null();
            let owners =
                entries(live).filter(|entry| entry["operation"] == operation).filter(owns_selector);
            owners.max_by_key(|entry| entry["time"].text())
        };
        let mode = mode.unwrap_or(if owner("Apply").is_some() {
            ApplyMode::Server
        } else {
            ApplyMode::Client
        });
        let (entry, default) = match mode {
            ApplyMode::Server => (owner("Apply"), "kubectl"),
            ApplyMode::Client => (owner("Update"), CLIENT_SIDE),
        };
        Self { live, mode, manager: entry.map_or(default, |entry| entry["manager"].text()), entry }
    }

    /// The other managers, each with the part of the object that it owns.
    fn others(&self) -> impl Iterator<Item = (&'v str, Value)> {
        let others = entries(self.live).filter(|entry| Some(*entry) != self.entry);
        // On its first server-side apply, kubectl takes over from its client-side self.
        let others =
            others.filter(|entry| entry["manager"] != CLIENT_SIDE || self.manager != "kubectl");
        others.map(|entry| (entry["manager"].text(), extract(self.live, &entry["fieldsV1"])))
    }

    /// What an apply of `manifest` removes where it no longer states it.
    pub fn last_applied(&self, manifest: &Value) -> Value {
        let recorded =
            serde_json::from_str(self.live["metadata"]["annotations"][LAST_APPLIED].text());
        let owned = self.entry.map(|entry| extract(self.live, &entry["fieldsV1"]));
        match (self.mode, recorded, owned) {
            (ApplyMode::Server, _, Some(owned)) => self
                .others()
                .fold(owned, |owned, (_, theirs)| unshared(&owned, &theirs, manifest, &ROOT)),
            (_, Ok(recorded), _) => recorded,
            // `kubectl create` and Helm 3 record nothing, and own the defaults too.
            (_, _, owned) => {
                let mut owned = owned.unwrap_or_default();
                owned.remove_at(&FieldPath::of("spec.updateStrategy.rollingUpdate"));
                owned.remove_at(&FieldPath::of("spec.replicas"));
                owned
            }
        }
    }

    /// The mutable fields that `manifest` changes and that someone else owns.
    pub fn conflicts(&self, manifest: &Value, server: &Server) -> Vec<Fault> {
        let new = StatefulSet::stored(manifest, server);
        let mut faults = Vec::new();
        for (manager, theirs) in self.others().filter(|_| self.mode == ApplyMode::Server) {
            for change in diff(&theirs, &new, schema::identity) {
                let is_stated = !manifest.at(&change.path).is_null()
                    && change.new.as_ref() == Some(new.at(&change.path));
                if let Some(old) =
                    change.old.filter(|_| is_stated && !is_immutable(&change.path, server))
                {
                    let fault = Fault::new(
                        &change.path,
                        format!("`{manager}` has set it to {}", old.brief()),
                    );
                    faults.push(fault.help("leave the field out of the manifest, or take it over"));
                }
            }
        }
        faults
    }
}

/// The `managedFields` for the object that replaces `live`. A replica count that was carried over
/// has no applier, or the next apply, which omits it, would reset it.
pub fn inherited(live: &Value, manifest: &Value) -> Value {
    let inherit = |entry: &Value| {
        let mut entry = entry.clone();
        if manifest["spec"]["replicas"].is_null() && entry["operation"] == "Apply" {
            entry.remove_at(&FieldPath::of("fieldsV1.f:spec.f:replicas"));
        }
        entry
    };
    entries(live).map(inherit).collect()
}

/// The part of `value` that a `FieldsV1` set names.
fn extract(value: &Value, fields: &Value) -> Value {
    let members = || fields.entries().iter().filter(|(name, _)| *name != ".");
    let is_structured = value.entries().values().any(Value::is_collection);
    match value {
        // A mapping that is owned with no members named is atomic, or was applied empty.
        _ if members().next().is_none() && (fields.get(".").is_none() || !is_structured) => {
            value.clone()
        }
        Value::List(items) => {
            let part = |item: &Value| {
                members().find_map(|(name, fields)| {
                    let key: Value = serde_json::from_str(name.get(2..)?).ok()?;
                    let fits =
                        key.has_children() && key.entries().iter().all(|(k, v)| item[k] == *v);
                    let mut part = (fits || key == *item).then(|| extract(item, fields))?;
                    key.entries().iter().for_each(|(k, v)| part.set(k, v));
                    Some(part)
                })
            };
            items.iter().filter_map(part).collect()
        }
        _ => {
            let named =
                members().filter_map(|(name, fields)| Some((name.strip_prefix("f:")?, fields)));
            let present = named.filter_map(|(key, fields)| {
                // Whoever applied these empty does not own the defaults that fill them.
                let is_filled = matches!(key, "updateStrategy" | "rollingUpdate")
                    && fields.entries().keys().all(|name| name == ".");
                let part = extract(value.get(key)?, fields);
                Some((key.into(), if is_filled { Value::empty_map() } else { part }))
            });
            present.collect::<Map>().into()
        }
    }
}

/// `owned` without the fields that `manifest` gives up but `theirs` holds on to.
fn unshared(owned: &Value, theirs: &Value, manifest: &Value, ty: &'static Type) -> Value {
    let mut kept = owned.clone();
    for (key, own) in owned.entries().iter().filter(|(key, _)| theirs.get(key).is_some()) {
        if manifest.get(key).is_some() || matches!(ty.child(key), Type::Map(_)) {
            kept.set(key, unshared(own, &theirs[key], &manifest[key], ty.child(key)));
        } else {
            kept.remove(key);
        }
    }
    kept
}

/// The annotation in which client-side apply records `manifest`, as kubectl writes it.
pub fn record_of(manifest: &Value, namespace: &str) -> (&'static str, String) {
    let mut recorded = manifest.clone();
    recorded.entry("metadata").set("namespace", namespace);
    let annotations = recorded.entry("metadata").entry("annotations");
    annotations.entries_mut().shift_remove(LAST_APPLIED);
    let mut json = recorded.to_json();
    json.sort_all_objects();
    (LAST_APPLIED, format!("{json}\n"))
}
