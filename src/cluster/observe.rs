//! The one way to see a StatefulSet, its pods and its PVCs: list them, and then follow changes.

use futures_util::stream::{LocalBoxStream, SelectAll};
use futures_util::{FutureExt, StreamExt};
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};

use super::api::{Api, PAGE};
use super::error::{Error, Result};
use super::kind::Kind;
use super::stored;
use crate::data::Value;
use crate::k8s::{Id, LiveSet, Meta, Owner, POD_NAME_LABEL, Pod, Pvc, Server, split_ordinal};
use crate::reconcile::{Basis, Carrier, Observed};

type Events = LocalBoxStream<'static, (Kind, watcher::Result<Event<DynamicObject>>)>;

pub(super) struct Observer<'a> {
    api: &'a Api,
    server: &'a Server,
    pub observed: Observed,
    /// A watch is opened only when a change is awaited, so observing takes no more than `list`.
    watches: SelectAll<Events>,
}

/// The cluster as it is now.
pub(super) async fn observe<'a>(api: &'a Api, server: &'a Server, id: &Id) -> Result<Observer<'a>> {
    let attempt = async || {
        let observed = Observed::nothing(id.clone(), Basis::Cluster);
        let mut observer = Observer { api, server, observed, watches: SelectAll::new() };
        let all = watcher::Config::default().page_size(PAGE);
        // The StatefulSet comes first, so that all that its status vouches for is seen after it.
        let name = format!("metadata.name={}", id.name);
        observer.list(Kind::STATEFUL_SET, all.clone().fields(&name)).await?;
        observer.list(Kind::POD, all.clone().labels(POD_NAME_LABEL)).await?;
        // PVCs are found by name, as the controller finds them. Their labels may be anything.
        observer.list(Kind::PVC, all).await?;
        observer.observed.now = api.headers().date;
        Ok(observer)
    };
    api.retrying(attempt).await
}

impl Observer<'_> {
    async fn list(&mut self, kind: Kind, config: watcher::Config) -> Result<()> {
        let (client, namespace) = (self.api.client.clone(), &self.observed.id.namespace);
        let objects =
            kube::Api::<DynamicObject>::namespaced_with(client, namespace, &kind.resource());
        let mut events =
            watcher::watcher(objects, config).map(move |event| (kind, event)).boxed_local();
        let what = format!("list {}", kind.plural);
        while let Some((_, event)) = self.api.in_time(&what, events.next().map(Ok)).await? {
            match event.map_err(|error| self.error(&what, error))? {
                Event::InitApply(object) => self.see(kind, &object)?,
                Event::InitDone => break,
                _ => {}
            }
        }
        self.watches.push(events);
        Ok(())
    }

    /// Waits for a change, and takes in all that have come. After an error, observe afresh.
    pub async fn changed(&mut self) -> Result<()> {
        let mut next = self.watches.next().await;
        while let Some((kind, event)) = next {
            match event.map_err(|error| self.error("watch", error))? {
                Event::Apply(object) => self.see(kind, &object)?,
                Event::Delete(object) => {
                    self.forget(kind, object.metadata.name.as_deref().unwrap_or_default())
                }
                Event::Init | Event::InitApply(_) | Event::InitDone => {
                    return Err(self.lost("watch"));
                }
            }
            next = self.watches.next().now_or_never().flatten();
        }
        Ok(())
    }

    fn lost(&self, what: &str) -> Error {
        Error::Refused { what: what.into(), code: 410, message: "it has lost its place".into() }
    }

    fn error(&self, what: &str, error: watcher::Error) -> Error {
        use watcher::Error::{
            InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed,
        };
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                self.api.error(what, &error)
            }
            WatchError(_) | NoResourceVersion => self.lost(what),
        }
    }

    fn ordinal(&self, pod: &str) -> Option<i64> {
        split_ordinal(pod)
            .filter(|(set, _)| *set == self.observed.id.name)
            .map(|(_, ordinal)| ordinal)
    }

    fn forget(&mut self, kind: Kind, name: &str) {
        if kind == Kind::STATEFUL_SET {
            self.observed.live = None;
        } else if kind == Kind::PVC {
            self.observed.pvcs.remove(name);
            self.observed.records.remove(&Carrier::Pvc(name.into()));
        } else if let Some(ordinal) = self.ordinal(name) {
            self.observed.pods.remove(&ordinal);
            self.observed.records.remove(&Carrier::Pod(ordinal));
        }
    }

    fn see(&mut self, kind: Kind, object: &DynamicObject) -> Result<()> {
        let name = object.metadata.name.as_deref().unwrap_or_default();
        self.forget(kind, name);
        let (value, set) =
            (|| Value::from(serde_json::json!(object)), self.observed.id.name.clone());
        if kind == Kind::STATEFUL_SET {
            self.observed.live = Some(LiveSet::of(typed(value()), self.server));
        } else if kind == Kind::PVC {
            let pvc = Pvc::of(&value(), &set);
            if pvc.slot.is_some()
                || pvc.meta.owners.iter().any(|owner| owner.is(Owner::STATEFUL_SET, &set))
            {
                self.note_record(Carrier::Pvc(name.into()), &pvc.meta)?;
                self.observed.pvcs.insert(name.into(), pvc);
            }
        } else if let Some(ordinal) = self.ordinal(name) {
            let pod = Pod::of(&value());
            if pod.meta.controller().is_none_or(|owner| owner.is(Owner::STATEFUL_SET, &set)) {
                self.note_record(Carrier::Pod(ordinal), &pod.meta)?;
                self.observed.pods.insert(ordinal, pod);
            }
        }
        Ok(())
    }

    fn note_record(&mut self, carrier: Carrier, meta: &Meta) -> Result<()> {
        let record = stored::decode(meta, &self.observed.id.name)?;
        self.observed.records.extend(record.map(|record| (carrier, record)));
        Ok(())
    }
}

/// The items of a list come without their type.
fn typed(mut stateful_set: Value) -> Value {
    let (api_version, kind) = Owner::STATEFUL_SET;
    stateful_set.set("apiVersion", api_version);
    stateful_set.set("kind", kind);
    stateful_set
}
