//! Tells patch files from manifests, by the kustomizations and Kptfiles that list them.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::build::KUSTOMIZATION_NAMES;
use crate::manifest::pipeline_configs;
use crate::yaml::{self, Stream};

pub struct Patches<R> {
    read: R,
    /// For each folder looked at, the files that its kustomization lists as patches.
    listed: HashMap<PathBuf, HashSet<PathBuf>>,
}

impl<R: Fn(&Path) -> Option<Vec<u8>>> Patches<R> {
    pub fn new(read: R) -> Self {
        Self { read, listed: HashMap::default() }
    }

    /// kustomize loads no patch from outside its own folder, so only ancestors can list `file`.
    pub fn lists(&mut self, file: &Path) -> bool {
        const MOST_LEVELS: usize = 4;
        file.ancestors().skip(1).take(MOST_LEVELS).any(|folder| {
            if !self.listed.contains_key(folder) {
                self.listed.insert(folder.into(), listed_in(folder, &self.read));
            }
            self.listed[folder].contains(file)
        })
    }
}

fn listed_in(folder: &Path, read: impl Fn(&Path) -> Option<Vec<u8>>) -> HashSet<PathBuf> {
    let read = |name: &str| Stream::parse(yaml::decode(&read(&folder.join(name))?).ok()?).ok();
    let kustomization = KUSTOMIZATION_NAMES.into_iter().find_map(read);
    let kptfile = read("Kptfile");
    let lists = kustomization.iter().flat_map(Stream::documents).flat_map(|root| {
        ["patches", "patchesStrategicMerge", "transformers"].map(|key| root.get(key))
    });
    let patches = lists
        .flatten()
        .flat_map(|list| list.items())
        .map(|entry| entry.scalar().unwrap_or(entry.text_of("path")));
    let configs = kptfile.iter().flat_map(Stream::documents).flat_map(pipeline_configs);
    patches.chain(configs).map(|path| folder.join(path)).collect()
}
