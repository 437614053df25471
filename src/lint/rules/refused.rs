//! What the API server refuses, and what it accepts but can never run.

use crate::data::Severity::Error;
use crate::k8s::ApplyMode;
use crate::k8s::validate::{self, Topic};
use crate::lint::rule::{Issue, Rule, Scope, Subject, unfixable};

fn report(topic: Topic, subject: &Subject<'_>) -> Vec<Issue> {
    unfixable(topic.faults(&subject.set, subject.server))
}

pub const INVALID_NAME: Rule = Rule {
    id: "invalid-name",
    severity: Error,
    summary: "The name, the namespace or `serviceName` is not a DNS label.",
    explanation: "They become part of each pod's host name. Older servers accept some of these and \
        then create no pods.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::Name, subject),
};

pub const NAME_TOO_LONG: Rule = Rule {
    id: "name-too-long",
    severity: Error,
    summary: "The name is longer than 52 characters.",
    explanation: "The server accepts it, but no pod can be created: each gets a label of the name \
        and a hash, and a label holds 63 characters. Mind the prefixes that kustomize or Helm add.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::NameLength, subject),
};

pub const INVALID_LABEL: Rule = Rule {
    id: "invalid-label",
    severity: Error,
    summary: "A label, an annotation key or a node selector is malformed.",
    explanation: "The server refuses it on the object and the pod template. On a claim template it \
        is accepted, and the PVC can then not be created.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Label, subject),
};

pub const INVALID_SELECTOR: Rule = Rule {
    id: "invalid-selector",
    severity: Error,
    summary: "The selector is missing, empty or malformed.",
    explanation: "A StatefulSet needs a selector with at least one requirement.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::Selector, subject),
};

pub const SELECTOR_MISMATCH: Rule = Rule {
    id: "selector-mismatch",
    severity: Error,
    summary: "The selector does not match the pod labels.",
    explanation: "Change the pod labels: the selector of an existing StatefulSet is immutable.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::SelectorMatch, subject),
};

pub const NEGATIVE_COUNT: Rule = Rule {
    id: "negative-count",
    severity: Error,
    summary: "`replicas`, `minReadySeconds` or `ordinals.start` is negative.",
    explanation: "The server refuses it. Use 0 or more.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Count, subject),
};

pub const INVALID_CLAIM: Rule = Rule {
    id: "invalid-claim",
    severity: Error,
    summary: "A claim template has no size or access mode, or a malformed class, source or selector.",
    explanation: "Servers refuse it from 1.34. Older ones accept it and then cannot create the \
        PVCs, and the claim can no longer be corrected by an apply.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::Claim, subject),
};

pub const DUPLICATE_CLAIM: Rule = Rule {
    id: "duplicate-claim",
    severity: Error,
    summary: "Two claim templates have the same name.",
    explanation: "The server accepts it, but a pod can have only one volume of that name. Remove or \
        rename one.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::DuplicateClaim, subject),
};

pub const MISSING_FIELD: Rule = Rule {
    id: "missing-field",
    severity: Error,
    summary: "The pod has no containers, a container has no image, or another required field is absent.",
    explanation: "A patch with a mistyped container name causes this: it adds a container with no \
        image.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::RequiredField, subject),
};

pub const INVALID_CONTAINER_NAME: Rule = Rule {
    id: "invalid-container-name",
    severity: Error,
    summary: "A container's name is not a DNS label, or is used twice.",
    explanation: "Containers and init containers share one set of names.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::ContainerName, subject),
};

pub const INVALID_VOLUME_NAME: Rule = Rule {
    id: "invalid-volume-name",
    severity: Error,
    summary: "The name of a volume or a claim is not a DNS label, or two volumes share one.",
    explanation: "Each claim template becomes a volume of the same name in every pod.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::VolumeName, subject),
};

pub const INVALID_MOUNT: Rule = Rule {
    id: "invalid-mount",
    severity: Error,
    summary: "A mount names no volume or claim, repeats a path, or leaves its volume.",
    explanation: "A kustomize patch to one claim template causes this: it replaces the whole list, \
        and the mounts of the other claims are left behind.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::Mount, subject),
};

pub const INVALID_PORT: Rule = Rule {
    id: "invalid-port",
    severity: Error,
    summary: "A port's number is out of range, or its name is malformed or used twice.",
    explanation: "A port name has at most 15 characters. In a probe, a quoted number is read as a \
        name.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::Port, subject),
};

pub const CONFLICTING_ALTERNATIVES: Rule = Rule {
    id: "conflicting-alternatives",
    severity: Error,
    summary: "A volume, probe, hook or env entry has two sources, or lacks one.",
    explanation: "A patch that gives a probe another handler causes this, as the old one stays. \
        stskit's overrides clear it.",
    scope: Scope::WholeObjects,
    check: |subject| report(Topic::Alternatives, subject),
};

pub const INVALID_RESOURCES: Rule = Rule {
    id: "invalid-resources",
    severity: Error,
    summary: "A container's request is negative or above its limit.",
    explanation: "An override that raises a request and not the limit causes this.",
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

pub const REPEATED_KEY: Rule = Rule {
    id: "repeated-key",
    severity: Error,
    summary: "Under server-side apply, a list holds an env name, a port or another key twice.",
    explanation: "Client-side apply lets it through. Server-side apply refuses the object.",
    scope: Scope::WholeObjects,
    check: |subject| match subject.apply_mode {
        ApplyMode::Client => Vec::new(),
        ApplyMode::Server => unfixable(validate::repeated_keys(&subject.set)),
    },
};
