//! What a PVC waits for once it has been asked to change, and when a growth is done.

use std::time::Duration;

use crate::data::listing;
use crate::k8s::{Driver, LiveSet, Pod, Pvc, Usage, managed};
use crate::reconcile::roll::is_migrating;
use crate::reconcile::step::{Flow, HOLDS, Progress, Stage, failed, incomplete};
use crate::reconcile::{Observed, Resize, Runner, pods};

/// The kubelet tries a resize when it next syncs the pod, which takes up to 90 s. Before Kubernetes
/// 1.32 it does not say that a try needs a restart, so only the time shows that.
const NODE_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited<'p> {
    /// It has no volume, and only a PVC that has one can change.
    Volume,
    /// It has yet to be asked for what its claim has.
    Request,
    /// To grow the volume. With why the last try failed, if it did.
    Driver(Option<&'p str>),
    /// To change its attributes, likewise.
    Attributes(Option<&'p str>),
    /// The driver has refused, with these words.
    Correction(&'p str),
    /// Its file system grows when its pod mounts it.
    Mount,
    /// Its file system is about to grow under the pod.
    Node,
    /// Its file system cannot grow under the pod.
    Restart,
}

impl Awaited<'_> {
    /// Stable: other programs refer to it.
    pub fn id(self) -> &'static str {
        match self {
            Self::Volume => "volume",
            Self::Request => "request",
            Self::Driver(_) | Self::Attributes(_) => "driver",
            Self::Correction(_) => "correction",
            Self::Mount => "mount",
            Self::Node => "node",
            Self::Restart => "restart",
        }
    }

    /// Completes "waiting for".
    pub fn of(self, observed: &Observed, pvc: &Pvc) -> String {
        let it = format!("PVC {}", pvc.meta.name);
        let pod = observed.pod_name(pvc.ordinal().unwrap_or_default());
        let said =
            |why: Option<&str>| why.map(|why| format!("; it says: {why}")).unwrap_or_default();
        match self {
            Self::Volume => format!("{it} to be bound"),
            Self::Request => format!("{it} to be asked for the size of its claim"),
            Self::Driver(why) => format!("the storage driver to grow {it}{}", said(why)),
            Self::Attributes(why) => {
                format!("the storage driver to change the attributes of {it}{}", said(why))
            }
            Self::Correction(why) => format!("a correction, as the storage driver refuses: {why}"),
            Self::Mount => format!("pod {pod} to mount {it}, and so grow its file system"),
            Self::Node => format!("the node to grow the file system of {it}"),
            Self::Restart => format!("a restart of pod {pod}, without which {it} cannot grow"),
        }
    }
}

pub(super) fn pod_of<'o>(observed: &'o Observed, pvc: &Pvc) -> Option<&'o Pod> {
    observed.pods.get(&pvc.ordinal()?).filter(|pod| pod.pvcs.contains(&pvc.meta.name))
}

/// What its pod does with it. One that is missing or on its way out stands for its successor.
pub fn usage(observed: &Observed, pvc: &Pvc) -> Usage {
    let staying = pod_of(observed, pvc).filter(|pod| !pod.meta.is_terminating);
    staying.map_or(Usage::Unstarted, |pod| pod.usage(&pvc.meta.name))
}

/// `None` if it has all that it asks for, or all that it can have while nothing mounts it.
pub fn awaited<'p>(observed: &Observed, pvc: &'p Pvc) -> Option<Awaited<'p>> {
    let usage = usage(observed, pvc);
    Some(match &pvc.driver {
        _ if !pvc.is_bound() => Awaited::Volume,
        Driver::Refuses(why) => Awaited::Correction(why),
        Driver::ChangesAttributes(why) => Awaited::Attributes(why.as_deref()),
        _ if !pvc.is_growing() => return None,
        Driver::Silent => Awaited::Driver(None),
        Driver::Retries(why) => Awaited::Driver(Some(why)),
        Driver::AwaitsDetach(why) => {
            match pod_of(observed, pvc).filter(|it| !it.meta.is_terminating) {
                Some(pod) if !pod.node.is_empty() => Awaited::Restart,
                _ => Awaited::Driver(Some(why)),
            }
        }
        _ if usage == Usage::Unused => return None,
        // What the node has said is about the last pod, until the next one has got past its mount.
        _ if usage == Usage::Unstarted => Awaited::Mount,
        Driver::AwaitsNode(since) if since.is_none_or(|it| observed.now < it + NODE_TIME) => {
            Awaited::Node
        }
        Driver::AwaitsNode(_) | Driver::AwaitsRemount(_) => Awaited::Restart,
    })
}

/// Whether `pvc` needs a restart, and none has been tried: its volume has grown since `pod` was created.
pub fn has_grown_under(observed: &Observed, pvc: &Pvc, pod: &Pod) -> bool {
    awaited(observed, pvc) == Some(Awaited::Restart)
        && match pvc.driver {
            Driver::AwaitsNode(since) | Driver::AwaitsRemount(since) => since >= pod.meta.created,
            _ => true,
        }
}

/// Each of the PVCs that is to change, with how.
fn changing<'a>(
    observed: &'a Observed,
    live: &LiveSet,
    resizes: &'a [Resize],
) -> Vec<(&'a Pvc, &'a Resize)> {
    if resizes.is_empty() {
        return Vec::new();
    }
    let staying = observed.pvcs_of(&[&live.set]).into_iter().filter(|it| !it.meta.is_terminating);
    let paired = staying.filter_map(|pvc| {
        let resize = resizes.iter().find(|resize| pvc.is_of(&resize.claim))?;
        (!resize.left.contains(&pvc.meta.name)).then_some((pvc, resize))
    });
    paired.collect()
}

fn is_small(pvc: &Pvc, resize: &Resize) -> bool {
    pvc.is_bound() && pvc.capacity < resize.size
}

/// The PVCs that `resizes` have yet to bring to their size.
pub fn small<'a>(observed: &'a Observed, live: &LiveSet, resizes: &'a [Resize]) -> Vec<&'a Pvc> {
    let all = changing(observed, live, resizes).into_iter();
    all.filter(|(pvc, resize)| is_small(pvc, resize)).map(|it| it.0).collect()
}

/// As much of what `pvc` waits for as is due to `resize`.
fn owed<'p>(observed: &Observed, pvc: &'p Pvc, resize: &Resize) -> Option<Awaited<'p>> {
    if resize.edit(pvc).is_some() {
        return Some(if pvc.is_bound() { Awaited::Request } else { Awaited::Volume });
    }
    awaited(observed, pvc).filter(|awaited| match awaited {
        Awaited::Attributes(_) | Awaited::Correction(_) => {
            is_small(pvc, resize) || resize.attributes_class.is_some()
        }
        _ => is_small(pvc, resize),
    })
}

/// Every volume has what it was asked for, and the file system has grown on each that a pod is to use.
pub(in crate::reconcile) fn finished(
    observed: &Observed,
    live: &LiveSet,
    resizes: &[Resize],
) -> Flow {
    let (mut open, mut progress) = (Vec::new(), Progress { done: 0, total: 0, noun: "PVCs" });
    for (pvc, resize) in changing(observed, live, resizes) {
        let (owed, is_used) = (owed(observed, pvc, resize), pvc.is_wanted_by(&live.set));
        progress.total += usize::from(is_used);
        progress.done += usize::from(is_used && owed.is_none());
        let is_the_drivers = |it: &Awaited<'_>| {
            matches!(
                it,
                Awaited::Request
                    | Awaited::Driver(_)
                    | Awaited::Attributes(_)
                    | Awaited::Correction(_)
            )
        };
        open.extend(owed.filter(|it| is_used || is_the_drivers(it)).map(|owed| (pvc, owed)));
    }
    open.sort_by_key(|(_, owed)| {
        (!matches!(owed, Awaited::Correction(_)), *owed == Awaited::Restart)
    });
    match open.first() {
        None => HOLDS,
        Some((pvc, Awaited::Correction(why))) => failed(format!(
            "the storage driver refuses the change to PVC {}: {why}. Correct the manifest, and {}",
            pvc.meta.name,
            match observed.runner {
                Runner::Controller => "apply it",
                Runner::Person => "run `stskit migrate` with that",
            }
        )),
        Some((_, Awaited::Restart)) => {
            restarted(observed, live, &Vec::from_iter(open.iter().map(|it| it.0)), progress)
        }
        Some((pvc, owed)) => Stage::Growth.wait_counting(owed.of(observed, pvc), progress),
    }
}

/// All that is left is to restart the pods of `pvcs`. For one that works, that takes a roll.
fn restarted(observed: &Observed, live: &LiveSet, pvcs: &[&Pvc], progress: Progress) -> Flow {
    let is_persons_turn = observed.rolling.is_some() && !managed::rolls(&live.meta);
    let may_come = |pvc: &&&Pvc| is_persons_turn || usage(observed, pvc).is_failing();
    if let Some(pvc) = pvcs.iter().find(may_come) {
        Stage::Growth.wait_counting(restart_for(observed, pvc), progress)?;
    }
    let names = listing(pvcs.iter().map(|pvc| &pvc.meta.name));
    incomplete(format!(
        "these PVCs grow only when their pods restart: {names}. Run {}",
        roll(observed)
    ))
}

/// Completes "waiting for", where `pvc` needs a restart that may or may not come by itself.
pub(super) fn restart_for(observed: &Observed, pvc: &Pvc) -> String {
    let restart = Awaited::Restart.of(observed, pvc);
    let ordinal = pvc.ordinal().unwrap_or_default();
    if let Some(on) = in_the_way(observed, ordinal) {
        return format!("{on}, and then for {restart}");
    }
    // A roll is refused while the StatefulSet is being replaced. But only a roll spares a deleted PVC.
    let is_refused = observed.live.iter().any(|live| is_migrating(observed, live));
    let needs_hold = matches!(pvc.driver, Driver::AwaitsDetach(_));
    let command = match is_refused && observed.deleted_pvcs().next().is_none() && !needs_hold {
        true => format!(
            "`kubectl delete pod {} -n {}`",
            observed.pod_name(ordinal),
            observed.id.namespace
        ),
        false => roll(observed),
    };
    format!("{restart}. If that does not come, run {command}")
}

/// What a lower pod must do before Kubernetes would create the pod of this ordinal again.
pub(in crate::reconcile) fn in_the_way(observed: &Observed, ordinal: i64) -> Option<String> {
    let reach = pods::within_reach(observed, &observed.live.as_ref()?.set);
    pods::awaited(observed, reach.end - 1).filter(|_| reach.end <= ordinal)
}

pub(in crate::reconcile) fn roll(observed: &Observed) -> String {
    format!("`stskit roll {} -n {}`", observed.id.name, observed.id.namespace)
}
