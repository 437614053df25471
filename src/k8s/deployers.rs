//! The marks that deployment tools leave on an object, and the annotations that steer them.

use crate::data::Value;

pub const PULUMI_DELETION_POLICY: &str = "pulumi.com/deletionPropagationPolicy";

/// An annotation that makes a deployer delete the StatefulSet, pods and all, to replace it.
pub struct Force {
    pub deployer: &'static str,
    pub annotation: &'static str,
    /// Whether it replaces on any change, and not only after a refused apply.
    pub always: bool,
}

/// kapp, Argo CD and Flux take their marks from labels and annotations alike.
fn mark<'v>(object: &'v Value, key: &str) -> Option<&'v Value> {
    let metadata = &object["metadata"];
    metadata["annotations"].get(key).or(metadata["labels"].get(key))
}

pub fn forces(object: &Value) -> Vec<Force> {
    const ARGO: &str = "argocd.argoproj.io/sync-options";
    const FLUX: &str = "kustomize.toolkit.fluxcd.io/force";
    const KAPP: &str = "kapp.k14s.io/update-strategy";
    let text = |key| mark(object, key).map_or("", Value::text);
    let has_option = |option| text(ARGO).split(',').any(|stated| stated.trim() == option);
    let candidates = [
        ("Argo CD", ARGO, has_option("Force=true"), has_option("Replace=true")),
        ("Flux", FLUX, text(FLUX).eq_ignore_ascii_case("enabled"), false),
        ("kapp", KAPP, text(KAPP) == "fallback-on-replace", false),
        ("kapp", KAPP, text(KAPP) == "always-replace", true),
    ];
    let set = candidates.into_iter().filter(|(_, _, is_set, _)| *is_set);
    set.map(|(deployer, annotation, _, always)| Force { deployer, annotation, always }).collect()
}

fn has_mark_under(object: &Value, prefix: &str) -> bool {
    let marks = ["annotations", "labels"].map(|kind| object["metadata"][kind].entries());
    marks.iter().flat_map(|marks| marks.keys()).any(|key| key.starts_with(prefix))
}

pub fn is_deployed_by_pulumi(object: &Value) -> bool {
    has_mark_under(object, "pulumi.com/")
        || mark(object, "app.kubernetes.io/managed-by").is_some_and(|tool| tool == "pulumi")
}

pub fn pulumi_orphans(object: &Value) -> bool {
    object["metadata"]["annotations"][PULUMI_DELETION_POLICY].text().eq_ignore_ascii_case("orphan")
}

/// The GitOps controller that reconciles this object, and how to pause it.
pub fn reconciler(object: &Value) -> Option<(&'static str, &'static str)> {
    let known = [
        ("argocd.argoproj.io/", "Argo CD", "turn off automated sync for its Application"),
        ("kustomize.toolkit.fluxcd.io/", "Flux", "run `flux suspend kustomization`"),
        ("helm.toolkit.fluxcd.io/", "Flux", "run `flux suspend helmrelease`"),
        ("configmanagement.gke.io/", "Config Sync", "stop its RootSync or RepoSync"),
    ];
    let found = known.into_iter().find(|(prefix, ..)| has_mark_under(object, prefix));
    found.map(|(_, name, pause)| (name, pause))
}

/// Copies into `manifest` the labels and annotations by which a deployer knows `live` as its own.
/// Without them, Helm would refuse its next upgrade and others would lose track of the object.
#[cfg(feature = "cluster")]
pub fn keep_marks(live: &Value, manifest: &mut Value) {
    const MARKS: [&str; 9] = [
        "app.kubernetes.io/managed-by",
        "meta.helm.sh/",
        "argocd.argoproj.io/tracking-id",
        "kustomize.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/name",
        "kapp.k14s.io/a",
        "kapp.k14s.io/identity",
        "config.k8s.io/owning-inventory",
        "applyset.kubernetes.io/part-of",
    ];
    for kind in ["labels", "annotations"] {
        for (key, value) in live["metadata"][kind].entries() {
            if MARKS.iter().any(|mark| key.starts_with(mark))
                && manifest["metadata"][kind].get(key).is_none()
            {
                manifest.entry("metadata").entry(kind).set(key, value);
            }
        }
    }
}
