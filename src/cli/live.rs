//! Connecting to a cluster, and planning manifests against it.

use std::path::Path;

use anyhow::{Context, Result};

use super::args::Connection;
use super::{output, side};
use crate::cluster::{Api, Journals, Proposal, Session};
use crate::finding::Finding;
use crate::k8s::{StatefulSet, Version};
use crate::plan::{self, Plan, Settings, Side, Target};
use crate::report::one_line;

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.context("cannot set up the client")?.block_on(work)
}

impl Connection {
    pub async fn open(
        &self,
        settings: Settings,
        version: Option<Version>,
        journals: Option<Journals>,
    ) -> Result<Session> {
        let api = Api::connect(self.context.as_deref(), self.timeout).await?;
        Ok(Session::open(api, settings, version, self.namespace.clone(), journals).await?)
    }
}

/// A proposal for each StatefulSet of `side`, with its steps.
pub async fn propose(session: &mut Session, side: &Side) -> Result<Vec<Proposal>> {
    let (entries, referents) = (side.stateful_sets(&mut Vec::new())?, side.referents());
    let ids = entries.iter().map(|entry| session.locate(&entry.resource.id()));
    let ids = ids.collect::<Result<Vec<_>, _>>()?;
    session.planned = ids.iter().cloned().collect();
    let mut proposals = Vec::new();
    for (entry, id) in entries.into_iter().zip(&ids) {
        let manifest = entry.manifest()?;
        let namesakes = referents
            .of(&StatefulSet::stored(&manifest, &session.settings.server), &id.namespace)?;
        let mut proposal = session.propose_change(id, &manifest, namesakes).await?;
        let context = session.api.context.as_deref();
        let target =
            Target { entry: Some(entry), manifest: &manifest, referents: &|| &referents, context };
        proposal.plan.steps = plan::steps(&proposal.plan, &proposal.observed, &target);
        proposal.plan.file = entry.resource.source.name.clone();
        proposals.push(proposal);
    }
    Ok(proposals)
}

pub fn warn(session: &mut Session) {
    let warnings = session.take_warnings().into_iter();
    output::tell(
        &warnings.map(|warning| format!("warning: {}\n", one_line(&warning))).collect::<String>(),
    );
}

/// `stskit plan --live`.
pub fn plans(
    new: &Path,
    connection: &Connection,
    settings: Settings,
    version: Option<Version>,
    notices: &mut Vec<Finding>,
) -> Result<Vec<Plan>> {
    let side = side::load(new, notices)?;
    side.stateful_sets(notices)?;
    block_on(async {
        let mut session = connection.open(settings, version, None).await?;
        let proposals = propose(&mut session, &side).await?;
        warn(&mut session);
        Ok(proposals.into_iter().map(|proposal| proposal.plan).collect())
    })
}
