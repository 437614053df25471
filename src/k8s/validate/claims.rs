//! Claim templates.

use foldhash::HashSet;

use super::spec::label_selector;
use super::{misformatted, names};
use crate::data::{Fault, Value};
use crate::k8s::{Quantity, StatefulSet, claim_name};

/// The name is also that of a volume in each pod.
pub fn names(set: &StatefulSet) -> Vec<Fault> {
    let faults = set.placed_claims().filter_map(|(path, claim)| {
        let (name, path) = (&claim["metadata"]["name"], || path.keys("metadata.name"));
        if name.is_null() && claim.as_map().is_some() {
            return Some(Fault::new(&path(), "the claim has no name").help("set `metadata.name`"));
        }
        misformatted(name, "claim name", names::dns_label, path)
    });
    faults.collect()
}

pub fn duplicates(set: &StatefulSet) -> Vec<Fault> {
    let mut seen = HashSet::default();
    let claims = set.placed_claims().map(|(path, claim)| (path, claim_name(claim)));
    let repeated = claims.filter(|(_, name)| !name.is_empty() && !seen.insert(*name));
    let faults = repeated.map(|(path, name)| {
        Fault::new(&path.keys("metadata.name"), format!("the claim `{name}` is defined twice"))
            .help("remove or rename one")
    });
    faults.collect()
}

/// What a claim must state and this one does not.
pub fn lacking(claim: &Value) -> impl Iterator<Item = (&'static str, &'static str)> {
    let spec = &claim["spec"];
    let modes = &spec["accessModes"];
    let has_no_mode = modes.is_null() || *modes == Value::from(Vec::new());
    let has_no_size = spec["resources"]["requests"]["storage"].is_null();
    let size = has_no_size.then_some(("size", "spec.resources.requests.storage"));
    size.into_iter().chain(has_no_mode.then_some(("access mode", "spec.accessModes")))
}

pub fn specs(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (path, claim) in set.placed_claims().filter(|(_, claim)| claim.as_map().is_some()) {
        let (name, spec) = (claim_name(claim), &claim["spec"]);
        let mut add = |keys: &str, message: String, help: &str| {
            faults.push(Fault::new(&path.keys(keys), message).help(help));
        };
        for (what, keys) in lacking(claim) {
            add(keys, format!("the claim `{name}` has no {what}"), &format!("set `{keys}`"));
        }
        let size = Quantity::of(&spec["resources"]["requests"]["storage"]);
        if let Some(size) = size.filter(|size| size.sign().is_le()) {
            let message = format!("the claim `{name}` has the size {size}");
            add("spec.resources.requests.storage", message, "ask for more than 0");
        }
        let modes = spec["accessModes"].items();
        let is_exclusive = |mode: &Value| *mode == "ReadWriteOncePod";
        if modes.iter().any(is_exclusive) && !modes.iter().all(is_exclusive) {
            let message = "ReadWriteOncePod cannot be combined with another access mode".into();
            add("spec.accessModes", message, "keep one");
        }
        for source in ["dataSource", "dataSourceRef"] {
            let is_blank =
                |key: &str| spec[source].as_map().is_some() && spec[source][key].is_null();
            if is_blank("kind") || is_blank("name") {
                let message = format!("`{source}` needs a kind and a name");
                add(&format!("spec.{source}"), message, "set both");
            }
        }
        if !spec["storageClassName"].is_unset() {
            let (class, path) = (&spec["storageClassName"], || path.keys("spec.storageClassName"));
            faults.extend(misformatted(class, "storage class name", names::dns_subdomain, path));
        }
        if !spec["selector"].is_null() {
            faults.extend(label_selector(&path.keys("spec.selector"), &spec["selector"]));
        }
    }
    faults
}
