//! What stskit says of a generated repository.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::harness::Sandbox;

/// The objects of the root whose title starts so, or why there is no build.
pub fn build(sandbox: &Sandbox, title: &str) -> Result<Vec<Value>, String> {
    let ran = sandbox.run("stskit build");
    if ran.code != 0 {
        return Err(ran.exits(2).stderr);
    }
    let mut roots = ran.stdout.split("# Root: ").filter(|root| root.starts_with(title));
    let (_, text) = roots.next().expect(&ran.stdout).split_once('\n').unwrap();
    let documents = yaml_serde::Deserializer::from_str(text).map(Value::deserialize);
    Ok(documents.map(Result::unwrap).filter(Value::is_object).collect())
}

/// The plan of the last commit.
pub struct Review(pub Value);

impl Review {
    pub fn of(sandbox: &Sandbox) -> Self {
        let review = sandbox.run("stskit plan --build --git-base HEAD~ --format json").json();
        assert_eq!(review["notBuilt"], serde_json::json!([]));
        Self(review)
    }

    fn plans(&self) -> impl Iterator<Item = &Value> {
        ["statefulSets", "resources"].iter().flat_map(|key| self.0[key].as_array().unwrap())
    }

    /// The names of the StatefulSets and PVCs.
    pub fn deleted(&self) -> BTreeSet<String> {
        let is_deleted = |plan: &&Value| match plan["kind"].as_str() {
            Some("PersistentVolumeClaim") => has(&plan["risks"], "id", "pvc-removed"),
            _ => plan["verdict"] == "delete",
        };
        self.plans().filter(is_deleted).map(|plan| plan["name"].as_str().unwrap().into()).collect()
    }

    pub fn scales(&self) -> bool {
        self.plans().any(|plan| has(&plan["changes"], "path", "spec.replicas"))
    }
}

fn has(list: &Value, key: &str, value: &str) -> bool {
    list.as_array().unwrap().iter().any(|item| item[key] == value)
}
