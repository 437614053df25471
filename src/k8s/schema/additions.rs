//! What the server knows about its fields and its types do not say.

use super::Object;
use crate::data::Value;

pub(super) fn complete(object: &mut Object) {
    object.defaults.extend(defaults(object.name));
    let all = || object.fields.keys().copied();
    object.alternatives = match object.name {
        "Volume" => all().filter(|field| *field != "name").collect(),
        "LifecycleHandler" | "EnvVarSource" => all().collect(),
        "Probe" => vec!["exec", "grpc", "httpGet", "tcpSocket"],
        "EnvVar" => vec!["value", "valueFrom"],
        "DownwardAPIVolumeFile" => vec!["fieldRef", "resourceFieldRef"],
        "VolumeProjection" | "ClaimSource" => all().collect(),
        "PodResourceClaim" => vec!["resourceClaimName", "resourceClaimTemplateName", "source"],
        "ClusterTrustBundleProjection" => vec!["name", "signerName"],
        "FlockerVolumeSource" => all().collect(),
        "EnvFromSource" => vec!["configMapRef", "secretRef"],
        _ => Vec::new(),
    };
    for (name, field) in object.fields.iter_mut() {
        match (object.name, *name) {
            ("StatefulSetSpec", "volumeClaimTemplates") => {
                (field.keys, field.holds_disks) = (vec!["metadata.name"], true);
            }
            (_, "whenDeleted" | "whenScaled") => field.allowed = vec!["Delete", "Retain"],
            ("LabelSelectorRequirement", "operator") => {
                field.allowed = vec!["DoesNotExist", "Exists", "In", "NotIn"];
            }
            ("PodOS", "name") => field.allowed = vec!["linux", "windows"],
            ("ContainerResizePolicy", "resourceName") => field.allowed = vec!["cpu", "memory"],
            ("ContainerResizePolicy", "restartPolicy") => {
                field.allowed = vec!["NotRequired", "RestartContainer"];
            }
            ("ContainerRestartRule", "action") => {
                field.allowed = vec!["Restart", "RestartAllContainers"];
            }
            ("ContainerRestartRuleOnExitCodes", "operator") => field.allowed = vec!["In", "NotIn"],
            (_, "recursiveReadOnly") => field.allowed = vec!["Disabled", "Enabled", "IfPossible"],
            (_, "bindMountOptions") => field.allowed = vec!["nodev", "noexec", "nosuid"],
            (_, "seLinuxChangePolicy") => field.allowed = vec!["MountOption", "Recursive"],
            _ => {}
        }
    }
    // The types call these required, but the server takes their zero value, or says more of them.
    object.required.retain(|field| match object.name {
        "Sysctl" | "HTTPHeader" => *field != "value",
        "ISCSIVolumeSource" => *field != "lun",
        "ScaleIOVolumeSource" => *field != "secretRef",
        "PreferredSchedulingTerm" => *field != "preference",
        "SleepAction" | "LabelSelectorRequirement" => false,
        "TypedLocalObjectReference" | "TypedObjectReference" => false,
        _ => true,
    });
    // And they call these optional, but the server wants them.
    object.required.extend(match object.name {
        "ConfigMapEnvSource" | "ConfigMapKeySelector" | "ConfigMapVolumeSource" => &["name"][..],
        "SecretEnvSource" | "SecretKeySelector" => &["name"],
        "ConfigMapProjection" | "SecretProjection" | "PodDNSConfigOption" => &["name"],
        "SecretVolumeSource" => &["secretName"],
        "Container" => &["image"],
        "ExecAction" => &["command"],
        "EphemeralVolumeSource" => &["volumeClaimTemplate"],
        "ImageVolumeSource" => &["reference"],
        "ScaleIOVolumeSource" | "StorageOSVolumeSource" => &["volumeName"],
        "PodCertificateProjection" => &["keyType", "signerName"],
        "ContainerRestartRule" => &["action", "exitCodes"],
        "ContainerRestartRuleOnExitCodes" => &["operator"],
        "PodSchedulingGroup" => &["podGroupName"],
        _ => &[],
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
