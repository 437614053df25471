//! The PVC that a restored disk is bound to.

use crate::data::{Text, Value, object};
use crate::k8s::volume_marks::{PvcOutline, Role, Swapping, own_annotations};
use crate::k8s::{Claim, Meta, Pvc, Quantity, Slot, Volume, deployers};
use crate::reconcile::Observed;
use crate::reconcile::volumes::fit;
use crate::reconcile::volumes::swap::Swap;

pub(super) fn swap(observed: &Observed, name: &Text, volume: &Volume) -> Swap {
    let mark = volume.incoming().cloned().unwrap_or_else(|| mark(observed, name, volume));
    Swap { volume: volume.meta.name.clone(), manifest: manifest(observed, &mark, volume), mark }
}

/// The PVC that the StatefulSet would create under this name, and its claim template.
pub(super) fn template<'o>(observed: &'o Observed, name: &str) -> Option<(Value, Claim<'o>)> {
    let (set, slot) = (&observed.live.as_ref()?.set, Slot::of(name, &observed.id.name)?);
    set.claim(&slot.claim).map(|claim| (set.pvc_manifest(claim, slot.ordinal), claim))
}

fn mark(observed: &Observed, name: &Text, volume: &Volume) -> Swapping {
    let set = Some(observed.id.name.clone()).filter(|set| !set.is_empty());
    let is_its_own = volume.pvc() == Some(observed.id.beside(name));
    let noted = volume.mark().filter(|_| is_its_own).map(|mark| mark.pvc.clone());
    let mut pvc = noted.unwrap_or_default();
    if let Some(present) = fit::pvc(observed, name).map(|it| PvcOutline::of(it, set.as_ref())) {
        pvc.labels.merge_flat(&present.labels);
        pvc.annotations.merge_flat(&present.annotations);
        // A deployer applies the manifest of a PVC again, and may not change its spec.
        if template(observed, name).is_none() {
            (pvc.request, pvc.spec) = (present.request, present.spec);
        }
    }
    Swapping {
        role: Role::Incoming,
        namespace: observed.id.namespace.clone(),
        pvc_name: name.clone(),
        stateful_set: set,
        from: volume
            .swap
            .as_ref()
            .map(|it| it.from.clone())
            .or(volume.claim.clone())
            .unwrap_or_default(),
        pvc,
    }
}

/// It has no owner. Kubernetes gives it the one that the retention policy calls for.
fn manifest(observed: &Observed, mark: &Swapping, volume: &Volume) -> Value {
    let (name, present) = (&mark.pvc_name, fit::pvc(observed, &mark.pvc_name));
    let PvcOutline { mut labels, mut annotations, request, spec: fixed } = mark.pvc.clone();
    if let Some((generated, _)) = template(observed, name) {
        labels.merge_flat(&generated["metadata"]["labels"]);
        annotations.merge_flat(&own_annotations(&Pvc::of(&generated)));
    }
    present.iter().for_each(|pvc| annotations.merge_flat(&own_annotations(pvc)));
    // Or the prune that took it would take it again.
    if observed.user().is_none_or(|set| set.ordinals_on(name).is_empty()) {
        let meta =
            Meta { labels: labels.clone(), annotations: annotations.clone(), ..Meta::default() };
        annotations.merge_flat(&deployers::argo_keep_marks(&meta));
    }
    let asked = request.and_then(|size| Quantity::parse(&size));
    let size = asked.filter(|size| Some(*size) <= volume.capacity).or(volume.capacity);
    let mut spec = object! {
        "accessModes" => &volume.access_modes,
        "resources" => Value::nested("requests.storage", size.unwrap_or(Quantity::ONE).to_string()),
        "storageClassName" => volume.class.clone(),
        "volumeMode" => volume.mode.clone(),
        "volumeName" => volume.meta.name.clone(),
    };
    spec.merge_flat(&fixed);
    volume
        .attributes_class
        .iter()
        .for_each(|class| spec.set("volumeAttributesClassName", class.clone()));
    let metadata =
        object! { "name" => name.clone(), "labels" => labels, "annotations" => annotations };
    object! { "apiVersion" => "v1", "kind" => "PersistentVolumeClaim", "metadata" => metadata, "spec" => spec }
}
