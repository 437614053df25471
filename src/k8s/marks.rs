//! The marks that stskit keeps in a cluster. `docs/reference/formats.md` gives their formats.

/// The format in which this release writes the mark `key`.
pub fn version(key: &str) -> &'static str {
    if [GUARD, RECORD, PENDING].contains(&key) { "v2" } else { "v1" }
}

/// On a PVC, a pod or anything else that is guarded.
pub const GUARD: &str = "stskit.dev/guard";
/// On a PVC or on the pods, while a StatefulSet is migrated or deleted.
pub const RECORD: &str = "stskit.dev/record";
/// On a StatefulSet whose pods are being rolled.
pub const ROLLING: &str = "stskit.dev/rolling";
/// On a pod whose turn in a roll was taken back.
pub const SPARED: &str = "stskit.dev/spared";
/// On a StatefulSet that Kubernetes may have to look at again.
pub const WAKE: &str = "stskit.dev/wake";
/// On a StatefulSet, the part of an apply that the controller has yet to carry out.
pub const PENDING: &str = "stskit.dev/pending";
/// On a StatefulSet whose change or roll is not finished.
pub const WORKING: &str = "stskit.dev/working";
/// On a StatefulSet, why the controller is not getting on with it.
pub const STALLED: &str = "stskit.dev/stalled";
/// On a StatefulSet whose pods are to end in order, how it was deleted.
pub const DELETED: &str = "stskit.dev/deleted";
/// On a PV that stskit has set to `Retain`.
pub const KEPT: &str = "stskit.dev/kept";
/// On both PVs of a swap.
pub const SWAP: &str = "stskit.dev/swap";
/// The label by which those are listed. Its value is the namespace.
pub const SWAP_LABEL: &str = "stskit.dev/swap-in";
/// The finalizer of a pod or a PVC that a swap holds.
pub const HOLD: &str = "stskit.dev/swap";
/// The finalizer of a pod that stays down until its disk has grown.
pub const GROWTH_HOLD: &str = "stskit.dev/growth";
/// On a PVC that a swap has given its PV.
pub const RESTORED: &str = "stskit.dev/restored";
/// On a PVC that a move has created and is not done with.
pub const MOVE: &str = "stskit.dev/move";
/// The label of a mover. Its value is the name of the StatefulSet.
pub const MOVER_LABEL: &str = "stskit.dev/mover";
/// On a mover, once it may make its last pass.
pub const FENCED: &str = "stskit.dev/fenced";
/// On the controller's Secret, what its certificate is for.
pub const CERTIFICATE: &str = "stskit.dev/certificate";
