//! What the API server makes of a manifest: defaults filled in, and every way of writing nothing
//! reduced to one. Lists keep all their items, so a path means the same before and after.

use super::meta::without_server_fields;
use super::schema::{Field, Object, ROOT, Type};
use super::{Gate, Quantity, Server};
use crate::data::{Map, Text, Value};

pub(super) fn store(manifest: &Value, server: &Server) -> Value {
    let mut stored = normalise(&without_server_fields(manifest), &ROOT);
    let spec = stored.entry("spec");
    if !spec.is_null() && spec.as_map().is_none() {
        return stored;
    }
    default_strategy(spec.entry("updateStrategy"), server);
    if server.has(Gate::RetentionPolicy) {
        let policy = spec.entry("persistentVolumeClaimRetentionPolicy");
        fill(policy, "whenDeleted", "Retain");
        fill(policy, "whenScaled", "Retain");
    } else {
        spec.remove("persistentVolumeClaimRetentionPolicy");
    }
    if !server.has(Gate::StartOrdinal) || !spec["ordinals"].has_children() {
        spec.remove("ordinals");
    }
    stored
}

/// `rollingUpdate` is filled in only where `type` is empty. It then stays, and blocks `OnDelete`.
fn default_strategy(strategy: &mut Value, server: &Server) {
    if strategy["type"].is_null() {
        strategy.set("type", "RollingUpdate");
        fill(strategy, "rollingUpdate", Value::empty_map());
    }
    if strategy["rollingUpdate"].as_map().is_none() {
        return;
    }
    let is_rolling = strategy["type"] == "RollingUpdate";
    let rolling = strategy.entry("rollingUpdate");
    if is_rolling {
        fill(rolling, "partition", 0);
        fill(rolling, "maxUnavailable", 1);
    }
    if !server.has(Gate::MaxUnavailable) {
        rolling.remove("maxUnavailable");
    }
}

fn fill(object: &mut Value, key: &str, default: impl Into<Value>) {
    if object[key].is_null() {
        object.set(key, default);
    }
}

fn normalise(value: &Value, ty: &'static Type) -> Value {
    match (ty, value) {
        (Type::Object(_), Value::Map(_) | Value::Null) => normalise_object(value, ty),
        (Type::Map(inner), Value::Map(entries))
            if matches!(**inner, Type::String) && !entries.values().any(Value::is_null) =>
        {
            value.clone()
        }
        (Type::Map(inner), Value::Map(entries)) => {
            let entries = entries.iter().map(|(key, value)| (key.clone(), normalise(value, inner)));
            entries.collect::<Map>().into()
        }
        (Type::List(inner), Value::List(items)) => {
            items.iter().map(|item| normalise(item, inner)).collect()
        }
        (Type::String, Value::Null) => "".into(),
        (Type::Quantity, Value::Null) => "0".into(),
        (Type::Quantity, _) => Quantity::of(value).map_or(value.clone(), |q| q.to_string().into()),
        _ => value.clone(),
    }
}

fn normalise_object(value: &Value, ty: &'static Type) -> Value {
    let Some(object) = ty.object() else { return value.clone() };
    let mut stored = with_fields_normalised(value, object);
    match object.name {
        "Container" => {
            let policy = default_pull_policy(stored["image"].text());
            fill(&mut stored, "imagePullPolicy", policy);
        }
        "PodSpec" => {
            if let Some(account) = stored.remove("serviceAccount") {
                fill(&mut stored, "serviceAccountName", account);
            }
        }
        "Volume" if stored.entries().keys().all(|key| key == "name") => {
            stored.set("emptyDir", Value::empty_map());
        }
        "PersistentVolumeClaim" => {
            stored.remove("apiVersion");
            stored.remove("kind");
            if stored["status"].entries().len() == 1 && stored["status"]["phase"] == "Pending" {
                stored.remove("status");
            }
        }
        _ => {}
    }
    stored
}

fn with_fields_normalised(value: &Value, object: &'static Object) -> Value {
    // Much of a pod, such as each env entry and mount, is stored just as it is written.
    let is_kept = |(key, child): (&Text, &Value)| {
        let is_text = |field: &Field| matches!(field.ty, Type::String);
        !child.text().is_empty() && object.fields.get(key.as_str()).is_some_and(is_text)
    };
    if object.defaults.is_empty() && value.has_children() && value.entries().iter().all(is_kept) {
        return value.clone();
    }
    let mut entries = Map::with_capacity(value.entries().len() + object.defaults.len());
    for (key, child) in value.entries().iter().filter(|(_, child)| !child.is_null()) {
        let field = object.fields.get(key.as_str());
        let child = field.map_or_else(|| child.clone(), |field| normalise(child, &field.ty));
        if field.is_none_or(|field| field.nullable || !is_zero(&child, &field.ty)) {
            entries.insert(key.clone(), child);
        }
    }
    for (key, default) in &object.defaults {
        if !entries.contains_key(key) {
            entries.insert((*key).into(), default.clone());
        }
    }
    entries.into()
}

fn is_zero(value: &Value, ty: &Type) -> bool {
    match (ty, value) {
        (Type::String | Type::Time, _) => value.is_unset(),
        (Type::Int32 | Type::Int64, Value::Int(0)) | (Type::Bool, Value::Bool(false)) => true,
        (Type::Object(_) | Type::Map(_), Value::Map(_)) | (Type::List(_), Value::List(_)) => {
            !value.has_children()
        }
        _ => false,
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(n, d)| (n, Some(d)));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if tag == Some("latest") || (tag, digest) == (None, None) { "Always" } else { "IfNotPresent" }
}

/// `value` without the fields that only repeat a default.
pub(super) fn without_defaults(value: &Value, ty: &'static Type) -> Value {
    match (ty.object(), value) {
        (Some(object), Value::Map(entries)) => {
            let is_default = |key: &str, child: &Value| match key {
                "imagePullPolicy" => *child == default_pull_policy(value["image"].text()),
                _ => object.default_of(key) == Some(child),
            };
            let stated = entries.iter().filter(|(key, child)| !is_default(key, child));
            let stated = stated.map(|(k, child)| (k.clone(), without_defaults(child, ty.child(k))));
            stated.collect::<Map>().into()
        }
        (_, Value::List(items)) => items.iter().map(|i| without_defaults(i, ty.item())).collect(),
        _ => value.clone(),
    }
}
