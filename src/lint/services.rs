//! Finds a StatefulSet's governing Service among the files of a run.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::data::{Text, Value};
use crate::k8s::Id;
use crate::manifest::{Resource, Source};

/// Each Service under its file, under its folder, and under no place at all.
pub struct Services<'s>(HashMap<(Option<&'s Path>, Id), Vec<Resource<'s>>>);

fn places(source: &Source) -> [Option<&Path>; 3] {
    let file = Path::new(source.name.as_str());
    [Some(file), file.parent().or(Some(Path::new(""))), None]
}

impl<'s> Services<'s> {
    pub fn of(sources: impl IntoParallelIterator<Item = &'s Source>) -> Self {
        let mut index: HashMap<_, Vec<_>> = HashMap::default();
        let resources = sources
            .into_par_iter()
            .filter(|source| !source.is_patch)
            .flat_map_iter(Source::resources);
        let services = resources.filter(|r| r.is("v1", "Service") && !r.is_encrypted());
        for (id, service) in services.map(|service| (service.id(), service)).collect::<Vec<_>>() {
            for place in places(service.source) {
                index.entry((place, id.clone())).or_default().push(service);
            }
        }
        Self(index)
    }

    /// The nearest Service of that name. Of several equally near, none is known to be the one.
    pub(super) fn governing(&self, set: Resource<'_>, name: &str) -> Option<Value> {
        let id = Id { name: Text::from(name), ..set.id() };
        let nearest =
            places(set.source).into_iter().find_map(|place| self.0.get(&(place, id.clone())));
        match nearest?[..] {
            [service] => service.value().ok(),
            _ => None,
        }
    }
}
