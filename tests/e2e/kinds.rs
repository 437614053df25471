//! The function on operators' resources, judged by a real API server that has their CRDs.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{entries, patched, repository, yaml};
use crate::rig::{Cluster, MODES, Namespace};

/// Applies the input of each `testdata/render/kind-*` whose CRD is in the folder that `variable`
/// names, and then the function's result. Returns the names of those cases.
fn judge(variable: &str) -> Vec<String> {
    let (namespace, folder) =
        (Namespace::new(Cluster::private()), std::env::var(variable).unwrap());
    let mut served = Vec::new();
    for file in entries(Path::new(&folder)) {
        // Nothing serves a conversion webhook here.
        let crd = patched(&yaml(&fs::read_to_string(file).unwrap()), "spec: {conversion: null}");
        namespace.write("crd.json", crd.to_string());
        namespace.ok("kubectl create -f crd.json");
        for version in crd["spec"]["versions"].as_array().unwrap() {
            let api_version =
                format!("{}/{}", crd["spec"]["group"], version["name"]).replace('"', "");
            served.push(json!([api_version, crd["spec"]["names"]["kind"]]));
        }
    }
    namespace.ok("kubectl wait --for jsonpath='{.status.conditions[0]}' crd --all && kubectl wait --for condition=Established crd --all");

    let mut judged = Vec::new();
    for case in entries(&repository("testdata/render")) {
        let Some(name) = case.file_name().unwrap().to_str().unwrap().strip_prefix("kind-") else {
            continue;
        };
        namespace.copy(&case, "");
        let input = yaml(&namespace.read("input.yaml"));
        if !served.contains(&json!([input["apiVersion"], input["kind"]])) {
            continue;
        }
        for (mode, flag) in MODES {
            let render = format!(
                "stskit render -c config.yaml --apply-mode {mode} input.yaml | tee result.yaml"
            );
            let result = yaml(&namespace.ok(&render));
            let apply = |file: &str| {
                namespace
                    .run(&format!("kubectl apply --validate=strict {flag} -f {file} -o json"))
                    .exits(0)
                    .json()
            };
            apply("input.yaml");
            let stored = apply("result.yaml");
            assert!(holds(&stored["spec"], &result["spec"]), "{name} {flag}: {stored:#}");
            namespace.ok("kubectl delete -f result.yaml");
        }
        judged.push(name.to_owned());
    }
    judged
}

/// Whether the server has kept all of `sent`. It may add defaults.
fn holds(stored: &Value, sent: &Value) -> bool {
    match (stored, sent) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| holds(&stored[key], it)),
        (Value::Array(own), Value::Array(items)) => {
            own.len() == items.len() && own.iter().zip(items).all(|(own, it)| holds(own, it))
        }
        _ => stored == sent,
    }
}

#[test]
fn the_server_takes_the_result_for_each_kind_whose_crd_is_in_a_go_module() {
    let expected = "alertmanager cloudnative-pg elasticsearch openkruise prometheus thanos-ruler zalando-postgresql";
    assert_eq!(judge("OPERATOR_CRDS").join(" "), expected);
}

#[test]
#[ignore = "needs CRDS, a folder with Strimzi's or RabbitMQ's"]
fn the_server_takes_the_result_for_further_kinds() {
    let judged = judge("CRDS");
    println!("judged: {judged:?}");
    assert!(!judged.is_empty());
}
