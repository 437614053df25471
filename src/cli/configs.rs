//! Config files. One may hold several documents, and each command takes the kinds that it needs.

use std::path::PathBuf;

use super::args::Assumptions;
use super::input::Input;
use crate::config::{Config, LINT_KIND, PlanConfig};
use crate::data::Severity;
use crate::finding::{Failure, Finding};
use crate::lint::Settings;
use crate::manifest::{Resource, Source};

pub const NAMES: [&str; 2] = [".stskit.yaml", ".stskit.yml"];

pub fn documents(source: &Source) -> Result<Vec<(Config, Resource<'_>)>, Failure> {
    let documents = source.stream.documents().filter(|node| !node.is_omitted());
    let documents = documents.flat_map(|node| {
        match node.get("items").filter(|_| node.text_of("kind") == "List") {
            Some(items) => items.items().collect(),
            None => vec![node],
        }
    });
    Failure::gather(documents.map(|node| Resource::at(source, node)).map(|document| {
        let config = Config::parse(&document.value()?)
            .map_err(|fault| document.finding(Severity::Error, fault))?;
        Ok((config, document))
    }))
}

pub fn lacks(source: &Source, kind: &str) -> Failure {
    Finding::about(&source.name, Severity::Error, format!("the config holds no {kind}"))
        .help("check the path")
        .into()
}

/// `.stskit.yaml` here or above, within the repository.
fn nearest() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let root = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let folders = (0..=root).map(|levels| PathBuf::from("../".repeat(levels)));
    folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).find(|path| path.exists())
}

/// A pull request may have made the nearest config a link, and an error would quote its target.
pub fn refuse_link_out() -> anyhow::Result<()> {
    let Some(config) = nearest().filter(|config| config.is_symlink()) else { return Ok(()) };
    let here = std::env::current_dir()?.canonicalize()?;
    let top = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    anyhow::ensure!(
        config.canonicalize()?.starts_with(top),
        "{} leads out of the repository; name it with --config if that is meant",
        config.display()
    );
    Ok(())
}

pub fn lint_config(source: &Source, is_required: bool) -> Result<(Settings, PlanConfig), Failure> {
    let mut found = documents(source)?.into_iter().filter_map(|(config, document)| match config {
        Config::Lint(settings, plan) => Some(((settings, plan), document)),
        Config::Override(_) => None,
    });
    match (found.next(), found.next()) {
        (_, Some((_, second))) => {
            let fault = crate::data::Fault::new(
                &Default::default(),
                format!("this is a second {LINT_KIND}"),
            );
            Err(second.finding(Severity::Error, fault.help("merge the two")).into())
        }
        (Some((settings, _)), _) => Ok(settings),
        (None, _) if is_required => Err(lacks(source, LINT_KIND)),
        (None, _) => Ok(Default::default()),
    }
}

impl Assumptions {
    /// The config's settings, with the flags over them.
    pub fn settings(&self) -> Result<(Settings, PlanConfig), Failure> {
        let (mut settings, plan) = match self.config.clone().or_else(nearest) {
            Some(path) => lint_config(&Input::named(&path).load()?, self.config.is_some())?,
            None => Default::default(),
        };
        settings.server.version = self.kube_version.unwrap_or(settings.server.version);
        settings.server.gates.extend(&self.feature_gates);
        settings.apply_mode = self.apply_mode.unwrap_or(settings.apply_mode);
        Ok((settings, plan))
    }
}
