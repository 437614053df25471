//! Runs a journal's actions. Each one reads the state before it writes, so it can be run again
//! after a conflict, a lost answer or a crash.

use super::api::Api;
use super::journal::{Journal, State};
use super::objects::{Object, has_condition};
use super::observe::Proposal;
use super::watch::Watch;
use super::{Error, Result};
use crate::data::Value;
use crate::k8s::{Id, Quantity, Server, StatefulSet};
use crate::plan::{Action, Growth};

pub(super) struct Run<'a> {
    pub api: &'a Api,
    pub journal: &'a mut Journal,
    pub id: Id,
    /// The StatefulSet that the run ends with.
    pub desired: StatefulSet,
    pub report: &'a dyn Fn(String),
}

/// Carries out the proposal, telling `report` of each step.
pub fn execute(api: &Api, proposal: &mut Proposal, report: &dyn Fn(String)) -> Result<()> {
    if let Some(earlier) = &mut proposal.supersedes {
        earlier.close(State::Abandoned)?;
    }
    let Some(journal) = &mut proposal.journal else { return Ok(()) };
    api.catch_interrupts();
    journal.save()?;
    report(format!("The live object and the plan are saved in {}", journal.path.display()));
    let desired = StatefulSet::stored(&journal.desired, &Server::default());
    let mut run = Run { api, id: journal.id(), journal, desired, report };
    let outcome = run.remaining();
    match outcome {
        Ok(()) => run.journal.close(State::Finished),
        Err(Error::Overtaken(_)) => run.journal.close(State::Abandoned).and(outcome),
        Err(_) => outcome,
    }
}

impl Journal {
    /// What is still to be done, one line for each step.
    pub fn outline(&self) -> Vec<String> {
        self.actions.iter().skip(self.done).filter_map(title).collect()
    }

    /// Where things stand after a run has stopped early.
    pub fn standing(&self) -> String {
        let (id, path) = (self.id(), self.path.display());
        let object = match (self.deleting && self.recreates(), &self.created_uid) {
            (true, None) => format!(
                "StatefulSet {id} may be deleted and not yet created again; its pods and PVCs are kept. "
            ),
            (true, Some(_)) => format!("StatefulSet {id} has been created again. "),
            (false, _) => String::new(),
        };
        match (self.state, self.outline().join("; ")) {
            (State::Running, rest) => format!(
                "{object}Still to do: {rest}. Run the same command again to finish. The journal is {path}"
            ),
            (_, rest) => format!(
                "Not done: {rest}. Run the command again to plan afresh. The old object is saved in {path}"
            ),
        }
    }
}

/// `None` for a check, which is made before the run.
fn title(action: &Action) -> Option<String> {
    Some(match action {
        Action::CheckReplicas { .. } | Action::CheckReady { .. } | Action::CheckGrowth(_) => {
            return None;
        }
        Action::Grow(Growth { claim, size, ordinals }) => {
            format!("grow {} PVCs of `{claim}` to {size}", ordinals.iter().flatten().count())
        }
        Action::AwaitGrowth(Growth { claim, size, .. }) => {
            format!("wait until the volumes of `{claim}` hold {size}")
        }
        Action::ClearRollingUpdate { .. } => "remove `rollingUpdate` from the live object".into(),
        Action::Apply { .. } => "apply the new manifest".into(),
        Action::Recreate { .. } => {
            "delete the StatefulSet without its pods, and create it again".into()
        }
        Action::Restart { lowest_first: true, .. } => {
            "restart the pods one at a time, lowest ordinal first".into()
        }
        Action::Restart { .. } => "restart the pods one at a time, highest ordinal first".into(),
        Action::AwaitRollout => "wait for the rollout".into(),
        Action::RetainWhenScaled => {
            "set `whenScaled: Retain`, so that scaling down keeps the PVCs".into()
        }
        Action::Terminate { .. } => "stop the pods one at a time, highest ordinal first".into(),
        Action::Delete { orphan: true } => "delete the StatefulSet without its pods".into(),
        Action::Delete { orphan: false } => "delete the StatefulSet".into(),
    })
}

impl Run<'_> {
    fn remaining(&mut self) -> Result<()> {
        let total = self.journal.actions.iter().filter_map(title).count();
        while let Some(action) = self.journal.actions.get(self.journal.done).cloned() {
            if let Some(title) = title(&action) {
                (self.report)(format!(
                    "[{}/{total}] {title}",
                    total - self.journal.outline().len() + 1
                ));
                self.perform(&action)?;
            }
            self.journal.done += 1;
            self.journal.save()?;
        }
        Ok(())
    }

    /// Retries `attempt` for as long as one wait may take.
    pub fn persist<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let api = self.api;
        api.retrying(api.deadline(), || attempt(self))
    }

    fn perform(&mut self, action: &Action) -> Result<()> {
        let listed = |ordinals: &Option<Vec<i64>>| {
            ordinals
                .clone()
                .ok_or_else(|| Error::Config("the StatefulSet has too many replicas".into()))
        };
        match action {
            Action::CheckReplicas { .. } | Action::CheckReady { .. } | Action::CheckGrowth(_) => {
                Ok(())
            }
            Action::Grow(growth) => self.grow(growth),
            Action::AwaitGrowth(growth) => self.await_growth(growth),
            Action::ClearRollingUpdate { switch_to } => {
                self.persist(|run| run.patch(Action::clearing(switch_to)))
            }
            Action::RetainWhenScaled => self.persist(|run| run.patch(Action::retaining())),
            Action::Apply { .. } => self.persist(Self::apply),
            Action::Recreate { ordinals, labels, .. } => {
                if self.journal.created_uid.is_none() {
                    self.delete(true)?;
                    self.relabel(&listed(ordinals)?, labels)?;
                    self.persist(Self::create)?;
                }
                self.persist(Self::hand_back)?;
                self.await_adoption()?;
                self.lift_guards()
            }
            Action::Restart { ordinals, .. } => self.restart(&listed(ordinals)?),
            Action::AwaitRollout => self.await_rollout(),
            Action::Terminate { ordinals } => self.terminate(&listed(ordinals)?),
            Action::Delete { orphan: true } => self.delete(true).and_then(|()| self.lift_guards()),
            Action::Delete { orphan: false } => self.delete(false),
        }
    }

    fn pvcs_of(&self, growth: &Growth) -> Vec<(i64, Object)> {
        growth
            .ordinals
            .iter()
            .flatten()
            .map(|&n| (n, Object::pvc(&self.id, &growth.claim, n)))
            .collect()
    }

    fn grow(&mut self, growth: &Growth) -> Result<()> {
        self.persist(|run| run.original())?;
        for (_, pvc) in self.pvcs_of(growth) {
            self.persist(|run| {
                let is_small = |seen: &Value| {
                    Quantity::of(&seen["spec"]["resources"]["requests"]["storage"])
                        < Quantity::parse(&growth.size)
                };
                let Some(seen) = run.api.get(&pvc)?.filter(is_small) else { return Ok(()) };
                run.api
                    .patch(
                        &pvc,
                        &super::api::pinned(growth.patch(), &seen),
                        &[("fieldManager", "stskit")],
                    )
                    .map(drop)
            })?;
        }
        Ok(())
    }

    fn await_growth(&mut self, growth: &Growth) -> Result<()> {
        let mut pvcs = self.persist(|run| Watch::of_pvcs(run.api, &run.id))?;
        let in_use = self.desired.ordinals().unwrap_or_default();
        for (ordinal, object) in self.pvcs_of(growth) {
            pvcs.until(|pvcs| {
                let pvc = pvcs.get(&object.name)?;
                let is_on_node = has_condition(pvc, "FileSystemResizePending");
                if Quantity::of(&pvc["status"]["capacity"]["storage"]) >= Quantity::parse(&growth.size) {
                    None
                } else if is_on_node {
                    // With no pod, the rest happens when it is next mounted.
                    in_use.contains(&ordinal).then(|| format!("{object}, whose resize is pending on the node; some drivers need its pod restarted"))
                } else {
                    Some(format!("the storage driver to resize {object} to {}", growth.size))
                }
            })?;
        }
        Ok(())
    }
}
