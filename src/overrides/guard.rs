//! Refuses overrides that would break a StatefulSet. Faults that the base already had are left
//! to lint.

use foldhash::{HashMap, HashSet};

use crate::data::{Fault, FieldPath, Value, listing};
use crate::k8s::schema::{self, Mismatch, ROOT};
use crate::k8s::validate::{claims, spec};
use crate::k8s::{Server, StatefulSet, claim_name, containers};
use crate::merge;
use crate::strategy::Workload;

fn mismatches(value: &Value, allow_unknown_fields: bool) -> impl Iterator<Item = Fault> {
    schema::check(value, &ROOT, None).into_iter().filter_map(move |(kind, fault)| match kind {
        Mismatch::Unknown | Mismatch::Misnamed | Mismatch::Enumeration if allow_unknown_fields => None,
        Mismatch::Unknown => Some(fault.help(
            "check its spelling and indentation; for a field newer than stskit, set `allowUnknownFields: true`",
        )),
        _ => Some(fault),
    })
}

/// Checks a partial StatefulSet on its own.
pub(super) fn patch(patch: &Value, allow_unknown_fields: bool) -> Result<(), Fault> {
    let plain = merge::without_directives(patch);
    if let Some(fault) = mismatches(&plain, allow_unknown_fields).next() {
        return Err(fault);
    }
    merge::check(patch)?;
    match Workload::StatefulSet
        .tuning(&plain)
        .filter(|_| Workload::StatefulSet.is_non_rolling(&plain))
    {
        Some(values) => {
            let name = plain["spec"]["updateStrategy"]["type"].text();
            let message = format!("`{values}` contradicts the type {name}");
            let help = "remove `rollingUpdate`, or use the type RollingUpdate";
            Err(Fault::new(&Workload::StatefulSet.rolling_update_path(), message).help(help))
        }
        None => Ok(()),
    }
}

/// Checks the fields and types that a JSON patch wrote.
pub(super) fn shape(
    before: &Value,
    after: &Value,
    allow_unknown_fields: bool,
) -> Result<(), Fault> {
    // Items may have moved, so the old faults are known by their message and not their path.
    let known: HashSet<String> =
        mismatches(before, allow_unknown_fields).map(|f| f.message).collect();
    match mismatches(after, allow_unknown_fields).find(|fault| !known.contains(&fault.message)) {
        Some(Fault { path, message, help }) => Err(Fault {
            path: FieldPath::default(),
            message: format!("at {path}: {message}"),
            help,
        }),
        None => Ok(()),
    }
}

/// Checks what a whole override did. Paths are relative to the override.
pub(super) fn result(base: &Value, result: &Value, patch: &Value) -> Result<(), Fault> {
    let whole = FieldPath::default();
    let is_named = |value: &Value| !value["metadata"]["name"].is_unset();
    let is_retyped = ["apiVersion", "kind"].iter().any(|key| base[key] != result[key]);
    if is_retyped || (is_named(base) && !is_named(result)) {
        let message = "the override changes the apiVersion or kind, or removes the name";
        return Err(Fault::new(&whole, message).help("leave those fields out"));
    }
    for list in [&CONTAINERS, &INIT_CONTAINERS, &CLAIMS] {
        list.check(base, result, patch)?;
    }
    let labelling = |set: &Value| {
        [set["spec"]["selector"].clone(), set["spec"]["template"]["metadata"]["labels"].clone()]
    };
    let mismatch =
        |set: &Value| spec::selects_pods(&StatefulSet::stored(set, &Server::default())).pop();
    if labelling(base) != labelling(result)
        && let Some(fault) = mismatch(result).filter(|_| mismatch(base).is_none())
    {
        let culprit = [fault.path.clone(), FieldPath::of("spec.selector")];
        let culprit = culprit.into_iter().find(|path| !patch.at(path).is_null());
        return Err(culprit.map_or(Fault { path: whole, ..fault.clone() }, |path| {
            super::in_stateful_set(Fault { path, ..fault })
        }));
    }
    Ok(())
}

/// kustomize puts the items of a patch first, and stskit keeps the order of the base. Between init
/// containers, that changes what runs when.
pub(super) fn init_order(result: &Value, patch: &Value) -> Option<Fault> {
    let path = FieldPath::of(INIT_CONTAINERS.keys);
    let names = |set: &Value| -> Vec<String> {
        let items = set.at(&path).items().iter().filter(|item| item["$patch"].is_null());
        items.map(|item| item["name"].text().into()).collect()
    };
    let (ours, listed) = (names(result), names(patch));
    let is_stated = patch.at(&path.parent()).get("$setElementOrder/initContainers").is_some();
    (!is_stated && !ours.starts_with(&listed)).then(|| {
        let message = format!("the init containers run as {}, where kustomize would put those of the patch first", listing(&ours));
        Fault::new(&path, message).help("state the order beside the list: `$setElementOrder/initContainers: [{name: NAME}, ...]`")
    })
}

/// A list whose items are incomplete when a mistyped name adds one instead of changing one.
struct NamedList {
    keys: &'static str,
    noun: &'static str,
    name: fn(&Value) -> &str,
    lacks: fn(&Value) -> Option<&'static str>,
}

const CONTAINERS: NamedList = NamedList {
    keys: "spec.template.spec.containers",
    noun: "container",
    name: |container| container["name"].text(),
    lacks: |container| container["image"].is_unset().then_some("image"),
};
const INIT_CONTAINERS: NamedList =
    NamedList { keys: "spec.template.spec.initContainers", noun: "init container", ..CONTAINERS };
const CLAIMS: NamedList = NamedList {
    keys: "spec.volumeClaimTemplates",
    noun: "claim",
    name: claim_name,
    lacks: |claim| claims::lacking(claim).next().map(|(what, _)| what),
};

impl NamedList {
    fn check(&self, base: &Value, result: &Value, patch: &Value) -> Result<(), Fault> {
        let items = |set| self.keys.split('.').fold(set, |value: &Value, key| &value[key]).items();
        let mut lacking = items(result)
            .iter()
            .filter_map(|item| Some(((self.name)(item), (self.lacks)(item)?)))
            .peekable();
        if lacking.peek().is_none() {
            return Ok(());
        }
        let mut was_lacking: HashMap<&str, bool> = HashMap::default();
        for item in items(base) {
            *was_lacking.entry((self.name)(item)).or_default() |= (self.lacks)(item).is_some();
        }
        let Some((name, what)) = lacking.find(|(name, _)| was_lacking.get(name) != Some(&true))
        else {
            return Ok(());
        };
        let path = match items(patch).iter().rposition(|item| (self.name)(item) == name) {
            Some(index) => FieldPath::of("statefulSet").keys(self.keys).item(index),
            None => FieldPath::default(),
        };
        let noun = self.noun;
        if was_lacking.contains_key(name) {
            let fault = Fault::new(&path, format!("the {noun} `{name}` is left with no {what}"));
            return Err(fault.help("give it one"));
        }
        let names = || items(base).iter().map(self.name);
        let namesake =
            containers(base).find(|(_, it)| self.noun != CLAIMS.noun && it["name"] == name);
        let help = match items(base) {
            _ if let Some((path, _)) = namesake => {
                format!("the one of that name is under `{}`", path.parent())
            }
            [] => format!("there is no {noun} to change; to add one, state it in full"),
            _ => format!(
                "to change one, name one of {}; to add one, state it in full",
                listing(names())
            ),
        };
        let fault =
            Fault::new(&path, format!("the override adds the {noun} `{name}` with no {what}"));
        Err(fault.help(help).suggest(name, names()))
    }
}
