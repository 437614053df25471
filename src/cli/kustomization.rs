//! Tells patch files from manifests, by the kustomizations and Kptfiles that list them.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use crate::manifest::pipeline_configs;
use crate::yaml::{self, Stream};

/// For each folder looked at, the files that its kustomization lists as patches.
#[derive(Default)]
pub struct Patches(HashMap<PathBuf, HashSet<PathBuf>>);

impl Patches {
    /// kustomize loads no patch from outside its own folder, so only ancestors can list `file`.
    pub fn lists(&mut self, file: &Path) -> bool {
        const MOST_LEVELS: usize = 4;
        let Ok(file) = std::path::absolute(file) else { return false };
        file.ancestors().skip(1).take(MOST_LEVELS).any(|folder| {
            if !self.0.contains_key(folder) {
                self.0.insert(folder.into(), listed_in(folder));
            }
            self.0[folder].contains(&file)
        })
    }
}

fn listed_in(folder: &Path) -> HashSet<PathBuf> {
    let read = |name: &str| {
        let file = Some(folder.join(name)).filter(|file| file.is_file())?;
        Stream::parse(yaml::decode(&fs::read(file).ok()?).ok()?).ok()
    };
    let kustomization =
        ["kustomization.yaml", "kustomization.yml", "Kustomization"].into_iter().find_map(read);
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
