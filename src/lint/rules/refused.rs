//! What the API server refuses, and what it accepts but can never run.

use foldhash::HashSet;

use crate::data::Severity::Error;
use crate::data::{Fault, FieldPath};
use crate::k8s::validate::{self, claims, judged, metadata, pod, spec};
use crate::k8s::{ApplyMode, claim_name};
use crate::lint::rule::{Rule, Scope, unfixable};

pub const INVALID_NAME: Rule = Rule {
    id: "invalid-name",
    severity: Error,
    summary: "The name, the namespace or `serviceName` is not a DNS label.",
    explanation: "They become part of each pod's host name. Older servers accept some of these and \
        then create no pods.",
    scope: Scope::WholeObjects,
    check: |subject| {
        unfixable([metadata::name(&subject.set), spec::service_name(&subject.set)].concat())
    },
};

pub const NAME_TOO_LONG: Rule = Rule {
    id: "name-too-long",
    severity: Error,
    summary: "The name is longer than 52 characters.",
    explanation: "The server accepts it, but no pod can be created: each gets a label of the name \
        and a hash, and a label holds 63 characters. Mind the prefixes that kustomize or Helm add.",
    scope: Scope::WholeObjects,
    check: |subject| {
        let length = judged(&subject.set["metadata"]["name"]).map_or(0, str::len);
        unfixable((53..=63).contains(&length).then(|| {
            let message = format!("the name has {length} characters, so no pod can be created");
            Fault::new(&FieldPath::of("metadata.name"), message).help("shorten it to 52")
        }))
    },
};

pub const INVALID_LABEL: Rule = Rule {
    id: "invalid-label",
    severity: Error,
    summary: "A label, an annotation key or a node selector is malformed.",
    explanation: "The server refuses it on the object and the pod template. On a claim template it \
        is accepted, and the PVC can then not be created.",
    scope: Scope::AlsoPatches,
    check: |subject| {
        unfixable([metadata::labels(&subject.set), pod::node_selector(&subject.set)].concat())
    },
};

pub const INVALID_SELECTOR: Rule = Rule {
    id: "invalid-selector",
    severity: Error,
    summary: "The selector is missing, empty or malformed.",
    explanation: "A StatefulSet needs a selector with at least one requirement.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(spec::selector(&subject.set)),
};

pub const SELECTOR_MISMATCH: Rule = Rule {
    id: "selector-mismatch",
    severity: Error,
    summary: "The selector does not match the pod labels.",
    explanation: "Change the pod labels: the selector of an existing StatefulSet is immutable.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(spec::selects_pods(&subject.set)),
};

pub const NEGATIVE_COUNT: Rule = Rule {
    id: "negative-count",
    severity: Error,
    summary: "`replicas`, `minReadySeconds` or `ordinals.start` is negative.",
    explanation: "The server refuses it. Use 0 or more.",
    scope: Scope::AlsoPatches,
    check: |subject| unfixable(spec::counts(&subject.set)),
};

pub const INVALID_CLAIM: Rule = Rule {
    id: "invalid-claim",
    severity: Error,
    summary: "A claim template has no size or access mode, or a malformed class, source or selector.",
    explanation: "Servers refuse it from 1.34. Older ones accept it and then cannot create the \
        PVCs, and the claim can no longer be corrected by an apply.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(claims::specs(&subject.set)),
};

pub const DUPLICATE_CLAIM: Rule = Rule {
    id: "duplicate-claim",
    severity: Error,
    summary: "Two claim templates have the same name.",
    explanation: "The server accepts it, but a pod can have only one volume of that name. Remove or \
        rename one.",
    scope: Scope::AlsoPatches,
    check: |subject| {
        let mut seen = HashSet::default();
        let claims = subject.set.placed_claims().map(|(path, claim)| (path, claim_name(claim)));
        unfixable(claims.filter(|(_, name)| !name.is_empty() && !seen.insert(*name)).map(
            |(path, name)| {
                Fault::new(
                    &path.keys("metadata.name"),
                    format!("the claim `{name}` is defined twice"),
                )
                .help("remove or rename one")
            },
        ))
    },
};

pub const MISSING_FIELD: Rule = Rule {
    id: "missing-field",
    severity: Error,
    summary: "The pod has no containers, a container has no image, or another required field is absent.",
    explanation: "A patch with a mistyped container name causes this: it adds a container with no \
        image.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(pod::required(&subject.set)),
};

pub const INVALID_CONTAINER_NAME: Rule = Rule {
    id: "invalid-container-name",
    severity: Error,
    summary: "A container's name is not a DNS label, or is used twice.",
    explanation: "Containers and init containers share one set of names.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(pod::container_names(&subject.set)),
};

pub const INVALID_VOLUME_NAME: Rule = Rule {
    id: "invalid-volume-name",
    severity: Error,
    summary: "The name of a volume or a claim is not a DNS label, or two volumes share one.",
    explanation: "Each claim template becomes a volume of the same name in every pod.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(pod::volumes(&subject.set)),
};

pub const INVALID_MOUNT: Rule = Rule {
    id: "invalid-mount",
    severity: Error,
    summary: "A mount names no volume or claim, repeats a path, or leaves its volume.",
    explanation: "A kustomize patch to one claim template causes this: it replaces the whole list, \
        and the mounts of the other claims are left behind.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(pod::mounts(&subject.set)),
};

pub const INVALID_PORT: Rule = Rule {
    id: "invalid-port",
    severity: Error,
    summary: "A port's number is out of range, or its name is malformed or used twice.",
    explanation: "A port name has at most 15 characters. In a probe, a quoted number is read as a \
        name.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(pod::ports(&subject.set)),
};

pub const CONFLICTING_ALTERNATIVES: Rule = Rule {
    id: "conflicting-alternatives",
    severity: Error,
    summary: "A volume, probe, hook or env entry has two sources, or lacks one.",
    explanation: "A patch that gives a probe another handler causes this, as the old one stays. \
        stskit's overrides clear it.",
    scope: Scope::WholeObjects,
    check: |subject| unfixable(pod::alternatives(&subject.set)),
};

pub const INVALID_RESOURCES: Rule = Rule {
    id: "invalid-resources",
    severity: Error,
    summary: "A container's request is negative or above its limit.",
    explanation: "An override that raises a request and not the limit causes this.",
    scope: Scope::AlsoPatches,
    check: |subject| unfixable(pod::resources(&subject.set)),
};

pub const POD_LIFETIME: Rule = Rule {
    id: "pod-lifetime",
    severity: Error,
    summary: "The pod has `activeDeadlineSeconds`, or a `restartPolicy` other than Always.",
    explanation: "A StatefulSet's pods run until they are deleted. For work that ends, use a Job.",
    scope: Scope::AlsoPatches,
    check: |subject| unfixable(pod::lifetime(&subject.set)),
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
