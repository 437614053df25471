//! Has Kubernetes look again at a StatefulSet whose pod it would leave missing.

use super::guard::marked;
use super::observed::Observed;
use super::step::{Flow, HOLDS, Stage, Write};
use crate::k8s::LiveSet;
use crate::k8s::marks::{VERSION, WAKE};

/// The controller knows what has become of the PVCs of missing pods. It creates no pod whose PVC has
/// a dead pod as an owner, and does not notice when the garbage collector has dealt with that.
pub(super) fn woken(observed: &Observed, live: &LiveSet) -> Flow {
    let is_missing = |n: i64| live.set.wants(n) && !observed.pods.contains_key(&n);
    let is_in_a_run = observed.rolling.is_some() || marked(observed).next().is_some();
    let may_sleep = is_in_a_run
        && live.set.retention().deletes_when_scaled
        && live.set.ordinals().into_iter().flatten().any(is_missing);
    // Only a change to one of those PVCs gives another mark.
    let mark = may_sleep.then(|| {
        let pvcs = observed.pvcs.values().filter(|pvc| pvc.ordinal().is_some_and(is_missing));
        let versions = pvcs.map(|pvc| &*pvc.meta.resource_version);
        let newest = versions.clone().max_by_key(|version| (version.len(), *version));
        smol_str::format_smolstr!("{VERSION}/{}/{}", versions.count(), newest.unwrap_or_default())
    });
    if live.meta.annotations[WAKE].text() == mark.as_deref().unwrap_or_default() {
        return HOLDS;
    }
    Stage::Await.write(Write::Wake(mark))
}
