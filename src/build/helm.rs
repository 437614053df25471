//! A release: a chart with its values, and what `helm template` makes of those.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::builder::Builder;
use super::chart::{Chart, Remote};
use super::output::Rendered;
use super::recipe::{Part, Recipe, Unknown};
use super::tool::Tool;
use crate::repo::Tree;

/// Helm hands any other scheme to a plugin.
pub(super) fn is_chart_repository(url: &str) -> bool {
    ["http://", "https://", "oci://"].iter().any(|scheme| url.starts_with(scheme))
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Release {
    pub chart: Chart,
    pub name: String,
    pub namespace: String,
    /// Later ones win.
    pub values: Vec<Values>,
    /// Whether the chart's own `values.yaml` is left out.
    pub drops_defaults: bool,
    /// Each a flag such as `--set`, and its `path=value`.
    pub settings: Vec<(&'static str, String)>,
    pub api_versions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Values {
    InRepository(PathBuf),
    InChart { path: PathBuf, is_optional: bool },
    Inline(String),
}

impl Release {
    pub fn new(chart: Chart, name: &str, namespace: &str) -> Self {
        let (name, namespace) = (name.into(), namespace.into());
        let (values, settings, api_versions) = Default::default();
        Self { chart, name, namespace, values, drops_defaults: false, settings, api_versions }
    }

    pub fn add_to(self, recipe: &mut Recipe) {
        for Remote { reference, version, .. } in
            self.chart.remotes().into_iter().filter(|it| !it.is_pinned())
        {
            let sentence = format!(
                "The chart `{reference}` is built in its newest version that matches `{version}`. The cluster may run another."
            );
            recipe.unknowns.insert(sentence, Unknown::default());
        }
        recipe.parts.push(Part::Helm(self));
    }

    pub fn render(&self, tree: &Tree, builder: &Builder<'_>, scratch: &Path) -> Result<Rendered> {
        let arguments = self.prepare(tree, builder, scratch)?;
        Rendered::steady(|| render(&arguments, scratch))
    }

    /// Puts the chart and the values in `scratch`, and returns the arguments that render them.
    pub fn prepare(
        &self,
        tree: &Tree,
        builder: &Builder<'_>,
        scratch: &Path,
    ) -> Result<Vec<String>> {
        let chart = scratch.join("chart");
        assemble(&self.chart, tree, builder, &chart)?;
        // A schema may refer to any file or URL, and would refuse a value that is not known here.
        let mut arguments = ["--skip-tests", "--skip-schema-validation"].map(String::from).to_vec();
        arguments.push(format!("--kube-version={}", builder.options.version));
        arguments.extend(
            Some(&self.namespace).filter(|it| !it.is_empty()).map(|it| format!("--namespace={it}")),
        );
        let versions = builder.options.api_versions.iter().chain(&self.api_versions);
        arguments.extend(versions.map(|version| format!("--api-versions={version}")));
        for (index, values) in self.values.iter().enumerate() {
            let content = match values {
                Values::InRepository(file) => tree.read(file)?.to_vec(),
                Values::InChart { path, is_optional: true } if !chart.join(path).exists() => {
                    continue;
                }
                Values::InChart { path, .. } => fs::read(chart.join(path))
                    .with_context(|| format!("the chart has no {}", path.display()))?,
                Values::Inline(text) => text.clone().into(),
            };
            let file = format!("values-{index}.yaml");
            fs::write(scratch.join(&file), content)?;
            arguments.push(format!("--values={file}"));
        }
        if self.drops_defaults {
            fs::write(chart.join("values.yaml"), "")?;
        }
        arguments.extend(self.settings.iter().map(|(flag, setting)| format!("{flag}={setting}")));
        arguments.extend(["--".into(), self.name.clone(), "./chart".into()]);
        Ok(arguments)
    }
}

/// As an upgrade, which is what a change is. Some charts refuse that where they cannot look up
/// their passwords, and those are rendered as an install.
pub(super) fn render(arguments: &[String], scratch: &Path) -> Result<String> {
    let template = |flags: &[&str]| {
        run(
            &flags
                .iter()
                .map(|flag| flag.to_string())
                .chain(arguments.iter().cloned())
                .collect::<Vec<_>>(),
            scratch,
        )
    };
    template(&["template", "--is-upgrade"]).or_else(|_| template(&["template"]))
}

pub(super) fn run(arguments: &[String], scratch: &Path) -> Result<String> {
    let mut helm = Tool::new("helm");
    helm.command.args(arguments).current_dir(scratch);
    helm.run(scratch)
}

fn assemble(chart: &Chart, tree: &Tree, builder: &Builder<'_>, folder: &Path) -> Result<()> {
    match chart {
        Chart::Remote(remote) => copy(&builder.pulled(remote)?, folder),
        Chart::Local { files, dependencies } => {
            ensure!(!files.is_empty(), "its chart is not in the repository");
            files.iter().try_for_each(|(name, real)| tree.export_file(real, &folder.join(name)))?;
            // Helm knows a dependency by the name in its Chart.yaml, whatever its folder is called.
            dependencies.iter().enumerate().try_for_each(|(index, (_, chart))| {
                assemble(chart, tree, builder, &folder.join(format!("charts/dependency-{index}")))
            })
        }
    }
}

pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => copy(&entry.path(), &to.join(entry.file_name()))?,
            kind if kind.is_file() => _ = fs::copy(entry.path(), to.join(entry.file_name()))?,
            _ => {}
        }
    }
    Ok(())
}
