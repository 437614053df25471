//! One attempt at all that a StatefulSet needs: its finalizer, its pending change, and its roll.

use std::time::Duration;

use tracing::info;

use super::notices::Notices;
use super::{Shared, TIMEOUT};
use crate::cluster::call::{Mode, calls};
use crate::cluster::drive::{Event, Run};
use crate::cluster::error::{Error, Result};
use crate::cluster::observe::glance;
use crate::cluster::session::{Access, Proposal, Session};
use crate::cluster::vault::review;
use crate::controller::admission::Pending;
use crate::data::{Value, listing};
use crate::k8s::ownership::{Custody, Deployer};
use crate::k8s::{Id, LiveSet, Meta, managed, marks};
use crate::plan::{self, Risk};
use crate::reconcile::queue::pending_resize;
use crate::reconcile::{
    Carrier, Observed, Oversight, Record, Release, RollOptions, Runner, Start, Step, Wanted, Write,
    next,
};

/// Most drivers grow a mounted file system within a minute, with no restart.
const RESIZE_GRACE: Duration = Duration::from_secs(120);

pub(super) struct Tasks<'a, 'n> {
    shared: &'a Shared,
    id: &'a Id,
    oversight: Oversight,
    notices: &'a mut Notices<'n>,
    session: Session,
}

impl<'a, 'n> Tasks<'a, 'n> {
    pub fn new(
        shared: &'a Shared,
        id: &'a Id,
        oversight: Oversight,
        notices: &'a mut Notices<'n>,
    ) -> Self {
        let settings = plan::mandated(&shared.server, []);
        let session = Session::new(shared.api.fork(TIMEOUT), settings, Access::Writes(None));
        Self { shared, id, oversight, notices, session }
    }

    /// Returns when to look again, if the clock alone can bring more work.
    pub async fn all(&mut self) -> Result<Option<Duration>> {
        let Self { shared, id, oversight, .. } = *self;
        let observed = glance(&self.session.api, &shared.server, id).await?;
        let observed = self.finalize(observed).await?;
        let meta = observed.live.as_ref().map(|live| &live.meta);
        let is_pending =
            |meta: &Meta| oversight.manages(meta) && !meta.annotations[marks::PENDING].is_null();
        let mut migrated = Ok(());
        if observed.record().is_some() || meta.is_some_and(is_pending) {
            migrated = self.migrate().await;
        }
        // A pod that is stuck on an old template may be just what the migration waits for.
        let rolled = if meta.is_some_and(|meta| oversight.rolls(meta)) {
            self.roll().await
        } else {
            Ok(None)
        };
        migrated.and(rolled)
    }

    async fn finalize(&mut self, observed: Observed) -> Result<Observed> {
        let wanted = Wanted::Finalized(self.oversight);
        let Some(live) = observed.live.as_ref().filter(|_| next(&observed, &wanted) != Step::Done)
        else {
            return Ok(observed);
        };
        let orphans = live.meta.finalizers.iter().any(|name| name == "orphan");
        let is_ending = live.meta.is_terminating && !orphans && managed::ends_in_order(&live.meta);
        if is_ending {
            self.notices.started(&live.meta, "Ending the pods, highest ordinal first.").await;
        }
        let reached = self.reach("finalizer", &observed, wanted).await?;
        if is_ending {
            self.notices.completed(&live.meta, "The delete has gone through.").await;
        }
        Ok(reached)
    }

    async fn migrate(&mut self) -> Result<()> {
        let observed = self.session.observe(self.id).await?;
        let record = review(&self.session.api, &observed).await?;
        if record.as_ref() != observed.record() {
            for call in
                calls(&Write::Record(vec![Carrier::Vault], record.map(Box::new)), &observed, true)?
            {
                call.send(&self.session.api, Mode::Real).await?;
            }
            return Err(Error::Yielded("the record no longer held".into()));
        }
        let Some((before, start)) = plan::before(&observed, record.as_ref(), &self.shared.server)
        else {
            // Someone else has deleted it, and that stands.
            let Some(Record { before, .. }) = record else { return Ok(()) };
            let release = Release { deployer: Deployer::of(&before, None), before };
            return self.reach("migration", &observed, Wanted::Released(release)).await.map(drop);
        };
        let is_stand_in = |live: &LiveSet| matches!(live.custody, Custody::Created { .. });
        let is_owed = record.is_some()
            && (matches!(start, Start::Gap) || observed.live.as_ref().is_some_and(is_stand_in));
        let pending = match is_owed || self.oversight.manages(&before.meta) {
            true => Pending::of(&before.object).map_err(Error::Unusable)?,
            false => None,
        };
        if pending.is_none() && record.is_none() {
            return Ok(());
        }
        let wanted = match &pending {
            Some(pending) => pending.released(&before.object).map_err(Error::Unusable)?,
            None => before.object.clone(),
        };
        let mut acknowledged = Vec::from_iter(pending.into_iter().flat_map(|it| it.acknowledged));
        acknowledged.extend(record.iter().flat_map(|record| record.acknowledged(&wanted)));
        // It was checked before it was deleted, and no risk is worse than leaving it so.
        acknowledged.extend(is_owed.then(|| Risk::ClaimCannotChange.id().into()));
        self.session.settings = plan::mandated(&self.shared.server, acknowledged);
        let proposal = self.session.propose_whole(observed, &wanted).await?;
        if !is_owed || proposal.plan.work.is_none() {
            self.check(&proposal).await?;
        }
        let steps = proposal.plan.work.iter().flat_map(|work| &work.course.outline);
        let steps: Vec<&str> = steps.map(|(_, title)| title.as_str()).collect();
        let news =
            record.is_none().then(|| format!("To carry out the change: {}.", steps.join("; ")));
        self.carry_out("migration", proposal, news, "The change is carried out.").await
    }

    async fn roll(&mut self) -> Result<Option<Duration>> {
        let observed = self.session.observe(self.id).await?;
        // A roll of all pods is a person's, who may have a check of their own.
        let is_ours = |live: &&LiveSet| {
            self.oversight.rolls(&live.meta) && observed.rolling.as_ref().is_none_or(|it| !it.all)
        };
        let Some(live) = observed.live.as_ref().filter(is_ours) else { return Ok(None) };
        let options = RollOptions {
            last: managed::rolls_last(&live.meta).map_err(Error::Unusable)?,
            by_zone: managed::rolls_by_zone(&live.meta),
            resize_grace: RESIZE_GRACE,
            ..RollOptions::default()
        };
        let is_resizing = |pod| pending_resize(&observed, pod, Duration::ZERO).is_some();
        let again = observed.pods.values().any(is_resizing).then_some(RESIZE_GRACE / 4);
        // It may create no pod, not even in a dry run.
        let mut acknowledged = plan::newly_acknowledged(&Value::Null, &live.object);
        acknowledged.push(Risk::PodRefused.id().into());
        self.session.settings = plan::mandated(&self.shared.server, acknowledged);
        let proposal = self.session.propose_roll_of(observed, &options).await?;
        let plan = &proposal.plan;
        if plan.risks.iter().any(|concern| concern.risk == Risk::MigrationUnderWay) {
            return Ok(again);
        }
        let resumes = plan.work.as_ref().is_some_and(|work| work.resumes);
        if resumes || !plan.waves.is_empty() || !plan.obstacles().is_empty() {
            self.check(&proposal).await?;
            let pods = listing(plan.waves.iter().flatten().map(|n| proposal.observed.pod_name(*n)));
            let news = (!resumes).then(|| format!("Replacing the pods {pods}."));
            self.carry_out("roll", proposal, news, "The pods are replaced.").await?;
        }
        Ok(again)
    }

    async fn check(&mut self, proposal: &Proposal) -> Result<()> {
        let mut obstacles = Vec::from_iter(Runner::holds_up_the_controller(&proposal.observed));
        if obstacles.is_empty() {
            obstacles = proposal.plan.obstacles();
        }
        if obstacles.is_empty() {
            obstacles = self.session.refusals(proposal).await?;
        }
        if obstacles.is_empty() { Ok(()) } else { Err(Error::Unusable(obstacles.join(" "))) }
    }

    async fn carry_out(
        &mut self,
        task: &str,
        proposal: Proposal,
        news: Option<String>,
        done: &str,
    ) -> Result<()> {
        let Proposal { plan, observed, .. } = proposal;
        let Some(work) = plan.work else { return Ok(()) };
        if let (Some(live), Some(news)) = (&observed.live, news) {
            self.notices.started(&live.meta, &news).await;
        }
        if let Some(live) = self.reach(task, &observed, work.wanted).await?.live {
            self.notices.completed(&live.meta, done).await;
        }
        Ok(())
    }

    async fn reach(
        &mut self,
        task: &str,
        observed: &Observed,
        mut wanted: Wanted,
    ) -> Result<Observed> {
        self.notices.working();
        let (mut stage, mut awaited) = (None, String::new());
        let mut log = |event: Event<'_>| match event {
            Event::Reached(now) if stage.replace(now) != Some(now) => {
                info!(task, stage = ?now, "step")
            }
            Event::Waiting(wait) if awaited != wait.on => {
                awaited.clone_from(&wait.on);
                info!(task, on = awaited, "waiting");
            }
            Event::Stopped { pod, .. } => info!(task, pod, "ended a pod"),
            Event::Reached(_) | Event::Waiting(_) => {}
        };
        let mut run = Run::new(&self.session.api, &self.shared.server, observed, true, &mut log);
        let reached = run.reach(&mut wanted).await;
        let outcome = if reached.is_ok() { "completed" } else { "unfinished" };
        let labels = [("task", task.into()), ("outcome", outcome.into())];
        self.shared.metrics.runs.get_or_create(&labels).inc();
        reached
    }
}
