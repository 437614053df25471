//! The resources beside the StatefulSets that a change touches, where those matter to a plan.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::pairing::{Pair, pair};
use super::result::Unevaluated;
use super::side::{Entry, File, Side};
use crate::data::{FieldPath, Value};
use crate::k8s::gitops::{Declaration, is_other_deployment};
use crate::k8s::{Id, Meta, managed};
use crate::kinds;
use crate::manifest::Resource;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Pvc,
    Deployment,
    Namespace,
    /// It makes pods with disks, in a way that stskit does not know.
    Stateful,
    /// It deploys what only a build shows.
    Declaration,
    /// The same, but stskit cannot build it.
    ForeignDeclaration,
}

impl Role {
    fn of(resource: Resource<'_>, file: &File, side: &Side) -> Option<Self> {
        let (api_version, kind) = (resource.api_version(), resource.kind());
        match (api_version, kind) {
            ("v1", "PersistentVolumeClaim") if !resource.source.is_patch => Some(Self::Pvc),
            ("v1", "Namespace") if !resource.source.is_patch => Some(Self::Namespace),
            ("v1", _) => None,
            ("apps/v1", "Deployment") if !resource.source.is_patch => Some(Self::Deployment),
            _ if !resource.is_deployable() || resource.holder().is_some() => None,
            // A build has followed it, and finds a source wherever that is.
            _ if let Some(declaration) = Declaration::of(api_version, kind) => {
                (file.root.is_none() && !(side.is_built && declaration == Declaration::Source))
                    .then_some(Self::Declaration)
            }
            _ if is_other_deployment(api_version, kind) => Some(Self::ForeignDeclaration),
            _ => kinds::is_stateful(api_version, kind, resource.node.source())
                .then_some(Self::Stateful),
        }
    }
}

pub(super) struct Others<'s> {
    /// Only the pairs that differ.
    changed: BTreeMap<Role, Vec<Pair<'s>>>,
    /// The Namespaces that have the controller's label after the change.
    managed: Vec<Entry<'s>>,
}

fn differs((old, new): &Pair<'_>) -> bool {
    let value = |entry: &Option<Entry<'_>>| entry.map(|entry| entry.resource.node.lenient_value());
    value(old) != value(new)
}

/// Whether `other` is in the cluster of `set`. No file says which cluster a loose manifest or a
/// plain kustomization goes to, so what nothing beside it uses is taken to be for the others.
fn is_in_reach(other: &Entry<'_>, set: &Entry<'_>) -> bool {
    let Some(root) = other.root() else { return true };
    let own = set.root();
    own.is_some_and(|own| own.site == root.site)
        || (root.unused.contains(&other.id().name)
            && own.is_none_or(|own| own.cluster == root.cluster))
}

impl<'s> Others<'s> {
    pub fn between(old: &'s Side, new: &'s Side) -> Self {
        let mut by_kind = BTreeMap::<(Role, &str), [Vec<Entry<'s>>; 2]>::new();
        for (index, side) in [old, new].into_iter().enumerate() {
            let found = side.files.par_iter().flat_map_iter(|file| {
                let role = move |resource| Role::of(resource, file, side);
                let others = file.source.those(|resource| role(resource).is_some()).into_iter();
                others.filter_map(move |it| Some((role(it)?, Entry::of(it, file, side))))
            });
            for (role, entry) in found.collect::<Vec<_>>() {
                by_kind.entry((role, entry.resource.kind())).or_default()[index].push(entry);
            }
        }
        let namespaces = by_kind.get(&(Role::Namespace, "Namespace"));
        let mut managed = namespaces.map(|[_, after]| after.clone()).unwrap_or_default();
        managed.retain(|entry| {
            managed::is_managed(&Meta::of(&entry.resource.node.lenient_value()).labels, false)
        });
        let mut changed = BTreeMap::<Role, Vec<_>>::new();
        for ((role, _), [before, after]) in by_kind {
            changed
                .entry(role)
                .or_default()
                .extend(pair(before, after).into_iter().filter(differs));
        }
        Self { changed, managed }
    }

    /// Of the new StatefulSet `set`.
    pub fn is_namespace_managed(&self, set: &Entry<'_>) -> bool {
        self.managed.iter().any(|it| it.id().name == set.key().namespace && is_in_reach(it, set))
    }

    /// Those that were there before, in the namespace and the environment of `set`.
    fn beside<'a>(
        &'a self,
        role: Role,
        set: &'a Entry<'a>,
    ) -> impl Iterator<Item = (Entry<'s>, Option<Entry<'s>>)> {
        let pairs = self
            .changed
            .get(&role)
            .into_iter()
            .flatten()
            .filter_map(|(old, new)| Some(((*old)?, *new)));
        pairs.filter(|(old, _)| old.key().namespace == set.key().namespace && is_in_reach(old, set))
    }

    /// The changed manifests of PVCs beside the old StatefulSet `set`.
    pub fn pvcs<'a>(
        &'a self,
        set: &'a Entry<'a>,
    ) -> impl Iterator<Item = (Entry<'s>, Option<Entry<'s>>)> {
        self.beside(Role::Pvc, set)
    }

    /// Whether the Namespace of the old StatefulSet `set` is removed, and will be pruned.
    pub fn loses_namespace(&self, set: &Entry<'_>) -> bool {
        let pairs = self.changed.get(&Role::Namespace).into_iter().flatten();
        let own = || {
            pairs.clone().filter(|(old, new)| {
                old.or(*new)
                    .is_some_and(|it| it.id().name == set.key().namespace && is_in_reach(&it, set))
            })
        };
        // A build gives a Namespace the namespace of its root, so one that moves may not be paired.
        own().all(|(_, new)| new.is_none())
            && own().any(|(old, _)| old.is_some_and(|it| it.is_deleted()))
    }

    /// The removed Deployment that the new StatefulSet `set` seems to take the place of.
    pub fn predecessor(&self, set: &Entry<'_>, manifest: &Value) -> Option<Value> {
        let removed = self.beside(Role::Deployment, set).filter(|(_, new)| new.is_none());
        let mut removed = removed.filter_map(|(old, _)| old.manifest().ok());
        removed.find(|old| {
            Id::of(old).name == set.id().name
                || old["spec"]["selector"] == manifest["spec"]["selector"]
        })
    }

    /// What changes among them and the partial StatefulSets, and is in no plan.
    pub fn unevaluated(
        &self,
        [old_patches, new_patches]: [Vec<Entry<'s>>; 2],
        is_built: bool,
    ) -> Vec<Unevaluated> {
        let why = if is_built {
            "no root that was found applies it"
        } else {
            "only --build shows what it does"
        };
        let of = |role| self.changed.get(&role).cloned().unwrap_or_default();
        let groups = [
            (patches(old_patches, new_patches), format!("it is a patch, and {why}")),
            (of(Role::Declaration), why.into()),
            (of(Role::ForeignDeclaration), "stskit cannot build what it deploys".into()),
            (of(Role::Stateful), "stskit does not know what this kind does to its disks".into()),
        ];
        let mut all = Vec::new();
        for (pairs, reason) in groups {
            all.extend(pairs.into_iter().filter_map(|pair| {
                let entry @ Entry { resource, .. } = pair.1.or(pair.0)?;
                Some(Unevaluated {
                    file: entry.file(),
                    resource: Some(format!(
                        "{} {} {}",
                        resource.api_version(),
                        resource.kind(),
                        resource.id()
                    )),
                    reason: of_known_kind(&pair).unwrap_or(reason.clone()),
                })
            }));
        }
        all
    }
}

/// For an operator's resource that loses or changes its disks, what the table of kinds says of those.
fn of_known_kind((old, new): &Pair<'_>) -> Option<String> {
    let old = old.filter(|it| !it.is_partial && !it.resource.source.is_patch)?;
    let (kind, before) = (old.resource.known_kind()?, old.resource.node.lenient_value());
    let after = new.map(|it| it.resource.node.lenient_value()).unwrap_or_default();
    let mut parts = kind.disks_at.iter().map(|keys| FieldPath::of(keys));
    parts.find(|path| !before.at(path).is_null() && before.at(path) != after.at(path))?;
    let fact = match (new.is_some(), kind.pvcs.grow.holds(&after), kind.pvcs.go.holds(&before)) {
        (true, true, _) => "For a larger size, the operator grows",
        (true, false, _) => "The operator does not grow",
        (false, _, true) => "Deleting it destroys",
        (false, _, false) => "Deleting it leaves",
    };
    let names = kind.pvcs.names.replace("NAME", &old.resource.id().name);
    Some(format!("stskit does not judge this kind. {fact} PVCs such as `{names}`"))
}

/// The patches that differ. A file may have several of one name, and one that moves does
/// something else, so these are not paired as resources are.
fn patches<'s>(old: Vec<Entry<'s>>, new: Vec<Entry<'s>>) -> Vec<Pair<'s>> {
    let mut by_place = BTreeMap::<_, [Vec<Entry<'s>>; 2]>::new();
    for (index, entries) in [old, new].into_iter().enumerate() {
        for entry in entries {
            by_place.entry((entry.path, entry.key())).or_default()[index].push(entry);
        }
    }
    let changed = by_place.into_values().filter_map(|[old, new]| {
        let pairs =
            (0..old.len().max(new.len())).map(|n| (old.get(n).copied(), new.get(n).copied()));
        pairs.into_iter().find(differs)
    });
    changed.collect()
}
