//! The two ways to make a change, for what must hold under both.

use serde_json::Value;

use super::{finish, running};
use crate::harness::{Ran, patched};
use crate::rig::{MANAGED, MIGRATE, Namespace};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Migrate,
    /// An apply to a managed StatefulSet.
    Apply,
}

impl Way {
    /// `set` with the label that this way needs.
    pub fn manifest(self, set: &Value) -> Value {
        match self {
            Self::Migrate => set.clone(),
            Self::Apply => patched(set, MANAGED),
        }
    }

    pub fn running(self, old: &Value, new: &Value) -> Namespace {
        match self {
            Self::Migrate => Namespace::running(old, new, ""),
            Self::Apply => running(&self.manifest(old), &self.manifest(new), ""),
        }
    }

    /// Asks for `new.yaml`, where that is not expected to get to its end.
    pub fn attempt(self, namespace: &Namespace) -> Ran {
        match self {
            Self::Migrate => namespace.run(&format!("{MIGRATE} --timeout 5s")),
            Self::Apply => namespace.run("kubectl apply -f new.yaml"),
        }
    }

    /// Returns what the user was told, once `new.yaml` runs.
    #[track_caller]
    pub fn carry_out(self, namespace: &Namespace) -> Ran {
        match self {
            Self::Migrate => namespace.run(MIGRATE).exits(0),
            Self::Apply => {
                let ran = namespace.run("kubectl apply -f new.yaml").exits(0);
                finish(namespace);
                ran
            }
        }
    }
}
