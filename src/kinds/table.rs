//! One row for each kind. Each fact is from the operator's source, at the release that
//! `docs/reference/kinds.md` names.
//!
//! A row's fields are those that are not merged as plain data: the parts that have a type of
//! Kubernetes, and the lists that merge by a key. `disks` marks a list whose items have PVCs.

use std::sync::OnceLock;

use super::{Holder, Kind, Shape, elasticsearch, rabbitmq};
use crate::data::Value;

const fn row(
    group: &'static str,
    name: &'static str,
    disks_at: &'static [&'static str],
    fields: &'static str,
) -> Kind {
    Kind {
        group,
        name,
        shape: Shape::Other,
        disks_at,
        fields,
        ty: OnceLock::new(),
        list_default_claims: |_, _| {},
    }
}

impl Kind {
    const fn shaped(mut self, shape: Shape) -> Self {
        self.shape = shape;
        self
    }

    const fn with_default_claims(mut self, list: fn(&mut Value, &Value)) -> Self {
        self.list_default_claims = list;
        self
    }
}

pub static STATEFUL_SET: &Kind = &KINDS[0];

pub static KINDS: [Kind; 11] = [
    row("apps", "StatefulSet", &["spec.volumeClaimTemplates"], "").shaped(Shape::StatefulSet),
    row(
        "apps.kruise.io",
        "StatefulSet",
&["spec.volumeClaimTemplates"],
        "spec.selector LabelSelector
         spec.template PodTemplateSpec
         spec.volumeClaimTemplates []PersistentVolumeClaim key=metadata.name disks",
    )
    .shaped(Shape::StatefulSet),
    row(
        "rabbitmq.com",
        "RabbitmqCluster",
        &["spec.persistence", "spec.override.statefulSet.spec.volumeClaimTemplates"],
        "spec.override.statefulSet StatefulSet",
    )
    .with_default_claims(rabbitmq::list_default_claim)
    .shaped(Shape::Holder(Holder {
        keys: "spec.override.statefulSet",
        name: rabbitmq::stateful_set_name,
        stateful_set: rabbitmq::stateful_set,
        complete: rabbitmq::complete,
        faults: rabbitmq::faults,
        warnings: rabbitmq::warnings,
    })),
    row("monitoring.coreos.com", "Prometheus", &["spec.storage"], MONITORING),
    row("monitoring.coreos.com", "Alertmanager", &["spec.storage"], MONITORING),
    row("monitoring.coreos.com", "ThanosRuler", &["spec.storage"], MONITORING),
    row(
        "elasticsearch.k8s.elastic.co",
        "Elasticsearch",
        &["spec.nodeSets"],
        "spec.nodeSets []open key=name disks
         spec.nodeSets.count int32 required
         spec.nodeSets.podTemplate PodTemplateSpec
         spec.nodeSets.volumeClaimTemplates []PersistentVolumeClaim key=metadata.name disks
         spec.remoteClusters []open key=name
         spec.secureSettings []open key=secretName",
    )
    .with_default_claims(elasticsearch::list_default_claim),
    row(
        "postgresql.cnpg.io",
        "Cluster",
&["spec.storage", "spec.walStorage", "spec.tablespaces"],
        "spec.storage.pvcTemplate PersistentVolumeClaimSpec
         spec.storage.size string
         spec.walStorage.pvcTemplate PersistentVolumeClaimSpec
         spec.walStorage.size string
         spec.tablespaces []open key=name disks
         spec.tablespaces.storage open required
         spec.tablespaces.storage.pvcTemplate PersistentVolumeClaimSpec
         spec.tablespaces.storage.size string
         spec.env []EnvVar key=name
         spec.externalClusters []open key=name
         spec.imagePullSecrets []LocalObjectReference key=name
         spec.managed.roles []open key=name
         spec.plugins []open key=name
         spec.postgresql.extensions []open key=name
         spec.topologySpreadConstraints []TopologySpreadConstraint key=topologyKey,whenUnsatisfiable",
    ),
    row(
        "kafka.strimzi.io",
        "Kafka",
        &["spec.kafka.storage", "spec.zookeeper.storage"],
        "spec.kafka.storage.volumes []open key=id disks
         spec.kafka.storage.volumes.type string required
         spec.kafka.listeners []open key=name
         spec.kafka.template.pod.volumes []Volume key=name
         spec.kafka.template.kafkaContainer.env []EnvVar key=name
         spec.kafka.template.kafkaContainer.volumeMounts []VolumeMount key=mountPath
         spec.kafka.template.initContainer.env []EnvVar key=name
         spec.kafka.template.initContainer.volumeMounts []VolumeMount key=mountPath",
    ),
    row(
        "kafka.strimzi.io",
        "KafkaNodePool",
&["spec.storage"],
        "spec.storage.volumes []open key=id disks
         spec.storage.volumes.type string required
         spec.template.pod.volumes []Volume key=name
         spec.template.kafkaContainer.env []EnvVar key=name
         spec.template.kafkaContainer.volumeMounts []VolumeMount key=mountPath
         spec.template.initContainer.env []EnvVar key=name
         spec.template.initContainer.volumeMounts []VolumeMount key=mountPath",
    ),
    row(
        "acid.zalan.do",
        "postgresql",
        &["spec.volume"],
        "spec.volume.size string
         spec.additionalVolumes []open key=name
         spec.env []EnvVar key=name
         spec.initContainers []Container key=name
         spec.sidecars []open key=name
         spec.sidecars.env []EnvVar key=name
         spec.sidecars.ports []ContainerPort key=containerPort,protocol
         spec.topologySpreadConstraints []TopologySpreadConstraint key=topologyKey,whenUnsatisfiable",
    ),
];

/// The operator takes the first of the three kinds of storage that is there, so they are alternatives.
const MONITORING: &str = "spec.storage.emptyDir EmptyDirVolumeSource alternative
    spec.storage.ephemeral EphemeralVolumeSource alternative
    spec.storage.volumeClaimTemplate PersistentVolumeClaim alternative
    spec.containers []Container key=name
    spec.initContainers []Container key=name
    spec.volumes []Volume key=name
    spec.volumeMounts []VolumeMount key=mountPath
    spec.hostAliases []HostAlias key=ip
    spec.imagePullSecrets []LocalObjectReference key=name
    spec.topologySpreadConstraints []open key=topologyKey,whenUnsatisfiable";
