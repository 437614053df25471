//! Resources other than a StatefulSet that stand for pods with disks.

/// Whether a resource of this type, written as `text`, is one. Operators are too many to list, so
/// any custom resource that asks for storage counts.
pub fn is_stateful_kind(api_version: &str, kind: &str, text: &str) -> bool {
    const KINDS: [&str; 14] = [
        "Alertmanager",
        "CassandraDatacenter",
        "ClickHouseInstallation",
        "Dragonfly",
        "Elasticsearch",
        "InnoDBCluster",
        "Kafka",
        "KafkaNodePool",
        "MariaDB",
        "MongoDBCommunity",
        "OpenSearchCluster",
        "Prometheus",
        "ThanosRuler",
        "postgresql",
    ];
    const SIGNS: [&str; 5] =
        ["olumeClaim", "storageClass", "storage:", "\"storage\"", "persistence"];
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    if kind.ends_with("StatefulSet") {
        return api_version != "apps/v1";
    }
    let is_custom = group.contains('.') && !group.ends_with(".k8s.io");
    is_custom && (KINDS.contains(&kind) || SIGNS.iter().any(|sign| text.contains(sign)))
}
