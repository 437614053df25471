//! The values in a file of the repository, or in a tool's output.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::data::Value;
use crate::k8s::gitops::Declaration;
use crate::repo::Tree;
use crate::yaml::{self, Stream};

pub fn is_manifest_name(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn parse(bytes: &[u8]) -> Result<Stream> {
    yaml::decode(bytes).and_then(Stream::parse).map_err(explained)
}

pub(super) fn explained(error: yaml::Error) -> anyhow::Error {
    match error.place {
        Some(place) => anyhow!("line {}: {}", place.start.line, error.problem),
        None => anyhow!("{}", error.problem),
    }
}

/// The mappings of a text, with the items of a list in its place. A repeated key has its last
/// value, as it has for Helm.
pub(super) fn objects(bytes: &[u8]) -> Result<Vec<Value>> {
    fn collect(value: Value, all: &mut Vec<Value>) {
        match &value["items"] {
            Value::List(items) if value["kind"] == "List" => {
                items.iter().for_each(|item| collect(item.clone(), all))
            }
            _ if value.as_map().is_some() => all.push(value),
            _ => {}
        }
    }
    let (stream, mut all) = (parse(bytes)?, Vec::new());
    // These are often most of a build, and say nothing of a StatefulSet.
    let documents =
        stream.documents().filter(|node| node.text_of("kind") != "CustomResourceDefinition");
    documents.for_each(|node| collect(node.lenient_value(), &mut all));
    Ok(all)
}

/// The objects of a file. One that cannot be read has none.
pub(super) fn objects_in(tree: &Tree, file: &Path) -> Vec<Value> {
    tree.read(file).and_then(objects).unwrap_or_default()
}

pub(super) fn first_in(tree: &Tree, file: &Path) -> Value {
    objects_in(tree, file).into_iter().next().unwrap_or_default()
}

pub(super) fn to_text(objects: &[Value]) -> String {
    objects.iter().map(yaml::to_yaml).collect::<Vec<_>>().join("---\n")
}

pub(super) fn declaration(object: &Value) -> Option<Declaration> {
    Declaration::of(object["apiVersion"].text(), object["kind"].text())
}

/// A version such as `1.2`, which YAML reads as a number, is meant as text.
pub(super) fn text(value: &Value) -> String {
    if value.is_null() { String::new() } else { value.bare() }
}

/// Whether SOPS has encrypted something in `text`.
pub(super) fn is_sealed(text: &str) -> bool {
    text.contains("ENC[AES256_GCM,")
}
