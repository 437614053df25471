//! From one config to the transformers that do what it does.

use std::path::Path;

use anyhow::{Context, Result};

use super::modes::Modes;
use super::operations::operations;
use super::targets::{Subject, patches};
use super::{load, releases};
use crate::build::{Options, Stage, to_text};
use crate::data::{Value, object};
use crate::finding::Finding;
use crate::manifest::Source;
use crate::overrides::Override;
use crate::render::Job;
use crate::repo::Checkout;

/// One compiled file, while it is being made.
pub(super) struct Translation<'t> {
    pub checkout: &'t Checkout,
    pub options: &'t Options,
    pub modes: &'t Modes,
    pub file: &'t Path,
    pub config: Source,
    pub stages: &'t [Stage],
}

#[derive(Default)]
pub(super) struct Translated {
    pub transformers: Vec<Value>,
    pub warnings: Vec<Finding>,
}

impl Translation<'_> {
    pub fn run(&self) -> Result<Translated> {
        let mut job = Job::of([&self.config], None, |entry| entry.helm_release().is_none())?;
        let for_releases = Job::of([&self.config], None, |it| it.helm_release().is_some())?;
        let mut warnings = std::mem::take(&mut job.warnings);
        let mut subjects = Vec::new();
        // A config that is all for releases leaves the folder's own StatefulSets alone.
        if !job.overrides().is_empty() || for_releases.overrides().is_empty() {
            if job.apply_mode.is_none() {
                job.apply_mode = Some(self.modes.of(self.checkout, self.file)?);
            }
            for stage in self.stages {
                let (build, inputs) = self.inputs(stage, job.kind_names())?;
                subjects.extend(apply(&job, &build, &inputs, &mut warnings)?);
            }
        }
        if !for_releases.overrides().is_empty() {
            subjects.extend(releases::subjects(self, &for_releases, &mut warnings)?);
        }
        Ok(Translated { transformers: self.transformers(&subjects)?, warnings })
    }

    /// The resources of these kinds that the file meets in `stage`, and what that build is called.
    pub fn inputs(&self, stage: &Stage, kinds: Vec<&str>) -> Result<(String, Vec<Value>)> {
        let build = self.checkout.shown(&stage.start);
        let inputs = stage.inputs(&self.checkout.tree, self.options, kinds);
        Ok((build.clone(), inputs.with_context(|| format!("cannot build {build}"))?))
    }

    pub fn transformers(&self, subjects: &[Subject]) -> Result<Vec<Value>> {
        // kustomize takes no two transformers of one name.
        let lister = self.stages.first().map_or(Path::new(""), |stage| &stage.lister);
        let own = self.file.strip_prefix(lister).unwrap_or(self.file).with_extension("");
        let name = own.with_extension("").to_string_lossy().replace(['/', '\\'], ".");
        let each = patches(subjects)?.into_iter().zip(1..).map(|(patch, number)| {
            let mut transformer = object! {
                "apiVersion" => "builtin",
                "kind" => "PatchTransformer",
                "metadata" => object! { "name" => format!("{name}-{number}") },
            };
            transformer.merge_flat(&patch);
            transformer
        });
        Ok(each.collect())
    }
}

/// Runs the job as the function would, on the resources of one build.
pub(super) fn apply(
    job: &Job<'_>,
    build: &str,
    inputs: &[Value],
    warnings: &mut Vec<Finding>,
) -> Result<Vec<Subject>> {
    let source = load(&format!("the build of {build}"), to_text(inputs).as_bytes())?;
    let rendered = job.run(&job.subjects(&source), |_, old, new| (old.clone(), new.clone()))?;
    let each = rendered.into_iter().map(|one| {
        let applied: Vec<&Override> = one.matched.iter().map(|at| &job.overrides()[*at]).collect();
        let (old, new) = one.summary;
        warnings.extend(one.warnings);
        Subject { operations: operations(&old, &new, &applied), resource: old, build: build.into() }
    });
    Ok(each.collect())
}
