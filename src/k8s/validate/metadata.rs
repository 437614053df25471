//! Names, labels and annotations.

use super::{judged, misformatted, names};
use crate::data::{Fault, FieldPath, Value};
use crate::k8s::StatefulSet;

pub fn name(set: &StatefulSet) -> Vec<Fault> {
    let metadata = &set["metadata"];
    let path = |key| FieldPath::of("metadata").key(key);
    let mut faults = Vec::new();
    if metadata["name"].is_null() && metadata["generateName"].is_null() {
        faults.push(Fault::new(&path("name"), "the StatefulSet has no name").help("give it one"));
    }
    for key in ["name", "namespace"] {
        faults.extend(misformatted(&metadata[key], key, names::dns_label, || path(key)));
    }
    faults
}

/// Each pod gets a label of the name and a hash, and a label holds 63 characters.
pub fn name_length(set: &StatefulSet) -> Vec<Fault> {
    let length = judged(&set["metadata"]["name"]).map_or(0, str::len);
    Vec::from_iter((53..=63).contains(&length).then(|| {
        let message = format!("the name has {length} characters, so no pod can be created");
        Fault::new(&FieldPath::of("metadata.name"), message).help("shorten it to 52")
    }))
}

/// The labels and annotations of the object and its pods.
pub fn labels(set: &StatefulSet) -> Vec<Fault> {
    marks([(FieldPath::default(), &**set), (FieldPath::of("spec.template"), set.template())])
}

pub fn claim_labels(set: &StatefulSet) -> Vec<Fault> {
    marks(set.placed_claims())
}

fn marks<'v>(owners: impl IntoIterator<Item = (FieldPath, &'v Value)>) -> Vec<Fault> {
    const MAX_ANNOTATION_BYTES: usize = 256 << 10;
    let mut faults = Vec::new();
    for (owner, value) in owners {
        let metadata = &value["metadata"];
        faults.extend(label_map(&metadata["labels"], || owner.keys("metadata.labels")));
        let (annotations, path) =
            (metadata["annotations"].entries(), || owner.keys("metadata.annotations"));
        for key in annotations.keys() {
            let (text, path) = (key.clone().into(), || path().key(key));
            faults.extend(misformatted(&text, "annotation key", names::annotation_key, path));
        }
        let size: usize = annotations.iter().map(|(k, v)| k.len() + v.text().len()).sum();
        if size > MAX_ANNOTATION_BYTES {
            let message = format!("the annotations take {size} bytes, over the limit of 256 KiB");
            faults.push(Fault::new(&path(), message).help("move the large value to a ConfigMap"));
        }
    }
    faults
}

pub(super) fn label_map(labels: &Value, path: impl Fn() -> FieldPath) -> Vec<Fault> {
    let faults = labels.entries().iter().filter_map(|(key, value)| {
        let path = || path().key(key);
        misformatted(&key.clone().into(), "label key", names::label_key, path)
            .or_else(|| misformatted(value, "label value", names::label_value, path))
    });
    faults.collect()
}
