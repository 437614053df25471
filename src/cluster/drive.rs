//! The loop: observe, ask the reconciler for the next step, and take it.
//!
//! Every write and the final verdict rest on a fresh observation. A watch only says when a wait
//! may be over. The loop remembers only how long it has waited, how often it was undone, and what
//! the server made of the wanted object.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use kube::api::ListParams;
use tokio::time::{Instant, timeout_at};

use super::api::{Api, Patience};
use super::call::{Mode, calls, concurrently};
use super::error::{Error, Result};
use super::feed::Source;
use super::kind::Kind;
use super::observe::{Observer, observe, observe_namespace};
use super::{check, dependents, moves, storage};
use crate::data::{Value, listing};
use crate::k8s::moves::MOVE_DATA;
use crate::k8s::ownership::STSKIT;
use crate::k8s::placement::Budget;
use crate::k8s::{self, Id, LiveSet, Server, annotation, marks};
use crate::reconcile::storage::{MoverDeed, PodDeed, PvcDeed, StorageEdit};
use crate::reconcile::volumes::fit;
use crate::reconcile::{
    Check, Migration, Observed, Phase, Progress, PvcEdit, Record, SetPatch, Stage, Step, Stop,
    Wait, Wanted, Write, next_of_run,
};

/// A watch can go quiet without ending, so a wait observes afresh now and then: less often, the
/// longer it has lasted.
const RESYNC: Range<Duration> = Duration::from_secs(5)..Duration::from_secs(30);
/// A wait can also end by the clock alone.
const TICK: Duration = Duration::from_secs(1);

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
            next_pace: Instant::now(),
        }
    }

    /// Reaches `wanted`. If it cannot be reached as planned, tidies up what was begun.
    pub async fn complete(&mut self, mut wanted: Wanted) -> Result<(), Stopped> {
        let Err(error) = self.interruptibly(&mut wanted).await else { return Ok(()) };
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
                    match stage {
                        // No watch follows the workload that ends.
                        Stage::Vacate => tokio::time::sleep(TICK / 4).await,
                        _ => self.follow(&mut observer, wanted).await,
                    }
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

    fn waiting(&mut self, stage: Stage, wait: &Wait) {
        if self.seen.insert((stage, wait.progress)) {
            self.patience = self.api.patience();
        }
        // No other wait comes before the guards and the PVCs' requests, so those are done.
        let least = match stage {
            Stage::Check | Stage::Vacate => stage,
            _ => stage.max(Stage::Apply),
        };
        self.stage = self.stage.map(|reached| reached.max(least));
        (self.report)(Event::Reached(stage));
        (self.report)(Event::Waiting(wait));
    }

    /// Returns when the wait seems over, or it is time to look afresh.
    async fn follow(&mut self, observer: &mut Observer<'_>, wanted: &Wanted) {
        let (start, date) = (Instant::now(), observer.store.observed.now);
        let waited = self.api.timeout.saturating_sub(self.patience.deadline - start);
        let resync = start + waited.clamp(RESYNC.start, RESYNC.end);
        loop {
            let until = resync.min(self.patience.deadline);
            if Instant::now() >= until {
                return;
            }
            if let Ok(Err(_)) =
                timeout_at(until.min(Instant::now() + TICK), observer.changed()).await
            {
                if !self.api.pause(&mut self.patience).await {
                    tokio::time::sleep_until(until).await;
                }
                return;
            }
            observer.store.observed.now = date + start.elapsed();
            if Instant::now() >= self.next_pace {
                moves::add_paces(self.api, &mut observer.store.observed).await;
                self.next_pace = Instant::now() + TICK;
            }
            match self.step(&observer.store.observed, wanted) {
                Ok(Step::Wait(stage, wait)) => self.waiting(stage, &wait),
                _ => return,
            }
        }
    }

    async fn write(
        &mut self,
        stage: Stage,
        write: Write,
        observed: &Observed,
        wanted: &mut Wanted,
    ) -> Result<()> {
        let (write, observed) = match (write, observed.predecessor.as_deref()) {
            (Write::Predecessor(write), Some(predecessor)) => (*write, predecessor),
            (write, _) => (write, observed),
        };
        if self.landed.iter().filter(|landed| **landed == write).count() >= most_often(&write) {
            return Err(Error::Overtaken(format!(
                "someone else keeps undoing the changes to {}",
                match write {
                    Write::Storage(_) => "these disks".into(),
                    _ => format!("StatefulSet {}", self.id),
                }
            )));
        }
        // These can come at any stage, and are none of their own.
        if matches!(write, Write::Wake(_) | Write::Annotate(marks::WORKING, _)) {
            self.stage.get_or_insert(stage);
        } else {
            self.stage = Some(stage);
            (self.report)(Event::Reached(stage));
        }
        let calls = calls(&write, observed, self.may_evict)?;
        let answers =
            concurrently(&calls, async |call| call.send(self.api, Mode::Real).await).await;
        let (answers, errors): (Vec<_>, Vec<_>) = answers.into_iter().partition(Result::is_ok);
        // A turn may be given again and again, to a pod that keeps changing.
        if matches!(write, Write::Note(Some(_)) | Write::Spare(_)) {
            if Instant::now() >= self.patience.deadline {
                return Err(self
                    .api
                    .timed_out("the next pod to stay unchanged until it is evicted"));
            }
        } else if !answers.is_empty() {
            self.patience = self.api.patience();
        }
        let (passing, mut lasting): (Vec<_>, Vec<_>) =
            errors.into_iter().filter_map(Result::err).partition(|error| may_pass(error, &write));
        if let Some(error) = lasting.pop() {
            return Err(error);
        }
        if let Some(error) = passing.first() {
            if !error.is_stale() {
                wanted.note_check(None);
            }
            return self.try_later(&write, error, observed).await;
        }

        match (&write, wanted, answers.into_iter().flatten().next()) {
            (
                Write::Evict(ordinal)
                | Write::Take(ordinal)
                | Write::Revive(ordinal)
                | Write::DeletePod(ordinal),
                ..,
            ) => {
                let returns = !matches!(write, Write::DeletePod(_));
                (self.report)(Event::Stopped { pod: &observed.pod_name(*ordinal), returns });
            }
            (Write::Storage(edits), ..) => {
                for edit in edits {
                    if let StorageEdit::Pod(pod, PodDeed::Delete | PodDeed::Evict) = edit {
                        (self.report)(Event::Stopped { pod, returns: false });
                    }
                }
            }
            (Write::Pvcs(edits), ..) => {
                let is_unused = |edit: &&PvcEdit| {
                    let mut users = observed.live.iter().map(|live| &live.set);
                    edit.ownership.as_ref().is_some_and(|it| it.lifts_guard())
                        && !users.any(|set| observed.pvcs[&edit.name].is_wanted_by(set))
                };
                (self.report)(Event::Kept(
                    edits.iter().filter(is_unused).map(|it| &*it.name).collect(),
                ));
            }
            (_, Wanted::Migrated(migration), Some(answer)) if write.is_final() => {
                migration.accept(&LiveSet::of(answer, self.server));
            }
            _ => {}
        }
        self.landed.push(write);
        Ok(())
    }

    /// Whether the write landed or not, the next observation shows.
    async fn try_later(&mut self, write: &Write, error: &Error, observed: &Observed) -> Result<()> {
        let on = match (error, write) {
            (
                Error::Refused { code: 429, message, .. },
                Write::Evict(ordinal) | Write::Take(ordinal) | Write::Revive(ordinal),
            ) => {
                let pod = observed.pod_name(*ordinal);
                let is_unready = observed.pods.get(ordinal).is_some_and(|pod| !pod.is_ready());
                let way_out = (is_unready && error.is_by_budget()).then(|| {
                    format!(
                        ". The pod is not ready, so the budget may never allow that. If it can be stopped, run \
                         `kubectl delete pod {pod} -n {}`",
                        self.id.namespace
                    )
                });
                format!("leave to evict pod {pod}: {message}{}", way_out.unwrap_or_default())
            }
            (_, Write::Storage(edits)) if error.is_by_budget() => {
                let pods = edits.iter().filter_map(|edit| match edit {
                    StorageEdit::Pod(pod, _) => Some(pod),
                    _ => None,
                });
                let (pod, namespace) = (listing(pods), &self.id.namespace);
                format!(
                    "a disruption budget to let pod {pod} go, as {error}. Its disk is safe, so if it can be stopped, run \
                     `kubectl delete pod {pod} -n {namespace} --wait=false`"
                )
            }
            _ => format!("a write to go through: {error}"),
        };
        self.pause(Wait::new(on, None)).await
    }

    async fn pause(&mut self, wait: Wait) -> Result<()> {
        (self.report)(Event::Waiting(&wait));
        if self.api.pause(&mut self.patience).await {
            Ok(())
        } else {
            Err(self.api.timed_out(wait.on))
        }
    }

    /// What is waited for, with the latest warning about anything that may be the cause.
    async fn explained(&self, stage: Stage, wait: &Wait, observed: &Observed) -> String {
        let is_named = |name: &str| wait.on.split([' ', ',', ';']).any(|word| word == name);
        let mut pods = observed.pods.values().chain(observed.storage.pods.values());
        let pod = pods.find(|pod| is_named(&pod.meta.name));
        let is_cause = |k8s::Event { kind, about, .. }: &k8s::Event| match &**kind {
            "StatefulSet" => *about == self.id.name && stage != Stage::Growth,
            "Pod" => pod.is_some_and(|pod| pod.meta.name == *about && !pod.is_ready()),
            "PersistentVolumeClaim" => {
                (is_named(about) || pod.is_some_and(|pod| pod.pvcs.contains(about)))
                    && fit::pvc(observed, about).is_some_and(|pvc| pvc.capacity < pvc.request)
            }
            _ => false,
        };
        let read = |object: &Value| {
            let is_own = object["source"]["component"] == STSKIT;
            Some(k8s::Event::of(object)).filter(|event| !is_own && is_cause(event))
        };
        let warnings = self.api.list(
            Kind::EVENT,
            &self.id.namespace,
            ListParams::default().fields("type=Warning"),
            read,
        );
        let warnings = tokio::time::timeout(RESYNC.start, warnings).await;
        match warnings.into_iter().flatten().flatten().max() {
            Some(event) => format!(
                "{}. The latest warning, on {}, is: {}",
                wait.on, event.about, event.message
            ),
            None => wait.on.clone(),
        }
    }
}

/// Whether a write may go through later, or turn out to be needless.
fn may_pass(error: &Error, write: &Write) -> bool {
    // The old object still counts against a quota for a moment after it is gone.
    let creates = match write {
        Write::Storage(edits) => edits.iter().any(|it| {
            matches!(
                it,
                StorageEdit::Pvc(_, PvcDeed::Create(_))
                    | StorageEdit::Mover(_, MoverDeed::Create(_))
            )
        }),
        _ => matches!(write, Write::Create(_) | Write::CreateInterim(_)),
    };
    error.is_stale() || error.is_transient() || (creates && error.is_over_quota())
}

/// How often the same write may land before it is plain that someone undoes it.
fn most_often(write: &Write) -> usize {
    match write {
        // Each time that it is undone, pods start only to be stopped again.
        Write::Patch(SetPatch::Scale(_)) => 1,
        Write::Evict(_) | Write::Take(_) | Write::Revive(_) => 2,
        Write::Spare(_) | Write::Wake(None) => usize::MAX,
        _ => 5,
    }
}
