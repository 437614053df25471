//! Reads and writes PVs, and the PVCs and pods that a swap is about.

use std::collections::BTreeSet;

use futures_util::StreamExt;

use super::api::Api;
use super::call::{AT_ONCE, Call, Verb};
use super::error::Result;
use super::feed::Source;
use super::kind::Kind;
use super::observe::{Observer, observe_namespace};
use crate::data::{Text, Value, object};
use crate::k8s::marks::{FENCED, SWAP_LABEL};
use crate::k8s::validate::names;
use crate::k8s::{Field, Id, Meta, Server, Volume};
use crate::reconcile::Observed;
use crate::reconcile::storage::{
    MoverDeed, PodDeed, PvcDeed, StorageEdit, finalizers, foreign_finalizers, with_finalizers,
};
use crate::reconcile::volumes::swap::Swap;

/// All that these swaps need. A cluster may have thousands of PVs, so it lists only the marked ones.
pub(super) async fn observe_swaps<'a>(
    api: &'a Api,
    server: &'a Server,
    id: &Id,
    swaps: &[Swap],
) -> Result<Observer<'a>> {
    let marked = Source::labelled(Kind::VOLUME, &format!("{SWAP_LABEL}={}", id.namespace));
    let mut observer = observe_namespace(api, server, id, &[marked]).await?;
    let observed = &mut observer.store.observed;
    let present = swaps.iter().filter_map(|it| observed.storage.pvcs.get(&it.mark.pvc_name));
    let names = present.map(|pvc| &pvc.volume).chain(swaps.iter().map(|swap| &swap.volume));
    add_volumes(api, observed, names.cloned().collect()).await?;
    Ok(observer)
}

/// Gets those of these PVs that `observed` lacks.
pub async fn add_volumes(
    api: &Api,
    observed: &mut Observed,
    mut names: BTreeSet<Text>,
) -> Result<()> {
    let volumes = &mut observed.storage.volumes;
    // No object can have a name that a URL cannot hold.
    names.retain(|name| !volumes.contains_key(name) && names::dns_subdomain(name).is_none());
    let gets = futures_util::stream::iter(&names).map(|name| api.get(Kind::VOLUME, "", name));
    for found in gets.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
        volumes.extend(found?.map(|object| (Id::of(&object).name, Volume::of(&object))));
    }
    Ok(())
}

/// What `observed` lacks is taken to be there by then, so that a run's later writes can be checked.
pub(super) fn call(edit: &StorageEdit, observed: &Observed) -> Call {
    let (storage, namespace) = (&observed.storage, &observed.id.namespace);
    let named = |name: &Text, seen: Option<&Meta>| {
        seen.cloned().unwrap_or_else(|| Meta { name: name.clone(), ..Meta::default() })
    };
    let hold = |seen: &Meta, is_held| Verb::Transition(with_finalizers(finalizers(seen, is_held)));
    match edit {
        StorageEdit::Volume(edit) => {
            let seen = storage.volumes.get(&edit.name).cloned().unwrap_or_default();
            Call::on(
                Kind::VOLUME,
                "",
                &named(&edit.name, Some(&seen.meta)),
                Verb::Patch(edit.body(&seen)),
            )
        }
        StorageEdit::Pod(name, deed) => {
            let seen = named(name, storage.pods.get(name).map(|pod| &pod.meta));
            let verb = match deed {
                PodDeed::Hold => hold(&seen, true),
                PodDeed::Release => hold(&seen, false),
                PodDeed::Delete => Verb::Delete { orphans: false },
                PodDeed::Evict => Verb::Evict { is_exact: false },
            };
            Call::on(Kind::POD, namespace, &seen, verb)
        }
        StorageEdit::Mover(name, deed) => {
            let seen = named(name, storage.pods.get(name).map(|pod| &pod.meta));
            let verb = match deed {
                MoverDeed::Create(manifest) => Verb::Create(manifest.clone()),
                MoverDeed::Signal(text) => Verb::annotate(FENCED, Some(text.clone())),
                MoverDeed::Delete => Verb::Delete { orphans: false },
            };
            Call::on(Kind::POD, namespace, &seen, verb)
        }
        StorageEdit::Halt(name) => {
            let seen = named(name, storage.deployments.get(name).map(|it| &it.meta));
            Call::on(Kind::DEPLOYMENT, namespace, &seen, Verb::Patch(Field::Replicas.patch(0)))
        }
        StorageEdit::Pvc(name, deed) => {
            let seen = named(name, storage.pvcs.get(name).map(|pvc| &pvc.meta));
            let verb = match deed {
                PvcDeed::Hold => hold(&seen, true),
                PvcDeed::Release => hold(&seen, false),
                PvcDeed::Delete(_) | PvcDeed::Discard(_) => Verb::Delete { orphans: false },
                PvcDeed::Remove(_) => Verb::Transition(with_finalizers(foreign_finalizers(&seen))),
                PvcDeed::Create(manifest) => Verb::Create(manifest.clone()),
                PvcDeed::Point(volume) => {
                    Verb::Transition(Value::nested("spec.volumeName", volume.clone()))
                }
                PvcDeed::Mark { labels, annotations } => {
                    let metadata = object! { "labels" => labels, "annotations" => annotations };
                    Verb::Patch(object! { "metadata" => metadata })
                }
            };
            Call::on(Kind::PVC, namespace, &seen, verb)
        }
    }
}
