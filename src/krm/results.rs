//! The `results` of a ResourceList.

use foldhash::HashSet;

use crate::data::{Change, Map, Text, Value, diff, object};
use crate::finding::{Finding, ResourceRef};
use crate::kinds;
use crate::manifest::Resource;
use crate::yaml::{Edit, Node};

/// One result for each field that changed.
pub(super) fn of_changes(set: Resource<'_>, old: &Value, new: &Value) -> Vec<Value> {
    if old == new {
        return Vec::new();
    }
    let about = about(&set.reference());
    let result = |Change { path, old, new }: Change| {
        let message = match (&old, &new) {
            (Some(old), Some(new)) => {
                format!("changed {path:#} from {} to {}", old.brief(), new.brief())
            }
            (None, Some(new)) => format!("set {path:#} to {}", new.brief()),
            (_, None) => format!("removed {path:#}"),
        };
        let mut field = object! { "path" => path.to_string() };
        for (key, value) in [("currentValue", old), ("proposedValue", new)] {
            value
                .into_iter()
                .filter(|value| !value.is_null())
                .for_each(|value| field.set(key, value));
        }
        let own = [("message", message.into()), ("severity", "info".into()), ("field", field)];
        let own = own.into_iter().map(|(key, value)| (Text::from(key), value));
        let shared = about.entries().iter().map(|(key, value)| (key.clone(), value.clone()));
        own.chain(shared).collect::<Map>().into()
    };
    diff(old, new, kinds::identity).into_iter().map(result).collect()
}

pub(super) fn of_finding(finding: &Finding) -> Value {
    let mut result =
        object! { "message" => finding.sentence(), "severity" => finding.severity.name() };
    if !finding.fault.path.is_root() {
        result.set("field", object! { "path" => finding.fault.path.to_string() });
    }
    if let Some(resource) = finding.resource.as_ref().filter(|resource| !resource.kind.is_empty()) {
        result.entries_mut().extend(about(resource).entries().clone());
    }
    if let Some(rule) = finding.rule {
        result.set("tags", object! { "rule" => rule });
    }
    result
}

fn about(ResourceRef { api_version, kind, id, origin }: &ResourceRef) -> Value {
    let mut reference = object! { "apiVersion" => api_version.clone(), "kind" => kind.clone(), "name" => id.name.clone() };
    if !id.namespace.is_empty() {
        reference.set("namespace", id.namespace.clone());
    }
    let mut about = object! { "resourceRef" => reference };
    if let Some((path, index)) = origin {
        about.set("file", object! { "path" => path.clone(), "index" => *index });
    }
    about
}

/// Adds the results that the list does not hold yet, so that a second run changes nothing.
pub(super) fn append(list: Node<'_>, mut results: Vec<Value>) -> Option<Edit> {
    if let Some(earlier) = list.get("results") {
        let earlier = earlier.items().filter_map(|result| Some(result.value().ok()?.to_string()));
        let earlier: HashSet<String> = earlier.collect();
        results.retain(|result| !earlier.contains(&result.to_string()));
    }
    // The process is about to end, which frees them far faster.
    let results = std::mem::ManuallyDrop::new(Value::from(results));
    results.has_children().then(|| list.extend_list("results", &results))
}
