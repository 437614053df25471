//! The annotations that stskit keeps in a cluster. `docs/reference/formats.md` gives their formats.

/// Of every mark, as a cluster stores it.
pub const VERSION: &str = "v1";

/// On a guarded PVC.
pub const GUARD: &str = "stskit.dev/guard";
/// On a PVC or on the pods, while a StatefulSet is migrated or deleted.
pub const RECORD: &str = "stskit.dev/record";
/// On a StatefulSet whose pods are being rolled.
pub const ROLLING: &str = "stskit.dev/rolling";
/// On a pod whose turn in a roll was taken back.
pub const SPARED: &str = "stskit.dev/spared";
/// On a StatefulSet whose controller may have to look at it again.
pub const WAKE: &str = "stskit.dev/wake";
/// On a StatefulSet, the part of an apply that the controller has yet to carry out.
pub const PENDING: &str = "stskit.dev/pending";
/// On a StatefulSet, why the controller is not getting on with it.
pub const STALLED: &str = "stskit.dev/stalled";
/// On the controller's Secret, what its certificate is for.
pub const CERTIFICATE: &str = "stskit.dev/certificate";
