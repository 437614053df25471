//! The reconciler's writes as requests to the API server.

use std::fmt;

use futures_util::StreamExt;
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, PostParams, Preconditions};

use super::api::Api;
use super::error::Result;
use super::kind::{Kind, Permission};
use super::{dependents, storage, stored, vault};
use crate::data::{Text, Value, object};
use crate::k8s::ownership::{STSKIT, STSKIT_NOTES};
use crate::k8s::{Id, Meta, marks, pinned};
use crate::reconcile::storage::with_finalizers;
use crate::reconcile::{Carrier, Cascade, Dependent, Observed, Write, working};

/// How many requests of one write are under way at once.
pub const AT_ONCE: usize = 16;

/// Displays as `patch PVC data-db-0`.
#[derive(Clone)]
pub struct Call {
    pub kind: Kind,
    pub namespace: Text,
    /// The object as it was observed. For a create, only its name.
    pub seen: Meta,
    pub verb: Verb,
}

#[derive(Clone, PartialEq)]
pub enum Verb {
    Create(Value),
    Replace(Value),
    Patch(Value),
    /// One that is valid only for the object as it was seen, so that its dry run is pinned too.
    Transition(Value),
    /// Sets this metadata, which stskit does not hand back.
    Note(Value),
    Apply(Value, Text),
    Delete {
        orphans: bool,
    },
    /// If `is_exact`, only while the pod has not changed at all.
    Evict {
        is_exact: bool,
    },
    /// An exact eviction, and where that may not be, an exact delete.
    EvictOrDelete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Real,
    /// Not pinned, as it asks only whether such a write is allowed.
    DryRun,
}

/// The requests of `write`. One for a pod or a PVC that is not there is left out.
pub fn calls(write: &Write, observed: &Observed, may_evict: bool) -> Result<Vec<Call>> {
    let namespace = &observed.id.namespace;
    let on = |kind, seen: Option<&Meta>, verb| {
        Vec::from_iter(seen.map(|seen| Call::on(kind, namespace, seen, verb)))
    };
    // In the gap, a run's later writes are checked for the StatefulSet that it will create.
    let future = Meta { name: observed.id.name.clone(), ..Meta::default() };
    let set = observed.live.as_ref().map_or(&future, |live| &live.meta);
    let on_set = |verb| on(Kind::STATEFUL_SET, Some(set), verb);
    let on_pod = |n: &i64, verb| on(Kind::POD, observed.pods.get(n).map(|pod| &pod.meta), verb);
    let on_pvc =
        |name: &Text, verb| on(Kind::PVC, observed.pvcs.get(name).map(|pvc| &pvc.meta), verb);
    let metadata =
        |key: &str, value: Value| Verb::Patch(object! { "metadata" => object! { key => value } });
    Ok(match write {
        Write::Record(carriers, record) => {
            let mut calls = Vec::new();
            for carrier in carriers {
                let (kind, seen) = match carrier {
                    Carrier::Pvc(name) => (Kind::PVC, observed.pvcs.get(name).map(|it| &it.meta)),
                    Carrier::Pod(n) => (Kind::POD, observed.pods.get(n).map(|it| &it.meta)),
                    Carrier::Vault => (Kind::CONFIG_MAP, None),
                };
                let kept = record.as_ref().map(|record| record.as_kept_by(carrier));
                let text =
                    kept.map(|it| stored::encode(&it, &observed.id.name, seen)).transpose()?;
                if *carrier == Carrier::Vault {
                    calls.extend(vault::call(observed, text.as_deref()));
                }
                let mark = object! { marks::RECORD => text.map_or(Value::Null, Value::from) };
                calls.extend(on(kind, seen, metadata("annotations", mark)));
            }
            calls
        }
        Write::Dependents(edits) => {
            let each = edits.iter().flat_map(|(dependent, edit)| {
                let verb = Verb::Patch(object! { "metadata" => edit.metadata() });
                match dependent {
                    Dependent::Pod(ordinal) => on_pod(ordinal, verb),
                    other => Vec::from_iter(dependents::call(observed, other, verb)),
                }
            });
            each.collect()
        }
        Write::Pvcs(edits) => {
            edits.iter().flat_map(|edit| on_pvc(&edit.name, Verb::Patch(edit.body()))).collect()
        }
        Write::Relabel(labels) => labels
            .iter()
            .flat_map(|(n, labels)| on_pod(n, metadata("labels", labels.clone())))
            .collect(),
        Write::Patch(patch) => on_set(Verb::Patch(patch.body())),
        Write::Create(object) | Write::CreateInterim(object) => {
            vec![Call::create(Kind::STATEFUL_SET, namespace, object)]
        }
        Write::Replace(object) => on_set(Verb::Replace(object.clone())),
        Write::Apply { manifest, manager } => {
            on_set(Verb::Apply(manifest.clone(), manager.clone()))
        }
        Write::HandBack(managers) => on_set(metadata("managedFields", managers.clone())),
        Write::Delete(cascade) => on_set(Verb::Delete { orphans: *cascade == Cascade::Orphan }),
        Write::Note(rolling) => {
            let text = rolling.as_ref().map(|it| stored::encode_rolling(it, &observed.id.name));
            let annotations = object! {
                marks::ROLLING => text.map_or(Value::Null, Value::from),
                marks::WORKING => working::mark(observed, rolling.is_some()),
            };
            on_set(Verb::Note(object! { "annotations" => annotations }))
        }
        Write::Wake(mark) => on_set(Verb::annotate(marks::WAKE, mark.clone())),
        Write::Annotate(key, text) => on_set(Verb::annotate(key, text.clone())),
        Write::Spare(ordinal) => {
            let version = observed.pods.get(ordinal).map_or("", |pod| &pod.meta.resource_version);
            on_pod(
                ordinal,
                Verb::annotate(
                    marks::SPARED,
                    Some(format!("{}/{version}", marks::version(marks::SPARED))),
                ),
            )
        }
        Write::Finalizers(names) => {
            on_set(Verb::Note(object! { "finalizers" => Value::from_iter(names.iter().cloned()) }))
        }
        Write::Storage(edits) => edits.iter().map(|edit| storage::call(edit, observed)).collect(),
        Write::Hold(ordinal, is_held) => {
            let pod = observed.pods.get(ordinal);
            let names = pod.map(|it| it.meta.finalizers_with(marks::GROWTH_HOLD, *is_held));
            on_pod(ordinal, Verb::Transition(with_finalizers(names.unwrap_or_default())))
        }
        Write::Predecessor(write) => match &observed.predecessor {
            Some(predecessor) => calls(write, predecessor, may_evict)?,
            None => Vec::new(),
        },
        Write::Take(ordinal) => on_pod(ordinal, Verb::Evict { is_exact: true }),
        Write::Revive(ordinal) => on_pod(ordinal, Verb::EvictOrDelete),
        Write::Evict(ordinal) if may_evict => on_pod(ordinal, Verb::Evict { is_exact: false }),
        Write::Evict(ordinal) | Write::DeletePod(ordinal) => {
            on_pod(ordinal, Verb::Delete { orphans: false })
        }
    })
}

impl Verb {
    /// Sets one annotation, or with no text removes it.
    pub fn annotate(key: &str, text: Option<impl Into<Value>>) -> Self {
        Self::Note(
            object! { "annotations" => object! { key => text.map_or(Value::Null, Into::into) } },
        )
    }
}

impl Call {
    pub fn on(kind: Kind, namespace: &str, seen: &Meta, verb: Verb) -> Self {
        Self { kind, namespace: namespace.into(), seen: seen.clone(), verb }
    }

    pub fn create(kind: Kind, namespace: &str, object: &Value) -> Self {
        Self::on(kind, namespace, &Meta::of(object), Verb::Create(object.clone()))
    }

    /// Only while it is as it was when `object` was read.
    pub fn replace(kind: Kind, object: &Value) -> Self {
        Self::on(kind, &Id::of(object).namespace, &Meta::of(object), Verb::Replace(object.clone()))
    }

    pub fn evicts(&self) -> bool {
        matches!(self.verb, Verb::Evict { .. } | Verb::EvictOrDelete)
    }

    pub fn permission(&self) -> Permission {
        let verb = match self.verb {
            Verb::Evict { .. } | Verb::EvictOrDelete => return Permission::EVICT,
            Verb::Create(_) => return Permission::to("create", self.kind),
            Verb::Replace(_) => "update",
            Verb::Patch(_) | Verb::Transition(_) | Verb::Note(_) | Verb::Apply(..) => "patch",
            Verb::Delete { .. } => "delete",
        };
        // A role may be limited to one StatefulSet by name.
        let name = if self.kind == Kind::STATEFUL_SET {
            self.seen.name.to_string()
        } else {
            String::new()
        };
        Permission { name, ..Permission::to(verb, self.kind) }
    }

    /// For a write that is needless if someone else has got in first.
    pub async fn send_unless_stale(&self, api: &Api) -> Result<()> {
        match self.send(api, Mode::Real).await {
            Err(error) if !error.is_stale() => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn send(&self, api: &Api, mode: Mode) -> Result<Value> {
        match self.send_as(&self.verb, api, mode).await {
            Err(refusal)
                if self.verb == Verb::EvictOrDelete
                    && (refusal.is_by_budget() || refusal.is_unpermitted()) =>
            {
                let deleted = self.send_as(&Verb::Delete { orphans: false }, api, mode).await;
                deleted.map_err(|error| if error.is_unpermitted() { refusal } else { error })
            }
            answer => answer,
        }
    }

    async fn send_as(&self, verb: &Verb, api: &Api, mode: Mode) -> Result<Value> {
        let (requests, name, dry_run) =
            (Api::requests(self.kind, &self.namespace), &self.seen.name, mode == Mode::DryRun);
        let pin =
            |body: &Value| if dry_run { body.clone() } else { pinned(body.clone(), &self.seen) };
        let post = PostParams { dry_run, field_manager: Some(STSKIT.into()) };
        let patch = PatchParams { dry_run, ..PatchParams::apply(STSKIT) };
        // A pod's status changes all the time, and only some decisions to end one rest on it.
        let is_exact = self.kind != Kind::POD
            || matches!(self.verb, Verb::Evict { is_exact: true } | Verb::EvictOrDelete);
        let resource_version = is_exact.then(|| self.seen.resource_version.to_string());
        let preconditions =
            Preconditions { uid: Some(self.seen.uid.to_string()), resource_version };
        let delete = |params| DeleteParams {
            dry_run,
            preconditions: (!dry_run).then_some(preconditions),
            ..params
        };
        let request = match verb {
            Verb::Create(object) => {
                requests.create(&post, object.to_string().into()).map(|r| strict(r, mode))
            }
            Verb::Replace(object) => requests
                .replace(name, &post, pin(object).to_string().into())
                .map(|r| strict(r, mode)),
            Verb::Patch(body) => requests.patch(name, &patch, &Patch::Merge(pin(body))),
            Verb::Transition(body) => {
                requests.patch(name, &patch, &Patch::Merge(pinned(body.clone(), &self.seen)))
            }
            Verb::Note(metadata) => {
                let body = object! { "metadata" => metadata };
                let params = PatchParams { dry_run, ..PatchParams::apply(STSKIT_NOTES) };
                requests.patch(name, &params, &Patch::Merge(pin(&body)))
            }
            Verb::Apply(manifest, manager) => {
                let params = PatchParams { dry_run, ..PatchParams::apply(manager).force() };
                requests.patch(name, &params, &Patch::Apply(pin(manifest)))
            }
            Verb::Delete { orphans: true } => {
                requests.delete(name, &delete(DeleteParams::orphan()))
            }
            Verb::Delete { orphans: false } => {
                requests.delete(name, &delete(DeleteParams::background()))
            }
            Verb::Evict { .. } | Verb::EvictOrDelete => {
                let params = EvictParams {
                    delete_options: Some(delete(DeleteParams::default())),
                    post_options: post,
                };
                requests.evict(name, &params)
            }
        };
        api.send(&self.to_string(), request).await
    }
}

/// Has a dry run refuse unknown fields, for which kube's `PostParams` have no switch.
fn strict(mut request: http::Request<Vec<u8>>, mode: Mode) -> http::Request<Vec<u8>> {
    if let (Mode::DryRun, Ok(uri)) =
        (mode, format!("{}&fieldValidation=Strict", request.uri()).parse())
    {
        *request.uri_mut() = uri;
    }
    request
}

/// What `each` gives for every call, in order.
pub async fn concurrently<T>(calls: &[Call], each: impl AsyncFn(&Call) -> T) -> Vec<T> {
    futures_util::stream::iter(calls).map(|call| each(call)).buffered(AT_ONCE).collect().await
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.evicts() { "evict" } else { self.permission().verb };
        write!(f, "{verb} {} {}", self.kind.noun, self.seen.name)
    }
}
