//! One attempt at all that a StatefulSet needs: its guards, its delete, its pending change, and its roll.

use std::time::{Duration, Instant};

use tracing::info;

use super::notices::Notices;
use super::{Shared, TIMEOUT};
use crate::cluster::drive::{Event, Run};
use crate::cluster::error::{Error, Result};
use crate::cluster::session::{Access, Proposal, Session};
use crate::controller::task::{self, Change, Task};
use crate::data::{Value, listing};
use crate::k8s::deletion::{Propagation, propagation};
use crate::k8s::{Driver, Id, LiveSet, Meta, Pvc, managed, marks};
use crate::plan::{self, Risk, Settings};
use crate::reconcile::{
    Basis, Observed, Oversight, RollOptions, Runner, Step, Wait, Wanted, moving, next,
};

/// How often to look at a resize that only the clock can show to need a restart.
const RESIZE_TICK: Duration = Duration::from_secs(30);
/// How often the log says how far a copy is.
const PACE_INTERVAL: Duration = Duration::from_secs(10);
const COMPLETED: &str = "Completed";
const CALLED_OFF: &str = "CalledOff";

pub(super) struct Tasks<'a, 'n> {
    shared: &'a Shared,
    id: &'a Id,
    oversight: Oversight,
    notices: &'a mut Notices<'n>,
    session: Session,
    /// What comes before each step, once the server has been seen to allow it.
    duty: Option<Wanted>,
}

impl<'a, 'n> Tasks<'a, 'n> {
    pub fn new(
        shared: &'a Shared,
        id: &'a Id,
        oversight: Oversight,
        notices: &'a mut Notices<'n>,
    ) -> Self {
        let settings = Settings { mover: shared.mover.clone(), ..Settings::of(&shared.server) };
        let session = Session::new(shared.api.fork(TIMEOUT), settings, Access::Writes(None));
        Self { shared, id, oversight, notices, session, duty: None }
    }

    /// Returns when to look again, if the clock alone can bring more work.
    pub async fn all(&mut self) -> Result<Option<Duration>> {
        let Self { shared, id, oversight, .. } = *self;
        // The guards wait for no slot.
        let unseen = Observed::nothing(id.clone(), Basis::Cluster);
        let (observed, kept) = match self.run("guards", &unseen, Wanted::Kept(oversight)).await {
            Ok(observed) => (observed, Ok(())),
            // A change may still be possible, and if not, its checks say why.
            Err(error) if error.code().is_some() => (self.session.observe(id).await?, Err(error)),
            Err(error) => return Err(error),
        };
        self.duty = kept.is_ok().then_some(Wanted::Kept(oversight));
        let _slot = shared.slots.acquire().await;
        let observed = self.finalize(observed).await?;
        let meta = observed.live.as_ref().map(|live| &live.meta);
        let is_pending =
            |meta: &Meta| oversight.manages(meta) && !meta.annotations[marks::PENDING].is_null();
        let has_change = observed.record().is_some() || meta.is_some_and(is_pending);
        let migrated = match has_change {
            true => self.migrate().await,
            false => {
                self.dropped(meta).await;
                kept
            }
        };
        if !meta.is_some_and(|meta| oversight.rolls(meta)) {
            return migrated.map(|()| None);
        }
        // A restart may be just what the change waits for, and then that has the last word.
        let awaits_node = |pvc: &Pvc| matches!(pvc.driver, Driver::AwaitsNode(_));
        match (self.roll(migrated.is_ok()).await, migrated) {
            (Ok(true), Err(Error::Incomplete(_))) => Ok(Some(Duration::ZERO)),
            (Err(error), Err(Error::Incomplete(_))) | (_, Err(error)) | (Err(error), _) => {
                Err(error)
            }
            _ => Ok(observed.pvcs.values().any(awaits_node).then_some(RESIZE_TICK)),
        }
    }

    /// Tells of a change that has gone before any run began.
    async fn dropped(&mut self, set: Option<&Meta>) {
        if let (true, Some(set)) = (std::mem::take(&mut self.notices.owes_an_end), set) {
            let message =
                "The change is no longer pending, and the controller has not carried it out.";
            self.notices.say(set, CALLED_OFF, message).await;
        }
    }

    async fn finalize(&mut self, observed: Observed) -> Result<Observed> {
        let wanted = Wanted::Finalized(self.oversight);
        let Some(live) = observed.live.as_ref().filter(|_| next(&observed, &wanted) != Step::Done)
        else {
            return Ok(observed);
        };
        let orphans =
            propagation(&live.meta) == Some(Propagation::Orphan) || observed.record().is_some();
        let is_ending = !orphans && managed::ends_in_order(&live.meta);
        if is_ending {
            self.notices.started(&live.meta, "Ending the pods, highest ordinal first.").await;
        }
        let reached = self.reach("finalizer", &observed, wanted).await?;
        if is_ending {
            self.notices.say(&live.meta, COMPLETED, "The delete has gone through.").await;
        }
        Ok(reached)
    }

    /// A copy that cannot go on keeps no pod down. One that only waits does, as the next attempt goes on with it.
    async fn migrate(&mut self) -> Result<()> {
        let mut observed = self.session.observe(self.id).await?;
        if observed.pending.is_some() {
            observed = self.set_aside(observed).await?;
        }
        let is_copying = observed.pending.is_some() || observed.record().is_some();
        match self.task(observed).await {
            Err(error)
                if !error.is_transient()
                    && !matches!(error, Error::TimedOut { .. })
                    && is_copying =>
            {
                self.set_aside(self.session.observe(self.id).await?).await.and(Err(error))
            }
            outcome => outcome,
        }
    }

    async fn set_aside(&mut self, observed: Observed) -> Result<Observed> {
        match moving::has_turn(&observed) && !Runner::Person.is_at_work(&observed) {
            true => self.run("migration", &observed, Wanted::SetAside { discards: false }).await,
            false => Ok(observed),
        }
    }

    async fn task(&mut self, mut observed: Observed) -> Result<()> {
        match Task::of(&observed, self.oversight, &self.shared.server).map_err(Error::Unusable)? {
            Some(Task::Change(change)) => self.change(observed, change).await,
            Some(Task::Release(release)) => {
                observed.dependents = self.session.dependents(&observed).await?;
                self.reach("migration", &observed, Wanted::Released(release)).await.map(drop)
            }
            None => Ok(()),
        }
    }

    async fn change(&mut self, observed: Observed, change: Change) -> Result<()> {
        let Change { wanted, consent, is_owed, is_called_off } = change;
        let is_new = observed.record().is_none();
        self.notices.owes_an_end = true;
        let mut proposal = self.session.propose_applied(observed, &wanted, &consent).await?;
        if is_owed && proposal.plan.work.is_some() {
            proposal.observed.dependents = self.session.dependents(&proposal.observed).await?;
        } else {
            self.check(&mut proposal).await?;
        }
        let steps = proposal.plan.work.iter().flat_map(|work| &work.course.outline);
        let steps: Vec<&str> = steps.map(|(_, title)| title.as_str()).collect();
        let news = is_new.then(|| format!("To carry out the change: {}.", steps.join("; ")));
        let is_left = proposal.plan.risks.iter().any(|it| it.risk == Risk::MoveCalledOff);
        let end = match is_called_off {
            _ if is_left => (
                CALLED_OFF,
                "The move is called off. PVCs that have moved stay so, and so do the others.",
            ),
            true => (CALLED_OFF, "The change is called off. PVCs that have grown stay so."),
            false => (COMPLETED, "The change is carried out."),
        };
        self.carry_out("migration", proposal, news, Some(end)).await?;
        self.notices.owes_an_end = false;
        Ok(())
    }

    /// Returns whether there was a roll to see through. It tells of the end only if that `is_all`.
    async fn roll(&mut self, is_all: bool) -> Result<bool> {
        let observed = self.session.observe(self.id).await?;
        // A roll of all pods is a person's, who may have a check of their own.
        let is_ours = |live: &&LiveSet| {
            self.oversight.rolls(&live.meta) && observed.rolling.as_ref().is_none_or(|it| !it.all)
        };
        let Some(live) = observed.live.as_ref().filter(is_ours) else { return Ok(false) };
        let options = RollOptions {
            last: managed::rolls_last(&live.meta).map_err(Error::Unusable)?,
            by_zone: managed::rolls_by_zone(&live.meta),
            ..RollOptions::default()
        };
        // It may create no pod, not even in a dry run.
        let mut acknowledged = plan::newly_acknowledged(&Value::Null, &live.object);
        acknowledged.push(Risk::PodRefused.id().into());
        self.session.settings.acknowledged = acknowledged;
        let mut proposal = self.session.propose_roll_of(observed, &options).await?;
        let plan = &proposal.plan;
        if plan.risks.iter().any(|concern| concern.risk == Risk::MigrationUnderWay) {
            return Ok(false);
        }
        let resumes = plan.work.as_ref().is_some_and(|work| work.resumes);
        if !resumes && plan.waves.is_empty() && plan.obstacles().is_empty() {
            return Ok(false);
        }
        let pods = listing(plan.waves.iter().flatten().map(|n| proposal.observed.pod_name(*n)));
        self.check(&mut proposal).await?;
        let news = (!resumes).then(|| format!("Replacing the pods {pods}."));
        let end = is_all.then_some((COMPLETED, "The pods are replaced."));
        self.carry_out("roll", proposal, news, end).await.map(|()| true)
    }

    async fn check(&mut self, proposal: &mut Proposal) -> Result<()> {
        let mut obstacles = task::obstacles(&proposal.observed, &mut proposal.plan);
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
        end: Option<(&'static str, &str)>,
    ) -> Result<()> {
        let Proposal { plan, observed, .. } = proposal;
        let Some(work) = plan.work else { return Ok(()) };
        if let (Some(live), Some(news)) = (&observed.live, news) {
            self.notices.started(&live.meta, &news).await;
        }
        let reached = self.reach(task, &observed, work.wanted).await?;
        if let Some((live, (reason, message))) = reached.live.zip(end) {
            self.notices.say(&live.meta, reason, message).await;
        }
        Ok(())
    }

    async fn reach(&mut self, task: &str, observed: &Observed, wanted: Wanted) -> Result<Observed> {
        self.notices.working();
        let reached = self.run(task, observed, wanted).await;
        let outcome = if reached.is_ok() { "completed" } else { "unfinished" };
        let labels = [("task", task.into()), ("outcome", outcome.into())];
        self.shared.metrics.runs.get_or_create(&labels).inc();
        reached
    }

    async fn run(
        &mut self,
        task: &str,
        observed: &Observed,
        mut wanted: Wanted,
    ) -> Result<Observed> {
        let (mut stage, mut awaited, mut kept) = (None, String::new(), Vec::new());
        let mut told = Instant::now();
        let mut log = |event: Event<'_>| match event {
            Event::Reached(now) if stage.replace(now) != Some(now) => {
                info!(task, stage = ?now, "step")
            }
            Event::Waiting(wait) if awaited != wait.on => {
                awaited.clone_from(&wait.on);
                info!(task, on = awaited, "waiting");
            }
            Event::Waiting(Wait { on, pace: Some(pace), .. })
                if told.elapsed() >= PACE_INTERVAL =>
            {
                told = Instant::now();
                info!(task, on, pace = &**pace, "copying");
            }
            Event::Stopped { pod, .. } => info!(task, pod, "ended a pod"),
            Event::Kept(pvcs) => kept.extend(pvcs.into_iter().map(String::from)),
            Event::Reached(_) | Event::Waiting(_) => {}
        };
        let mut run = Run::new(&self.session.api, &self.shared.server, observed, true, &mut log);
        run.duty.clone_from(&self.duty);
        let reached = run.reach(&mut wanted).await;
        if !kept.is_empty() {
            let live = reached.as_ref().unwrap_or(observed).live.as_ref();
            self.notices.kept(live.map(|live| &live.meta), &kept).await;
        }
        reached
    }
}
