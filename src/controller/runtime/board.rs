//! The little that the leader knows of every StatefulSet: enough to tell which need a worker. A
//! worker decides nothing by it, and observes for itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::error::Result;
use crate::cluster::feed::Store;
use crate::cluster::kind::Kind;
use crate::cluster::vault;
use crate::data::{Text, Value, object};
use crate::k8s::{Driver, Id, Meta, Pvc, Slot, managed, marks};
use crate::reconcile::Oversight;

/// The ConfigMap that says that the controller may be removed.
pub(super) const DRAINED: &str = "stskit-drained";

#[derive(Default)]
pub(super) struct Board {
    home: Text,
    sets: BTreeMap<Id, Sign>,
    managed_namespaces: BTreeSet<Text>,
    /// The StatefulSets that have one.
    vaults: BTreeSet<Id>,
    /// The PVCs whose resize waits for a node.
    resizing: BTreeSet<Id>,
    has_webhook: bool,
    pub drained: Option<Meta>,
    /// The StatefulSets of which something has changed.
    pub news: BTreeSet<Id>,
}

/// Whatever of a StatefulSet can give the controller work, or let it go on.
#[derive(PartialEq)]
struct Sign {
    /// With only stskit's label and annotations.
    meta: Meta,
    generation: Value,
    status: Value,
}

impl Sign {
    fn of(object: &Value) -> Self {
        let Meta { name, uid, labels, mut annotations, finalizers, is_terminating, .. } =
            Meta::of(object);
        annotations.entries_mut().retain(|key, _| key.contains("stskit.dev/"));
        let labels = object! { managed::LABEL => &labels[managed::LABEL] };
        Self {
            meta: Meta {
                name,
                uid,
                labels,
                annotations,
                finalizers,
                is_terminating,
                ..Meta::default()
            },
            generation: object["metadata"]["generation"].clone(),
            status: object["status"].clone(),
        }
    }

    fn has(&self, mark: &str) -> bool {
        !self.meta.annotations[mark].is_null()
    }
}

/// Whether that changes `all`.
fn enter<T: Ord>(all: &mut BTreeSet<T>, one: T, is_in: bool) -> bool {
    if is_in { all.insert(one) } else { all.remove(&one) }
}

impl Store for Board {
    fn see(&mut self, kind: Kind, id: Id, object: Option<Value>) -> Result<()> {
        let is_there = object.is_some();
        match kind {
            Kind::STATEFUL_SET if id.namespace == self.home => {}
            Kind::STATEFUL_SET => {
                let sign = object.as_ref().map(Sign::of);
                if self.sets.remove(&id) != sign {
                    self.news.insert(id.clone());
                }
                self.sets.extend(sign.map(|sign| (id, sign)));
            }
            Kind::CONFIG_MAP if id.name == DRAINED => self.drained = object.as_ref().map(Meta::of),
            Kind::CONFIG_MAP => {
                let set = vault::subject(&id.name);
                self.news.extend(set.filter(|set| enter(&mut self.vaults, set.clone(), is_there)));
            }
            Kind::PVC => {
                let waits =
                    object.is_some_and(|it| matches!(Pvc::of(&it).driver, Driver::AwaitsNode(_)));
                if enter(&mut self.resizing, id.clone(), waits) {
                    self.tell(|set| is_named_after(&id, set));
                }
            }
            Kind::NAMESPACE => {
                if enter(&mut self.managed_namespaces, id.name.clone(), is_there) {
                    self.tell(|set| set.namespace == id.name);
                }
            }
            _ => {
                if std::mem::replace(&mut self.has_webhook, is_there) != is_there {
                    self.tell(|_| true);
                }
            }
        }
        Ok(())
    }
}

fn is_named_after(pvc: &Id, set: &Id) -> bool {
    pvc.namespace == set.namespace && Slot::of(&pvc.name, &set.name).is_some()
}

impl Board {
    pub fn new(home: &Text) -> Self {
        Self { home: home.clone(), ..Self::default() }
    }

    fn tell(&mut self, is_concerned: impl Fn(&Id) -> bool) {
        self.news.extend(self.sets.keys().filter(|id| is_concerned(id)).cloned());
    }

    /// Deleting the webhook configuration is how an uninstall begins.
    pub fn is_draining(&self) -> bool {
        !self.has_webhook
    }

    pub fn oversight(&self, id: &Id) -> Oversight {
        Oversight {
            is_namespace_managed: self.managed_namespaces.contains(&id.namespace),
            is_draining: self.is_draining(),
        }
    }

    pub fn count_managed(&self) -> usize {
        self.sets.iter().filter(|(id, sign)| self.oversight(id).manages(&sign.meta)).count()
    }

    /// Whether a worker may find something to do.
    pub fn is_due(&self, id: &Id) -> bool {
        let (oversight, has_vault) = (self.oversight(id), self.vaults.contains(id));
        let Some(sign @ Sign { meta, status, .. }) = self.sets.get(id) else { return has_vault };
        let is_held = oversight.holds_deletes_of(meta) && !meta.is_terminating;
        let may_roll = || {
            status["updatedReplicas"] != status["replicas"]
                || self.resizing.iter().any(|pvc| is_named_after(pvc, id))
        };
        has_vault
            || sign.has(marks::STALLED)
            || managed::has_finalizer(meta) != is_held
            || (oversight.manages(meta) && sign.has(marks::PENDING))
            || (oversight.rolls(meta) && (sign.has(marks::ROLLING) || may_roll()))
    }
}
