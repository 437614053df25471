//! Bare `stskit`, against the KRM functions specification.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{DB, Ran, Sandbox, entries, overrides, patched, repository, yaml};

fn item() -> Value {
    let tracked = "internal.config.kubernetes.io";
    patched(
        &yaml(DB),
        &format!(
            "metadata: {{namespace: prod, annotations: {{{tracked}/path: db.yaml, {tracked}/index: '2'}}}}"
        ),
    )
}

fn list(item: Value, config: Value) -> Value {
    json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": [item], "functionConfig": config})
}

fn config_map(data: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "data": yaml(data)})
}

fn call(input: &str) -> Ran {
    Sandbox::with(&[("in", input)]).run("stskit < in")
}

#[test]
fn both_versions_work_in_yaml_and_in_json() {
    let config = yaml(&overrides("[{statefulSet: {spec: {replicas: 5}}}]"));
    for version in ["v1", "v1beta1"] {
        let input = patched(
            &list(item(), config.clone()),
            &format!("apiVersion: config.kubernetes.io/{version}"),
        );
        let as_json = call(&input.to_string()).exits(0).json();
        assert_eq!(as_json, yaml(&call(&yaml_serde::to_string(&input).unwrap()).exits(0).stdout));
        assert_eq!(as_json["apiVersion"], input["apiVersion"]);
        assert_eq!(as_json["items"], json!([patched(&item(), "spec: {replicas: 5}")]));
        assert_eq!(
            as_json["results"],
            json!([{
                "message": "changed spec.replicas from 3 to 5",
                "severity": "info",
                "resourceRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "namespace": "prod"},
                "field": {"path": "spec.replicas", "currentValue": 3, "proposedValue": 5},
                "file": {"path": "db.yaml", "index": 2},
            }])
        );
    }
}

#[test]
fn every_empty_config_selects_the_strategy_fix() {
    let on_delete = patched(&item(), "spec: {updateStrategy: {type: OnDelete}}");
    let explicit =
        [Value::Null, json!({}), config_map("{}")].map(|config| list(on_delete.clone(), config));
    for input in explicit.iter().chain([&patched(&explicit[0], "functionConfig: null")]) {
        let output = call(&input.to_string()).exits(0).json();
        let strategy = &output["items"][0]["spec"]["updateStrategy"];
        assert_eq!(*strategy, json!({"type": "OnDelete", "rollingUpdate": null}), "{input}");
    }
}

#[test]
fn every_key_of_the_config_map_form_works() {
    let data =
        "{name: 'd*', namespace: prod, labelSelector: app=db, applyMode: server, replicas: '5',
        updateStrategy: RollingUpdate, partition: '2', maxUnavailable: 50%, storage.wal: 3Gi,
        label.app.kubernetes.io/version: '1.10', annotation.owner: data}";
    let output = call(&list(item(), config_map(data)).to_string()).exits(0).json();
    let mut expected = patched(
        &item(),
        "{metadata: {labels: {app.kubernetes.io/version: '1.10'}, annotations: {owner: data}}, spec: {replicas: 5,
          updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2, maxUnavailable: 50%}}}}",
    );
    expected["spec"]["volumeClaimTemplates"][1]["spec"]["resources"]["requests"]["storage"] =
        "3Gi".into();
    assert_eq!(output["items"][0], expected);
}

#[test]
fn a_failure_returns_the_items_unchanged_with_an_error_result() {
    for (config, cause) in [
        (config_map("{replica: '5'}"), "did you mean `replicas`?"),
        (config_map("{storage.date: 5Gi}"), "did you mean `data`?"),
        (config_map("{replicas: many}"), "expected a 32-bit integer"),
        (
            yaml(&overrides("[{statefulSet: {spec: {replicas: 5}}}, {target: {name: bd}}]")),
            "did you mean `db`?",
        ),
        (yaml(&overrides("[{target: {name: ''}}]")), "`name` is empty"),
        (
            yaml("{apiVersion: stskit.dev/v1, kind: StatefulSetOveride}"),
            "did you mean `StatefulSetOverride`?",
        ),
    ] {
        let ran = call(&list(item(), config).to_string()).exits(2);
        assert!(ran.stderr.contains(cause), "{ran:?}");
        let output = ran.json();
        assert_eq!(output["items"], json!([item()]));
        assert_eq!(output["results"][0]["severity"], "error");
        assert!(output["results"][0]["message"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn input_that_is_no_resource_list_gives_no_output() {
    for (input, cause) in
        [("", "the input is empty"), (DB, "use `stskit render`"), ("items: [a\n", "<stdin>:")]
    {
        assert_eq!(call(input).exits(2).says(cause).stdout, "");
    }
}

#[test]
fn earlier_results_stay_and_a_second_run_changes_nothing() {
    let input =
        patched(&list(item(), config_map("{replicas: '5'}")), "results: [{message: earlier}]");
    let first = call(&yaml_serde::to_string(&input).unwrap()).exits(0).stdout;
    assert_eq!(yaml(&first)["results"][0]["message"], "earlier");
    assert_eq!(yaml(&first)["results"].as_array().unwrap().len(), 2);
    assert_eq!(call(&first).exits(0).stdout, first);
}

#[test]
fn lint_passes_items_through_and_fails_as_configured() {
    let item = patched(&item(), "spec: {updateStrategy: {type: OnDelete}}");
    for (fail_on, code) in [("error", 0), ("warning", 1)] {
        let config = json!({"apiVersion": "stskit.dev/v1", "kind": "StatefulSetLint", "spec": {"failOn": fail_on}});
        let output =
            call(&list(item.clone(), config).to_string()).exits(code).says("--> db.yaml").json();
        assert_eq!(output["items"], json!([item]));
        assert_eq!(output["results"][0]["tags"]["rule"], "on-delete-without-null");
    }
}

#[test]
fn what_the_hosts_send_keeps_its_text() {
    for path in entries(&repository("testdata/wire")) {
        let sent = fs::read_to_string(&path).unwrap();
        let Some((items, _)) = sent.split_once("\nfunctionConfig:") else {
            assert_eq!(Sandbox::with(&[("in", &sent)]).ok("stskit render < in").len(), sent.len());
            continue;
        };
        let input = format!("{items}\nfunctionConfig: {}\n", config_map("{replicas: '5'}"));
        let output = call(&input).exits(0).stdout;
        let edited = output.split_once("results:\n").unwrap().0;
        assert_eq!(edited, input.replace("replicas: 3", "replicas: 5"), "{path:?}");
    }
}
