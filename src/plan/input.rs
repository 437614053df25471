//! What the user gives a plan.

use std::collections::BTreeMap;

use crate::data::Value;
use crate::k8s::references::Reference;
use crate::k8s::{ApplyMode, Server};
use crate::reconcile::Record;

#[derive(Clone, Default)]
pub struct Settings {
    pub server: Server,
    /// `None` asks the live object, and offline means client-side.
    pub apply_mode: Option<ApplyMode>,
    /// Verdicts and risks that are accepted for every StatefulSet.
    pub acknowledged: Vec<String>,
    /// Whether what the controller will carry out passes the gate.
    pub passes_managed: bool,
}

pub struct Input<'a> {
    /// As written.
    pub manifest: &'a Value,
    /// What its pod template refers to, where that is among the manifests too.
    pub namesakes: BTreeMap<Reference, Value>,
    pub settings: &'a Settings,
    /// What a local journal says of an unfinished run that left no record in the cluster.
    pub journal: Option<Record>,
    /// Whether `manifest` is the whole object that an apply has given, with its field managers.
    pub is_whole: bool,
    /// Whether the controller is who would carry it out.
    pub is_managed: bool,
}

impl<'a> Input<'a> {
    pub fn new(manifest: &'a Value, settings: &'a Settings) -> Self {
        Self {
            manifest,
            namesakes: BTreeMap::new(),
            settings,
            journal: None,
            is_whole: false,
            is_managed: false,
        }
    }

    pub fn whole(object: &'a Value, settings: &'a Settings) -> Self {
        Self { is_whole: true, is_managed: true, ..Self::new(object, settings) }
    }
}
