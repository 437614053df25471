//! Annotations that accept a verdict or a risk, so that a deliberate change can be merged.

use super::Plan;
use crate::data::{Value, did_you_mean};

const PREFIX: &str = "acknowledge.stskit.dev/";

/// One that `old` has too, word for word, was for an earlier change and does not count.
pub(super) fn apply(plan: &mut Plan, old: &Value, new: &Value, given: &[String]) {
    let open = plan.objections();
    let mut accepted: Vec<(&str, String)> =
        given.iter().map(|id| (id.as_str(), "by --acknowledge".into())).collect();
    for (key, reason) in new["metadata"]["annotations"].entries() {
        let Some(id) = key.strip_prefix(PREFIX) else { continue };
        let is_stale = old["metadata"]["annotations"][key] == *reason;
        let problem = match (open.contains(&id), is_stale) {
            (true, true) => Some("it was there before this change; give it a new reason".into()),
            (true, false) if reason.text().trim().is_empty() => {
                Some("its value must give a reason".into())
            }
            (false, false) => did_you_mean(id, open.iter().copied()),
            _ => None,
        };
        match problem {
            Some(problem) => {
                plan.notes.push(format!("The annotation {key} does not count: {problem}"))
            }
            None if !is_stale => accepted.push((id, reason.text().into())),
            None => {}
        }
    }
    for (id, reason) in accepted {
        if id == plan.verdict.name() {
            plan.acknowledged = Some(reason.clone());
        }
        for risk in plan.risks.iter_mut().filter(|risk| risk.id == id) {
            risk.acknowledged = Some(reason.clone());
        }
    }
}
