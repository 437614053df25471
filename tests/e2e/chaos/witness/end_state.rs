//! What must hold when stskit says that it is done.

use serde_json::Value;

use super::{PODS, PVCS, Replay, SETS, is_touched_by_stskit, items, ordinal, set_of, uid};
use crate::chaos::scenario::Change;
use crate::rig::watch::name;
use crate::rig::{is_stopping, replaced};

impl Replay<'_> {
    /// A part of the end state that does not hold now.
    pub(super) fn unmet(&self) -> Option<String> {
        let set = self.world[SETS].get("db");
        let is_marked = |object: &&Value| {
            let metadata = &object["metadata"];
            metadata["annotations"].to_string().contains("stskit")
                || items(&metadata["ownerReferences"])
                    .any(|owner| owner["kind"] != "StatefulSet" && owner["kind"] != "Pod")
        };
        if let Some(marked) =
            self.world[PODS].values().chain(self.world[PVCS].values()).find(is_marked)
        {
            return Some(format!("{} has a guard or a record", name(marked)));
        }
        match set {
            None if self.wanted.is_null() => {
                let is_ordered = self.scenario.change != Change::DeleteOrphan
                    && !self.specs.has_deployer_created;
                self.world[PODS]
                    .values()
                    .find(|pod| is_ordered && !is_stopping(pod))
                    .map(|pod| format!("{} runs", name(pod)))
            }
            Some(set) if !self.wanted.is_null() && !is_stopping(set) => self.unmet_in(set),
            _ => Some(format!("the StatefulSet's presence is {}", set.is_some())),
        }
    }

    fn unmet_in(&self, set: &Value) -> Option<String> {
        let mut spec = self.wanted["spec"].clone();
        // Whether a scale or the manifest decides the count is judged at the handover.
        if !self.deeds.scales.is_empty() {
            spec["replicas"] = set["spec"]["replicas"].clone();
        }
        if !contains(&set["spec"], &spec) || is_touched_by_stskit(set) {
            return Some(format!("the StatefulSet or its managers are not as wanted: {set}"));
        }
        let is_wanted = |object: &&Value| {
            !is_stopping(object) && self.specs.stored().contains(&ordinal(object))
        };
        let claims = Vec::from_iter(items(&spec["volumeClaimTemplates"]));
        let is_migrated = |pod: &Value| {
            let is_held = ordinal(pod) < self.scenario.partition();
            set_of(pod) == Some(uid(set))
                && !(self.scenario.change == Change::RollAll && self.first_pods.contains(uid(pod)))
                && match is_made_from(pod, &self.wanted) {
                    true => !is_held || self.specs.has_deployer_created,
                    false => {
                        is_held
                            && is_made_from(
                                pod,
                                &replaced(&self.wanted, "postgres:17", "postgres:16"),
                            )
                    }
                }
        };
        let is_grown = |pvc: &Value| {
            let claim = claims.iter().find(|claim| name(pvc).starts_with(name(claim)));
            let size = claim.map(|claim| &claim["spec"]["resources"]["requests"]["storage"]);
            let capacity = pvc["status"]["capacity"].get("storage");
            size.is_none_or(|size| {
                let request = &pvc["spec"]["resources"]["requests"]["storage"];
                (request == size || self.deeds.is_reverted())
                    && capacity.is_none_or(|it| it == request)
            })
        };
        let pod = self.world[PODS].values().filter(is_wanted).find(|pod| !is_migrated(pod));
        let pvc = self.world[PVCS].values().filter(is_wanted).find(|pvc| !is_grown(pvc));
        pod.or(pvc).map(|object| format!("{} is not as wanted", name(object)))
    }
}

pub fn is_made_from(pod: &Value, manifest: &Value) -> bool {
    let (spec, template) = (&manifest["spec"], &manifest["spec"]["template"]);
    contains(&pod["metadata"]["labels"], &template["metadata"]["labels"])
        && pod["spec"]["subdomain"] == spec["serviceName"]
        && items(&pod["spec"]["volumes"]).count() == items(&spec["volumeClaimTemplates"]).count()
        && pod["spec"]["containers"][0]["image"] == template["spec"]["containers"][0]["image"]
}

/// Whether `whole` is `part` with defaults filled in.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(part)) => part.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}
