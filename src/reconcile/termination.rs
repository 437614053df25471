//! The finalizer that turns a plain delete into an ordered one. Kubernetes leaves the pods of a
//! StatefulSet alone for as long as that is held, and replaces none.

use super::observed::Observed;
use super::step::{Flow, HOLDS, Progress, Stage, Write};
use super::wanted::Oversight;
use crate::data::{Text, listing};
use crate::k8s::{LiveSet, Pod, managed};

pub(super) fn finalized(observed: &Observed, oversight: Oversight) -> Flow {
    let Some(live) = &observed.live else { return HOLDS };
    if !live.meta.is_terminating {
        return held(live, oversight.holds_deletes_of(&live.meta));
    }
    let is_ordered = oversight.manages(&live.meta) && managed::ends_in_order(&live.meta);
    let left = doomed(observed, live);
    let Some((ordinal, pod)) = left.last().filter(|_| is_ordered) else { return held(live, false) };
    if !managed::has_finalizer(&live.meta) {
        return HOLDS;
    }
    if managed::is_paused(&live.meta) {
        Stage::Await.wait(format!("the annotation {} to be removed", managed::PAUSED))?;
    }
    if !pod.meta.is_terminating {
        Stage::Terminate.write(Write::DeletePod(*ordinal))?;
    }
    let total = left.len().max(live.set.replicas().unwrap_or_default() as usize);
    Stage::Terminate.wait_counting(
        format!("pod {} to terminate", pod.meta.name),
        Progress { done: total - left.len(), total, noun: "pods" },
    )
}

/// The pods that go with the deleted `live`, by ordinal. After an orphan delete, none does.
fn doomed<'o>(observed: &'o Observed, live: &LiveSet) -> Vec<(i64, &'o Pod)> {
    let orphans = live.meta.finalizers.iter().any(|name| name == "orphan");
    let pods = observed.pods.iter().map(|(ordinal, pod)| (*ordinal, pod));
    pods.filter(|(_, pod)| !orphans && pod.meta.is_owned_by(&live.meta.uid)).collect()
}

fn held(live: &LiveSet, is_held: bool) -> Flow {
    if managed::has_finalizer(&live.meta) == is_held {
        return HOLDS;
    }
    let others = live.meta.finalizers.iter().filter(|name| *name != managed::FINALIZER).cloned();
    let own = is_held.then(|| Text::from(managed::FINALIZER));
    Stage::Await.write(Write::Finalizers(others.chain(own).collect()))
}

/// Waits for the deleted `live` to go, and not for a controller to see that it has no pod to end.
pub(super) fn gone(observed: &Observed, live: &LiveSet, stage: Stage) -> Flow {
    if doomed(observed, live).is_empty() {
        held(live, false)?;
    }
    let finalizers = listing(&live.meta.finalizers);
    stage.wait(format!("StatefulSet {} to go; its finalizers are {finalizers}", live.meta.name))
}
