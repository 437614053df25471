//! The two sides of a plan, as written or as built, and what is missing from them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::gate::Gate;
use super::side;
use crate::build::{self, Options, Outcome};
use crate::compile::{self, Wipe};
use crate::finding::Finding;
use crate::repo::{Change, Checkout};
use crate::review::{Side, Stale, Unbuilt, Unevaluated};

#[derive(Default)]
pub struct Comparison {
    pub old: Side,
    pub new: Side,
    pub unevaluated: Vec<Unevaluated>,
    /// On the old side, and on the new.
    pub unbuilt: [Vec<Unbuilt>; 2],
    pub stale: Vec<Stale>,
    /// The new side's patches that drop claims, each with the names of the files that this takes.
    pub wipes: Vec<(Wipe, Vec<String>)>,
}

impl Comparison {
    /// From a git ref to the working tree.
    pub fn since(
        reference: &str,
        paths: &[PathBuf],
        gate: &mut Gate<'_>,
        notices: &mut Vec<Finding>,
    ) -> Result<Self> {
        let change = Change::since(reference, paths)?;
        gate.keep_strictness_of(&change.old, notices);
        let options = gate.building.build.then(|| gate.options(change.sides())).transpose()?;
        Self::of(&change, &format!("{reference}:"), options.as_ref(), notices)
    }

    /// Two files, folders or streams.
    pub fn between(
        old: &Path,
        new: &Path,
        gate: &mut Gate<'_>,
        notices: &mut Vec<Finding>,
    ) -> Result<Self> {
        if gate.building.build {
            return Self::built(old, new, gate, notices);
        }
        let mut more = Vec::new();
        let sides = rayon::join(|| side::load(old, notices), || side::load(new, &mut more));
        notices.extend(more);
        let mut comparison = Self { old: sides.0?, new: sides.1?, ..Self::default() };
        if old.is_dir() && new.is_dir() {
            let change = Change::between(Checkout::of_folder(old)?, Checkout::of_folder(new)?);
            change.sides().into_iter().for_each(|side| gate.keep_strictness_of(side, notices));
            comparison.unevaluated = build::unreached(&change, None);
        }
        Ok(comparison)
    }

    fn built(
        old: &Path,
        new: &Path,
        gate: &mut Gate<'_>,
        notices: &mut Vec<Finding>,
    ) -> Result<Self> {
        // An overlay needs its bases, wherever those are. Any other folder is a repository's top.
        let is_one_root =
            [old, new].iter().all(|path| side::is_nothing(path) || build::is_buildable(path));
        let checkout = |path: &Path| match is_one_root {
            _ if side::is_nothing(path) => Ok(Checkout::default()),
            true => Checkout::around(&[path.into()]),
            false => Checkout::of_folder(path),
        };
        let change = Change::between(checkout(old)?, checkout(new)?);
        change.sides().into_iter().for_each(|side| gate.keep_strictness_of(side, notices));
        let mut options = gate.options(change.sides())?;
        if is_one_root {
            options = options.for_one_root(if side::is_nothing(new) { old } else { new });
        }
        Self::of(&change, "", Some(&options), notices)
    }

    /// `prefix` marks the names of the old files. With `options`, the sides are built.
    fn of(
        change: &Change,
        prefix: &str,
        options: Option<&Options>,
        notices: &mut Vec<Finding>,
    ) -> Result<Self> {
        let is_built = options.is_some();
        let outcome = options.map(|options| build::build_change(change, options)).transpose()?;
        let Outcome { built: [old_roots, new_roots], covered, mut unevaluated, unbuilt, compiled } =
            outcome.unwrap_or_default();
        let stale =
            options.map(|options| compile::stale(&change.new, options, &compiled)).transpose()?;
        let wipes = if new_roots.is_empty() { Vec::new() } else { compile::wipes(&change.new) };
        let with_names = |wipe: Wipe| {
            let names = wipe.files.iter().map(|file| change.new.shown(file)).collect();
            (wipe, names)
        };
        unevaluated.extend(build::unreached(change, is_built.then_some(&covered)));
        let side =
            |checkout, prefix, covered: &BTreeSet<PathBuf>, roots, notices: &mut Vec<Finding>| {
                let mut side = side::loose(checkout, prefix, covered, &change.changed, notices)?;
                side.files.extend(side::outputs(roots)?);
                anyhow::Ok(Side { is_built, ..side })
            };
        Ok(Self {
            old: Side {
                is_on_disk: false,
                ..side(&change.old, prefix, &covered[0], old_roots, &mut Vec::new())?
            },
            new: side(&change.new, "", &covered[1], new_roots, notices)?,
            unevaluated,
            unbuilt,
            stale: stale.unwrap_or_default(),
            wipes: wipes.into_iter().map(with_names).collect(),
        })
    }
}
