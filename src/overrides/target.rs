//! Which StatefulSets an override is for.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use globset::{Glob, GlobMatcher};

use crate::data::{Fault, FieldPath, Text, Value, listing, nearest};
use crate::k8s::{Id, Selector};
use crate::rabbitmq;

#[derive(Debug, Default)]
pub struct Target {
    pub kind: Kind,
    pub name: Option<Pattern>,
    pub namespace: Option<Pattern>,
    pub labels: Selector,
    pub optional: bool,
    /// Whether it is that of a patch, which means one StatefulSet.
    pub is_namesake: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    StatefulSet,
    RabbitmqCluster,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::StatefulSet => "StatefulSet",
            Self::RabbitmqCluster => rabbitmq::KIND,
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let kind =
            [Self::StatefulSet, Self::RabbitmqCluster].into_iter().find(|kind| kind.name() == text);
        kind.ok_or_else(|| format!("expected StatefulSet or {}", rabbitmq::KIND))
    }
}

/// An exact name or a glob.
#[derive(Debug)]
pub struct Pattern {
    text: Text,
    glob: Option<GlobMatcher>,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const LONGEST_GLOB: usize = 1024;
        let is_glob = text.contains(['*', '?', '[', '{']) && !text.contains("${");
        if is_glob && (text.len() > LONGEST_GLOB || text.matches('{').count() > 32) {
            return Err("the glob is too long; use several overrides".into());
        }
        let glob = is_glob.then(|| Glob::new(text)).transpose();
        let glob = glob.map_err(|error| format!("invalid glob: {}", error.kind()))?;
        Ok(Self { text: text.into(), glob: glob.map(|glob| glob.compile_matcher()) })
    }
}

impl Pattern {
    fn matches(&self, name: &str) -> bool {
        self.glob.as_ref().map_or(self.text == name, |glob| glob.is_match(name))
    }
}

/// The current value of a metadata field, then those it had before kustomize changed it.
fn aliases<'v>(
    resource: &'v Value,
    field: &str,
    annotation: &str,
) -> impl Iterator<Item = &'v str> + use<'v> {
    let previous = resource["metadata"]["annotations"][annotation].text().split(',');
    let current = resource["metadata"][field].as_str().filter(|text| !text.is_empty());
    let current = current.or((field == "namespace").then_some("default"));
    current.into_iter().chain(previous.filter(|name| !name.is_empty()))
}

pub(super) fn names_of(resource: &Value) -> impl Iterator<Item = &str> {
    aliases(resource, "name", "internal.config.kubernetes.io/previousNames")
}

impl Target {
    pub(super) fn exact_name(&self) -> Option<&str> {
        self.name.as_ref().filter(|name| name.glob.is_none()).map(|name| name.text.as_str())
    }

    pub(super) fn matches(&self, resource: &Value) -> bool {
        let mut namespaces =
            aliases(resource, "namespace", "internal.config.kubernetes.io/previousNamespaces");
        self.name
            .as_ref()
            .is_none_or(|pattern| names_of(resource).any(|name| pattern.matches(name)))
            && self.namespace.as_ref().is_none_or(|pattern| namespaces.any(|n| pattern.matches(n)))
            && self.labels.matches(&resource["metadata"]["labels"])
    }

    /// The fault of a patch that has matched these StatefulSets, if they are several.
    pub fn ambiguous(&self, matched: &BTreeSet<Id>) -> Option<Fault> {
        (matched.len() > 1).then(|| {
            let message = format!("the patch fits several StatefulSets: {}", listing(matched));
            Fault::new(&FieldPath::of("target"), message)
                .help("give it the namespace or the full name of one")
        })
    }

    /// The fault of matching none of the StatefulSets `present`.
    pub fn unmatched(&self, present: &[Id]) -> Fault {
        let path = FieldPath::of(if self.name.is_some() { "target.name" } else { "target" });
        let kind = self.kind.name();
        let message = match present {
            [] => format!("no {kind} matches {self}: the input has none"),
            _ => format!("no {kind} matches {self}; the input has {}", listing(present)),
        };
        let near = |pattern: &Option<Pattern>, part: fn(&Id) -> &str| {
            let typed = &pattern.as_ref()?.text;
            nearest(typed, present.iter().map(part)).filter(|near| near != typed)
        };
        let otherwise = match self.is_namesake {
            true => "give the patch the name of the StatefulSet that it changes",
            false => "correct the target, or set `optional: true`",
        };
        let help = near(&self.name, |id| &id.name)
            .or_else(|| near(&self.namespace, Id::namespace_or_default))
            .map_or(otherwise.into(), |near| format!("did you mean `{near}`?"));
        Fault::new(&path, message).help(help)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.name.as_ref().map(|name| format!("name `{}`", name.text)),
            self.namespace.as_ref().map(|name| format!("namespace `{}`", name.text)),
            (!self.labels.is_empty()).then(|| format!("labels `{}`", self.labels)),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        f.write_str(&if parts.is_empty() { "the target".into() } else { parts.join(" and ") })
    }
}
