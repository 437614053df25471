//! The governing Service. An absent one is no finding, as a run may see only some files.

use crate::data::Severity::Warning;
use crate::data::{Fault, FieldPath};
use crate::k8s::{Selector, is_placeholder};
use crate::lint::rule::{Issue, Rule, Scope, Subject, unfixable};

fn issue(subject: &Subject<'_>, problem: &str, help: &str) -> Vec<Issue> {
    let name = subject.set.spec()["serviceName"].text();
    let message = format!(
        "the Service `{name}` {problem}, so the pods cannot count on DNS names of their own"
    );
    unfixable([Fault::new(&FieldPath::of("spec.serviceName"), message).help(help)])
}

pub const SERVICE_NOT_HEADLESS: Rule = Rule {
    id: "service-not-headless",
    severity: Warning,
    summary: "The Service that `serviceName` names is not headless.",
    explanation: "Kubernetes promises a DNS name for each pod only under a Service with \
        `clusterIP: None`.",
    scope: Scope::WholeObjects,
    check: |subject| {
        let Some(spec) = subject.service.as_ref().map(|service| &service["spec"]) else {
            return Vec::new();
        };
        let mut addresses = spec["clusterIPs"].items().iter().chain([&spec["clusterIP"]]);
        if addresses.any(|address| *address == "None" || is_placeholder(address)) {
            return Vec::new();
        }
        issue(subject, "is not headless", "set `clusterIP: None` on it, or name a headless one")
    },
};

pub const SERVICE_MISSES_PODS: Rule = Rule {
    id: "service-misses-pods",
    severity: Warning,
    summary: "The Service that `serviceName` names does not select the pods.",
    explanation: "Its selector may use any pod label, also one outside the StatefulSet's selector.",
    scope: Scope::WholeObjects,
    check: |subject| {
        const SET_BY_CONTROLLER: [&str; 3] = [
            "statefulset.kubernetes.io/pod-name",
            "apps.kubernetes.io/pod-index",
            "controller-revision-hash",
        ];
        let Some(service) = &subject.service else { return Vec::new() };
        let (wanted, labels) = (&service["spec"]["selector"], subject.set.pod_labels());
        let unmet = Selector::of_labels(wanted).unmet(labels);
        let is_open = |key: &str| {
            SET_BY_CONTROLLER.contains(&key)
                || is_placeholder(&wanted[key])
                || is_placeholder(&labels[key])
        };
        let help = "make its selector match the pod labels";
        if !wanted.has_children() && !is_placeholder(wanted) {
            issue(subject, "has no selector", help)
        } else if unmet.keys().all(is_open) {
            Vec::new()
        } else {
            issue(subject, &format!("selects `{unmet}`, which the pods lack"), help)
        }
    },
};
