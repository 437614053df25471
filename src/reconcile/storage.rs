//! What a swap sees and writes: PVs, and every PVC and pod of the namespace, whoever's they are.

use std::collections::BTreeMap;

use super::moving::Scratch;
use super::volumes::swap::Retained;
use crate::data::{Text, Value, object};
use crate::k8s::marks::HOLD;
use crate::k8s::{Deployment, Meta, Pod, Pvc, Volume, VolumeEdit};

/// Kubernetes' finalizer, which keeps a deleted PVC while any pod on a node names it.
const PROTECTION: &str = "kubernetes.io/pvc-protection";

/// Each by name.
#[derive(Clone, Debug, Default)]
pub struct Storage {
    /// At least those that a run is about, those of their PVCs, and those of any swap in the namespace.
    pub volumes: BTreeMap<Text, Volume>,
    pub pvcs: BTreeMap<Text, Pvc>,
    pub pods: BTreeMap<Text, Pod>,
    /// Only a takeover of a PVC that is named outright looks.
    pub deployments: BTreeMap<Text, Deployment>,
}

impl Storage {
    /// The pods that mount the PVC of this name.
    pub fn pods_on<'s>(&'s self, pvc: &'s Text) -> impl Iterator<Item = &'s Pod> {
        self.pods.values().filter(move |pod| pod.pvcs.contains(pvc))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum StorageEdit {
    Volume(Box<VolumeEdit>),
    Pod(Text, PodDeed),
    Pvc(Text, PvcDeed),
    Mover(Text, MoverDeed),
    /// Scales this Deployment to 0.
    Halt(Text),
}

#[derive(Clone, Debug, PartialEq)]
pub enum MoverDeed {
    Create(Value),
    /// Tells it to make its last pass.
    Signal(Text),
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodDeed {
    /// Adds the finalizer. Once it has stopped, the pod keeps its name from a successor.
    Hold,
    Release,
    Delete,
    Evict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PvcDeed {
    /// Adds the finalizer. Once it is deleted, no new pod can use it, and no new PVC can have its name.
    Hold,
    Release,
    Delete(Retained),
    /// Lets one that is deleted go, although a pod that has stopped still names it.
    Remove(Retained),
    /// Deletes one that a move has created.
    Discard(Scratch),
    Create(Value),
    /// Gives one that has no PV this one.
    Point(Text),
    /// Sets these labels and annotations.
    Mark {
        labels: Value,
        annotations: Value,
    },
}

pub fn is_held(meta: &Meta) -> bool {
    meta.finalizers.iter().any(|name| name == HOLD)
}

/// The finalizers of `meta`, with or without the hold.
pub fn finalizers(meta: &Meta, is_held: bool) -> Vec<Text> {
    meta.finalizers_with(HOLD, is_held)
}

/// The finalizers that a deleted PVC has to wait for in any case.
pub fn foreign_finalizers(pvc: &Meta) -> Vec<Text> {
    Vec::from_iter(finalizers(pvc, false).into_iter().filter(|name| name != PROTECTION))
}

/// The JSON merge patch that sets them.
pub fn with_finalizers(names: Vec<Text>) -> Value {
    object! { "metadata" => object! { "finalizers" => Value::from_iter(names) } }
}
