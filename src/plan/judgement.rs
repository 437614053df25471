//! The plan for one StatefulSet.

use std::sync::Arc;

use super::risk::{Concern, Risk};
use super::root::Root;
use super::shell::Instruction;
use super::verdict::Verdict;
use crate::data::{Change, Text};
use crate::k8s::Id;
use crate::k8s::quota::Usage;
use crate::reconcile::{Consent, Course, Wanted};

pub struct Plan {
    pub id: Id,
    pub file: Text,
    /// What it was built from, if it was.
    pub root: Option<Arc<Root>>,
    pub verdict: Verdict,
    /// Whether the API server accepts a plain apply.
    pub applies: bool,
    /// Whether the controller makes a plain apply enough, where it would not be.
    pub is_managed: bool,
    /// Each with whether its field is immutable.
    pub changes: Vec<(Change, bool)>,
    /// The ordinals of the pods that restart together, in order.
    pub waves: Vec<Vec<i64>>,
    pub risks: Vec<Concern>,
    pub notes: Vec<String>,
    /// `None` where there is nothing for stskit to do, or no safe way to do it.
    pub work: Option<Box<Work>>,
    /// What the controller may rely on, if it is to carry the change out.
    pub consent: Consent,
    /// The work as commands.
    pub steps: Vec<Instruction>,
    /// The reason why the verdict is accepted.
    pub acknowledged: Option<String>,
}

/// What a run must reach, and how it will get there.
pub struct Work {
    pub wanted: Wanted,
    pub course: Course,
    /// Whether it finishes or takes over an earlier run.
    pub resumes: bool,
    /// What it adds to the namespace's use of its quotas.
    pub usage: Usage,
    /// Whether a new pod and PVC must pass a dry run first.
    pub tries_pods: bool,
}

impl Work {
    /// One that starts no pod.
    pub(super) fn new(wanted: Wanted, course: Course, resumes: bool) -> Self {
        Self { wanted, course, resumes, usage: Usage::default(), tries_pods: false }
    }
}

impl Plan {
    pub(super) fn new(id: Id, verdict: Verdict) -> Self {
        Self {
            id,
            file: Text::default(),
            root: None,
            verdict,
            applies: true,
            is_managed: false,
            changes: Vec::new(),
            waves: Vec::new(),
            risks: Vec::new(),
            notes: Vec::new(),
            work: None,
            consent: Consent::default(),
            steps: Vec::new(),
            acknowledged: None,
        }
    }

    /// What its verdict means for it.
    pub fn meaning(&self) -> &'static str {
        match self.verdict {
            Verdict::Prepare if self.is_managed => {
                "a plain apply works, as the controller clears the way"
            }
            Verdict::Recreate if self.is_managed => {
                "a plain apply works; the controller then deletes it without its pods and creates it again"
            }
            verdict => verdict.meaning(),
        }
    }

    /// Whether there is anything to say of it.
    pub fn is_eventful(&self) -> bool {
        self.verdict != Verdict::Unchanged || !self.risks.is_empty()
    }

    /// Whether a run leaves the pod template to the deployer.
    pub fn defers_template(&self) -> bool {
        self.risks.iter().any(|it| it.risk == Risk::TemplateDeferred && it.acknowledged.is_none())
    }

    /// The verdict and the risks that stop any merge until they are acknowledged.
    pub fn objections(&self) -> Vec<&'static str> {
        let is_open = self.verdict.needs_more_than_an_apply() && self.acknowledged.is_none();
        let risks = self.risks.iter().filter(|concern| concern.fails_the_gate());
        let mut all: Vec<_> = is_open.then(|| self.verdict.name()).into_iter().collect();
        all.extend(risks.map(|concern| concern.risk.id()));
        all.dedup();
        all
    }

    /// The changed files of its root, but for those that are plainly about something else.
    pub fn changed_files(&self) -> Vec<&str> {
        let all = self.root.iter().flat_map(|root| &root.changed_files);
        // An overlay may have added to the name.
        let is_named = |names: &Vec<String>| names.iter().any(|name| self.id.name.contains(name));
        let mut own: Vec<_> =
            all.clone().filter(|file| file.subjects.as_ref().is_none_or(is_named)).collect();
        if own.is_empty() {
            own = all.collect();
        }
        own.into_iter().map(|file| file.path.as_str()).collect()
    }

    /// Higher for a plan that a reviewer should read sooner.
    pub fn gravity(&self) -> impl Ord + use<> {
        let worst = self.risks.iter().map(|concern| concern.risk.severity()).max();
        (!self.objections().is_empty(), self.verdict, worst)
    }
}
