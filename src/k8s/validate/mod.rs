//! What the API server refuses in a stored StatefulSet, by topic. Types, unknown fields and
//! enumerations are the schema's to check. Placeholders and mistyped values are not judged here.

pub mod claims;
pub mod metadata;
pub mod names;
pub mod pod;
pub mod spec;

use foldhash::HashSet;

use super::schema::{self, Mismatch, ROOT};
use super::{ApplyMode, Server, StatefulSet, Version, is_placeholder};
use crate::data::{Fault, FieldPath, Value};

/// The schema's objections that this server shares.
pub fn mismatches(manifest: &Value, server: &Server) -> Vec<(Mismatch, Fault)> {
    let mut found = schema::check(manifest, &ROOT, server.version.minor);
    found.retain(|(kind, fault)| *kind != Mismatch::Enumeration || !fault.path.is_under("status"));
    found
}

/// Why the server refuses `manifest`, which it would store as `new` in place of `old`. The
/// immutable fields are left to [`super::is_immutable`].
pub fn refusals(
    manifest: &Value,
    new: &StatefulSet,
    old: Option<&StatefulSet>,
    server: &Server,
    mode: ApplyMode,
) -> Vec<Fault> {
    let in_pod = |fault: &Fault| fault.path.is_under("spec.template.spec");
    let in_claims = |fault: &Fault| fault.path.is_under("spec.volumeClaimTemplates");
    let pod_faults = |set: &StatefulSet| pod::CHECKS.map(|check| check(set)).concat();
    // Pods and claims are validated from 1.34, and an update is not held to what was wrong before.
    let checks_claims = server.is_at_least(34) && old.is_none();
    let checks_pod = server.is_at_least(34) && old.is_none_or(|old| pod_faults(old).is_empty());

    let mut faults: Vec<Fault> = mismatches(manifest, server)
        .into_iter()
        .filter(|(kind, fault)| match kind {
            Mismatch::Unknown => !server.is_at_least(Version::TESTED.minor + 1),
            Mismatch::Enumeration if in_pod(fault) => checks_pod,
            Mismatch::Enumeration if in_claims(fault) => checks_claims,
            _ => true,
        })
        .map(|(_, fault)| fault)
        .collect();
    faults.extend(metadata::name(new));
    faults.extend(metadata::labels(new).into_iter().filter(|fault| !in_claims(fault)));
    faults.extend(
        [spec::selector, spec::selects_pods, spec::counts, pod::lifetime]
            .iter()
            .flat_map(|check| check(new)),
    );
    faults.extend(spec::strategy(new, server));
    if server.is_at_least(33) && old.is_none() {
        faults.extend(spec::service_name(new));
    }
    if checks_claims {
        faults.extend(claims::specs(new));
    }
    if checks_pod {
        faults.extend(pod_faults(new));
    }
    if mode == ApplyMode::Server {
        faults.extend(repeated_keys(new));
    }
    faults
}

/// Server-side apply takes no list that holds a merge key twice.
pub fn repeated_keys(set: &StatefulSet) -> Vec<Fault> {
    let mut faults = Vec::new();
    ROOT.walk(&mut FieldPath::default(), set, &mut |path, object, value| {
        for (key, list) in value.entries().iter().filter(|(_, list)| list.items().len() > 1) {
            let field = object.fields.get(key.as_str());
            let Some(field) = field.filter(|field| super::apply::merges(key, field)) else {
                continue;
            };
            let mut seen = HashSet::default();
            for (index, item) in list.items().iter().enumerate() {
                if let Some(name) = field.identify(item).filter(|name| !seen.insert(name.clone())) {
                    let message =
                        format!("`{name}` is listed twice, which server-side apply refuses");
                    faults.push(Fault::new(&path.key(key).item(index), message).help("keep one"));
                }
            }
        }
    });
    faults
}

/// The string, unless it is a placeholder.
pub fn judged(value: &Value) -> Option<&str> {
    value.as_str().filter(|_| !is_placeholder(value))
}

/// A fault at `path()` if `value` is a string that does not have the format of a `what`.
fn misformatted(
    value: &Value,
    what: &str,
    format: names::Format,
    path: impl FnOnce() -> FieldPath,
) -> Option<Fault> {
    let help = format(judged(value)?)?;
    Some(Fault::new(&path(), format!("{} is not a valid {what}", value.brief())).help(help))
}

/// A fault at `path()` if `value` is a negative number.
fn negative(value: &Value, path: impl FnOnce() -> FieldPath) -> Option<Fault> {
    let number = value.as_int().filter(|number| *number < 0)?;
    Some(Fault::new(&path(), format!("{number} is negative")).help("use 0 or more"))
}

/// The items of the list under `key`, each with a function that gives the path of its fields.
pub fn items_of<'v>(
    path: &'v FieldPath,
    parent: &'v Value,
    key: &'v str,
) -> impl Iterator<Item = (impl Fn(&str) -> FieldPath, &'v Value)> {
    let items = parent[key].items().iter().enumerate();
    items.map(move |(index, item)| (move |field: &str| path.key(key).item(index).keys(field), item))
}
