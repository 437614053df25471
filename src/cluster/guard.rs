//! Keeps the PVCs through an orphan delete. A sync that is in flight can write the old owner back
//! onto them after the garbage collector has removed it, and they are then collected with it.

use super::Result;
use super::api::pinned;
use super::execute::Run;
use super::objects::{Kind, Object, uid};
use super::watch::Watch;
use crate::data::{Value, object};

impl Run<'_> {
    /// Makes each PVC its own owner, and leaves no sync in flight that would give it another.
    pub fn guard(&mut self) -> Result<()> {
        self.set_guards(true)?;
        let live = self.persist(|run| run.original())?;
        if live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] != "Delete" {
            return Ok(());
        }
        let retain =
            Value::nested("spec.persistentVolumeClaimRetentionPolicy.whenDeleted", "Retain");
        let live = self.persist(|run| run.patch_seen(retain.clone(), &run.original()?))?;
        let mut sets = self.persist(|run| Watch::of_set(run.api, &run.id))?;
        self.observed(&mut sets, &live["metadata"]["generation"]).map(drop)
    }

    pub fn lift_guards(&mut self) -> Result<()> {
        self.set_guards(false)
    }

    fn set_guards(&mut self, on: bool) -> Result<()> {
        let old = uid(&self.journal.live).to_owned();
        for name in Vec::from_iter(self.journal.pvcs.keys().cloned()) {
            let pvc = Object::named(Kind::Pvc, &self.id, name.clone());
            self.persist(|run| {
                let Some(seen) = run.api.get(&pvc)? else { return Ok(()) };
                let owners = seen["metadata"]["ownerReferences"].items().iter();
                let others = owners.filter(|o| o["uid"] != uid(&seen) && o["uid"] != *old).cloned();
                let itself = object! { "apiVersion" => "v1", "kind" => "PersistentVolumeClaim", "name" => name.as_str(), "uid" => uid(&seen) };
                let owners: Value = others.chain(on.then_some(itself)).collect();
                let patch = pinned(Value::nested("metadata.ownerReferences", owners), &seen);
                run.api.patch(&pvc, &patch, &[("fieldManager", "stskit")]).map(drop)
            })?;
        }
        Ok(())
    }
}
