//! What the builds come to: outputs to plan, files that no root reads, and what went wrong.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::blame::changed_files;
use super::builder::{Builder, Options, Trouble};
use super::explore::Explorer;
use super::output::Output;
use super::root::{Key, Root, Roots};
use super::sites::Coverage;
use super::survey::Survey;
use crate::k8s::deployers::is_kept;
use crate::plan::{self, Unbuilt, Unevaluated};
use crate::repo::{Change, Checkout};

pub struct Built {
    /// What it is called on both sides.
    pub path: PathBuf,
    pub text: String,
    pub root: plan::Root,
}

#[derive(Default)]
pub struct Outcome {
    /// Those of the old side, and of the new.
    pub built: [Vec<Built>; 2],
    /// For each side, the files that are part of a root and so are not manifests on their own.
    pub covered: [BTreeSet<PathBuf>; 2],
    pub unevaluated: Vec<Unevaluated>,
    /// For each side.
    pub unbuilt: [Vec<Unbuilt>; 2],
}

/// Builds the roots that the change reaches, on both sides.
pub fn build_change(change: &Change, options: &Options) -> Result<Outcome> {
    explore(change.sides(), &change.changed, options)
}

/// Builds every root that the user asks about. They are the outcome's new side.
pub fn build(checkout: &Checkout, options: &Options) -> Result<Outcome> {
    let asked = checkout.scope().iter().flat_map(|path| checkout.tree.under(path));
    explore([&Checkout::default(), checkout], &asked.map(Path::to_owned).collect(), options)
}

fn explore(
    checkouts: [&Checkout; 2],
    changed: &BTreeSet<PathBuf>,
    options: &Options,
) -> Result<Outcome> {
    let builder = Builder::new(options, changed)?;
    let sides = [0, 1].map(|side| Roots::new(Survey::of(checkouts[side], options), &builder, side));
    let mut explorer =
        Explorer { sides, changed, opened: BTreeSet::new(), reached: BTreeSet::new() };
    if !changed.is_empty() || options.only.is_some() {
        explorer.explore();
    } else {
        // With nothing changed there is nothing to build, and no file is to be taken on its own.
        let all = checkouts
            .map(|checkout| checkout.tree.under(Path::new("")).map(Path::to_owned).collect());
        return Ok(Outcome { covered: all, ..Outcome::default() });
    }

    let mut outcome = Outcome { covered: covered(&explorer), ..Outcome::default() };
    for key in &explorer.opened {
        match explorer.reached.contains(key) {
            true => outcome.add(&explorer, key),
            false => outcome.add_unchanged(&explorer, key),
        }
    }
    Ok(outcome)
}

/// A file is on its own, or not, by the rules that hold for a site.
fn covered(explorer: &Explorer<'_>) -> [BTreeSet<PathBuf>; 2] {
    let [old, new] = &explorer.sides;
    let [before, after] = [old, new].map(Coverage::of);
    let named: BTreeSet<&PathBuf> = [old, new]
        .iter()
        .flat_map(|roots| roots.all.values())
        .flat_map(|root| &root.recipe().needs.named)
        .collect();
    let files = |roots: &Roots<'_>, is_covered: &dyn Fn(&Path) -> bool| {
        let files = roots
            .survey
            .tree
            .under(Path::new(""))
            .filter(|file| is_covered(file))
            .map(Path::to_owned);
        // A chart's folder often holds the values of environments, which its own build never reads.
        files
            .filter(|file| {
                !explorer.changed.contains(file)
                    || named.contains(file)
                    || !roots.survey.is_spare_values(file)
            })
            .collect()
    };
    let is_taken_in = |file: &Path| {
        old.survey.tree.is_file(file) && after.sites(file).any(|site| old.has_site(site))
    };
    [
        files(old, &|file| before.has(file)),
        files(new, &|file| before.has(file) || (after.has(file) && !is_taken_in(file))),
    ]
}

impl Outcome {
    fn add(&mut self, explorer: &Explorer<'_>, key: &Key) {
        let roots = [0, 1].map(|side| explorer.sides[side].all.get(key));
        // Where a root above it has no output on the other side, it only seems to come or go.
        let is_unsure = |side: usize, root: &Root| {
            let there = &explorer.sides[1 - side];
            explorer.sides[side]
                .lineage(root)
                .skip(1)
                .filter_map(|above| there.all.get(&above.key))
                .any(|above| there.output(above).is_err() || !above.recipe().needs.gaps.is_empty())
        };
        if let [Some(root), None] | [None, Some(root)] = roots
            && is_unsure(usize::from(roots[0].is_none()), root)
        {
            return;
        }

        let mut outputs = [None, None];
        let mut is_whole = true;
        for (side, root) in
            roots.iter().enumerate().filter_map(|(side, root)| Some((side, (*root)?)))
        {
            match explorer.sides[side].output(root) {
                Ok(output) => outputs[side] = Some(output),
                Err(trouble) => {
                    is_whole = false;
                    self.fail(side, &explorer.sides[side], root, &trouble);
                }
            }
        }
        let gaps = roots.map(|root| root.map(|root| &root.recipe().needs.gaps));
        for reason in caveats(roots, outputs) {
            if let Some((roots, root)) = explorer.both(key).last() {
                self.leave(roots, root, reason);
            }
        }
        if !is_whole || matches!(gaps, [Some(old), Some(new)] if old != new) {
            return;
        }
        let changed_files = changed_files(explorer, key);
        for (side, root) in
            roots.iter().enumerate().filter_map(|(side, root)| Some((side, (*root)?)))
        {
            let text = outputs[side].map(|output| output.text.clone()).unwrap_or_default();
            let root = plan::Root {
                changed_files: changed_files.clone(),
                ..described(explorer, side, root)
            };
            self.built[side].push(Built {
                path: Path::new(&key.site).join(&key.name).join("output"),
                text,
                root,
            });
        }
    }

    /// One that was built only to see which roots it declares.
    fn add_unchanged(&mut self, explorer: &Explorer<'_>, key: &Key) {
        let Some((roots, root)) = explorer.both(key).last() else { return };
        match roots.output(root) {
            Err(trouble) if trouble.lacks_tool => self.fail(1, roots, root, &trouble),
            Err(trouble) if explorer.changed.iter().any(|file| super::is_manifest_name(file)) => {
                self.leave(roots, root, format!("it is unchanged but does not build, so what it deploys is not known: {trouble}"));
            }
            _ => {}
        }
    }

    fn fail(&mut self, side: usize, roots: &Roots<'_>, root: &Root, trouble: &Trouble) {
        let (file, reason) =
            (roots.survey.checkout.shown(&root.file).into(), trouble.reason.clone());
        self.unbuilt[side].push(Unbuilt { root: title(&root.key), file, reason });
    }

    fn leave(&mut self, roots: &Roots<'_>, root: &Root, reason: String) {
        let file = roots.survey.checkout.shown(&root.file).into();
        self.unevaluated.push(Unevaluated { file, resource: Some(title(&root.key)), reason });
    }
}

fn title(key: &Key) -> String {
    plan::Root { name: key.name.clone(), site: key.site.clone(), ..plan::Root::default() }.title()
}

/// What may change with a root, and does not show in its outputs.
fn caveats(roots: [Option<&Root>; 2], outputs: [Option<&Output>; 2]) -> BTreeSet<String> {
    let recipes = roots.map(|root| root.map(Root::recipe));
    let mut all: BTreeSet<String> =
        recipes.iter().flatten().flat_map(|recipe| recipe.needs.gaps.clone()).collect();
    if let [Some(old), Some(new)] = recipes {
        if old.revisions != new.revisions && all.is_empty() {
            all.insert(
                "it takes another revision of the repository, and only this one is built".into(),
            );
        }
        if old.policy.is_suspended && !new.policy.is_suspended {
            all.insert(
                "it is resumed, and then applies all that was merged while it was suspended".into(),
            );
        }
    }
    if let [Some(old), Some(new)] = outputs {
        let is_stateful = ["StatefulSet", "PersistentVolumeClaim", "toolkit.fluxcd.io/v"]
            .iter()
            .any(|kind| new.text.contains(kind));
        // A source of values that comes or goes changes them too.
        let versions = |output: &Output| {
            output
                .unknowns
                .iter()
                .filter(|(what, version)| {
                    !version.is_empty() || what.contains("without those values")
                })
                .map(|(what, version)| (what.clone(), version.clone()))
                .collect::<BTreeSet<_>>()
        };
        let (old, new) = (versions(old), versions(new));
        let changed = old.symmetric_difference(&new).filter(|_| is_stateful);
        all.extend(changed.map(|(what, _)| {
            format!("a value changes that stskit cannot see: {}", what.trim_end_matches('.'))
        }));
    }
    all
}

fn described(explorer: &Explorer<'_>, side: usize, root: &Root) -> plan::Root {
    let (here, there) = (&explorer.sides[side], &explorer.sides[1 - side]);
    let mut policy = root.recipe().policy.clone();
    if side == 0 {
        policy.prunes = prunes(here, there, root);
    }
    let unknowns = here.output(root).into_iter().flat_map(|output| output.unknowns.keys().cloned());
    plan::Root {
        name: root.key.name.clone(),
        file: here.survey.checkout.shown(&root.file).into(),
        site: root.key.site.clone(),
        is_site_transient: !there.has_site(&root.key.site),
        changed_files: Vec::new(),
        policy,
        unknowns: unknowns.collect(),
    }
}

/// Whether what the old `root` holds and the new side does not is deleted. If the root goes
/// too, each level must pass the removal on.
fn prunes(old: &Roots<'_>, new: &Roots<'_>, root: &Root) -> bool {
    if let Some(successor) = new.all.get(&root.key) {
        return successor.recipe().policy.prunes;
    }
    let parent = old.lineage(root).nth(1);
    root.recipe().policy.cascades
        && !is_kept(&root.object)
        && parent.is_none_or(|parent| prunes(old, new, parent))
}
