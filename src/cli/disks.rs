//! `stskit disks`.

use anyhow::Result;
use kube::api::ListParams;

use super::args::{self, StatusFormat};
use super::outcome::Outcome;
use super::{live, output};
use crate::cluster::Api;
use crate::cluster::kind::Kind;
use crate::data::{Value, counted};
use crate::k8s::Volume;
use crate::report::disks::{self, Disk};
use crate::report::one_line;

pub fn run(args: &args::Disks) -> Result<Outcome> {
    let connection = &args.connection;
    let (all, namespace) = live::block_on(async {
        let api = Api::connect(connection.context.as_deref(), connection.timeout).await?;
        api.version().await?;
        let read = |object: &Value| Disk::of(Volume::of(object));
        let all = api.list(Kind::VOLUME, "", ListParams::default(), read).await?;
        Ok((all, connection.namespace().unwrap_or(&api.default_namespace).to_owned()))
    })?;
    let is_asked = |disk: &Disk| args.all_namespaces || disk.pvc.namespace == namespace;
    let (mut shown, others): (Vec<_>, Vec<_>) = all.into_iter().partition(is_asked);
    shown.sort_by_key(Disk::order);
    match args.format {
        StatusFormat::Json => output::print(&disks::json(&shown))?,
        StatusFormat::Text if !shown.is_empty() => {
            output::show(&disks::text(&shown, args.all_namespaces))?
        }
        StatusFormat::Text if others.is_empty() => output::tell("No kept disks found.\n"),
        StatusFormat::Text => output::tell(&format!(
            "No kept disks found in the namespace {}. Other namespaces have {}; see `stskit disks -A`.\n",
            one_line(&namespace),
            counted(others.len(), "disk")
        )),
    }
    Ok(Outcome::Fine)
}
