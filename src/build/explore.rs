//! Finds the roots of both sides in step, and builds as few as it can.
//!
//! Only a root's output says for certain which roots it declares, since overlays patch those. So
//! a root that declares Kustomizations or Applications is built even if it has not changed. Any
//! other is built only if it differs between the sides, or may use something that does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::builder::in_parallel;
use super::chart;
use super::root::{Key, Root, Roots};
use super::sites;
use crate::data::Value;
use crate::k8s::Id;
use crate::k8s::gitops::Declaration;

pub(super) struct Explorer<'e> {
    /// The old one and the new.
    pub sides: [Roots<'e>; 2],
    pub changed: &'e BTreeSet<PathBuf>,
    /// Those that are built, on each side that has them.
    pub opened: BTreeSet<Key>,
    /// Those of them that are to be planned.
    pub reached: BTreeSet<Key>,
}

/// Words by which an unchanged root may refer to what has changed.
#[derive(Default)]
struct Ripples {
    /// The names of values, sources and charts, which matter to a release.
    for_releases: BTreeSet<String>,
    /// Each changed PVC, with the root that holds it.
    pvcs: Vec<(Key, String)>,
}

impl Explorer<'_> {
    pub fn explore(&mut self) {
        let old = sites::candidates(&self.sides[0].survey, 0, &[]);
        let new = sites::candidates(&self.sides[1].survey, 1, &old);
        let mut waiting = [old, new];
        let is_chart = |root: &Root| root.file.ends_with(chart::FILE_NAME) && !root.is_named;
        self.admit(&mut waiting, |root, roots| {
            declares_roots(root, roots) && !sites::seems_deployed(root, &roots.survey)
        });
        self.open_declaring();
        self.admit(&mut waiting, declares_roots);
        self.open_declaring();
        self.admit(&mut waiting, |root, _| !is_chart(root));
        self.open_reached();
        // Only now is it known which charts a release names.
        self.admit(&mut waiting, |_, _| true);
        self.open_reached();
    }

    /// Starts a site with each waiting root that is due, unless a site has it already.
    fn admit(&mut self, waiting: &mut [Vec<Root>; 2], is_due: impl Fn(&Root, &Roots<'_>) -> bool) {
        for (roots, waiting) in self.sides.iter_mut().zip(waiting) {
            let due: Vec<Root> = waiting.extract_if(.., |root| is_due(root, roots)).collect();
            roots.all.extend(due.into_iter().map(|root| (root.key.clone(), root)));
        }
        sites::drop_needless(&mut self.sides);
    }

    /// The root of this key on each side that has one.
    pub fn both(&self, key: &Key) -> impl Iterator<Item = (&Roots<'_>, &Root)> {
        self.sides.iter().filter_map(move |roots| Some((roots, roots.all.get(key)?)))
    }

    fn keys_but(&self, done: &BTreeSet<Key>) -> Vec<Key> {
        let keys =
            self.sides.iter().flat_map(|roots| roots.all.keys()).filter(|key| !done.contains(key));
        keys.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    fn open(&mut self, keys: &[Key]) {
        let builds: Vec<_> = keys.iter().flat_map(|key| self.both(key)).collect();
        in_parallel(&builds, |(roots, root)| roots.output(root).is_ok());
        for key in keys.iter().filter(|key| self.opened.insert((*key).clone())) {
            self.sides.iter_mut().for_each(|roots| roots.declare(key));
        }
    }

    fn open_declaring(&mut self) {
        loop {
            let mut keys = self.keys_but(&self.opened);
            keys.retain(|key| self.both(key).any(|(roots, root)| declares_roots(root, roots)));
            if keys.is_empty() {
                return sites::drop_needless(&mut self.sides);
            }
            self.open(&keys);
        }
    }

    fn open_reached(&mut self) {
        loop {
            self.open_declaring();
            let (keys, ripples) = (self.keys_but(&self.reached), self.ripples());
            let is_reached = in_parallel(&keys, |key| {
                self.is_asked_for(key) && (self.differs(key) || self.may_use_pvc(key, &ripples))
            });
            let (mut reached, mut holders) = (Vec::new(), Vec::new());
            for (key, is_reached) in keys.into_iter().zip(is_reached) {
                if is_reached {
                    reached.push(key);
                } else if !self.opened.contains(&key)
                    && self.may_hold_affected_release(&key, &ripples)
                {
                    holders.push(key);
                }
            }
            if reached.is_empty() && holders.is_empty() {
                return;
            }
            self.open(&[&reached[..], &holders[..]].concat());
            self.reached.extend(reached);
        }
    }

    /// Whether the paths that the user gave lead to it.
    fn is_asked_for(&self, key: &Key) -> bool {
        self.both(key).any(|(roots, root)| {
            if root.is(Declaration::HelmRelease)
                && root.object["spec"]["chart"]["spec"]["sourceRef"]["kind"] != "HelmRepository"
            {
                // Its chart may be among those paths.
                _ = roots.resolved(root);
            }
            let survey = &roots.survey;
            survey.checkout.scope().iter().any(|path| {
                let is_root = survey.checkout.paths.contains(path)
                    && (survey.kustomizations.contains(path) || survey.charts.contains(path));
                roots.lineage(root).enumerate().any(|(level, root)| {
                    let needs = &root.recipe().needs;
                    let reads_it =
                        level == 0 || (level == 1 && key.name.starts_with("HelmRelease"));
                    root.file.starts_with(path)
                        || needs.folders.iter().any(|folder| folder.starts_with(path))
                        || (!is_root
                            && reads_it
                            && needs.files.iter().any(|file| file.starts_with(path)))
                })
            })
        })
    }

    fn differs(&self, key: &Key) -> bool {
        let resolved: Vec<_> =
            self.both(key).map(|(roots, root)| (roots.resolved(root), root)).collect();
        match &resolved[..] {
            [(Ok(old), _), (Ok(new), _)] => {
                (&old.recipe, &old.variables) != (&new.recipe, &new.variables)
                    || self.sides[1].builder.is_changed(&new.recipe)
            }
            [(Err(before), old), (Err(after), new)] => {
                before.reason != after.reason
                    || old.object != new.object
                    || self.sides[1].builder.is_changed(&new.outline)
            }
            _ => true,
        }
    }

    fn ripples(&self) -> Ripples {
        let mut ripples = Ripples::default();
        for key in &self.reached {
            let [old, new] = self.sides.each_ref().map(|roots| {
                let output = roots.all.get(key).and_then(|root| roots.output(root).ok());
                output.map_or(&[][..], |output| &output.shared)
            });
            let only = |one: &'_ [Value], other: &[Value]| {
                one.iter().filter(|it| !other.contains(it)).cloned().collect::<Vec<_>>()
            };
            for object in only(old, new).into_iter().chain(only(new, old)) {
                let name = Id::of(&object).name.to_string();
                match object["kind"].text() {
                    "PersistentVolumeClaim" if !old.is_empty() => {
                        ripples.pvcs.push((key.clone(), name))
                    }
                    "PersistentVolumeClaim" | "HelmRelease" | "Kustomization" | "Application" => {}
                    _ => _ = ripples.for_releases.insert(name),
                }
            }
        }
        // A file that no root reads so far may be a source, or a part of a release's chart.
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for roots in &self.sides {
            let (covered, survey) = (roots.covered(), &roots.survey);
            let changed = self.changed.iter().filter(|file| {
                survey.checkout.is_in_scope(file) || !survey.checkout.paths.is_empty()
            });
            for file in changed {
                let charts = survey.charts_reading(file);
                ripples.for_releases.extend(charts.map(name));
                if !covered.contains(file.as_path()) && super::is_manifest_name(file) {
                    let sources = survey.declarations.iter().filter(|(own, _)| own == file);
                    ripples.for_releases.extend(
                        sources.map(|(_, it)| Id::of(it).name.to_string()).chain([name(file)]),
                    );
                }
            }
        }
        ripples
    }

    fn may_hold_affected_release(&self, key: &Key, ripples: &Ripples) -> bool {
        let pvcs =
            ripples.pvcs.iter().filter(|(holder, _)| holder.site == key.site).map(|(_, name)| name);
        let words: Vec<&String> = ripples.for_releases.iter().chain(pvcs).collect();
        !words.is_empty()
            && self.both(key).any(|(roots, root)| {
                let mentions =
                    |words: &[&str]| root.outline.needs.mentions(roots.survey.tree, words);
                mentions(Declaration::HelmRelease.signs())
                    && words.iter().any(|word| mentions(&[word]))
            })
    }

    /// A chart may compute the name of a PVC that is deployed beside its release.
    fn may_use_pvc(&self, key: &Key, ripples: &Ripples) -> bool {
        ripples.pvcs.iter().filter(|(holder, _)| holder.site == key.site).any(|(holder, name)| {
            self.both(key).any(|(roots, root)| {
                let is_deployed_beside = root.parent.as_ref() == Some(holder) && !root.is(Declaration::Kustomization);
                is_deployed_beside
                    || root.object.to_string().contains(name)
                    || root.recipe().needs.mentions(roots.survey.tree, &[name])
                    // As `data-db-0` does of `db`.
                    || (name.ends_with(|c: char| c.is_ascii_digit()) && root.recipe().needs.mentions(roots.survey.tree, &["volumeClaimTemplates"]))
            })
        })
    }
}

fn declares_roots(root: &Root, roots: &Roots<'_>) -> bool {
    let mentions = |kind: Declaration| root.outline.needs.mentions(roots.survey.tree, kind.signs());
    root.is(Declaration::ApplicationSet)
        || mentions(Declaration::Kustomization)
        || mentions(Declaration::Application)
}
