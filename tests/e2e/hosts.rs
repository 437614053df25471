//! The functions under the real kustomize, kpt and Helm.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{DB, Sandbox, assert_has, entries, overrides, repository, yaml};
use crate::rig::{BARE, Namespace};

const BUILD: &str = "kustomize build --enable-alpha-plugins --enable-exec";

fn example(path: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("functions").join(path), "base");
    sandbox
}

fn grow_and_hold() -> Sandbox {
    example("override-statefulset/examples/grow-and-hold")
}

#[track_caller]
fn assert_grown_and_held(stream: &str) {
    let mut documents =
        yaml_serde::Deserializer::from_str(stream).map(|one| Value::deserialize(one).unwrap());
    let spec = documents.find(|one| one["kind"] == "StatefulSet").unwrap()["spec"].take();
    let claims = spec["volumeClaimTemplates"].as_array().unwrap().iter();
    let sizes: Vec<_> =
        claims.map(|claim| &claim["spec"]["resources"]["requests"]["storage"]).collect();
    assert_eq!(sizes, ["2Gi", "20Gi"]);
    assert_eq!(spec["updateStrategy"], json!({"type": "OnDelete", "rollingUpdate": null}));
}

#[test]
fn every_mutating_example_gives_the_same_under_each_host_and_twice() {
    let of = |function: &str| entries(&repository("functions").join(function).join("examples"));
    let examples: Vec<PathBuf> = ["override-statefulset", "fix-update-strategy"].map(of).concat();
    for path in examples {
        let sandbox = example(path.to_str().unwrap());
        let listed = yaml(&sandbox.read("base/kustomization.yaml"));
        let [manifest, config] = ["resources", "transformers"]
            .map(|key| format!("base/{}", listed[key][0].as_str().unwrap()));
        let rendered = sandbox.ok(&format!("stskit render -c {config} {manifest}"));
        assert_ne!(rendered, sandbox.read(&manifest));
        assert_eq!(yaml(&sandbox.ok(&format!("{BUILD} base"))), yaml(&rendered), "{path:?}");
        for _ in 0..2 {
            sandbox.ok("kpt fn render --allow-exec base");
            assert_eq!(sandbox.read(&manifest), rendered, "{path:?}");
        }
    }
}

#[test]
fn the_null_survives_an_overlay_and_its_patch() {
    let sandbox = grow_and_hold();
    let patch =
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 5}}";
    sandbox.write(
        "prod/kustomization.yaml",
        format!("resources: [../base]\nnamePrefix: prod-\npatches: [patch: '{patch}']\n"),
    );
    let built = sandbox.ok(&format!("{BUILD} prod"));
    assert_grown_and_held(&built);
    assert_eq!(yaml(&built)["spec"]["replicas"], 5);
}

#[test]
fn a_target_finds_the_name_from_before_a_prefix() {
    let sandbox = grow_and_hold();
    sandbox.ok("echo 'namePrefix: prod-' >> base/kustomization.yaml");
    let built = sandbox.ok(&format!("{BUILD} base"));
    assert_grown_and_held(&built);
    assert_eq!(yaml(&built)["metadata"], json!({"name": "prod-db"}));
}

#[test]
fn kustomize_skips_the_function_silently_without_enable_exec() {
    let ran = grow_and_hold().run("kustomize build --enable-alpha-plugins base").exits(0);
    assert!(ran.stderr.is_empty() && !ran.stdout.contains("OnDelete"), "{ran:?}");
}

#[test]
fn a_mistyped_claim_fails_each_host_and_changes_no_file() {
    let sandbox = grow_and_hold();
    sandbox.write(
        "base/override.yaml",
        sandbox.read("base/override.yaml").replace("name: data", "name: dtaa"),
    );
    let before = sandbox.ok("cat base/*");
    for host in [BUILD, "kpt fn render --allow-exec"] {
        sandbox.run(&format!("{host} base")).exits(1).says("did you mean `data`?");
    }
    assert_eq!(sandbox.ok("cat base/*"), before);
}

#[test]
fn kpt_eval_takes_keys_or_nothing_and_keeps_comments() {
    let sandbox = grow_and_hold();
    sandbox.ok("kpt fn eval base --exec stskit -- name=db storage.data=20Gi updateStrategy=OnDelete label.tier=on");
    let edited = sandbox.read("base/db.yaml");
    assert_grown_and_held(&edited);
    assert_has(&edited, "20Gi # see the capacity plan");
    assert_has(&edited, "tier: \"on\"");
    sandbox.write("base/db.yaml", edited.replace("    rollingUpdate: null\n", ""));
    sandbox.ok("kpt fn eval base --exec stskit");
    assert_eq!(sandbox.read("base/db.yaml"), edited);
}

#[test]
fn lint_fails_each_host_only_at_the_chosen_severity() {
    let sandbox = example("lint-statefulset/examples/versioned-selector");
    let (manifest, hosts) = (sandbox.read("base/db.yaml"), [BUILD, "kpt fn render --allow-exec"]);
    for code in [1, 0] {
        for host in hosts {
            sandbox.run(&format!("{host} base")).exits(code).says("app.kubernetes.io/version");
        }
        sandbox.write(
            "base/lint.yaml",
            sandbox.read("base/lint.yaml").replace("failOn: warning", "failOn: error"),
        );
    }
    assert_eq!(sandbox.read("base/db.yaml"), manifest);
}

#[test]
fn a_helm_release_switches_to_on_delete_only_through_the_plugin() {
    let namespace = Namespace::new(&BARE);
    namespace.copy(&repository("functions/override-statefulset/helm-plugin"), "plugin");
    namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    namespace.write(
        "chart/templates/db.yaml",
        format!("{DB}  updateStrategy: {{{{ toJson .Values.strategy }}}}\n"),
    );
    namespace.write(
        "switch.yaml",
        overrides("[{statefulSet: {spec: {updateStrategy: {type: OnDelete}}}}]"),
    );
    namespace.ok("helm plugin install ./plugin && helm install db ./chart");
    namespace
        .run("helm upgrade db ./chart --set strategy.type=OnDelete")
        .exits(1)
        .says("only allowed for updateStrategy");

    namespace.ok("helm upgrade db ./chart --reset-values --post-renderer stskit");
    namespace.ok(
        "helm upgrade db ./chart --post-renderer stskit --post-renderer-args=--config=switch.yaml",
    );
    assert_eq!(namespace.set()["spec"]["updateStrategy"], json!({"type": "OnDelete"}));

    let client =
        "--post-renderer stskit --post-renderer-args={--config=switch.yaml,--apply-mode=client}";
    assert_has(&namespace.ok(&format!("helm template db ./chart {client}")), "rollingUpdate: null");
    namespace.run("helm template db ./chart --post-renderer stskit --post-renderer-args=--config=none.yaml").exits(1);
}
