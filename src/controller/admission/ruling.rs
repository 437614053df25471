//! Whether a write gets through.

use indexmap::IndexSet;

use super::hold::{Reading, Scrutiny};
use super::review::Request;
use crate::data::{Value, listing};
use crate::k8s::{Meta, managed};
use crate::plan::{Plan, Risk};

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Admitted {
        object: Value,
        warnings: Vec<String>,
    },
    Denied(String),
    /// The StatefulSet is about to be replaced, and the write would be lost with it.
    Busy,
}

impl Ruling {
    pub fn untouched(object: &Value) -> Self {
        Self::Admitted { object: object.clone(), warnings: Vec::new() }
    }
}

impl Reading {
    /// Unless it has a denial.
    pub fn admitted(mut self, request: &Request) -> Ruling {
        if let Some(why) = self.denial.filter(|_| !request.is_argos_diff()) {
            return Ruling::Denied(why);
        }
        let meta = Meta::of(&self.stored);
        if managed::label(&meta.labels) != Some(false) {
            self.warnings.extend(managed::mistakes(&meta));
        }
        Ruling::Admitted { object: self.stored, warnings: self.warnings }
    }

    /// `refusals` are what the server said to dry runs of the plan's steps.
    pub fn ruled_by(mut self, request: &Request, mut plan: Plan, refusals: Vec<String>) -> Ruling {
        // The driver has refused an earlier change, which this one need not make worse.
        plan.risks.retain(|concern| concern.risk != Risk::DriverRefuses);
        let mut obstacles = plan.obstacles();
        obstacles
            .extend(refusals.iter().map(|refusal| format!("The controller could not: {refusal}.")));
        if !obstacles.is_empty() {
            let mut changes: Vec<_> =
                plan.changes.iter().filter(|it| it.0.path.is_under("spec")).collect();
            changes.sort_by_key(|(_, is_immutable)| !is_immutable);
            let paths = changes.iter().map(|(change, _)| format!("{:#}", change.path));
            let fields = listing(IndexSet::<String>::from_iter(paths));
            self.denial = Some(format!("It changes {fields}. {}", obstacles.join(" ")));
            return self.admitted(request);
        }
        self.warnings.extend(plan.cautions());
        if self.scrutiny == Scrutiny::Live && self.consent != plan.consent {
            self.consent = plan.consent;
            self.attach(&request.old);
        }
        self.admitted(request)
    }
}
