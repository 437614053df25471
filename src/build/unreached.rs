//! The changed files that could affect a StatefulSet, and that nothing has evaluated.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::chart::{self, Chart};
use super::documents::{is_manifest_name, objects, objects_in};
use super::kustomize::{self, Reach};
use super::recipe::Needs;
use super::survey::{folders_with, holds_declarations};
use crate::k8s::Id;
use crate::plan::Unevaluated;
use crate::rabbitmq;
use crate::repo::{Change, Tree};

/// `covered` is what the roots of each side read, if they were built. Manifests on their own are
/// planned, so those are not listed here.
pub fn unreached(change: &Change, covered: Option<&[BTreeSet<PathBuf>; 2]>) -> Vec<Unevaluated> {
    let is_covered = |file: &PathBuf| {
        covered.is_some_and(|covered| covered.iter().any(|side| side.contains(file)))
    };
    let files: Vec<&PathBuf> = change.changed.iter().filter(|file| !is_covered(file)).collect();
    if files.is_empty() {
        return Vec::new();
    }
    let sides =
        change.sides().map(|checkout| Users::of(&checkout.tree, |path| checkout.is_in_scope(path)));
    let listed = files.into_par_iter().filter_map(|file| {
        let reason = sides
            .iter()
            .rev()
            .find_map(|users| users.concern(file, change.new.is_in_scope(file)))?;
        let reason = match (reason, covered) {
            (Concern::Input(of), None) => {
                format!("it is {of}, and only --build shows what it does")
            }
            (Concern::Input(of), Some(_)) => format!(
                "it is {of}, and no root that was found reads it; name one under `plan.roots`"
            ),
            (Concern::Other(reason), _) => reason.into(),
        };
        Some(Unevaluated { file: change.new.shown(file).into(), resource: None, reason })
    });
    listed.collect()
}

enum Concern {
    /// It goes into a build.
    Input(&'static str),
    Other(&'static str),
}

/// What on one side turns files into StatefulSets.
struct Users<'u> {
    tree: &'u Tree,
    of_kustomizations: BTreeSet<PathBuf>,
    of_charts: BTreeSet<PathBuf>,
    /// All that kustomizations and charts read, whether or not they hold a StatefulSet.
    known: BTreeSet<PathBuf>,
    declarations: Vec<&'u Path>,
}

fn may_be_stateful(tree: &Tree, needs: &Needs) -> bool {
    let kinds = [
        "StatefulSet",
        rabbitmq::KIND,
        "olumeClaimTemplate",
        "HelmRelease",
        "toolkit.fluxcd.io/v",
        "argoproj.io/v",
    ];
    kinds.iter().any(|kind| needs.mentions(tree, &[kind]))
        || needs
            .files
            .iter()
            .any(|file| tree.is_submodule(file) || file.extension().is_some_and(|it| it == "tgz"))
}

impl<'u> Users<'u> {
    fn of(tree: &'u Tree, is_in_scope: impl Fn(&Path) -> bool) -> Self {
        let (mut of_kustomizations, mut of_charts, mut known) =
            <(BTreeSet<_>, BTreeSet<_>, BTreeSet<_>)>::default();
        for folder in folders_with(tree, &kustomize::FILE_NAMES) {
            let mut needs = Needs::default();
            let reach = Reach::of(tree, &folder, None, &mut needs);
            known.extend(needs.files.iter().cloned());
            let is_open = reach.remote.is_some()
                || reach.has_charts
                || !reach.programs.is_empty()
                || !needs.problems.is_empty();
            if is_open || may_be_stateful(tree, &needs) {
                // A plain resource is judged on its own, unless its values are copied into others.
                let is_input = |file: &PathBuf| {
                    !needs.resources.contains(file)
                        || (reach.copies_values
                            && !tree.mentions(file, &["StatefulSet", "selector"]))
                };
                let is_asked_for = |file: &PathBuf| is_in_scope(&folder) || is_in_scope(file);
                let beyond =
                    |file: &PathBuf| !is_in_scope(file) && tree.mentions(file, &["StatefulSet"]);
                let files = needs.files.iter().filter(|file| is_input(file) || beyond(file));
                of_kustomizations.extend(files.filter(|file| is_asked_for(file)).cloned());
            }
        }
        for folder in folders_with(tree, &[chart::FILE_NAME]) {
            let mut needs = Needs::default();
            let chart = Chart::local(tree, &folder, &mut needs);
            known.extend(needs.files.iter().cloned());
            if !chart.remotes().is_empty() || may_be_stateful(tree, &needs) {
                let is_read = |file: &PathBuf| {
                    !file.ends_with("NOTES.txt") && file.extension().is_none_or(|it| it != "md")
                };
                of_charts.extend(
                    needs.files.into_iter().filter(|file| {
                        is_read(file) && (is_in_scope(&folder) || is_in_scope(file))
                    }),
                );
            }
        }
        let declarations =
            tree.under(Path::new("")).filter(|file| holds_declarations(tree, file)).collect();
        Self { tree, of_kustomizations, of_charts, known, declarations }
    }

    fn concern(&self, file: &Path, is_in_scope: bool) -> Option<Concern> {
        let tree = self.tree;
        if self.of_charts.contains(file) {
            return Some(Concern::Input("part of a chart"));
        } else if self.of_kustomizations.contains(file) {
            return Some(Concern::Input("part of a kustomization"));
        } else if !is_in_scope || tree.under(file).next() != Some(file) {
            return None;
        } else if tree.is_submodule(file) {
            return Some(Concern::Other(
                "it is a submodule; check it out, with the history of both sides",
            ));
        } else if tree.resolve(file, &mut BTreeSet::new()).is_none() {
            return Some(Concern::Other("it is a link that leads out of the repository"));
        }
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_stateful = || {
            ["StatefulSet", "stateful_set", "helm_release"]
                .iter()
                .any(|word| tree.mentions(file, &[word]))
        };
        let is_program = ["jsonnet", "libsonnet", "cue", "gotmpl"].contains(&extension)
            || name == "kptfile"
            || name.starts_with("helmfile")
            || ([
                "tf", "ts", "py", "nix", "dhall", "pkl", "k", "star", "j2", "tpl", "tmpl",
                "template",
            ]
            .contains(&extension)
                && is_stateful());
        if is_program {
            return Some(Concern::Other("stskit cannot run the tool that reads it"));
        }
        if !is_manifest_name(file) {
            return None;
        }
        let Ok(all) = tree.read(file).and_then(objects) else {
            return is_stateful().then_some(Concern::Other("it is a template, or not YAML"));
        };
        let is_named = |name: &str| {
            self.declarations.iter().any(|holder| *holder != file && tree.mentions(holder, &[name]))
        };
        if all.iter().all(|object| object["kind"].is_null()) {
            let is_values = file.to_string_lossy().to_lowercase().contains("values")
                || is_named(&file.file_name()?.to_string_lossy());
            let is_stateful = is_stateful()
                || ["persistence", "storage"].iter().any(|word| tree.mentions(file, &[word]));
            let is_workflow = file.starts_with(".github") || name.starts_with('.');
            return ((is_values || (is_stateful && extension != "json"))
                && !is_workflow
                && !self.known.contains(file))
            .then_some(Concern::Input("likely values for a chart"));
        }
        let is_data = |kind: &str| ["ConfigMap", "Secret"].contains(&kind);
        let feeds = |name: &str| {
            let holders = self.declarations.iter().filter(|holder| tree.mentions(holder, &[name]));
            holders.flat_map(|holder| objects_in(tree, holder)).any(|object| {
                let lists =
                    [&object["spec"]["valuesFrom"], &object["spec"]["postBuild"]["substituteFrom"]];
                lists.iter().flat_map(|list| list.items()).any(|source| source["name"] == name)
            })
        };
        if all.iter().any(|object| is_data(object["kind"].text()) && feeds(&Id::of(object).name)) {
            return Some(Concern::Input("a source of values for Flux"));
        }
        let is_override = all.iter().any(|object| object["kind"] == crate::config::OVERRIDE_KIND);
        is_override
            .then_some(Concern::Other("it is an override; plan what `stskit render` makes of it"))
    }
}
