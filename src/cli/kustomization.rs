//! Tells patch files from manifests, by the kustomizations that list them.

use std::fs;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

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
    let names =
        ["kustomization.yaml", "kustomization.yml", "Kustomization"].map(|name| folder.join(name));
    let file = names.iter().find(|path| fs::metadata(path).is_ok_and(|found| found.is_file()));
    let parse = |file| Stream::parse(yaml::decode(&fs::read(file).ok()?).ok()?).ok();
    let Some(stream) = file.and_then(parse) else { return HashSet::default() };
    let lists = stream
        .documents()
        .flat_map(|root| ["patches", "patchesStrategicMerge"].map(|key| root.get(key)));
    let entries = lists.flatten().flat_map(|list| list.items());
    entries.map(|entry| folder.join(entry.scalar().unwrap_or(entry.text_of("path")))).collect()
}
