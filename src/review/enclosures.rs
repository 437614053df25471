//! What takes a resource with it when it is deleted: its Namespace, and its CRD.

use super::deployed;
use super::others::{Others, Role};
use super::side::Entry;
use crate::plan::{Concern, Risk};

/// For a resource of the old side.
pub(super) fn losses(subject: &Entry<'_>, others: &Others<'_>) -> Vec<Concern> {
    let namespace = subject.key().namespace;
    let (group, kind) = (subject.resource.api_version().split('/').next(), subject.resource.kind());
    let is_its_crd = |crd: &Entry<'_>| {
        let Some(spec) = crd.resource.node.get("spec") else { return false };
        Some(spec.text_of("group")) == group
            && spec.get("names").is_some_and(|names| names.text_of("kind") == kind)
    };
    let of_namespace = loss(subject, others, Role::Namespace, |it| it.id().name == namespace);
    let of_crd = loss(subject, others, Role::Crd, is_its_crd);
    let concerns = [
        of_namespace.map(|(cause, way_out)| {
            Risk::NamespaceRemoved.because(format!(
                "The manifest of its Namespace {cause} with every pod and PVC in it. {way_out}"
            ))
        }),
        of_crd.map(|(cause, way_out)| {
            Risk::CrdRemoved.because(format!(
                "The manifest of its CRD {cause} with every {kind} in the cluster. {way_out}"
            ))
        }),
    ];
    concerns.into_iter().flatten().collect()
}

/// What becomes of the one that `is_its`, as the middle of a sentence, and the way out.
fn loss(
    subject: &Entry<'_>,
    others: &Others<'_>,
    role: Role,
    is_its: impl Fn(&Entry<'_>) -> bool,
) -> Option<(String, String)> {
    let is_own = |it: &Entry<'_>| is_its(it) && it.reaches(subject);
    let pairs = || {
        others.changed(role).iter().filter(|(old, new)| old.or(*new).is_some_and(|it| is_own(&it)))
    };
    pairs().find_map(|(old, new)| {
        let old = (*old)?;
        // One that is in several files has only moved, if it comes to another.
        let new = new.or_else(|| pairs().find_map(|(old, new)| new.filter(|_| old.is_none())));
        let cause = match new {
            None => old.is_deleted().then(|| "is removed, so a prune deletes that".to_owned())?,
            Some(new) => format!("moves, and {} may prune that", deployed::pruner(&old, &new)?),
        };
        Some((cause, old.way_to_keep()))
    })
}
