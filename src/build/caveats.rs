//! What may change with a root, and does not show in its outputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::output::Output;
use super::recipe::{Needs, Unknowns};
use super::root::{Resolved, Root, Roots};
use super::{chart, kustomize, sites};
use crate::data::listing;

/// For a root on the old side and on the new, where it is and has been built.
pub(super) fn of_root(
    resolved: [Option<&Resolved>; 2],
    outputs: [Option<&Output>; 2],
) -> BTreeSet<String> {
    let mut all: BTreeSet<String> =
        resolved.iter().flatten().flat_map(|it| it.recipe.needs.gaps.clone()).collect();
    let [Some(old), Some(new)] = resolved else { return all };
    if old.recipe.sources != new.recipe.sources && all.is_empty() {
        all.insert("its source or its revision changes, and stskit builds it from this commit all the same".into());
    }
    if old.recipe.policy.is_suspended && !new.recipe.policy.is_suspended {
        all.insert(
            "it is resumed, and then applies all that was merged while it was suspended".into(),
        );
    }
    let [Some(before), Some(after)] = outputs else { return all };
    if ["StatefulSet", "PersistentVolumeClaim", "toolkit.fluxcd.io/v"]
        .iter()
        .any(|kind| after.text.contains(kind))
    {
        all.extend(changed(&before.unknowns, &after.unknowns).map(|sentence| {
            format!("a value changes that stskit cannot see: {}", sentence.trim_end_matches('.'))
        }));
        if old.variables.is_some() && new.variables.is_none() && after.text.contains("${") {
            all.insert("its variables are no longer filled in".into());
        }
    }
    all
}

fn changed<'u>(old: &'u Unknowns, new: &'u Unknowns) -> impl Iterator<Item = &'u String> {
    let each = old.iter().chain(new).filter(|(sentence, unknown)| {
        match (old.get(*sentence), new.get(*sentence)) {
            (Some(before), Some(after)) => before != after,
            _ => unknown.is_input,
        }
    });
    each.map(|(sentence, _)| sentence)
}

/// For a chart that is built with its own values, although there are others beside it.
pub(super) fn unused_values(root: &Root, output: &Output, roots: &Roots<'_>) -> Option<String> {
    let is_values = |file: &&PathBuf| {
        file.file_name().is_some_and(|name| name.to_string_lossy().contains("values"))
    };
    let files = root.outline.needs.incidental.iter().filter(is_values);
    let files = listing(files.map(|file| roots.survey.checkout.shown(file)));
    let is_bare_chart =
        root.file.ends_with(chart::FILE_NAME) && output.text.contains("StatefulSet");
    (is_bare_chart && !files.is_empty())
        .then(|| format!("it is not built with {files}; name what is deployed under `plan.roots`"))
}

/// The kustomizations that the change reaches, that are built only as a part of another overlay,
/// and that are named as if they were deployed themselves too.
pub(super) fn included_environments(
    roots: &Roots<'_>,
    changed: &BTreeSet<PathBuf>,
) -> Vec<PathBuf> {
    let (survey, coverage) = (&roots.survey, sites::Coverage::of(roots));
    let is_root = |folder: &PathBuf| {
        roots.all.values().any(|root| root.recipe().needs.folders.contains(folder))
    };
    let folders = survey.kustomizations.iter().filter(|folder| {
        is_environment(folder) && survey.checkout.is_in_scope(folder) && !is_root(folder)
    });
    let files = folders.filter_map(|folder| {
        let (file, mut needs) = (kustomize::file_in(survey.tree, folder)?, Needs::default());
        // Where Flux or Argo CD says what is deployed, the rest is not.
        let is_plain = |site: &String| {
            roots.all.values().all(|root| root.key.site != *site || root.parent.is_none())
        };
        kustomize::Reach::of(survey.tree, folder, &Default::default(), &mut needs);
        let is_affected =
            !needs.files.is_disjoint(changed) && needs.mentions(survey.tree, &["StatefulSet"]);
        (is_affected && coverage.sites(&file).any(is_plain)).then_some(file)
    });
    files.collect()
}

fn is_environment(folder: &Path) -> bool {
    const NAMES: [&str; 10] = [
        "prod",
        "production",
        "prd",
        "live",
        "staging",
        "stage",
        "preprod",
        "qa",
        "dev",
        "development",
    ];
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has = |words: &[&str]| name.split(['-', '_', '.']).any(|word| words.contains(&word));
    has(&NAMES) && !has(&["base", "common", "shared"])
}
