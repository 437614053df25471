//! The kinds of object that a migration touches, their names, and what their status says.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::data::Value;
use crate::k8s::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    StatefulSet,
    Pod,
    Pvc,
}

pub(super) fn segment(text: &str) -> impl fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(text, ESCAPED)
}

impl Kind {
    /// The API group and the resource, as RBAC names them.
    pub fn resource(self) -> (&'static str, &'static str) {
        match self {
            Self::StatefulSet => ("apps", "statefulsets"),
            Self::Pod => ("", "pods"),
            Self::Pvc => ("", "persistentvolumeclaims"),
        }
    }

    pub fn path(self, namespace: &str) -> String {
        let root = if self == Self::StatefulSet { "/apis/apps/v1" } else { "/api/v1" };
        format!("{root}/namespaces/{}/{}", segment(namespace), self.resource().1)
    }
}

pub(super) struct Object {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Object {
    pub fn named(kind: Kind, set: &Id, name: String) -> Self {
        Self { kind, namespace: set.namespace.to_string(), name }
    }

    pub fn set(set: &Id) -> Self {
        Self::named(Kind::StatefulSet, set, set.name.to_string())
    }

    pub fn pod(set: &Id, ordinal: i64) -> Self {
        Self::named(Kind::Pod, set, format!("{}-{ordinal}", set.name))
    }

    pub fn pvc(set: &Id, claim: &str, ordinal: i64) -> Self {
        Self::named(Kind::Pvc, set, format!("{claim}-{}-{ordinal}", set.name))
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.path(&self.namespace), segment(&self.name))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::StatefulSet => "StatefulSet",
            Kind::Pod => "pod",
            Kind::Pvc => "PVC",
        };
        write!(f, "{kind} {}/{}", self.namespace, self.name)
    }
}

/// `data-db` and 2, of `data-db-2`.
pub(super) fn split_ordinal(name: &str) -> Option<(&str, i64)> {
    let (prefix, digits) = name.rsplit_once('-')?;
    Some((prefix, digits.parse().ok().filter(|ordinal: &i64| ordinal.to_string() == digits)?))
}

pub(super) fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].text()
}

pub(super) fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub(super) fn has_condition(object: &Value, name: &str) -> bool {
    object["status"]["conditions"]
        .items()
        .iter()
        .any(|c| c["type"] == name && c["status"] == "True")
}

pub(super) fn is_ready(pod: &Value) -> bool {
    has_condition(pod, "Ready") && !is_terminating(pod)
}

pub(super) fn is_owned_by(object: &Value, owner: &str) -> bool {
    object["metadata"]["ownerReferences"].items().iter().any(|reference| reference["uid"] == owner)
}

pub(super) fn revision(pod: &Value) -> &Value {
    &pod["metadata"]["labels"]["controller-revision-hash"]
}
