//! What the server knows about its fields and does not publish in its OpenAPI.

use super::Object;
use crate::data::Value;

pub(super) fn complete(object: &mut Object) {
    object.defaults.extend(defaults(object.name));
    let all = object.fields.keys().copied();
    object.alternatives = match object.name {
        "Volume" => all.filter(|field| *field != "name").collect(),
        "LifecycleHandler" | "EnvVarSource" => all.collect(),
        "Probe" => vec!["exec", "grpc", "httpGet", "tcpSocket"],
        "EnvVar" => vec!["value", "valueFrom"],
        "EnvFromSource" => vec!["configMapRef", "secretRef"],
        _ => Vec::new(),
    };
    for (name, field) in &mut object.fields {
        match (object.name, *name) {
            ("StatefulSetSpec", "volumeClaimTemplates") => field.keys = vec!["metadata.name"],
            ("StatefulSetUpdateStrategy", "type") => field.allowed.push("Recreate"),
            (_, "whenDeleted" | "whenScaled") => field.allowed = vec!["Delete", "Retain"],
            ("LabelSelectorRequirement", "operator") => {
                field.allowed = vec!["DoesNotExist", "Exists", "In", "NotIn"];
            }
            (_, "maxUnavailable" | "sizeLimit") => field.nullable = true,
            _ => {}
        }
    }
    // The OpenAPI calls these required, but the server takes their zero value.
    object.required.retain(|field| match object.name {
        "Sysctl" | "HTTPHeader" => *field != "value",
        "ISCSIVolumeSource" => *field != "lun",
        "ScaleIOVolumeSource" => *field != "secretRef",
        "SleepAction" | "PreferredSchedulingTerm" => false,
        _ => true,
    });
    // And it calls these optional, but the server wants them.
    object.required.extend(match object.name {
        "ConfigMapEnvSource" | "ConfigMapKeySelector" | "ConfigMapVolumeSource" => Some("name"),
        "SecretEnvSource" | "SecretKeySelector" => Some("name"),
        "SecretVolumeSource" => Some("secretName"),
        _ => None,
    });
}

fn defaults(object: &str) -> Vec<(&'static str, Value)> {
    match object {
        "StatefulSetSpec" => vec![
            ("replicas", 1.into()),
            ("podManagementPolicy", "OrderedReady".into()),
            ("revisionHistoryLimit", 10.into()),
        ],
        "PodSpec" => vec![
            ("dnsPolicy", "ClusterFirst".into()),
            ("restartPolicy", "Always".into()),
            ("schedulerName", "default-scheduler".into()),
            ("securityContext", Value::empty_map()),
            ("terminationGracePeriodSeconds", 30.into()),
        ],
        "Container" => vec![
            ("terminationMessagePath", "/dev/termination-log".into()),
            ("terminationMessagePolicy", "File".into()),
        ],
        "Probe" => vec![
            ("timeoutSeconds", 1.into()),
            ("periodSeconds", 10.into()),
            ("successThreshold", 1.into()),
            ("failureThreshold", 3.into()),
        ],
        "HTTPGetAction" => vec![("path", "/".into()), ("scheme", "HTTP".into())],
        "ObjectFieldSelector" => vec![("apiVersion", "v1".into())],
        "ResourceFieldSelector" => vec![("divisor", "0".into())],
        "ConfigMapVolumeSource"
        | "SecretVolumeSource"
        | "DownwardAPIVolumeSource"
        | "ProjectedVolumeSource" => vec![("defaultMode", 0o644.into())],
        "HostPathVolumeSource" => vec![("type", "".into())],
        "ServiceAccountTokenProjection" => vec![("expirationSeconds", 3600.into())],
        "PersistentVolumeClaimSpec" => vec![("volumeMode", "Filesystem".into())],
        _ => Vec::new(),
    }
}
