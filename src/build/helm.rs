//! A release: a chart with its values, and what `helm template` makes of those.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::builder::Builder;
use super::chart::{Chart, Remote};
use super::habits::Habits;
use super::output::Rendered;
use super::recipe::{Part, Recipe, Unknown};
use super::tool::Tool;
use super::values;
use crate::data::Value;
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
    /// What takes the place of the chart's own `values.yaml`.
    pub defaults: Option<Vec<Values>>,
    /// Each a flag such as `--set`, and its `path=value`.
    pub settings: Vec<(&'static str, String)>,
    pub api_versions: Vec<String>,
    /// Empty for that of the cluster.
    pub kube_version: String,
    /// Whether it is rendered as an install each time, as by Argo CD.
    pub is_install: bool,
    /// Whether the chart's folder `crds` is part of what is applied and pruned.
    pub has_crds: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Values {
    InRepository(PathBuf),
    InChart { path: PathBuf, is_optional: bool },
    Inline(String),
}

impl Values {
    /// `None` for one that is optional and missing.
    fn read(&self, tree: &Tree, chart: &Path) -> Result<Option<Vec<u8>>> {
        Ok(Some(match self {
            Self::InRepository(file) => tree.read(file)?.to_vec(),
            Self::InChart { path, is_optional: true } if !chart.join(path).exists() => {
                return Ok(None);
            }
            Self::InChart { path, .. } => fs::read(chart.join(path))
                .with_context(|| format!("the chart has no {}", path.display()))?,
            Self::Inline(text) => text.clone().into(),
        }))
    }
}

impl Release {
    pub fn new(chart: Chart, name: &str, namespace: &str) -> Self {
        Self {
            chart,
            name: name.into(),
            namespace: namespace.into(),
            values: Vec::new(),
            defaults: None,
            settings: Vec::new(),
            api_versions: Vec::new(),
            kube_version: String::new(),
            is_install: false,
            has_crds: false,
        }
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

    /// As an upgrade, which is what a change is. Some charts refuse that where they cannot look up
    /// their passwords, and those are rendered as an install.
    pub fn render(&self, tree: &Tree, builder: &Builder<'_>, scratch: &Path) -> Result<Rendered> {
        let arguments = self.prepare(tree, builder, scratch)?;
        let template = |is_upgrade: bool| {
            let start = ["template".into(), format!("--is-upgrade={is_upgrade}")];
            run(&[&start[..], &arguments].concat(), scratch)
        };
        let text = match self.is_install {
            true => template(false),
            false => template(true).or_else(|_| template(false)),
        }?;
        let mut rendered = Rendered::from(text);
        rendered.habits = Habits::of(&scratch.join("chart"))?;
        Ok(rendered)
    }

    /// Puts the chart and the values in `scratch`, and returns the arguments that render them.
    fn prepare(&self, tree: &Tree, builder: &Builder<'_>, scratch: &Path) -> Result<Vec<String>> {
        let chart = scratch.join("chart");
        assemble(&self.chart, tree, builder, &chart)?;
        // A schema may refer to any file or URL, and would refuse a value that is not known here.
        let mut arguments = ["--skip-tests", "--skip-schema-validation"].map(String::from).to_vec();
        arguments.push(match self.kube_version.as_str() {
            "" => format!("--kube-version={}", builder.options.version),
            stated => format!("--kube-version={stated}"),
        });
        arguments.extend(self.has_crds.then(|| "--include-crds".into()));
        arguments.extend(
            Some(&self.namespace).filter(|it| !it.is_empty()).map(|it| format!("--namespace={it}")),
        );
        let versions = builder.options.api_versions.iter().chain(&self.api_versions);
        arguments.extend(versions.map(|version| format!("--api-versions={version}")));
        for (index, values) in self.values.iter().enumerate() {
            let Some(content) = values.read(tree, &chart)? else { continue };
            let file = format!("values-{index}.yaml");
            fs::write(scratch.join(&file), content)?;
            arguments.push(format!("--values={file}"));
        }
        if let Some(files) = &self.defaults {
            let mut merged = Value::empty_map();
            for file in files {
                let content = file.read(tree, &chart)?.unwrap_or_default();
                values::merge(&mut merged, &values::parse(&content)?);
            }
            fs::write(chart.join("values.yaml"), merged.to_string())?;
        }
        arguments.extend(self.settings.iter().map(|(flag, setting)| format!("{flag}={setting}")));
        arguments.extend(["--".into(), self.name.clone(), "./chart".into()]);
        Ok(arguments)
    }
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
