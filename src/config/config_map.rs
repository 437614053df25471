//! The ConfigMap form, which `kpt fn eval -- key=value` sends: one override, from flat keys.

use super::fields::{Fields, unknown_key};
use super::overrides::{Origin, OverrideConfig, parse_override};
use crate::data::{Fault, FieldPath, Value, nearest, object};

const KEYS: [&str; 14] = [
    "name",
    "namespace",
    "labelSelector",
    "kind",
    "group",
    "applyMode",
    "deployments",
    "replicas",
    "updateStrategy",
    "partition",
    "maxUnavailable",
    "storage.CLAIM",
    "label.KEY",
    "annotation.KEY",
];

pub(super) fn parse(config: &Value) -> Result<OverrideConfig, Fault> {
    let known = ["apiVersion", "kind", "metadata", "data", "immutable"];
    let data = Fields::new(FieldPath::default(), config, &known)?.mapping("data")?;
    let set = FieldPath::of("statefulSet");
    let claims_path = set.keys("spec.volumeClaimTemplates");
    let (mut entry, mut claims, mut places) = (Value::empty_map(), Vec::new(), Vec::new());
    for (key, value) in data.value.entries() {
        let number = || value.text().parse::<i64>().map_or(value.clone(), Value::from);
        let (path, value) = match key.split_once('.').unwrap_or((key, "")) {
            ("applyMode" | "deployments", "") => continue,
            ("name" | "namespace" | "labelSelector" | "kind" | "group", "") => {
                (FieldPath::of("target").key(key), value.clone())
            }
            ("replicas", "") => (set.keys("spec.replicas"), number()),
            ("updateStrategy", "") => (set.keys("spec.updateStrategy.type"), value.clone()),
            ("partition" | "maxUnavailable", "") => {
                (set.keys("spec.updateStrategy.rollingUpdate").key(key), number())
            }
            ("label", name) if !name.is_empty() => {
                (set.keys("metadata.labels").key(name), value.clone())
            }
            ("annotation", name) if !name.is_empty() => {
                (set.keys("metadata.annotations").key(name), value.clone())
            }
            ("storage", name) if !name.is_empty() => {
                places.push((claims_path.item(claims.len()), key.to_string()));
                let resources = object! { "requests" => object! { "storage" => value } };
                claims.push(object! {
                    "metadata" => object! { "name" => name },
                    "spec" => object! { "resources" => resources },
                });
                continue;
            }
            (prefix, name) => {
                let fault = unknown_key(&data.path, key, &KEYS);
                return Err(match nearest(prefix, ["storage", "label", "annotation"]) {
                    Some(near) if !name.is_empty() => {
                        fault.help(format!("did you mean `{near}.{name}`?"))
                    }
                    _ => fault,
                });
            }
        };
        entry.put(&path, value);
        places.push((path, key.to_string()));
    }
    if !claims.is_empty() {
        entry.put(&claims_path, claims.into());
    }
    let origin = Origin::Keys(places);
    let parsed = parse_override(&entry, false).map_err(|fault| origin.place(fault))?;
    let overrides = if entry.has_children() { vec![(parsed, origin)] } else { Vec::new() };
    let deployments = match data.value["deployments"].text() {
        word @ ("true" | "false") => word == "true",
        _ => data.flag("deployments")?,
    };
    Ok(OverrideConfig { apply_mode: data.parsed("applyMode")?, deployments, overrides })
}
