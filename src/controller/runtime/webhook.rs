//! Rules on a write, asking the cluster only where the write needs it. It changes nothing there.

use std::time::Duration;

use tokio::time::timeout;
use tracing::warn;

use crate::cluster::api::Api;
use crate::cluster::error::Result;
use crate::cluster::observe::{glance, observe};
use crate::cluster::session::{Access, Session};
use crate::controller::admission::{Reading, Request, Ruling, Scrutiny};
use crate::k8s::ownership::Custody;
use crate::k8s::{Meta, Server, managed};
use crate::plan::Plan;
use crate::reconcile::{Observed, Write};

/// For each look at the cluster. Three fit into the time that the API server gives a webhook.
const PATIENCE: Duration = Duration::from_secs(3);

const BLIND: &str = "The cluster did not say in time whether pods are being scaled away, in which case \
    a `Delete` policy could cost PVCs. Apply it again.";

pub(super) struct Webhook {
    pub api: Api,
    pub server: Server,
}

impl Webhook {
    pub async fn rule(&self, request: &Request, is_namespace_managed: bool) -> Ruling {
        let is_managed =
            |object| managed::is_managed(&Meta::of(object).labels, is_namespace_managed);
        if request.is_stskits() || self.api.home.as_ref() == Some(&request.id.namespace) {
            Ruling::untouched(&request.new)
        } else if !is_managed(&request.new) {
            if !request.old.is_null() && is_managed(&request.old) {
                self.opt_out(request).await
            } else {
                Reading::farewell(request, &self.server, None)
            }
        } else if request.old.is_null() {
            self.create(request).await.unwrap_or_else(Ruling::Denied)
        } else {
            self.update(request).await.unwrap_or_else(Ruling::Denied)
        }
    }

    async fn opt_out(&self, request: &Request) -> Ruling {
        if self.is_being_replaced(request).await {
            return Ruling::Busy;
        }
        if !request.arms() {
            return Reading::farewell(request, &self.server, None);
        }
        match self.observe(request).await {
            Some(observed) => Reading::farewell(request, &self.server, Some(&observed)),
            None => Ruling::Denied(BLIND.into()),
        }
    }

    /// The error is why it is denied.
    async fn create(&self, request: &Request) -> Result<Ruling, String> {
        if request.id.name.is_empty() {
            return Ok(Reading::of_create(request, None).admitted());
        }
        let glanced = self.glance(request).await;
        let owed = glanced.as_ref().and_then(Observed::record).filter(|it| it.awaits_successor());
        let reading = Reading::of_create(request, owed);
        if owed.is_none() {
            // One that is terminating may be gone before the server stores this one.
            let live = glanced.as_ref().and_then(|it| it.live.as_ref());
            if request.arms() && live.is_none_or(|it| it.meta.is_terminating) {
                let observed = self.observe(request).await.ok_or(BLIND)?;
                reading.refuse_to_adopt_leavers(None, &self.server, &observed)?;
            }
            return Ok(reading.admitted());
        }
        let Some(observed) = self.observe(request).await else { return Ok(Ruling::Busy) };
        reading.refuse_to_adopt_leavers(owed, &self.server, &observed)?;
        let needs_stand_in = |plan: &Plan| {
            let mut writes = plan.work.iter().flat_map(|work| work.course.writes());
            writes.any(|write| matches!(write, Write::CreateInterim(_)))
        };
        Ok(match self.plan_live(request, &reading, observed).await {
            Some((plan, _)) if !needs_stand_in(&plan) => reading.ruled_by(plan, Vec::new()),
            _ => Ruling::Busy,
        })
    }

    /// The error is why it is denied.
    async fn update(&self, request: &Request) -> Result<Ruling, String> {
        let old = &request.old;
        let reading = Reading::of_update(request, &self.server, None);
        let is_weighty = reading.as_ref().map_or(true, |reading| reading.is_weighty(old));
        if request.missed_the_policy() || (is_weighty && self.is_being_replaced(request).await) {
            return Ok(Ruling::Busy);
        }
        let mut reading = reading?;
        let observed = if reading.needs_the_pods(old) { self.observe(request).await } else { None };
        if observed.is_some() {
            reading = Reading::of_update(request, &self.server, observed.as_ref())?;
        } else if reading.is_unsafe_unseen(old) {
            return Err(BLIND.into());
        }
        let live = match (reading.scrutiny, observed) {
            (Scrutiny::None, _) => return Ok(reading.admitted()),
            (Scrutiny::Live, Some(observed)) => self.plan_live(request, &reading, observed).await,
            _ => None,
        };
        // What only the cluster shows then stops the worker, which plans again in any case.
        let (plan, refusals) =
            live.unwrap_or_else(|| (reading.plan_offline(old, &self.server), Vec::new()));
        Ok(reading.ruled_by(plan, refusals))
    }

    /// Whether what is written to the stored object may be lost with it.
    async fn is_being_replaced(&self, request: &Request) -> bool {
        let old = &request.old;
        let is_replaced = |seen: Observed| seen.record().is_some_and(|it| it.replaces.is_some());
        (Meta::of(old).is_terminating || matches!(Custody::of(old), Custody::Created { .. }))
            && self.glance(request).await.is_none_or(is_replaced)
    }

    async fn glance(&self, request: &Request) -> Option<Observed> {
        in_time(request, glance(&self.api.fork(PATIENCE), &self.server, &request.id)).await
    }

    async fn observe(&self, request: &Request) -> Option<Observed> {
        let api = self.api.fork(PATIENCE);
        let observer =
            in_time(request, observe(&api, &self.server, &request.id, &[], &mut None)).await;
        // Anyone can call a webhook. Whoever knows the UID may read the StatefulSet.
        observer.map(|it| it.store.observed).filter(|observed| {
            let uid = observed.live.as_ref().map(|live| live.meta.uid.clone());
            request.old.is_null() || uid == Some(Meta::of(&request.old).uid)
        })
    }

    /// The plan, and what the server says to dry runs of its steps.
    async fn plan_live(
        &self,
        request: &Request,
        reading: &Reading,
        observed: Observed,
    ) -> Option<(Plan, Vec<String>)> {
        let plan = async {
            let (api, settings) = (self.api.fork(PATIENCE), reading.settings(&self.server));
            let mut session = Session::new(api, settings, Access::Writes(None));
            let proposal = session.propose_whole(observed, &reading.wanted).await?;
            let is_open = proposal.plan.obstacles().is_empty() && !request.old.is_null();
            let refusals = if is_open { session.refusals(&proposal).await? } else { Vec::new() };
            Ok((proposal.plan, refusals))
        };
        in_time(request, plan).await
    }
}

/// `None` if the cluster does not say.
async fn in_time<T>(request: &Request, ask: impl Future<Output = Result<T>>) -> Option<T> {
    let error = match timeout(PATIENCE, ask).await {
        Ok(Ok(answer)) => return Some(answer),
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    let (namespace, statefulset) = (&*request.id.namespace, &*request.id.name);
    warn!(namespace, statefulset, error, "ruling without the cluster");
    None
}
