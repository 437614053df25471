//! Lint's errors against `kubectl create --dry-run=server`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::harness::{repository, yaml};
use crate::rig::{BARE, Cluster, GATED, Namespace, OLD, db};

pub fn variations(group: &str) -> Vec<Value> {
    let all = yaml(&fs::read_to_string(repository("testdata/variations.yaml")).unwrap());
    all[group].as_array().unwrap().clone()
}

/// The sample with these variations, marked as case `number`.
pub fn varied(variations: &[&Value], number: usize) -> Value {
    let mut set = db("{}");
    for (part, patch) in variations.iter().flat_map(|variation| variation.as_object().unwrap()) {
        let pointer = match part.as_str() {
            "pod" => "/spec/template/spec",
            "container" => "/spec/template/spec/containers/0",
            "claim" => "/spec/volumeClaimTemplates/0",
            key => &format!("/{key}"),
        };
        set.pointer_mut(pointer).into_iter().for_each(|part| json_patch::merge(part, patch));
    }
    set["metadata"]["annotations"]["case"] = json!(number.to_string());
    serde_json::from_str(&set.to_string().replace("\"NULL\"", "null")).unwrap()
}

/// The numbers of the cases that kubectl gets through.
fn accepted(namespace: &Namespace) -> BTreeSet<usize> {
    let template = r#"{{range .items}}{{.metadata.annotations.case}} {{else}}{{.metadata.annotations.case}} {{end}}"#;
    let ran = namespace.run(&format!(
        "kubectl create --dry-run=server -f cases --output 'go-template={template}'"
    ));
    ran.stdout
        .split_whitespace()
        .map(|number| number.parse().unwrap_or_else(|_| panic!("{ran:?}")))
        .collect()
}

fn lint_agrees(cluster: &'static Cluster, validates_pods: bool) {
    let (sound, faulty) =
        ([variations("sound"), variations("strategies")].concat(), variations("faulty"));
    let mut cases: Vec<Vec<&Value>> = sound.iter().chain(&faulty).map(|one| vec![one]).collect();
    let mut rng = fastrand::Rng::with_seed(3);
    for pool in [&sound, &faulty] {
        cases.extend(
            (0..50).map(|_| [&sound, &sound, pool].map(|from| rng.choice(from).unwrap()).to_vec()),
        );
    }
    let namespace = Namespace::new(cluster);
    for (number, case) in cases.iter().enumerate() {
        namespace.write(&format!("cases/{number}.json"), varied(case, number).to_string());
    }
    let accepted = accepted(&namespace);
    let linted = namespace
        .run(&format!("stskit lint cases --format json {}", cluster.flags))
        .exits(1)
        .json();

    let cannot_run = |finding: &Value| {
        let (rule, path) = (finding["rule"].as_str().unwrap(), finding["path"].as_str().unwrap());
        let in_claims = path.starts_with("spec.volumeClaimTemplates");
        let is_unvalidated =
            in_claims || path.starts_with("spec.template.spec") || path == "spec.serviceName";
        let is_decoded = !["unknown-field", "wrong-type", "invalid-quantity"].contains(&rule);
        ["name-too-long", "duplicate-claim"].contains(&rule)
            || (rule == "invalid-label" && in_claims)
            || (!validates_pods && is_unvalidated && is_decoded)
    };
    let mut disagreements = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let findings = linted["findings"].as_array().unwrap().iter();
        let errors: Vec<_> = findings
            .filter(|f| f["file"] == format!("cases/{number}.json") && f["severity"] == "error")
            .collect();
        let agrees = if accepted.contains(&number) {
            errors.iter().all(|error| cannot_run(error))
        } else {
            !errors.is_empty()
        };
        if !agrees {
            disagreements.push(format!(
                "accepted: {}; {}; {}",
                accepted.contains(&number),
                json!(case),
                json!(errors)
            ));
        }
    }
    println!("{}: {} cases, {} accepted", cluster.flags, cases.len(), accepted.len());
    assert!(accepted.len() >= 75 && cases.len() - accepted.len() >= 50);
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn on_the_newest_server() {
    lint_agrees(&BARE, true);
}

#[test]
fn with_the_max_unavailable_gate() {
    lint_agrees(&GATED, true);
}

#[test]
fn on_an_older_server() {
    lint_agrees(&OLD, false);
}
