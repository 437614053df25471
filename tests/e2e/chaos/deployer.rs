//! Applies the commits of a controller's trial, and notes those that the server takes.

use serde_json::Value;

use super::Trial;
use super::deeds::Commit;
use super::scenario::Prelude;
use super::twists::Edit;
use crate::harness::patched;
use crate::rig::single_claim;

/// A commit that is yet to be applied.
#[derive(Clone)]
pub struct Draft {
    manifest: Value,
    is_revert: bool,
    restarts: Vec<u64>,
}

pub enum Outcome {
    Admitted,
    Denied(String),
    /// It may pass later, as when the webhook is back.
    Failed(String),
}

pub struct Deployer<'a> {
    trial: &'a Trial,
    /// The process that answers the API server's calls to the webhook, if one does.
    webhook: &'a dyn Fn() -> Option<u32>,
    /// What the plans of the first commit and of a later removal of a claim have announced.
    restarts: Vec<u64>,
    restarts_of_removal: Vec<u64>,
    pub commits: Vec<Commit>,
}

impl<'a> Deployer<'a> {
    /// The plans are made now, as for pull requests that are open at the same time.
    pub fn new(trial: &'a Trial, webhook: &'a dyn Fn() -> Option<u32>) -> Self {
        let (scenario, new) = (&trial.scenario, trial.scenario.new_manifest());
        let [mut restarts, mut restarts_of_removal] = Default::default();
        if !new.is_null() && !scenario.is_roll() {
            restarts = planned_restarts(trial, &new);
        }
        if scenario.has_spare_claim {
            restarts_of_removal = planned_restarts(trial, &single_claim(&new));
        }
        Self { trial, webhook, restarts, restarts_of_removal, commits: Vec::new() }
    }

    pub fn prelude(&self) -> Draft {
        Draft { manifest: self.trial.scenario.old(), is_revert: false, restarts: Vec::new() }
    }

    pub fn first(&self) -> Draft {
        let manifest = self.trial.scenario.new_manifest();
        Draft { manifest, is_revert: false, restarts: self.restarts.clone() }
    }

    /// With no edits, it repeats the last commit.
    pub fn next(&self, edits: &[Edit]) -> Draft {
        let scenario = &self.trial.scenario;
        let last = self.commits.last().map_or(scenario.new_manifest(), |it| it.manifest.clone());
        let removes = edits.contains(&Edit::RemoveClaim);
        Draft {
            manifest: edits.iter().fold(last, |manifest, edit| edit.apply_to(&manifest, scenario)),
            is_revert: edits.contains(&Edit::Revert),
            restarts: if removes { self.restarts_of_removal.clone() } else { Vec::new() },
        }
    }

    pub fn apply(&mut self, draft: &Draft) -> Outcome {
        let Trial { scenario, namespace, .. } = self.trial;
        let forces =
            (scenario.has_deployer || scenario.has_series) && !scenario.apply_flag.is_empty();
        let force = if forces { "--force-conflicts" } else { "" };
        namespace.write("commit.yaml", draft.manifest.to_string());
        let (before, sent) = ((self.webhook)(), namespace.revision());
        let ran = namespace.run(&format!(
            "kubectl apply {} {force} --validate=false -f commit.yaml",
            scenario.apply_flag
        ));
        if ran.code != 0 {
            let is_denied = ran.stderr.contains("denied the request")
                && !ran.stderr.to_lowercase().contains("apply again");
            return if is_denied {
                Outcome::Denied(ran.stderr)
            } else {
                Outcome::Failed(ran.stderr)
            };
        }
        let Draft { manifest, is_revert, restarts } = draft.clone();
        let landed = namespace.revision();
        let is_heard = ran.stderr.contains("Warning: stskit")
            || (before.is_some() && before == (self.webhook)());
        self.commits.push(Commit { manifest, sent, landed, is_heard, is_revert, restarts });
        Outcome::Admitted
    }

    pub fn is_heard(&self) -> bool {
        self.commits.last().is_none_or(|commit| commit.is_heard)
    }
}

fn planned_restarts(Trial { scenario, namespace, .. }: &Trial, manifest: &Value) -> Vec<u64> {
    // The policy is a commit of its own, and is yet to come.
    let patch = match scenario.prelude {
        Prelude::PolicyArrives => "spec: {persistentVolumeClaimRetentionPolicy: null}",
        _ => "{}",
    };
    namespace.write("planned.yaml", patched(manifest, patch).to_string());
    let ran = namespace.run("stskit plan --live planned.yaml --format json");
    let mut plan: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let waves = plan["statefulSets"][0]["waves"].take();
    serde_json::from_value::<Vec<Vec<u64>>>(waves).unwrap().concat()
}
