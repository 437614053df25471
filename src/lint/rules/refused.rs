//! What the API server refuses in the StatefulSet's own fields and its claims.

use crate::data::Severity::Error;
use crate::k8s::ApplyMode;
use crate::k8s::validate::{self, Topic};
use crate::lint::rule::{Issue, Rule, Scope, Subject, unfixable};

pub(super) fn report(topic: Topic, subject: &Subject<'_, '_>) -> Vec<Issue> {
    let is_whole = Scope::WholeObjects.covers(subject.form);
    let found = subject
        .review
        .found
        .iter()
        .filter(|found| found.topic == topic && (is_whole || !found.needs_whole));
    unfixable(found.map(|found| found.fault.clone()))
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

pub const INVALID_METADATA: Rule = Rule {
    id: "invalid-metadata",
    severity: Error,
    summary: "A finalizer, an owner, or a pod annotation that the server reads is malformed.",
    explanation: "An AppArmor annotation that names a container which was renamed causes this.",
    scope: Scope::AlsoPatches,
    check: |subject| report(Topic::Metadata, subject),
};

pub const INVALID_SELECTOR: Rule = Rule {
    id: "invalid-selector",
    severity: Error,
    summary: "The selector is missing, empty or malformed.",
    explanation: "A StatefulSet needs a selector with at least one requirement.",
    scope: Scope::AlsoPatches,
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
    scope: Scope::AlsoPatches,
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

pub const REPEATED_KEY: Rule = Rule {
    id: "repeated-key",
    severity: Error,
    summary: "Under server-side apply, a list holds an env name, a port or another key twice.",
    explanation: "Client-side apply lets it through. Server-side apply refuses the object.",
    scope: Scope::AppliedObjects,
    check: |subject| match subject.apply_mode {
        ApplyMode::Client => Vec::new(),
        ApplyMode::Server => unfixable(validate::repeated_keys(&subject.set)),
    },
};
