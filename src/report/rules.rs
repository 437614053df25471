//! The rules, for `stskit rules` and for the generated reference.

use crate::lint::{RULES, Rule};

pub fn list() -> String {
    let width = RULES.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
    let line =
        |rule: &Rule| format!("{:width$}  {:7}  {}\n", rule.id, rule.severity.name(), rule.summary);
    RULES.iter().map(line).collect()
}

pub fn explain(rule: &Rule) -> String {
    let Rule { id, severity, summary, explanation, .. } = rule;
    format!("{id} ({})\n\n{summary} {explanation}\n", severity.name())
}
