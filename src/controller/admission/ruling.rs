//! Whether a write gets through.

use indexmap::IndexSet;

use super::reading::Reading;
use crate::data::{Value, listing};
use crate::k8s::{Meta, Server, managed};
use crate::plan::{self, Input, Plan, Risk, Settings, Surroundings};
use crate::reconcile::Model;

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
    pub fn settings(&self, server: &Server) -> Settings {
        plan::mandated(server, self.acknowledged.iter().cloned())
    }

    /// As if every pod of `old` were ready.
    pub fn plan_offline(&self, old: &Value, server: &Server) -> Plan {
        let settings = self.settings(&server.as_shown_by(old));
        let observed = Model::running(old, &settings.server);
        plan::plan_change(
            &observed,
            &Input::whole(&self.wanted, &settings),
            &Surroundings::default(),
        )
    }

    pub fn admitted(mut self) -> Ruling {
        let meta = Meta::of(&self.stored);
        if managed::label(&meta.labels) != Some(false) {
            self.warnings.extend(managed::mistakes(&meta));
        }
        Ruling::Admitted { object: self.stored, warnings: self.warnings }
    }

    /// `refusals` are what the server said to dry runs of the plan's steps.
    pub fn ruled_by(mut self, mut plan: Plan, refusals: Vec<String>) -> Ruling {
        // The driver has refused an earlier change, which this one need not make worse.
        plan.risks.retain(|concern| concern.risk != Risk::DriverRefuses);
        let mut obstacles = plan.obstacles();
        obstacles
            .extend(refusals.iter().map(|refusal| format!("The controller could not: {refusal}.")));
        if obstacles.is_empty() {
            self.warnings.extend(plan.cautions());
            return self.admitted();
        }
        let mut changes: Vec<_> =
            plan.changes.iter().filter(|it| it.0.path.is_under("spec")).collect();
        changes.sort_by_key(|(_, is_immutable)| !is_immutable);
        let paths = changes.iter().map(|(change, _)| format!("{:#}", change.path));
        let fields = listing(IndexSet::<String>::from_iter(paths));
        Ruling::Denied(format!("It changes {fields}. {}", obstacles.join(" ")))
    }
}
