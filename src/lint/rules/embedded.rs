//! StatefulSets within other resources: stskit's configs, and the RabbitMQ operator's override.

use crate::data::Severity::{Error, Warning};
use crate::lint::rule::{Form, Issue, Rule, Scope, unfixable};

pub const INVALID_CONFIG: Rule = Rule {
    id: "invalid-config",
    severity: Error,
    summary: "stskit would refuse one of its own configs.",
    explanation: "It has an unknown key, a wrong type or a contradiction. What is likely a slip, such \
        as `volumeClaimTemplates: []`, is a warning. Whether a target matches shows only in a build.",
    scope: Scope::AlsoPatches,
    check: |_| Vec::new(),
};

pub const RABBITMQ_OVERRIDE: Rule = Rule {
    id: "rabbitmq-override",
    severity: Error,
    summary: "The RabbitMQ operator cannot use this `spec.override.statefulSet`.",
    explanation: "Its claims replace the operator's own, so they need one named `persistence`. It also \
        takes only some fields of a StatefulSet. What it ignores, or refuses only from 2.22, is a warning.",
    scope: Scope::WholeObjects,
    check: |subject| {
        let Form::Operated(holder, cluster) = subject.form else { return Vec::new() };
        let warning = |fault| Issue { severity: Some(Warning), ..Issue::new(fault, None) };
        let mut issues = unfixable((holder.faults)(cluster));
        issues.extend((holder.warnings)(cluster).into_iter().map(warning));
        issues
    },
};
