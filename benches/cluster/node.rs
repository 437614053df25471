//! A benchmark on the real node.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::harness::repository;
use crate::rig::{Cluster, postgres};

/// Starts this program again within a node of its own, where the controller runs and `measure` is called.
pub fn on_node(measure: impl FnOnce(&'static Cluster) -> Result<()>) -> Result<()> {
    if std::env::var_os("NODE_DIR").is_none() {
        let node =
            Command::new(repository("scripts/with-node")).arg(std::env::current_exe()?).status()?;
        ensure!(node.success(), "it failed on the node");
        return Ok(());
    }
    let cluster = Cluster::of_node();
    postgres::prepare(cluster);
    measure(cluster)
}
