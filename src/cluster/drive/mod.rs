//! The loop: observe, ask the reconciler for the next step, and take it.
//!
//! Every write and the final verdict rest on a fresh observation. A watch only says when a wait
//! may be over. The loop remembers only how long it has waited, how often it was undone, and what
//! the server made of the wanted object.

mod waiting;
mod writing;

use std::collections::HashSet;

use kube::api::ListParams;
use tokio::time::{Instant, timeout_at};

use super::api::{Api, Patience};
use super::error::{Error, Result};
use super::feed::Source;
use super::kind::Kind;
use super::observe::{observe, observe_namespace};
use super::{check, dependents, moves, storage};
use crate::data::Value;
use crate::k8s::moves::MOVE_DATA;
use crate::k8s::placement::Budget;
use crate::k8s::{Id, Server, annotation};
use crate::reconcile::{
    Check, Migration, Observed, Phase, Progress, Record, Stage, Step, Stop, Wait, Wanted, Write,
    next_of_run,
};

pub enum Event<'a> {
    /// A step of this stage is being taken.
    Reached(Stage),
    Waiting(&'a Wait),
    /// stskit has ended this pod.
    Stopped {
        pod: &'a str,
        returns: bool,
    },
    /// It has lifted the guards of these PVCs, which no pod of the StatefulSet is to use.
    Kept(Vec<&'a str>),
}

/// How a run ended early.
pub struct Stopped {
    pub error: Error,
    /// The stage of the last step that it took or tried. `None` if it wrote nothing.
    pub stage: Option<Stage>,
    /// Whether it was given up, and its guards and its record are gone.
    pub is_released: bool,
    /// Whether it was a copy, and has seen to it that no pod is kept down.
    pub is_set_aside: bool,
}

pub struct Run<'a> {
    api: &'a Api,
    server: &'a Server,
    id: &'a Id,
    planned_on: &'a Observed,
    /// What comes before each step of the run itself.
    pub duty: Option<Wanted>,
    may_evict: bool,
    report: &'a mut dyn FnMut(Event<'_>),
    patience: Patience,
    /// Only progress that was never made before renews the patience, so a flapping pod does not.
    seen: HashSet<(Stage, Option<Progress>)>,
    checked: HashSet<String>,
    /// What the check last said, for when the time runs out during another try.
    last_failure: String,
    landed: Vec<Write>,
    stage: Option<Stage>,
    /// The latest of all that it has written in. A swap makes a new PVC, whose guard is of an early stage.
    furthest: Option<Stage>,
    /// When to read the movers' logs again.
    next_pace: Instant,
}

impl<'a> Run<'a> {
    pub fn new(
        api: &'a Api,
        server: &'a Server,
        planned_on: &'a Observed,
        may_evict: bool,
        report: &'a mut dyn FnMut(Event<'_>),
    ) -> Self {
        Self {
            api,
            server,
            id: &planned_on.id,
            planned_on,
            duty: None,
            may_evict,
            report,
            patience: api.patience(),
            seen: HashSet::new(),
            checked: HashSet::new(),
            last_failure: String::new(),
            landed: Vec::new(),
            stage: None,
            furthest: None,
            next_pace: Instant::now(),
        }
    }

    /// Reaches `wanted`. If it cannot be reached as planned, tidies up what was begun.
    pub async fn complete(&mut self, mut wanted: Wanted) -> Result<(), Stopped> {
        let Err(error) = self.interruptibly(&mut wanted).await else { return Ok(()) };
        if matches!(&wanted, Wanted::Migrated(it) if !it.moves.is_empty()) {
            self.stage = self.stage.max(self.furthest);
        }
        let stage = self.stage;
        let (mut is_released, mut is_set_aside) = (false, false);
        if let Some(mut instead) = self.instead(&wanted, &error) {
            (self.patience, self.landed) = (self.api.patience(), Vec::new());
            let left = self.interruptibly(&mut instead).await;
            // With nothing to carry a record, only the journal knows that a StatefulSet is owed.
            let may_be_gone = matches!(wanted, Wanted::Deleted(_));
            is_set_aside = left.is_ok() && matches!(instead, Wanted::SetAside { .. });
            is_released = matches!(instead, Wanted::Released(_))
                && left.is_ok_and(|left| {
                    left.record().is_none() && (left.live.is_some() || may_be_gone)
                });
        }
        Err(Stopped { error, stage, is_released, is_set_aside })
    }

    /// What to reach where the run has stopped at this `error`. A move keeps its record once it is past its
    /// checks, as nothing else says that the rest of the PVCs are to follow.
    fn instead(&self, wanted: &Wanted, error: &Error) -> Option<Wanted> {
        let is_final = matches!(error, Error::Overtaken(_))
            || (error.code().is_some() && !error.is_transient());
        let is_unchanged = |it: &Migration| {
            let is_new =
                annotation(&it.object, MOVE_DATA) != annotation(&it.before.object, MOVE_DATA);
            self.stage <= Some(Stage::Check)
                && self
                    .planned_on
                    .record()
                    .is_none_or(|record| record.phase == Phase::Preparing && is_new)
        };
        match wanted {
            _ if matches!(error, Error::Yielded(_) | Error::Unreachable { .. }) => None,
            Wanted::Migrated(it) if !it.moves.copies.is_empty() && is_unchanged(it) => {
                wanted.given_up()
            }
            Wanted::Migrated(it) if !it.moves.copies.is_empty() => {
                Some(Wanted::SetAside { discards: matches!(error, Error::Unusable(_)) })
            }
            Wanted::Migrated(it) if !it.moves.takeovers.is_empty() && !is_unchanged(it) => None,
            _ if self.stage.is_none() => None,
            _ if is_final && wanted.given_up().is_some() => wanted.given_up(),
            _ => self
                .landed
                .iter()
                .any(|it| matches!(it, Write::Hold(..)))
                .then_some(Wanted::SetAside { discards: false }),
        }
    }

    async fn interruptibly(&mut self, wanted: &mut Wanted) -> Result<Observed> {
        tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => Err(Error::Interrupted),
            reached = self.reach(wanted) => reached,
        }
    }

    /// Where it cannot, all stays as it is.
    pub async fn reach(&mut self, wanted: &mut Wanted) -> Result<Observed> {
        let evicts = match wanted {
            Wanted::Migrated(it) => it.sees_budgets && !it.moves.copies.is_empty(),
            _ => matches!(wanted, Wanted::Rolled(_)),
        };
        let budgets = evicts.then(|| Source::all(Kind::BUDGET));
        let mut family = None;
        loop {
            let Self { api, server, id, .. } = *self;
            let mut observer = match wanted {
                Wanted::Restored(swaps) => storage::observe_swaps(api, server, id, swaps).await?,
                Wanted::Discarded(_) => {
                    observe_namespace(api, server, id, &[Source::all(Kind::VOLUME)]).await?
                }
                Wanted::Unblocked => observe_namespace(api, server, id, &[]).await?,
                Wanted::Migrated(it) if !it.moves.is_empty() => {
                    moves::observe_for(api, server, id, &it.moves, budgets.as_slice()).await?
                }
                _ => observe(api, server, id, budgets.as_slice(), &mut family).await?,
            };
            self.look_further(&mut observer.store.observed, wanted).await?;
            let observed = &observer.store.observed;
            match self.step(observed, wanted)? {
                Step::Done => return Ok(observer.store.observed),
                Step::Check(check) => self.check(check, observed, wanted).await?,
                Step::Stop(Stop::Overtaken(how)) => return Err(Error::Overtaken(how)),
                Step::Stop(Stop::Failed(why)) => return Err(Error::Unusable(why)),
                Step::Stop(Stop::Incomplete(what)) => return Err(Error::Incomplete(what)),
                Step::Write(stage, write) => self.write(stage, write, observed, wanted).await?,
                Step::Wait(stage, wait) => {
                    wanted.note_check(None);
                    self.waiting(stage, &wait);
                    if Instant::now() >= self.patience.deadline {
                        return Err(self
                            .api
                            .timed_out(self.explained(stage, &wait, observed).await));
                    }
                    self.follow(stage, &mut observer, wanted).await;
                }
            }
        }
    }

    /// Adds what only some steps of a migration need, and no watch follows.
    async fn look_further(&self, observed: &mut Observed, wanted: &Wanted) -> Result<()> {
        if observed.records.values().any(Record::is_replacing) {
            observed.dependents = dependents::again(self.api, observed, self.planned_on).await?;
        }
        let is_ahead = observed.record().is_none_or(|it| it.phase == Phase::Preparing);
        if matches!(wanted, Wanted::Migrated(it) if it.sees_budgets) && is_ahead {
            let read = |it: &Value| Some((Id::of(it).name, Budget::of(it)));
            let all = self.api.list(Kind::BUDGET, &self.id.namespace, ListParams::default(), read);
            observed.budgets = all.await?.into_iter().collect();
        }
        Ok(())
    }

    fn step(&self, observed: &Observed, wanted: &Wanted) -> Result<Step> {
        next_of_run(self.planned_on, observed, self.duty.as_ref(), wanted).map_err(Error::Yielded)
    }

    /// Tries it once. What to check, and whether at all, is decided afresh for the next try.
    async fn check(
        &mut self,
        check: Check,
        observed: &Observed,
        wanted: &mut Wanted,
    ) -> Result<()> {
        let (when, pod) =
            (if check.is_final { "after" } else { "before" }, observed.pod_name(check.ordinal));
        let on = format!("the check {when} {pod} to succeed");
        if self.checked.insert(on.clone()) {
            self.patience = self.api.patience();
        }
        let running = check::run(&check, observed, self.api.context.as_deref());
        let outcome = timeout_at(self.patience.deadline, running).await;
        let Err(how) = outcome.unwrap_or_else(|_| Err(self.last_failure.clone())) else {
            self.last_failure.clear();
            wanted.note_check(Some(check));
            return Ok(());
        };
        let on = if how.is_empty() { on } else { format!("{on} ({how})") };
        self.last_failure = how;
        self.pause(Wait::new(on, None)).await
    }
}
