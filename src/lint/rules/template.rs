//! What the API server refuses in the pod template.

use super::refused::report;
use crate::data::Severity::Error;
use crate::k8s::validate::Topic;
use crate::lint::rule::{Rule, Scope};

pub const MISSING_FIELD: Rule = Rule {
    id: "missing-field",
    severity: Error,
    summary: "The pod has no containers, a container has no image, or another required field is absent.",
    explanation: "A patch with a mistyped container name causes this: it adds a container with no \
        image.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::RequiredField, subject),
};

pub const INVALID_CONTAINER_NAME: Rule = Rule {
    id: "invalid-container-name",
    severity: Error,
    summary: "A container's name is not a DNS label, or is used twice.",
    explanation: "Containers and init containers share one set of names.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::ContainerName, subject),
};

pub const INVALID_VOLUME_NAME: Rule = Rule {
    id: "invalid-volume-name",
    severity: Error,
    summary: "The name of a volume or a claim is not a DNS label, or two volumes share one.",
    explanation: "Each claim template becomes a volume of the same name in every pod.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::VolumeName, subject),
};

pub const INVALID_MOUNT: Rule = Rule {
    id: "invalid-mount",
    severity: Error,
    summary: "A mount names no volume or claim, repeats a path, or leaves its volume.",
    explanation: "A kustomize patch to one claim template causes this: it replaces the whole list, \
        and the mounts of the other claims are left behind.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Mount, subject),
};

pub const INVALID_PORT: Rule = Rule {
    id: "invalid-port",
    severity: Error,
    summary: "A port's number is out of range, or its name is malformed or used twice.",
    explanation: "A port name has at most 15 characters. In a probe, a quoted number is read as a \
        name. With `hostNetwork`, no two containers may list the same port.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Port, subject),
};

pub const CONFLICTING_ALTERNATIVES: Rule = Rule {
    id: "conflicting-alternatives",
    severity: Error,
    summary: "A volume, probe, hook or env entry has two sources, or lacks one.",
    explanation: "A patch that gives a probe another handler causes this, as the old one stays. \
        stskit's overrides clear it.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Alternatives, subject),
};

pub const INVALID_RESOURCES: Rule = Rule {
    id: "invalid-resources",
    severity: Error,
    summary: "A request or limit is negative, above what holds it, or for an unknown resource.",
    explanation: "An override that raises a request and not the limit causes this. GPUs and huge \
        pages need a limit, which any request must equal.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Resources, subject),
};

pub const POD_LIFETIME: Rule = Rule {
    id: "pod-lifetime",
    severity: Error,
    summary: "The pod has `activeDeadlineSeconds`, or a `restartPolicy` other than Always.",
    explanation: "A StatefulSet's pods run until they are deleted. For work that ends, use a Job.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Lifetime, subject),
};

pub const INVALID_VOLUME: Rule = Rule {
    id: "invalid-volume",
    severity: Error,
    summary: "A volume's source has a malformed path, mode, name or option.",
    explanation: "The commonest is `defaultMode: 644`, which is decimal and out of range. Write `0644`.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Volume, subject),
};

pub const INVALID_ENV: Rule = Rule {
    id: "invalid-env",
    severity: Error,
    summary: "An env name, a key, or a field of the downward API is malformed.",
    explanation: "A variable can show one label, as `metadata.labels['app']`, and only a volume can \
        show them all.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Env, subject),
};

pub const INVALID_PROBE: Rule = Rule {
    id: "invalid-probe",
    severity: Error,
    summary: "A probe or a hook has a timing, a threshold or a header that is refused.",
    explanation: "Only a readiness probe may ask for several successes, and a sleep must fit into the \
        pod's grace period.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Probe, subject),
};

pub const INVALID_SIDECAR: Rule = Rule {
    id: "invalid-sidecar",
    severity: Error,
    summary: "An init container has a probe or a hook, or a container's restart policy is refused.",
    explanation: "Only a sidecar, which is an init container with `restartPolicy: Always`, runs long \
        enough for those.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Sidecar, subject),
};

pub const INVALID_SECURITY_CONTEXT: Rule = Rule {
    id: "invalid-security-context",
    severity: Error,
    summary: "A security context has a value out of range, or settings that exclude each other.",
    explanation: "A patch that sets `privileged` over `allowPrivilegeEscalation: false` causes this. \
        So does a Linux setting in a pod for Windows.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Security, subject),
};

pub const INVALID_SCHEDULING: Rule = Rule {
    id: "invalid-scheduling",
    severity: Error,
    summary: "An affinity, a toleration, a spread constraint or a scheduling gate is malformed.",
    explanation: "A weight is 1 to 100, `In` needs values, and `Exists` takes none.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Scheduling, subject),
};

pub const INVALID_DNS: Rule = Rule {
    id: "invalid-dns",
    severity: Error,
    summary: "A name server, a search path or a host alias is malformed, or there are too many.",
    explanation: "`dnsPolicy: None` needs a name server, and a pod has at most three.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Dns, subject),
};

pub const INVALID_POD: Rule = Rule {
    id: "invalid-pod",
    severity: Error,
    summary: "The pod names a ServiceAccount, a class or a gate wrongly, or has what no new pod can.",
    explanation: "A pod cannot be created with ephemeral containers, with white space around an \
        image, or with an `overhead` and no RuntimeClass.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Pod, subject),
};
