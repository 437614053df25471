//! The Kubernetes resources in a text. Jobs get their values from here and hand new ones back.

use rayon::prelude::*;

use crate::data::{Fault, FieldPath, Severity, Text, Value};
use crate::finding::{Failure, Finding, ResourceRef};
use crate::k8s::{Id, containers, schema};
use crate::yaml::{self, Edit, Node, Problem, Stream};
use crate::{merge, rabbitmq};

/// A parsed file or stream.
pub struct Source {
    pub name: Text,
    pub stream: Stream,
    /// Whether a kustomization lists this file as a patch.
    pub is_patch: bool,
}

impl Source {
    pub fn parse(name: &str, text: String) -> Result<Self, yaml::Error> {
        let source = Self { name: name.into(), stream: Stream::parse(text)?, is_patch: false };
        let may_be_template = source.stream.text().contains("{{");
        for document in source.stream.documents() {
            document.require_unique("kind")?;
            if is_list(document) {
                document.require_unique("items")?;
            }
        }
        let check = |resource: Resource<'_>| {
            resource.node.require_unique("kind")?;
            if may_be_template && resource.is_stateful_set() {
                resource.refuse_template()
            } else {
                Ok(())
            }
        };
        let error = source.each_resource().find_map_first(|resource| check(resource).err());
        error.map_or(Ok(source), Err)
    }

    /// Every document, with the items of a `List` in the list's place.
    pub fn resources(&self) -> Vec<Resource<'_>> {
        let mut found = Vec::new();
        for document in self.stream.documents() {
            self.collect(Resource::at(self, document), &mut found);
        }
        found
    }

    fn collect<'s>(&'s self, resource: Resource<'s>, found: &mut Vec<Resource<'s>>) {
        let Resource { node, .. } = resource;
        match node.get("items").filter(|_| is_list(node)) {
            Some(items) => {
                for item in items.items() {
                    let is_bare = ["kind", "apiVersion"].iter().all(|key| item.get(key).is_none());
                    let typed_by = if is_bare { node } else { item };
                    self.collect(Resource { node: item, typed_by, ..resource }, found);
                }
            }
            None if node.is_map() => found.push(resource),
            None => {}
        }
    }

    fn each_resource(&self) -> impl ParallelIterator<Item = Resource<'_>> {
        self.resources().into_par_iter().with_min_len(256)
    }

    pub fn those(&self, is_wanted: impl Fn(Resource<'_>) -> bool + Sync) -> Vec<Resource<'_>> {
        self.each_resource().filter(|resource| is_wanted(*resource)).collect()
    }

    /// The text with the edits made.
    pub fn edited(&self, edits: Vec<Edit>) -> Result<String, Failure> {
        self.stream.apply(edits).map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: yaml::Error) -> Failure {
        Finding::unreadable(&self.name, error).into()
    }
}

/// The files that a Kptfile gives its functions as configs.
pub fn pipeline_configs(kptfile: Node<'_>) -> impl Iterator<Item = &str> {
    let lists = ["mutators", "validators"]
        .into_iter()
        .filter_map(move |key| kptfile.get("pipeline")?.get(key));
    lists.flat_map(|list| list.items()).filter_map(|function| function.get("configPath")?.scalar())
}

fn is_list(node: Node<'_>) -> bool {
    const OF: [&str; 8] = [
        "",
        "Resource",
        "StatefulSet",
        "Service",
        "ConfigMap",
        "Secret",
        "ServiceAccount",
        "PersistentVolumeClaim",
    ];
    node.text_of("kind").strip_suffix("List").is_some_and(|item| OF.contains(&item))
}

#[derive(Clone, Copy)]
pub struct Resource<'s> {
    pub source: &'s Source,
    document: Node<'s>,
    pub node: Node<'s>,
    /// The node itself, or the list that says what kind its bare items are.
    typed_by: Node<'s>,
}

impl<'s> Resource<'s> {
    /// A node that is not among [`Source::resources`], such as a function's config.
    pub fn at(source: &'s Source, node: Node<'s>) -> Self {
        Self { source, document: node, node, typed_by: node }
    }

    pub fn api_version(self) -> &'s str {
        self.typed_by.text_of("apiVersion")
    }

    pub fn kind(self) -> &'s str {
        let kind = self.typed_by.text_of("kind");
        kind.strip_suffix("List").filter(|_| is_list(self.typed_by)).unwrap_or(kind)
    }

    pub fn is(self, api_version: &str, kind: &str) -> bool {
        self.kind() == kind && self.api_version() == api_version
    }

    pub fn is_stateful_set(self) -> bool {
        self.is("apps/v1", "StatefulSet") && !self.is_local_config()
    }

    pub fn is_deployment(self) -> bool {
        self.is("apps/v1", "Deployment") && !self.is_local_config()
    }

    pub fn is_rabbitmq_cluster(self) -> bool {
        self.kind() == rabbitmq::KIND
            && self.api_version().starts_with(rabbitmq::GROUP)
            && !self.is_local_config()
    }

    /// Whether this is meant for a cluster, unlike a kustomization or other YAML.
    pub fn is_deployable(self) -> bool {
        let group = self.api_version().split('/').next().unwrap_or_default();
        !matches!(group, "" | "kustomize.config.k8s.io" | "kpt.dev" | "stskit.dev")
            && !self.kind().is_empty()
            && !self.is_local_config()
    }

    fn is_local_config(self) -> bool {
        self.annotation("config.kubernetes.io/local-config").is_some_and(|value| value != "false")
            || self.function().is_some()
    }

    /// The function that this is the config of, as its annotation describes that.
    pub fn function(self) -> Option<&'s str> {
        self.annotation("config.kubernetes.io/function")
            .or_else(|| self.annotation("config.k8s.io/function"))
    }

    /// Whether SOPS guards the document with a checksum.
    pub fn is_encrypted(self) -> bool {
        [self.node, self.document]
            .iter()
            .any(|node| node.get("sops").and_then(|s| s.get("mac")).is_some())
    }

    fn annotation(self, key: &str) -> Option<&'s str> {
        self.node.get("metadata")?.get("annotations")?.get(key)?.scalar()
    }

    pub fn id(self) -> Id {
        let field = |key| {
            let node = self.node.get("metadata")?.get(key)?;
            node.value().ok().filter(|value| !value.is_null()).and(node.scalar())
        };
        let [namespace, name] =
            ["namespace", "name"].map(|key| field(key).unwrap_or_default().into());
        Id { namespace, name }
    }

    /// A template whose actions all stand within strings still parses. It shows in the name or an
    /// image; elsewhere, as in an annotation for Vault, an action may be meant to stay.
    fn refuse_template(self) -> Result<(), yaml::Error> {
        let Ok(value) = self.node.value() else { return Ok(()) };
        let images = containers(&value).map(|(path, _)| path.key("image"));
        let mut paths = [FieldPath::of("metadata.name")].into_iter().chain(images);
        match paths.find(|path| value.at(path).text().contains("{{")) {
            Some(path) => Err(self.node.at(&path).unwrap_or(self.node).error(Problem::Template)),
            None => Ok(()),
        }
    }

    pub fn value(self) -> Result<Value, Failure> {
        self.node.value().map_err(|error| self.failure(error))
    }

    /// Whether this StatefulSet, whose value is given, only patches one defined elsewhere.
    pub fn is_partial(self, value: &Value) -> bool {
        let (spec, template) = (&value["spec"], &value["spec"]["template"]);
        let containers = template["spec"]["containers"].items();
        let lacks_pod = template["metadata"]["labels"].is_null()
            || containers.is_empty()
            || containers.iter().any(|container| container["image"].is_null());
        self.source.is_patch
            || (spec["selector"].is_null() && lacks_pod)
            || (template["spec"].is_null() && spec["serviceName"].is_null())
            || merge::has_directive(value)
    }

    /// The edit from `old` to `new`. The scalars at `respell` are written afresh in any case.
    pub fn edit(
        self,
        old: &Value,
        new: &Value,
        respell: &[FieldPath],
    ) -> Result<Option<Edit>, Failure> {
        if old == new && respell.is_empty() {
            return Ok(None);
        }
        if self.is_encrypted() {
            return Err(
                self.failure(self.node.get("sops").unwrap_or(self.node).error(Problem::Encrypted))
            );
        }
        self.node.edit(old, new, respell, schema::identity).map(Some).map_err(|e| self.failure(e))
    }

    pub fn reference(self) -> ResourceRef {
        let tracked = |name: &str| {
            self.annotation(&format!("internal.config.kubernetes.io/{name}"))
                .or_else(|| self.annotation(&format!("config.kubernetes.io/{name}")))
        };
        let index = || tracked("index").and_then(|index| index.parse().ok()).unwrap_or(0);
        ResourceRef {
            api_version: self.api_version().into(),
            kind: self.kind().into(),
            id: self.id(),
            origin: tracked("path").map(|path| (path.into(), index())),
        }
    }

    pub fn finding(self, severity: Severity, fault: Fault) -> Finding {
        Finding {
            place: Some(self.node.locate(&fault.path)),
            fault,
            resource: Some(self.reference()),
            ..Finding::about(&self.source.name, severity, "")
        }
    }

    fn failure(self, error: yaml::Error) -> Failure {
        Finding {
            resource: Some(self.reference()),
            ..Finding::unreadable(&self.source.name, error)
        }
        .into()
    }
}
