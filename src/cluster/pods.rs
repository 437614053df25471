//! What a run does to pods, and how it waits for them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Result;
use super::api::pinned;
use super::execute::Run;
use super::objects::{Object, is_owned_by, is_ready, is_terminating, revision, uid};
use super::watch::{Objects, Watch};
use crate::data::{Map, Value};
use crate::k8s::{Selector, Server, StatefulSet};

/// What to wait for, unless the pod is there, `is_right` and ready.
fn unready(pods: &Objects, pod: &Object, is_right: impl Fn(&Value) -> bool) -> Option<String> {
    match pods.get(&pod.name) {
        None => Some(format!("{pod} to be created")),
        Some(seen) if is_terminating(seen) => Some(format!("{pod} to terminate")),
        Some(seen) if !is_right(seen) => Some(format!("{pod} to be replaced")),
        Some(seen) => (!is_ready(seen)).then(|| format!("{pod} to be ready")),
    }
}

impl<'a> Run<'a> {
    fn watch_pods(&mut self, selector: &Selector) -> Result<Watch<'a>> {
        self.persist(|run| Watch::of_pods(run.api, &run.id, selector))
    }

    /// Deletes the pod if `is_meant` holds for it as it is now.
    fn delete_pod(&mut self, pod: &Object, is_meant: impl Fn(&Value) -> bool) -> Result<()> {
        self.persist(|run| {
            match run.api.get(pod)?.filter(|seen| is_meant(seen) && !is_terminating(seen)) {
                Some(seen) => run.api.delete(pod, &seen, "Background"),
                None => Ok(()),
            }
        })
    }

    pub fn relabel(
        &mut self,
        ordinals: &[i64],
        labels: &BTreeMap<String, Option<String>>,
    ) -> Result<()> {
        let entries = labels
            .iter()
            .map(|(key, value)| (key.into(), value.clone().map_or(Value::Null, Value::from)));
        let patch = Value::nested("metadata.labels", entries.collect::<Map>());
        for ordinal in ordinals.iter().filter(|_| !labels.is_empty()) {
            let pod = Object::pod(&self.id, *ordinal);
            self.persist(|run| match run.api.get(&pod)? {
                Some(seen) => run
                    .api
                    .patch(&pod, &pinned(patch.clone(), &seen), &[("fieldManager", "stskit")])
                    .map(drop),
                None => Ok(()),
            })?;
        }
        Ok(())
    }

    pub fn await_adoption(&mut self) -> Result<()> {
        let owner = self.journal.created_uid.clone().unwrap_or_default();
        self.watch_pods(&self.desired.selector())?.until(|pods| {
            let (name, _) =
                pods.iter().find(|(_, pod)| !is_owned_by(pod, &owner) && !is_terminating(pod))?;
            Some(format!("the controller to adopt pod {name}"))
        })
    }

    pub fn restart(&mut self, ordinals: &[i64]) -> Result<()> {
        let mut watch = self.watch_pods(&self.desired.selector())?;
        let pods: Vec<Object> =
            ordinals.iter().map(|ordinal| Object::pod(&self.id, *ordinal)).collect();
        let settle = Duration::from_secs(
            self.desired.spec()["minReadySeconds"].as_int().unwrap_or(0).unsigned_abs(),
        );
        for pod in &pods {
            let old = self.journal.pods.get(&pod.name).cloned().unwrap_or_default();
            if watch
                .objects
                .get(&pod.name)
                .is_some_and(|seen| uid(seen) == old && !is_terminating(seen))
            {
                let others = || pods.iter().filter(|other| other.name != pod.name);
                watch.until(|seen| others().find_map(|other| unready(seen, other, |_| true)))?;
                self.persist(|run| run.created())?;
                self.delete_pod(pod, |seen| uid(seen) == old)?;
            }
            watch.until(|seen| unready(seen, pod, |seen| uid(seen) != old))?;
            (self.report)(format!("      {} is ready", pod.name));
            if !settle.is_zero() {
                self.api.sleep(settle)?;
                watch = self.watch_pods(&self.desired.selector())?;
                watch.until(|seen| unready(seen, pod, |_| true))?;
            }
        }
        Ok(())
    }

    /// The StatefulSet, once the controller has acted on `generation`.
    pub fn observed(&mut self, watch: &mut Watch<'_>, generation: &Value) -> Result<Value> {
        let set = Object::set(&self.id);
        watch.until(|objects| {
            let observed = objects.get(&set.name)?["status"]["observedGeneration"].as_int();
            (observed < generation.as_int())
                .then(|| format!("the controller to see the change to {set}"))
        })?;
        watch.objects.get(&set.name).cloned().ok_or_else(|| self.overtaken("deleted"))
    }

    pub fn await_rollout(&mut self) -> Result<()> {
        let generation = self.persist(|run| run.created())?["metadata"]["generation"].clone();
        let mut sets = self.persist(|run| Watch::of_set(run.api, &run.id))?;
        let live = self.observed(&mut sets, &generation)?;
        let mut watch = self.watch_pods(&self.desired.selector())?;
        let range = self.desired.ordinals().unwrap_or_default();
        let pods: Vec<Object> = range.map(|ordinal| Object::pod(&self.id, ordinal)).collect();
        for pod in pods.iter().skip(self.desired.partition().unsigned_abs() as usize).rev() {
            watch.until(|seen| {
                let own =
                    unready(seen, pod, |seen| *revision(seen) == live["status"]["updateRevision"])?;
                // The controller goes on only when every pod is ready, so an unready one is the cause.
                pods.iter().find_map(|other| unready(seen, other, |_| true)).or(Some(own))
            })?;
            (self.report)(format!("      {} is ready", pod.name));
        }
        Ok(())
    }

    pub fn terminate(&mut self, ordinals: &[i64]) -> Result<()> {
        let old = StatefulSet::stored(&self.journal.live, &Server::default());
        let owner = uid(&self.journal.live).to_owned();
        let mut watch = self.watch_pods(&old.selector())?;
        let mut sets = self.persist(|run| Watch::of_set(run.api, &run.id))?;
        let mut most = old.replicas();
        for &ordinal in ordinals {
            let (pod, replicas) =
                (Object::pod(&self.id, ordinal), (ordinal - old.first_ordinal()).max(0));
            let live = self.persist(|run| run.scale_down(replicas, most))?;
            most = live["spec"]["replicas"].as_int();
            // Deleted sooner, the pod would be replaced. Left to the controller, it would stay for
            // as long as other pods are unready.
            self.observed(&mut sets, &live["metadata"]["generation"])?;
            self.delete_pod(&pod, |seen| is_owned_by(seen, &owner))?;
            while let Some(seen) =
                self.persist(|run| run.api.get(&pod))?.filter(|seen| is_owned_by(seen, &owner))
            {
                watch.objects.entry(pod.name.clone()).or_insert(seen);
                watch.until(|pods| pods.get(&pod.name).map(|_| format!("{pod} to terminate")))?;
            }
            (self.report)(format!("      {} is gone", pod.name));
        }
        Ok(())
    }

    /// Scales down to `replicas`, from at `most` so many.
    fn scale_down(&mut self, replicas: i64, most: Option<i64>) -> Result<Value> {
        let live = self.original()?;
        if live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete" {
            return Err(self.overtaken("restored `whenScaled: Delete` on"));
        }
        match live["spec"]["replicas"].as_int() {
            current if current > most => Err(self.overtaken("scaled up")),
            current if current > Some(replicas) => {
                self.patch_seen(Value::nested("spec.replicas", replicas), &live)
            }
            _ => Ok(live),
        }
    }
}
