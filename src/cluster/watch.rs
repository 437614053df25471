//! A StatefulSet, its pods or its PVCs: listed once, then kept current by a watch.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::stream::LocalBoxStream;
use futures_util::{StreamExt, TryStreamExt};
use kube::core::WatchEvent;

use super::api::{Api, url};
use super::objects::{Kind, split_ordinal};
use super::{Error, Result};
use crate::data::{FieldPath, Value};
use crate::k8s::{Id, Selector};

/// By name.
pub(super) type Objects = BTreeMap<String, Value>;

pub(super) struct Watch<'a> {
    api: &'a Api,
    kind: Kind,
    set: Id,
    filter: (&'static str, String),
    pub objects: Objects,
    /// The resource version that `objects` stand at. `None`: they must be listed again.
    version: Option<String>,
    events: Option<LocalBoxStream<'a, kube::Result<WatchEvent<Value>>>>,
}

impl<'a> Watch<'a> {
    pub fn of_set(api: &'a Api, set: &Id) -> Result<Self> {
        Self::new(
            api,
            Kind::StatefulSet,
            set,
            ("fieldSelector", format!("metadata.name={}", set.name)),
        )
    }

    pub fn of_pods(api: &'a Api, set: &Id, selector: &Selector) -> Result<Self> {
        Self::new(api, Kind::Pod, set, ("labelSelector", selector.to_string()))
    }

    /// PVCs are found by name, as the controller finds them. Their labels may be anything.
    pub fn of_pvcs(api: &'a Api, set: &Id) -> Result<Self> {
        Self::new(api, Kind::Pvc, set, ("labelSelector", String::new()))
    }

    fn new(api: &'a Api, kind: Kind, set: &Id, filter: (&'static str, String)) -> Result<Self> {
        let mut watch = Self {
            api,
            kind,
            set: set.clone(),
            filter,
            objects: Objects::new(),
            version: None,
            events: None,
        };
        watch.list()?;
        Ok(watch)
    }

    fn url(&self, more: [(&str, &str); 2]) -> String {
        url(
            &self.kind.path(&self.set.namespace),
            &[(self.filter.0, &self.filter.1), more[0], more[1]],
        )
    }

    fn list(&mut self) -> Result<()> {
        let what = format!("list {} in {}", self.kind.resource().1, self.set.namespace);
        self.objects.clear();
        let mut next = String::new();
        loop {
            let page = self.api.read(&what, self.url([("limit", "250"), ("continue", &next)]))?;
            page["items"].items().iter().for_each(|object| self.keep(object.clone()));
            next = page["metadata"]["continue"].text().into();
            if next.is_empty() {
                self.version = Some(page["metadata"]["resourceVersion"].text().into());
                return Ok(());
            }
        }
    }

    fn keep(&mut self, mut object: Value) {
        let name = object["metadata"]["name"].text().to_owned();
        let prefix = split_ordinal(&name).map_or("", |(prefix, _)| prefix);
        let is_ours = match self.kind {
            Kind::StatefulSet => true,
            Kind::Pod => object.remove("spec").is_some() && prefix == self.set.name,
            Kind::Pvc => prefix
                .strip_suffix(self.set.name.as_str())
                .is_some_and(|claim| claim.ends_with('-')),
        };
        if is_ours {
            object.remove_at(&FieldPath::of("metadata.managedFields"));
            self.objects.insert(name, object);
        }
    }

    /// Waits until `pending` no longer names something to wait for.
    pub fn until(&mut self, pending: impl Fn(&Objects) -> Option<String>) -> Result<()> {
        let (api, deadline) = (self.api, self.api.deadline());
        while let Some(what) = pending(&self.objects) {
            match api.retrying(deadline, || self.advance(deadline)) {
                Ok(true) => {}
                Ok(false) => return Err(api.timed_out(what)),
                Err(error) if error.is_transient() => {
                    return Err(api.timed_out(format!("{what} ({error})")));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Takes in the next change, or starts over after a dropped watch. False at the deadline.
    fn advance(&mut self, deadline: Instant) -> Result<bool> {
        let api = self.api;
        let Some(version) = self.version.take() else { return self.list().map(|()| true) };
        let mut events = self.events.take().unwrap_or_else(|| {
            let mut request = http::Request::new(Vec::new());
            *request.uri_mut() = self
                .url([("watch", "true"), ("resourceVersion", &version)])
                .parse()
                .unwrap_or_default();
            let opened = async move {
                api.client.request_events::<Value>(request).await.map(StreamExt::boxed_local)
            };
            futures_util::stream::once(opened).try_flatten().boxed_local()
        });
        let what = format!("watch {}", self.kind.resource().1);
        match api.block_on(deadline, events.next())? {
            None => return Ok(false),
            Some(Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object)))) => {
                self.keep(object)
            }
            Some(Some(Ok(WatchEvent::Deleted(object)))) => {
                _ = self.objects.remove(object["metadata"]["name"].text())
            }
            Some(Some(Ok(WatchEvent::Bookmark(_)))) => {}
            Some(Some(Ok(WatchEvent::Error(status)))) => {
                return self.dropped(api.error(&what, &kube::Error::Api(status)));
            }
            Some(Some(Err(error))) => return self.dropped(api.error(&what, &error)),
            Some(None) => return api.sleep(PAUSE).map(|()| Instant::now() < deadline),
        }
        (self.version, self.events) = (Some(version), Some(events));
        Ok(true)
    }

    fn dropped(&self, error: Error) -> Result<bool> {
        self.api.sleep(PAUSE)?;
        Err(error)
    }
}

/// Keeps a watch that is dropped again and again from turning into a tight poll.
const PAUSE: Duration = Duration::from_millis(500);
