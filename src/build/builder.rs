//! Runs the tools: each build in a folder of its own, several at once, and none twice.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;

use anyhow::{Context, Result};
use foldhash::HashMap;
use tempfile::TempDir;

use super::chart::Remote;
use super::kustomize::{Overlay, Reach};
use super::output::Rendered;
use super::recipe::{Needs, Part, Recipe};
use super::tool::Missing;
use super::{documents, pull};
use crate::config::{ConfiguredRoot, LeftOut};
use crate::k8s::Version;
use crate::repo::Tree;

pub struct Options {
    /// Whether a kustomization may run any program.
    pub is_trusted: bool,
    pub version: Version,
    /// What a chart may take the cluster to serve, beside Kubernetes' own.
    pub api_versions: Vec<String>,
    /// For a release that names none.
    pub namespace: String,
    /// Those of the old side and of the new, with their paths from the top of the tree.
    pub roots: [Vec<ConfiguredRoot>; 2],
    /// Those that both sides have, with their paths from the top of the tree.
    pub left_out: Vec<LeftOut>,
    /// Where each side is one folder that is named, what both are called so that they pair.
    pub only: Option<PathBuf>,
    /// The title of the one root that is asked for. Others are built only to find it.
    pub wanted: Option<String>,
}

impl Options {
    /// For two sides that are each one kustomization or chart, which both go by `name`.
    pub fn for_one_root(self, name: &Path) -> Self {
        Self { only: Some(name.into()), roots: Default::default(), left_out: Vec::new(), ..self }
    }
}

impl Default for Options {
    fn default() -> Self {
        let (api_versions, namespace, roots, left_out, only, wanted) = Default::default();
        let version = Version::TESTED;
        Self { is_trusted: false, version, api_versions, namespace, roots, left_out, only, wanted }
    }
}

/// Why a build failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub(super) struct Trouble {
    pub reason: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// What the repository says.
    Root,
    MissingTool,
    /// A chart or a base that it fetches, which may only be out of reach for now.
    Fetch,
}

impl Trouble {
    pub fn of_root(reason: String) -> Self {
        Self { reason, cause: Cause::Root }
    }

    fn of_fetch(error: anyhow::Error) -> Self {
        match Self::from(error) {
            Self { reason, cause: Cause::Root } => Self { reason, cause: Cause::Fetch },
            other => other,
        }
    }
}

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        let cause = match error.downcast_ref::<Self>() {
            Some(trouble) => trouble.cause,
            None if error.is::<Missing>() => Cause::MissingTool,
            None => Cause::Root,
        };
        Self { reason: format!("{error:#}"), cause }
    }
}

/// Makes the value for each key once, while any other thread that asks for it waits.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell =
            self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(make).clone()
    }
}

/// On threads of its own. A rayon worker that waits for a tool would steal a job, which could then
/// wait for the very build that it has interrupted.
pub fn in_parallel<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, results) =
        (AtomicUsize::new(0), Vec::from_iter(items.iter().map(|_| OnceLock::new())));
    thread::scope(|scope| {
        for _ in 0..rayon::current_num_threads().min(items.len()) {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { break };
                    _ = results[index].set(work(item));
                }
            });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

pub(super) struct Builder<'b> {
    pub options: &'b Options,
    pub changed: &'b BTreeSet<PathBuf>,
    scratch: TempDir,
    /// By the parts and files of a recipe, and by its side where the files differ.
    builds: Memo<(String, Option<usize>), Result<Arc<Rendered>, Trouble>>,
    charts: Memo<Remote, Result<PathBuf, Trouble>>,
}

impl<'b> Builder<'b> {
    pub fn new(options: &'b Options, changed: &'b BTreeSet<PathBuf>) -> Result<Self> {
        let scratch =
            TempDir::with_prefix("stskit-").context("cannot make a folder to build in")?;
        Ok(Self { options, changed, scratch, builds: Memo::default(), charts: Memo::default() })
    }

    pub fn is_changed(&self, recipe: &Recipe) -> bool {
        let is_watched =
            |file: &PathBuf| recipe.needs.watched.iter().any(|it| file.starts_with(it));
        !recipe.needs.files.is_disjoint(self.changed)
            || (!recipe.needs.watched.is_empty() && self.changed.iter().any(is_watched))
    }

    /// A new folder, and its real path, which is the one that tools report.
    pub fn in_scratch<R>(&self, work: impl FnOnce(&Path) -> Result<R>) -> Result<R> {
        let folder = TempDir::new_in(&self.scratch)?;
        work(&folder.path().canonicalize()?)
    }

    pub fn pulled(&self, remote: &Remote) -> Result<PathBuf, Trouble> {
        self.charts.get(remote.clone(), || {
            let fetch = || pull::pull(remote, &TempDir::new_in(&self.scratch)?.keep());
            let what = || format!("cannot pull `{}` {}", remote.reference, remote.version);
            fetch().with_context(what).map_err(Trouble::of_fetch)
        })
    }

    /// What the tools make of the recipe's parts.
    pub fn render(
        &self,
        tree: &Tree,
        side: usize,
        recipe: &Recipe,
    ) -> Result<Arc<Rendered>, Trouble> {
        if let Some(problem) = recipe.needs.problems.first() {
            return Err(Trouble::of_root(problem.clone()));
        }
        let key = format!("{:?} {:?}", recipe.parts, recipe.needs.files);
        self.builds.get((key, self.is_changed(recipe).then_some(side)), || {
            Ok(self.render_anew(tree, recipe)?.into())
        })
    }

    /// The same by one more run of the tools, on any tree.
    pub fn render_anew(&self, tree: &Tree, recipe: &Recipe) -> Result<Rendered> {
        let mut all = Rendered::default();
        for part in &recipe.parts {
            all.append(self.part(tree, recipe, part)?);
        }
        Ok(all)
    }

    fn part(&self, tree: &Tree, recipe: &Recipe, part: &Part) -> Result<Rendered> {
        match part {
            Part::Kustomize(overlay) => self.in_scratch(|scratch| {
                match overlay.build(tree, &recipe.needs, self.options.version, scratch) {
                    // kustomize exits alike whether a fetch has failed or anything else.
                    Err(error) if fetches(overlay, tree) => Err(Trouble::of_fetch(error).into()),
                    built => Ok(built?.into()),
                }
            }),
            Part::Helm(release) => self.in_scratch(|scratch| release.render(tree, self, scratch)),
            Part::Text(text) => Ok(text.clone().into()),
            Part::Files(files) => {
                let mut objects = Vec::new();
                for file in files {
                    let read = tree.read(file).and_then(documents::objects);
                    objects.extend(read.with_context(|| file.display().to_string())?);
                }
                Ok(documents::to_text(&objects).into())
            }
        }
    }
}

fn fetches(overlay: &Overlay, tree: &Tree) -> bool {
    let reach = Reach::of(tree, &overlay.folder, &overlay.edits, &mut Needs::default());
    reach.remote.is_some() || reach.fetches_files || reach.has_charts
}
