//! Every check that can be made before the first write.

use std::collections::{BTreeMap, BTreeSet};

use super::api::{Api, DRY_RUN};
use super::journal::Journal;
use super::objects::{Kind, Object, is_ready, is_terminating, segment};
use super::watch::{Objects, Watch};
use super::{Error, Result};
use crate::data::{Value, object};
use crate::k8s::{ApplyMode, Id, Selector};
use crate::plan::{Action, Growth};

/// The reasons why the rest of the journal's actions must not start.
pub fn check(api: &Api, journal: &Journal) -> Result<Vec<String>> {
    let (id, actions) = (journal.id(), journal.actions.get(journal.done..).unwrap_or_default());
    let mut failures = denied(api, journal, actions)?;
    if !failures.is_empty() {
        return Ok(failures);
    }
    let mut pvcs = None;
    for action in actions {
        match action {
            Action::CheckReady { ordinals } => {
                let pods =
                    Watch::of_pods(api, &id, &Selector::of(&journal.live["spec"]["selector"]))?
                        .objects;
                let all = ordinals.iter().flatten().map(|ordinal| Object::pod(&id, *ordinal));
                let unready = all.filter(|pod| !pods.get(&pod.name).is_some_and(is_ready));
                failures.extend(unready.map(|pod| {
                    format!("{pod} is not ready, and a restart would take a second pod down")
                }));
            }
            Action::CheckGrowth(growth) => {
                let pvcs = match &pvcs {
                    Some(listed) => listed,
                    None => pvcs.insert(Watch::of_pvcs(api, &id)?.objects),
                };
                failures.extend(cannot_grow(api, &id, growth, pvcs)?);
            }
            Action::Apply { .. } | Action::Recreate { .. } => {
                failures.extend(dry_run(api, journal, action)?)
            }
            _ => {}
        }
    }
    Ok(failures)
}

/// The server's message, if it refuses for a reason that will not pass.
fn refusal<T>(answer: Result<T>) -> Result<Option<String>> {
    match answer {
        Err(error @ Error::Refused { .. }) if !error.is_transient() => Ok(Some(error.to_string())),
        other => other.map(|_| None),
    }
}

fn dry_run(api: &Api, journal: &Journal, action: &Action) -> Result<Option<String>> {
    let (set, query) = (Object::set(&journal.id()), [DRY_RUN, ("fieldValidation", "Strict")]);
    let answer = match action {
        // With no resource version, this is judged against the object as it is now.
        Action::Apply { .. } => api.replace(&set, &journal.desired, &query),
        _ => api.create(&set, &journal.desired, &query),
    };
    match answer {
        // The name is looked at last, so "already exists" means that all else is fine.
        Err(error) if error.code() == Some(409) => Ok(None),
        answer => Ok(refusal(answer)?.map(|message| format!("in a dry run, {message}"))),
    }
}

fn cannot_grow(api: &Api, id: &Id, growth: &Growth, pvcs: &Objects) -> Result<Vec<String>> {
    let mut expands = BTreeMap::new();
    let mut failures = Vec::new();
    for object in
        growth.ordinals.iter().flatten().map(|ordinal| Object::pvc(id, &growth.claim, *ordinal))
    {
        let Some(pvc) = pvcs.get(&object.name) else { continue };
        let (phase, class) =
            (pvc["status"]["phase"].text(), pvc["spec"]["storageClassName"].text());
        if !expands.contains_key(class) {
            // Few may read storage classes. For the others, the dry run below has the same answer.
            let path = format!("/apis/storage.k8s.io/v1/storageclasses/{}", segment(class));
            let read =
                (!class.is_empty()).then(|| api.read("get the storage class", path).ok()).flatten();
            expands.insert(
                class,
                read.is_none_or(|class| class["allowVolumeExpansion"] == Value::Bool(true)),
            );
        }
        failures.extend(if is_terminating(pvc) {
            Some(format!("{object} is being deleted"))
        } else if phase != "Bound" {
            Some(format!("{object} is {phase}, and only a Bound one can grow"))
        } else if !expands[class] {
            Some(format!("{object} cannot grow: its storage class `{class}` does not have allowVolumeExpansion"))
        } else {
            refusal(api.patch(&object, &growth.patch(), &[DRY_RUN]))?.map(|message| format!("in a dry run, {message}"))
        });
    }
    Ok(failures)
}

fn needs(action: &Action, mode: ApplyMode) -> Vec<(Kind, &'static str)> {
    use Kind::{Pod, Pvc, StatefulSet};
    let of =
        |kind, verbs: &[&'static str]| verbs.iter().map(|verb| (kind, *verb)).collect::<Vec<_>>();
    let watching = |kind| of(kind, &["list", "watch"]);
    let all: Vec<Vec<_>> = match action {
        Action::CheckReplicas { .. } | Action::CheckReady { .. } | Action::CheckGrowth(_) => vec![],
        Action::Grow(_) => vec![of(Pvc, &["patch"])],
        Action::AwaitGrowth(_) => vec![watching(Pvc)],
        Action::ClearRollingUpdate { .. } | Action::RetainWhenScaled => {
            vec![of(StatefulSet, &["patch"])]
        }
        Action::Apply { .. } => vec![of(
            StatefulSet,
            if mode == ApplyMode::Server { &["update", "patch"] } else { &["update"] },
        )],
        Action::Recreate { labels, .. } => vec![
            of(StatefulSet, &["delete", "create", "patch"]),
            watching(StatefulSet),
            watching(Pod),
            of(Pod, if labels.is_empty() { &["get"] } else { &["get", "patch"] }),
            of(Pvc, &["get", "patch"]),
        ],
        Action::Restart { .. } => vec![watching(Pod), of(Pod, &["delete"])],
        Action::AwaitRollout => vec![watching(StatefulSet), watching(Pod)],
        Action::Terminate { .. } => vec![
            of(StatefulSet, &["patch"]),
            watching(StatefulSet),
            watching(Pod),
            of(Pod, &["get", "delete"]),
        ],
        Action::Delete { .. } => vec![of(StatefulSet, &["delete"]), watching(StatefulSet)],
    };
    all.concat()
}

fn denied(api: &Api, journal: &Journal, actions: &[Action]) -> Result<Vec<String>> {
    let id = journal.id();
    let needed: BTreeSet<_> =
        actions.iter().flat_map(|action| needs(action, journal.apply_mode)).collect();
    let mut failures = Vec::new();
    for (kind, verb) in needed {
        let (group, resource) = kind.resource();
        // A role may be limited to one StatefulSet by name, except for `create`.
        let name =
            if kind == Kind::StatefulSet && verb != "create" { id.name.as_str() } else { "" };
        let attributes = object! { "namespace" => id.namespace.clone(), "group" => group, "resource" => resource, "verb" => verb, "name" => name };
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".into();
        let review = api.post(
            "review a permission",
            path,
            &Value::nested("spec.resourceAttributes", attributes),
        )?;
        if review["status"]["allowed"] != Value::Bool(true) {
            failures.push(format!(
                "you lack the permission to {verb} {resource} in the namespace {}",
                id.namespace
            ));
        }
    }
    Ok(failures)
}
