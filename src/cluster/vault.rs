//! The ConfigMaps in which the controller keeps its own copy of each record.

use kube::api::ListParams;

use super::api::Api;
use super::call::{Call, Verb};
use super::error::Result;
use super::kind::Kind;
use crate::data::{Value, object};
use crate::k8s::ownership::Custody;
use crate::k8s::{Id, Meta, Revision, Status, managed, marks};
use crate::reconcile::{Carrier, Observed, Record, Vault, guard};

const PREFIX: &str = "record.";

fn name(set: &Id) -> String {
    format!("{PREFIX}{}.{}", set.namespace, set.name)
}

/// The StatefulSet that a ConfigMap of this name is the vault of. No namespace has a dot.
pub fn subject(name: &str) -> Option<Id> {
    let (namespace, name) = name.strip_prefix(PREFIX)?.split_once('.')?;
    Some(Id { namespace: namespace.into(), name: name.into() })
}

/// Adds it to `observed`, if the controller is who looks.
pub async fn open(api: &Api, observed: &mut Observed) -> Result<()> {
    let Some(home) = &api.home else { return Ok(()) };
    let object = api.get(Kind::CONFIG_MAP, home, &name(&observed.id)).await?;
    if let Some(object) = &object {
        let annotations = object! { marks::RECORD => &object["data"]["record"] };
        observed.see_record(Carrier::Vault, &Meta { annotations, ..Meta::of(object) })?;
    }
    observed.vault = Some(Vault { namespace: home.clone(), seen: object.as_ref().map(Meta::of) });
    Ok(())
}

/// The request that has it hold `record`. With none, it goes.
pub fn call(observed: &Observed, record: Option<&str>) -> Option<Call> {
    let Vault { namespace, seen } = observed.vault.as_ref()?;
    let body = record.map(|record| {
        object! {
            "metadata" => object! { "name" => name(&observed.id) },
            "data" => object! { "record" => record },
        }
    });
    let verb = |body: Option<Value>| body.map_or(Verb::Delete { orphans: false }, Verb::Replace);
    Some(match seen {
        Some(seen) => Call::on(Kind::CONFIG_MAP, namespace, seen, verb(body)),
        None => Call::create(Kind::CONFIG_MAP, namespace, &body?),
    })
}

/// What it should hold, after what others may have done while the controller was not looking.
pub async fn review(api: &Api, observed: &Observed) -> Result<Option<Record>> {
    let (id, Some(record)) = (&observed.id, observed.record()) else { return Ok(None) };
    if let Some(live) = &observed.live {
        let is_tidy = observed.records.len() == 1 && guard::marked(observed).next().is_none();
        let is_finished_by_hand =
            managed::is_paused(&live.meta) && live.custody == Custody::Deployer && is_tidy;
        return Ok((!is_finished_by_hand).then(|| record.clone()));
    }
    let born = |object: &Value| object["metadata"]["creationTimestamp"].text().to_owned();
    let namespace = api.get(Kind::NAMESPACE, "", &id.namespace).await?;
    if namespace.is_none_or(|it| Meta::of(&it).is_terminating || born(&it) > born(&record.before)) {
        return Ok(None);
    }
    // An orphan delete leaves the revisions. If none is left, a successor has come and taken them along.
    let is_own = |object: &Value| Revision::belongs_to(object, &id.name).then_some(());
    let revisions = api.list(Kind::REVISION, &id.namespace, ListParams::default(), is_own).await?;
    let were_taken = revisions.is_empty() && !Status::of(&record.before).update_revision.is_empty();
    Ok(Some(Record { succeeded: record.succeeded || were_taken, ..record.clone() }))
}
