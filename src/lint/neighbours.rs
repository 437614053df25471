//! Finds the resources that a StatefulSet depends on among the files of a run.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::data::{Text, Value};
use crate::k8s::{Claim, Id};
use crate::manifest::{Resource, Source};

/// A kind of neighbour, and the key that it is looked up by. That is its name, unless stated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Service,
    /// By the first label that it selects, as `key=value`.
    HeadlessService,
    /// By the StatefulSet that it scales.
    Autoscaler,
    Pvc,
    ConfigMap,
    Secret,
    StorageClass,
    /// By its storage class.
    Volume,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Service,
        Self::HeadlessService,
        Self::Autoscaler,
        Self::Pvc,
        Self::ConfigMap,
        Self::Secret,
        Self::StorageClass,
        Self::Volume,
    ];

    fn has(self, kind: &str) -> bool {
        match self {
            Self::Service | Self::HeadlessService => kind == "Service",
            Self::Autoscaler => matches!(kind, "HorizontalPodAutoscaler" | "ScaledObject"),
            Self::Pvc => kind == "PersistentVolumeClaim",
            Self::ConfigMap => kind == "ConfigMap",
            Self::Secret => kind == "Secret",
            Self::StorageClass => kind == "StorageClass",
            Self::Volume => kind == "PersistentVolume",
        }
    }

    fn key(self, resource: Resource<'_>) -> Option<Id> {
        let id = resource.id();
        let name: Text = match self {
            Self::HeadlessService => {
                let spec =
                    resource.node.get("spec").filter(|spec| spec.text_of("clusterIP") == "None")?;
                let selector = spec.get("selector")?.value().ok()?;
                selector.entries().iter().next().map(|(key, value)| label(key, value))?
            }
            Self::Autoscaler => {
                let target = resource.node.get("spec")?.get("scaleTargetRef")?;
                (target.text_of("kind") == "StatefulSet").then(|| target.text_of("name").into())?
            }
            Self::Volume => {
                Claim(&resource.value().ok()?).terms().class().unwrap_or_default().into()
            }
            _ => id.name,
        };
        Some(self.scoped(Id { name, ..id }))
    }

    fn scoped(self, id: Id) -> Id {
        match self {
            Self::StorageClass | Self::Volume => Id { namespace: Text::default(), ..id },
            _ => id,
        }
    }
}

pub(super) fn label(key: &str, value: &Value) -> Text {
    smol_str::format_smolstr!("{key}={}", value.text())
}

/// Each resource under its file, under its folder, and under no place at all.
type Index<'s> = HashMap<(Option<&'s OsStr>, Id), Vec<Resource<'s>>>;

fn places(source: &Source) -> [Option<&OsStr>; 3] {
    let file = Path::new(source.name.as_str());
    [Some(file), file.parent().or(Some(Path::new(""))), None].map(|it| it.map(Path::as_os_str))
}

pub struct Neighbours<'s> {
    resources: Vec<(&'s str, Resource<'s>)>,
    /// For each kind. Most runs never ask for most kinds.
    indexes: [OnceLock<Index<'s>>; Kind::ALL.len()],
}

impl<'s> Neighbours<'s> {
    pub fn of(sources: impl IntoParallelIterator<Item = &'s Source>) -> Self {
        let resources = sources
            .into_par_iter()
            .filter(|source| !source.is_patch)
            .flat_map_iter(Source::resources);
        let resources =
            resources.map(|resource| (resource.kind(), resource)).filter(|(name, resource)| {
                Kind::ALL.iter().any(|kind| kind.has(name))
                    && (*name != "Service" || resource.api_version() == "v1")
                    && !resource.is_encrypted()
            });
        Self { resources: resources.collect(), indexes: Default::default() }
    }

    fn index(&self, kind: Kind) -> &Index<'s> {
        self.indexes[kind as usize].get_or_init(|| {
            let mut index = Index::default();
            for (_, resource) in self.resources.iter().filter(|(name, _)| kind.has(name)) {
                let Some(key) = kind.key(*resource) else { continue };
                for place in places(resource.source) {
                    index.entry((place, key.clone())).or_default().push(*resource);
                }
            }
            index
        })
    }
}

/// The neighbours as one StatefulSet sees them: those of its namespace, the nearest first.
#[derive(Clone, Copy)]
pub(super) struct Around<'a, 's> {
    pub all: &'a Neighbours<'s>,
    pub set: Resource<'s>,
}

impl<'a, 's> Around<'a, 's> {
    fn within(self, places: Range<usize>, kind: Kind, key: &str) -> &'a [Resource<'s>] {
        let index = self.all.index(kind);
        if index.is_empty() {
            return &[];
        }
        let id = kind.scoped(Id { name: key.into(), ..self.set.id() });
        let mut places =
            self::places(self.set.source).into_iter().take(places.end).skip(places.start);
        places.find_map(|place| index.get(&(place, id.clone()))).map_or(&[], Vec::as_slice)
    }

    /// Those in its own file, or else in its folder. Further away, an overlay may stand between.
    pub fn beside(self, kind: Kind, key: &str) -> &'a [Resource<'s>] {
        self.within(0..2, kind, key)
    }

    pub fn anywhere(self, kind: Kind, key: &str) -> &'a [Resource<'s>] {
        self.within(0..3, kind, key)
    }

    /// All in the run, and not only the nearest.
    pub fn everywhere(self, kind: Kind, key: &str) -> &'a [Resource<'s>] {
        self.within(2..3, kind, key)
    }
}

/// Of several that are equally near, none is known to be the one.
pub(super) fn only(found: &[Resource<'_>]) -> Option<Value> {
    match found {
        [one] => one.value().ok(),
        _ => None,
    }
}
