//! Rules on a write, asking the cluster only where the write needs it. It changes nothing there.

use std::time::Duration;

use tokio::time::timeout;
use tracing::warn;

use crate::admission::{Reading, Request, Ruling, Scrutiny};
use crate::cluster::api::Api;
use crate::cluster::error::Result;
use crate::cluster::observe::glance;
use crate::cluster::session::{Access, Session};
use crate::k8s::ownership::Custody;
use crate::k8s::{Meta, Server, managed};
use crate::plan::Plan;
use crate::reconcile::{Observed, Write};

/// For each look at the cluster. Two fit into the time that the API server gives a webhook.
const PATIENCE: Duration = Duration::from_secs(4);

pub(super) struct Webhook {
    pub api: Api,
    pub server: Server,
}

impl Webhook {
    pub async fn rule(&self, request: &Request, is_namespace_managed: bool) -> Ruling {
        if request.is_stskits() || self.api.home.as_ref() == Some(&request.id.namespace) {
            Ruling::untouched(&request.new)
        } else if !managed::is_managed(&Meta::of(&request.new).labels, is_namespace_managed) {
            Ruling::untouched(&Reading::farewell(request))
        } else if request.old.is_null() {
            self.create(request).await
        } else {
            self.update(request).await
        }
    }

    async fn create(&self, request: &Request) -> Ruling {
        let observed = if request.id.name.is_empty() { None } else { self.glance(request).await };
        let owed = observed.as_ref().and_then(Observed::record).filter(|it| it.awaits_successor());
        let reading = Reading::of_create(request, owed);
        if owed.is_none() {
            return reading.admitted();
        }
        let needs_stand_in = |plan: &Plan| {
            let mut writes = plan.work.iter().flat_map(|work| work.course.writes());
            writes.any(|write| matches!(write, Write::CreateInterim(_)))
        };
        match self.plan_live(request, &reading).await {
            Some((plan, _)) if !needs_stand_in(&plan) => reading.ruled_by(plan, Vec::new()),
            _ => Ruling::Busy,
        }
    }

    async fn update(&self, request: &Request) -> Ruling {
        let old = &request.old;
        let reading = match Reading::of_update(request, &self.server) {
            Ok(reading) => reading,
            Err(why) => return Ruling::Denied(why),
        };
        let may_be_replaced =
            || Meta::of(old).is_terminating || matches!(Custody::of(old), Custody::Created { .. });
        let is_replaced = |seen: Observed| seen.record().is_some_and(|it| it.replaces.is_some());
        if reading.is_weighty(old)
            && may_be_replaced()
            && self.glance(request).await.is_none_or(is_replaced)
        {
            return Ruling::Busy;
        }
        let live = match reading.scrutiny {
            Scrutiny::None => return reading.admitted(),
            Scrutiny::Offline => None,
            Scrutiny::Live => self.plan_live(request, &reading).await,
        };
        // What only the cluster shows then stops the worker, which plans again in any case.
        let (plan, refusals) =
            live.unwrap_or_else(|| (reading.plan_offline(old, &self.server), Vec::new()));
        reading.ruled_by(plan, refusals)
    }

    async fn glance(&self, request: &Request) -> Option<Observed> {
        in_time(request, glance(&self.api.fork(PATIENCE), &self.server, &request.id)).await
    }

    /// The plan, and what the server says to dry runs of its steps.
    async fn plan_live(&self, request: &Request, reading: &Reading) -> Option<(Plan, Vec<String>)> {
        let plan = async {
            let (api, settings) = (self.api.fork(PATIENCE), reading.settings(&self.server));
            let mut session = Session::new(api, settings, Access::Writes(None));
            let observed = session.observe(&request.id).await?;
            // Anyone can call a webhook. Whoever knows the UID may read the StatefulSet.
            let uid = observed.live.as_ref().map(|live| live.meta.uid.clone());
            if !request.old.is_null() && uid != Some(Meta::of(&request.old).uid) {
                return Ok(None);
            }
            let proposal = session.propose_whole(observed, &reading.wanted).await?;
            let is_open = proposal.plan.obstacles().is_empty() && !request.old.is_null();
            let refusals = if is_open { session.refusals(&proposal).await? } else { Vec::new() };
            Ok(Some((proposal.plan, refusals)))
        };
        in_time(request, plan).await.flatten()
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
