//! Fetches a chart from its repository.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::chart::Remote;
use super::helm::run;

/// Unpacks a chart into the empty `folder`, and returns where it is.
pub(super) fn pull(remote: &Remote, folder: &Path) -> Result<PathBuf> {
    let mut arguments = ["pull", "--untar"].map(String::from).to_vec();
    for (flag, value) in [("--repo", &remote.repository), ("--version", &remote.version)] {
        arguments.extend((!value.is_empty()).then(|| format!("{flag}={value}")));
    }
    arguments.extend(remote.is_plain_http.then(|| "--plain-http".into()));
    arguments.extend(["--".into(), remote.reference.clone()]);
    run(&arguments, folder)?;
    let mut unpacked = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    unpacked
        .find(|path| path.join(super::chart::FILE_NAME).exists())
        .context("helm has pulled no chart")
}
