//! The ConfigMaps in which the controller keeps its own copy of each record.

use super::api::Api;
use super::call::{Call, Verb};
use super::error::Result;
use super::kind::Kind;
use crate::data::{Value, object};
use crate::k8s::{Id, Meta, marks};
use crate::reconcile::{Carrier, Observed, Runner, Vault};

const PREFIX: &str = "record.";

fn name(set: &Id) -> String {
    format!("{PREFIX}{}.{}", set.namespace, set.name)
}

/// The StatefulSet that a ConfigMap of this name is the vault of. No namespace has a dot.
pub fn subject(name: &str) -> Option<Id> {
    let (namespace, name) = name.strip_prefix(PREFIX)?.split_once('.')?;
    Some(Id { namespace: namespace.into(), name: name.into() })
}

/// `None` if there is none, or it is not the controller that looks.
pub(super) async fn fetch(api: &Api, set: &Id) -> Result<Option<Value>> {
    let Some(home) = &api.home else { return Ok(None) };
    api.get(Kind::CONFIG_MAP, home, &name(set)).await
}

/// Adds what was fetched to `observed`.
pub(super) fn open(api: &Api, observed: &mut Observed, object: Option<Value>) -> Result<()> {
    let Some(home) = &api.home else { return Ok(()) };
    if let Some(object) = &object {
        let annotations = object! { marks::RECORD => &object["data"]["record"] };
        observed.see_record(Carrier::Vault, &Meta { annotations, ..Meta::of(object) })?;
    } else {
        // The vault gets a record first and loses it last, so these are of no run of the controller's.
        let copies = observed.records.extract_if(.., |_, it| it.runner == Runner::Controller);
        observed.stray_records.extend(copies.map(|(carrier, _)| carrier));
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
