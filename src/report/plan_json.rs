//! Plans as JSON.

use super::namespace;
use crate::data::{Change, Value, object};
use crate::plan::{Concern, Instruction, Plan};

/// Written plan by plan, so that a large one is never held twice.
pub fn json(plans: &[Plan]) -> String {
    let entries: Vec<String> =
        plans.iter().map(|one| format!("\n{:#}", plan(one)).replace('\n', "\n    ")).collect();
    format!("{{\n  \"statefulSets\": [{}\n  ]\n}}\n", entries.join(","))
}

fn optional(text: &Option<String>) -> Value {
    text.clone().map_or(Value::Null, Value::from)
}

pub fn plan(plan: &Plan) -> Value {
    let change = |(Change { path, old, new }, immutable): &(Change, bool)| {
        object! {
            "path" => format!("{path:#}"),
            "old" => old.clone().unwrap_or_default(),
            "new" => new.clone().unwrap_or_default(),
            "immutable" => *immutable,
        }
    };
    let risk = |it: &Concern| {
        object! {
            "id" => it.risk.id(),
            "severity" => it.risk.severity().name(),
            "message" => it.message.as_str(),
            "acknowledged" => optional(&it.acknowledged),
        }
    };
    let step = |step: &Instruction| {
        object! { "description" => step.description.as_str(), "command" => Value::from_iter(step.command.argv()) }
    };
    object! {
        "namespace" => namespace(&plan.id),
        "name" => plan.id.name.clone(),
        "file" => plan.file.clone(),
        "verdict" => plan.verdict.name(),
        "applies" => plan.applies,
        "acknowledged" => optional(&plan.acknowledged),
        "changes" => plan.changes.iter().map(change).collect::<Value>(),
        "waves" => plan.waves.iter().map(|wave| Value::from_iter(wave.iter().copied())).collect::<Value>(),
        "risks" => plan.risks.iter().map(risk).collect::<Value>(),
        "notes" => plan.notes.iter().map(String::as_str).collect::<Value>(),
        "steps" => plan.steps.iter().map(step).collect::<Value>(),
    }
}
