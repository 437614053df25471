//! What a change to the manifest of a PVC does to the StatefulSet that uses it.

use super::side::Entry;
use crate::data::Value;
use crate::finding::Failure;
use crate::k8s::{Claim, Server, StatefulSet, deployers};
use crate::plan::Plan;
use crate::plan::Risk;
use crate::plan::Verdict;

/// Adds the change from `old` to `new` to the plan of a StatefulSet that has the PVC.
pub(super) fn revise(
    plan: &mut Plan,
    old: Entry<'_>,
    new: Option<Entry<'_>>,
    server: &Server,
) -> Result<(), Failure> {
    let (name, before) = (old.id().name, old.manifest()?);
    let Some(new) = new else {
        if old.is_deleted() {
            plan.risks.push(Risk::PvcRemoved.because(format!(
                "The manifest of its PVC `{name}` is removed, so a prune deletes that PVC with its data. \
                 Keep the manifest, or first tell the deployer to keep the PVC."
            )));
        }
        return Ok(());
    };
    let after = new.manifest()?;
    let [was, is] = [&before, &after].map(|pvc| stored(pvc, server));
    let (was, is) = (Claim(&was), Claim(&is));
    let mut refusals = Vec::new();
    match (was.size(), is.size()) {
        (Some(from), Some(to)) if to < from => refusals.push(Risk::ClaimShrinks.because(format!(
            "A PVC cannot shrink, and `{name}` goes from {from} to {to}. Keep the old size."
        ))),
        (Some(from), Some(to)) if to > from => {
            plan.notes.push(format!("Its PVC `{name}` grows from {from} to {to}, if its class allows that.").into());
            plan.verdict = plan.verdict.max(Verdict::Update);
        }
        (Some(_), Some(_)) => {}
        _ if was.written_size() == is.written_size() => {}
        _ => refusals.push(Risk::ClaimCannotChange.because(format!(
            "The sizes of its PVC `{name}` cannot be compared. Plan with the placeholders filled in."
        ))),
    }
    let (old_terms, new_terms) = (was.terms(), is.terms());
    for ((what, from), (_, to)) in old_terms.named().zip(new_terms.named()) {
        // The cluster fills these in, and the manifest may only be catching up.
        if from != to && from.is_null() && matches!(what, "storage class" | "volume") {
            plan.risks.push(Risk::ValueAssumed.because(format!(
                "Its PVC `{name}` now states its {what}. The apply is refused unless the cluster has given it {to}."
            )));
        } else if from != to {
            refusals.push(Risk::ClaimCannotChange.because(format!(
                "A PVC cannot change its {what}, and `{name}` does. Keep the old value, or make a second PVC \
                 and move the data to it."
            )));
        }
    }
    if refusals.is_empty() {
        return Ok(());
    }
    plan.applies = false;
    plan.risks.extend(refusals);
    let by_root = new.root().and_then(|root| root.policy.force).map(|force| force.setting);
    if let Some(setting) =
        by_root.or(deployers::forces(&after).first().map(|force| force.annotation))
    {
        plan.risks.push(Risk::ForceDestroys.because(format!(
            "Because of `{setting}`, its deployer may replace the PVC `{name}`, which destroys its data."
        )));
    }
    Ok(())
}

/// With the defaults, which are those of a claim template.
fn stored(pvc: &Value, server: &Server) -> Value {
    let set =
        StatefulSet::stored(&Value::nested("spec.volumeClaimTemplates", vec![pvc.clone()]), server);
    set.claims().first().cloned().unwrap_or_default()
}
