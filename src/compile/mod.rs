//! `stskit compile`: runs an override once, and writes down what it did as plain kustomize
//! transformers. Everything here works on a tree in memory, so that a failure changes no file.

mod adoption;
mod kpt;
mod listing;
mod modes;
mod operations;
mod patches;
mod releases;
mod renderings;
mod renewal;
mod request;
mod stamp;
mod targets;
mod translation;
mod wipes;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use adoption::{Adopted, adopt};
pub use kpt::packages;
pub use modes::Modes;
pub use patches::Listed;
pub use renderings::renderings;
pub use renewal::{Renewed, State};
pub use request::Request;
pub use stamp::remember;
pub use wipes::{Wipe, wipes};

use crate::build::Options;
use crate::build::compiled::Header;
use crate::finding::{Failure, Finding};
use crate::manifest::Source;
use crate::repo::Checkout;
use crate::review::Stale;
use crate::yaml;

fn load(name: &str, content: &[u8]) -> Result<Source, Failure> {
    let parsed = yaml::decode(content).and_then(|text| Source::parse(name, text));
    parsed.map_err(|error| Finding::unreadable(name, error).into())
}

/// Whether stskit has compiled this file.
fn is_own(checkout: &Checkout, file: &Path) -> bool {
    crate::build::compiled::is_compiled(file)
        && checkout.tree.read(file).is_ok_and(|content| Header::of(file, content).is_some())
}

/// Those of `files` that do not do what their configs say, or of which that cannot be known. No stamp
/// is believed, as a pull request could bring any.
pub fn stale(
    checkout: &Checkout,
    options: &Options,
    files: &BTreeSet<PathBuf>,
) -> Result<Vec<Stale>> {
    let files: BTreeSet<PathBuf> =
        files.iter().filter(|it| is_own(checkout, it)).cloned().collect();
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let renewed = renewal::renew(&mut checkout.clone(), options, &files, &files)?;
    Ok(renewed.iter().filter_map(|one| one.stale(checkout)).collect())
}
