//! Predicted waves against those of the real StatefulSet controller.

use std::time::Duration;

use serde_json::Value;

use crate::harness::patched;
use crate::rig::{Cluster, GATED, MAIN, Namespace, db, each, eventually};

const NEW_TEMPLATE: &str = "spec: {template: {metadata: {annotations: {release: two}}}}";

fn assert_predicted(cluster: &'static Cluster, old: &Value, new: &Value) {
    let namespace = Namespace::new(cluster).with_node();
    namespace.write("old.yaml", old.to_string());
    namespace.write("new.yaml", new.to_string());
    namespace.ok("kubectl apply -f old.yaml");
    namespace.settle();
    let waves = |sides: &str| {
        let plans = namespace.run(&format!("stskit plan --format json {sides}")).exits(0).json();
        plans["statefulSets"][0]["waves"].as_array().unwrap().clone()
    };
    let predicted = waves(&format!("old.yaml new.yaml {}", cluster.flags));
    assert_eq!(waves("--live new.yaml"), predicted, "{new}");

    // Terminating pods are held, so a wave is all that the controller stops before it must wait.
    namespace.node().holds_pods = true;
    namespace.ok("kubectl apply -f new.yaml");
    for wave in predicted.iter().map(|wave| wave.as_array().unwrap()).chain([&vec![]]) {
        eventually(&format!("the wave {wave:?} of {new}"), || {
            namespace.stopping().len() >= wave.len()
        });
        std::thread::sleep(Duration::from_millis(700));
        let expected: Vec<String> =
            wave.iter().rev().map(|ordinal| format!("db-{ordinal}")).collect();
        assert_eq!(namespace.stopping(), expected, "{} {new}", cluster.flags);
        for pod in expected {
            let path =
                format!("/api/v1/namespaces/{}/pods/{pod}?gracePeriodSeconds=0", namespace.name);
            cluster.send("DELETE", &path, &Value::Null);
        }
    }
    namespace.settle();
}

#[test]
fn waves_match_with_the_gate_on_and_off_under_both_policies() {
    let specs = [
        "{replicas: 3}",
        "{replicas: 6, updateStrategy: {rollingUpdate: {partition: 3, maxUnavailable: 2}}}",
        "{replicas: 5, updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}}",
        "{replicas: 3, updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}}",
        "{replicas: 4, ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 1, maxUnavailable: 2}}}",
        "{replicas: 2, updateStrategy: {type: OnDelete}}",
    ];
    let mut cases = Vec::new();
    for (spec, policy) in
        specs.iter().flat_map(|spec| ["OrderedReady", "Parallel"].map(|policy| (spec, policy)))
    {
        let old = patched(
            &db(&format!("spec: {spec}")),
            &format!("spec: {{podManagementPolicy: {policy}}}"),
        );
        cases.extend([(&*MAIN, old.clone()), (&*GATED, old)]);
    }
    each(&cases, |(cluster, old)| assert_predicted(cluster, old, &patched(old, NEW_TEMPLATE)));
}

#[test]
fn another_spelling_of_the_template_restarts_pods_only_as_predicted() {
    let with = |container: &str| {
        db(&format!(
            "spec: {{replicas: 1, template: {{spec: {{containers: [{{name: db, image: 'pg:16', {container}}}]}}}}}}"
        ))
    };
    let cases = [
        ("resources: {limits: {memory: 1Gi}}", "resources: {limits: {memory: 1024Mi}}"),
        ("resources: {limits: {memory: 1Gi}}", "resources: {limits: {memory: 1073741824}}"),
        ("resources: {limits: {cpu: 0.5}}", "resources: {limits: {cpu: 500m}}"),
        (
            "ports: [{containerPort: 1}]",
            "ports: [{containerPort: 1, protocol: TCP}], imagePullPolicy: IfNotPresent",
        ),
        ("env: [{name: A}, {name: B}]", "env: [{name: B}, {name: A}]"),
        ("args: []", "securityContext: {}"),
    ];
    each(&cases, |(old, new)| assert_predicted(&MAIN, &with(old), &with(new)));
}
