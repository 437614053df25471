//! How a change in one root can affect another that is unchanged: by a name that both use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::documents::{is_manifest_name, objects_in};
use super::output::Output;
use super::root::{Key, Root, Roots};
use super::shared::is_shared;
use super::sites::Coverage;
use crate::data::Value;
use crate::k8s::Id;
use crate::k8s::gitops::Declaration;

#[derive(Default)]
pub(super) struct Ripples {
    /// The names of values, sources and charts, which matter to a release.
    for_releases: BTreeSet<String>,
    /// Each changed PVC and removed Namespace, by the root that held it and its name. With no
    /// root, it may be for any site.
    storage: BTreeSet<(Option<Key>, String)>,
}

impl Ripples {
    /// Adds what the changed files show as they are written.
    pub fn add_files(&mut self, roots: &Roots<'_>, changed: &BTreeSet<PathBuf>) {
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (covered, survey) = (Coverage::of(roots), &roots.survey);
        let has_releases =
            survey.declarations.iter().any(|(_, object)| object["kind"] == "HelmRelease");
        for file in changed {
            self.for_releases.extend(survey.charts_reading(file).map(name));
            let is_loose = !covered.has(file);
            if !is_manifest_name(file) || !(has_releases || is_loose) {
                continue;
            }
            for object in objects_in(survey.tree, file) {
                self.add_input(&object);
                if is_loose
                    && ["PersistentVolumeClaim", "Namespace"].contains(&object["kind"].text())
                {
                    self.storage.insert((None, Id::of(&object).name.into()));
                }
            }
            // It may be among a release's `valuesFiles`.
            self.for_releases.extend(is_loose.then(|| name(file)));
        }
    }

    /// Adds what differs between the outputs of one root.
    pub fn add_outputs(&mut self, key: &Key, outputs: [Option<&Output>; 2]) {
        let [old, new] = outputs.map(|output| output.map_or(&[][..], |output| &output.shared));
        for object in old.iter().filter(|object| !new.contains(object)) {
            let name = Id::of(object).name;
            let stays =
                || new.iter().any(|it| it["kind"] == object["kind"] && Id::of(it).name == name);
            if object["kind"] == "PersistentVolumeClaim"
                || (object["kind"] == "Namespace" && !stays())
            {
                let is_for_others = outputs[0].is_some_and(|output| output.unused.contains(&name));
                self.storage.extend(is_for_others.then(|| (None, name.to_string())));
                self.storage.insert((Some(key.clone()), name.into()));
            }
            self.add_input(object);
        }
        new.iter().filter(|object| !old.contains(object)).for_each(|object| self.add_input(object));
    }

    fn add_input(&mut self, object: &Value) {
        let is_data = ["ConfigMap", "Secret"].contains(&object["kind"].text());
        if is_shared(object)
            && (is_data || super::documents::declaration(object) == Some(Declaration::Source))
        {
            self.for_releases.insert(Id::of(object).name.into());
        }
    }

    fn storage_in<'r>(&'r self, site: &'r str) -> impl Iterator<Item = &'r (Option<Key>, String)> {
        self.storage
            .iter()
            .filter(move |(holder, _)| holder.as_ref().is_none_or(|holder| holder.site == site))
    }

    /// Whether `root` must be built to see if one of its releases is affected.
    pub fn may_reach_release_of(&self, root: &Root, roots: &Roots<'_>) -> bool {
        let mentions = |words: &[&str]| root.outline.needs.mentions(roots.survey.tree, words);
        let mut words = self
            .for_releases
            .iter()
            .chain(self.storage_in(&root.key.site).map(|(_, name)| name))
            .peekable();
        words.peek().is_some()
            && mentions(Declaration::HelmRelease.signs())
            && words.any(|word| mentions(&[word]))
    }

    /// Whether a StatefulSet of `root` may use one of the PVCs, or be in one of the namespaces.
    pub fn may_reach_storage_of(&self, root: &Root, roots: &Roots<'_>) -> bool {
        let mentions = |word: &str| root.recipe().needs.mentions(roots.survey.tree, &[word]);
        self.storage_in(&root.key.site).any(|(holder, name)| {
            // A chart may compute the name of a PVC that is deployed beside its release.
            let is_deployed_beside =
                holder.is_some() && root.parent == *holder && !root.is(Declaration::Kustomization);
            // `data-db-0` is a PVC of `db`, and its name is written nowhere.
            let may_be_of_claim = name.ends_with(|c: char| c.is_ascii_digit());
            is_deployed_beside
                || root.object.to_string().contains(name)
                || mentions(name)
                || (may_be_of_claim && mentions("volumeClaimTemplates"))
        })
    }
}
