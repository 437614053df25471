//! RFC 6902, with bounds on what `copy` and `move` can build.

use json_patch::PatchOperation;
use serde_json::Value as Json;

use crate::data::{Fault, FieldPath, Value};
use crate::yaml::{MAX_ALIAS_NODES, MAX_DEPTH};

#[derive(Debug, Default)]
pub struct JsonPatch(Vec<PatchOperation>);

impl JsonPatch {
    pub fn parse(operations: &[Value]) -> Result<Self, Fault> {
        let parsed = operations.iter().enumerate().map(|(index, operation)| {
            serde_json::from_value(operation.to_json()).map_err(|cause| {
                Fault::new(&FieldPath::default().item(index), format!("invalid operation: {cause}"))
                    .help("write it like {op: replace, path: /spec/replicas, value: 3}")
            })
        });
        parsed.collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The pointers to the values that it has spelt out, and that `result` still has there.
    pub fn written_in(&self, result: &Value) -> Vec<String> {
        let json = if self.is_empty() { Json::Null } else { result.to_json() };
        let written = self.0.iter().filter_map(|operation| match operation {
            PatchOperation::Add(it) => Some((it.path.as_str(), &it.value)),
            PatchOperation::Replace(it) => Some((it.path.as_str(), &it.value)),
            _ => None,
        });
        written.filter(|(at, it)| json.pointer(at) == Some(it)).map(|(at, _)| at.into()).collect()
    }

    pub fn apply(&self, base: &Value) -> Result<Value, Fault> {
        let mut json = base.to_json();
        let mut copied = 0;
        for (index, operation) in self.0.iter().enumerate() {
            let fault = |message| Fault::new(&FieldPath::default().item(index), message);
            let from = match operation {
                PatchOperation::Copy(copy) => json.pointer(copy.from.as_str()),
                PatchOperation::Move(moved) => json.pointer(moved.from.as_str()),
                _ => None,
            };
            let (nodes, depth) = from.map_or((0, 0), measure);
            copied += nodes;
            if copied > MAX_ALIAS_NODES || depth + operation.path().count() > MAX_DEPTH {
                let message = format!(
                    "the patch passes the limit of {MAX_ALIAS_NODES} copied nodes or {MAX_DEPTH} levels"
                );
                return Err(fault(message).help("copy less"));
            }
            json_patch::patch_unsafe(&mut json, std::slice::from_ref(operation)).map_err(
                |error| {
                    fault(format!("cannot apply the operation at `{}`: {}", error.path, error.kind))
                    .help("check the path against the manifest; a `/` within a key is written `~1`")
                },
            )?;
        }
        Ok(json.into())
    }
}

/// The size in nodes, where long strings count for more, and the depth.
fn measure(json: &Json) -> (usize, usize) {
    let items = json.as_array().into_iter().flatten();
    let children = items.chain(json.as_object().into_iter().flat_map(|map| map.values()));
    let own = 1 + json.as_str().map_or(0, |text| text.len() / 64);
    children.map(measure).fold((own, 0), |(nodes, depth), (n, d)| (nodes + n, depth.max(d + 1)))
}
