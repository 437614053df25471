//! The writes to the StatefulSet. Each is pinned to an object that was just read and found to be
//! as the plan expects.

use super::api::pinned;
use super::execute::Run;
use super::objects::{Object, is_terminating, uid};
use super::watch::Watch;
use super::{Error, Result};
use crate::data::{FieldPath, Value, listing};
use crate::k8s::{self, ApplyMode, Gate, Server, StatefulSet, ownership};
use crate::plan::Action;

const MANAGER: &str = "stskit";

/// The fields in which two objects differ, with no field dropped for a gate.
fn differences(old: &Value, new: &Value) -> Vec<FieldPath> {
    let server = Server { gates: Gate::ALL.map(|gate| (gate, true)).into(), ..Server::default() };
    let changes =
        k8s::changes(&StatefulSet::stored(old, &server), &StatefulSet::stored(new, &server));
    changes.into_iter().map(|change| change.path).collect()
}

impl Run<'_> {
    fn set(&self) -> Object {
        Object::set(&self.id)
    }

    pub fn overtaken(&self, how: &str) -> Error {
        Error::Overtaken(format!(
            "someone else has {how} {} meanwhile, so stskit stopped",
            self.set()
        ))
    }

    /// The original StatefulSet, if nobody but this run has touched it.
    pub fn original(&self) -> Result<Value> {
        self.expect_original(self.api.get(&self.set())?)
    }

    fn expect_original(&self, live: Option<Value>) -> Result<Value> {
        let live =
            live.filter(|live| !is_terminating(live)).ok_or_else(|| self.overtaken("deleted"))?;
        if uid(&live) != uid(&self.journal.live) {
            return Err(self.overtaken("recreated"));
        }
        let is_own = |path: &FieldPath| {
            self.journal.actions.iter().take(self.journal.done + 1).any(|action| match action {
                Action::ClearRollingUpdate { .. } => path.is_under("spec.updateStrategy"),
                Action::RetainWhenScaled => {
                    path.is_under("spec.persistentVolumeClaimRetentionPolicy.whenScaled")
                }
                Action::Terminate { .. } => path.is_under("spec.replicas"),
                Action::Recreate { .. } | Action::Delete { orphan: true } => {
                    path.is_under("spec.persistentVolumeClaimRetentionPolicy.whenDeleted")
                }
                _ => false,
            })
        };
        let mut changed = differences(&self.journal.live, &live);
        changed.retain(|path| !is_own(path));
        match changed[..] {
            [] => Ok(live),
            _ => Err(self.overtaken(&format!("changed {} of", listing(changed)))),
        }
    }

    /// The StatefulSet that this run created.
    pub fn created(&self) -> Result<Value> {
        let live = self.api.get(&self.set())?.filter(|live| !is_terminating(live));
        live.filter(|live| self.journal.has_created(live)).ok_or_else(|| self.overtaken("deleted"))
    }

    pub fn patch(&mut self, patch: Value) -> Result<()> {
        self.patch_seen(patch, &self.original()?).map(drop)
    }

    pub fn patch_seen(&self, patch: Value, seen: &Value) -> Result<Value> {
        self.api.patch(&self.set(), &pinned(patch, seen), &[("fieldManager", MANAGER)])
    }

    pub fn apply(&mut self) -> Result<()> {
        let is_applied = |live: &Value| {
            uid(live) == uid(&self.journal.live)
                && differences(live, &self.journal.desired).is_empty()
        };
        let live = match self.api.get(&self.set())? {
            Some(live) if is_applied(&live) => live,
            other => self.expect_original(other)?,
        };
        if self.journal.apply_mode == ApplyMode::Client {
            let query = [("fieldManager", self.journal.field_manager.as_str())];
            return self
                .api
                .replace(&self.set(), &pinned(self.journal.desired.clone(), &live), &query)
                .map(drop);
        }
        // Left as a co-owner of the type, stskit would conflict with a later switch back.
        let live = self.apply_server_side(&live)?;
        let managers = live["metadata"]["managedFields"].items();
        let others: Vec<Value> =
            managers.iter().filter(|entry| entry["manager"] != MANAGER).cloned().collect();
        if others.len() < managers.len() {
            self.patch_seen(Value::nested("metadata.managedFields", others), &live)?;
        }
        Ok(())
    }

    /// Forced: the plan has shown each conflict, and the object has not changed since.
    fn apply_server_side(&self, seen: &Value) -> Result<Value> {
        let mut manifest = self.journal.manifest.clone();
        manifest.entry("metadata").remove("managedFields");
        let query = [("fieldManager", self.journal.field_manager.as_str()), ("force", "true")];
        self.api.apply(&self.set(), &pinned(manifest, seen), &query)
    }

    /// Deletes the original and waits until it is gone.
    pub fn delete(&mut self, orphan: bool) -> Result<()> {
        if orphan && !self.journal.deleting {
            self.guard()?;
        }
        let old = uid(&self.journal.live).to_owned();
        self.persist(|run| {
            let live = run.api.get(&run.set())?;
            if run.journal.deleting
                && live.as_ref().is_none_or(|live| uid(live) != old || is_terminating(live))
            {
                return Ok(());
            }
            let live = run.expect_original(live)?;
            if !orphan && live["spec"]["replicas"] != Value::Int(0) {
                return Err(run.overtaken("scaled up"));
            }
            run.journal.deleting = true;
            run.journal.save()?;
            let answer =
                run.api.delete(&run.set(), &live, if orphan { "Orphan" } else { "Background" });
            // After a conflict nothing was deleted, so a delete that shows up now is not this run's.
            run.journal.deleting = answer.as_ref().err().and_then(Error::code) != Some(409);
            answer
        })?;
        let (set, mut watch) = (self.set(), self.persist(|run| Watch::of_set(run.api, &run.id))?);
        watch.until(|objects| {
            let finalizers =
                objects.get(&set.name).filter(|live| uid(live) == old)?["metadata"]["finalizers"]
                    .items();
            Some(format!("{set} to go; its finalizers are {}", listing(finalizers)))
        })
    }

    pub fn create(&mut self) -> Result<()> {
        let created = match self.api.get(&self.set())? {
            None => self.api.create(
                &self.set(),
                &self.journal.desired,
                &[("fieldManager", &self.journal.creator())],
            )?,
            // A deployer that got there first with the same object has only saved this run a step.
            Some(live)
                if self.journal.has_created(&live)
                    || differences(&live, &self.journal.desired).is_empty() =>
            {
                live
            }
            Some(_) => return Err(self.overtaken("created another")),
        };
        self.journal.created_uid = Some(uid(&created).into());
        self.journal.save()
    }

    /// Gives each field back to the manager that had it, so that the next apply meets no conflict.
    pub fn hand_back(&mut self) -> Result<()> {
        let mut live = self.created()?;
        let creator = self.journal.creator();
        if live["metadata"]["managedFields"]
            .items()
            .iter()
            .any(|entry| entry["manager"] == *creator)
        {
            let inherited = ownership::inherited(&self.journal.live, &self.journal.manifest);
            // An empty list is ignored. One empty entry is how the API says "none".
            let managers =
                if inherited.has_children() { inherited } else { vec![Value::empty_map()].into() };
            live = self.patch_seen(Value::nested("metadata.managedFields", managers), &live)?;
        }
        if self.journal.apply_mode == ApplyMode::Server {
            if live["metadata"]["generation"] != Value::Int(1)
                && !differences(&live, &self.journal.desired).is_empty()
            {
                return Err(self.overtaken("changed the new"));
            }
            self.apply_server_side(&live)?;
        }
        Ok(())
    }
}
