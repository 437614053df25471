//! An ordinary strategic-merge patch as a config: an override of its namesake.

use super::fields::Fields;
use super::overrides::{Origin, OverrideConfig};
use crate::data::{Fault, FieldPath, Value};
use crate::k8s::is_host_annotation;
use crate::overrides::{Override, Target};

/// Names the target in place of `metadata.name`, since kustomize takes no two configs of one name.
const TARGET: &str = "stskit.dev/target";

pub(super) fn parse(patch: &Value) -> Result<OverrideConfig, Fault> {
    if patch["apiVersion"] != "apps/v1" {
        let message = format!(
            "a patch of a StatefulSet cannot have the apiVersion {}",
            patch["apiVersion"].brief()
        );
        return Err(Fault::new(&FieldPath::of("apiVersion"), message).help("use apps/v1"));
    }
    if patch["$patch"] == "delete" {
        let fault = Fault::new(&FieldPath::of("$patch"), "stskit does not delete a StatefulSet");
        return Err(fault.help("leave this patch under `patches`"));
    }
    let entry = Override {
        target: Some(target(patch)?),
        stateful_set: body(patch),
        is_patch: true,
        ..Override::default()
    };
    entry.check().map_err(|fault| Origin::Patch.place(fault))?;
    Ok(OverrideConfig { overrides: vec![(entry, Origin::Patch)], ..OverrideConfig::default() })
}

fn target(patch: &Value) -> Result<Target, Fault> {
    let metadata = Fields::open(FieldPath::of("metadata"), &patch["metadata"])?;
    let annotations = metadata.mapping("annotations")?;
    let is_aimed = annotations.value.get(TARGET).is_some();
    let (fields, key) = if is_aimed { (&annotations, TARGET) } else { (&metadata, "name") };
    if fields.value[key].is_unset() {
        let fault = Fault::new(&fields.path.key(key), "the patch names no StatefulSet");
        return Err(fault.help("give it the name of the one that it changes"));
    }
    let has_namespace = !metadata.value["namespace"].is_unset();
    Ok(Target {
        name: fields.parsed(key)?,
        namespace: if has_namespace { metadata.parsed("namespace")? } else { None },
        is_namesake: !is_aimed,
        ..Target::default()
    })
}

/// The patch without what only identifies it, or speaks to its host.
fn body(patch: &Value) -> Value {
    let mut body = patch.clone();
    let metadata = body.entry("metadata");
    if metadata["annotations"].has_children() {
        let is_own = |key: &str| {
            key == TARGET || is_host_annotation(key) || key.starts_with("internal.kpt.dev/")
        };
        metadata.entry("annotations").entries_mut().retain(|key, _| !is_own(key));
        if !metadata["annotations"].has_children() {
            metadata.remove("annotations");
        }
    }
    body
}
