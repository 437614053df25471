//! A source that an Argo CD plugin renders.

use std::path::Path;

use super::recipe::Recipe;
use super::survey::Survey;
use crate::data::Value;

/// Adds the source at `folder` to the recipe of `application`.
pub(super) fn add(
    application: &Value,
    _source: &Value,
    folder: &Path,
    survey: &Survey<'_>,
    recipe: &mut Recipe,
) {
    recipe.needs.all_in(survey.tree, folder, |_| true);
    recipe.unbuilt = application["spec"].clone();
    let problem = "it is rendered by an Argo CD plugin, which stskit cannot run; render it, and plan the two results";
    recipe.needs.problems.push(problem.into());
}
