//! The switch to OnDelete or Recreate, under Flux's own apply engine and under Helm 3.

use std::fs;

use serde_json::json;

use crate::harness::{DB, assert_has, overrides, repository};
use crate::rig::{BARE, Namespace, db};

const REFUSAL: &str = "rollingUpdate";

#[test]
fn flux_switches_a_stateful_set_after_one_rendering_that_it_sees_as_drift() {
    // Created with no strategy, and later given one that equals the defaults.
    for stated in ["{}", "{spec: {updateStrategy: {rollingUpdate: {partition: 0}}}}"] {
        let namespace = Namespace::new(&BARE);
        namespace.write("first.yaml", DB);
        namespace.write("db.yaml", db(stated).to_string());
        namespace.write(
            "switch.yaml",
            overrides("[{statefulSet: {spec: {updateStrategy: {type: OnDelete}}}}]"),
        );
        let render = |config: &str| format!("stskit render --apply-mode server {config} db.yaml");
        namespace.ok("flux-apply < first.yaml");
        let template = namespace.set()["spec"]["template"].take();

        let unmarked = format!("{} | yq 'del(.metadata.annotations)' | flux-apply", render(""));
        assert_eq!(namespace.ok(&unmarked), "StatefulSet db unchanged\n");
        namespace.run(&format!("{} | flux-apply", render("-c switch.yaml"))).exits(1).says(REFUSAL);

        for (config, action, strategy) in [
            ("", "configured", "RollingUpdate"),
            ("", "unchanged", "RollingUpdate"),
            ("-c switch.yaml", "configured", "OnDelete"),
            ("-c switch.yaml", "unchanged", "OnDelete"),
            ("", "configured", "RollingUpdate"),
            ("-c switch.yaml", "configured", "OnDelete"),
        ] {
            assert_eq!(
                namespace.ok(&format!("{} | flux-apply", render(config))),
                format!("StatefulSet db {action}\n")
            );
            assert_eq!(namespace.set()["spec"]["updateStrategy"]["type"], strategy);
            assert_eq!(namespace.set()["spec"]["template"], template);
        }
    }
}

#[test]
fn flux_switches_a_deployment_only_with_the_flag() {
    let namespace = Namespace::new(&BARE);
    let web = |strategy: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{{strategy}selector: {{matchLabels: {{app: web}}}},
              template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: web}}]}}}}}}}}\n"
        )
    };
    namespace.write("web.yaml", format!("---\n{}", web("")));
    namespace.write("recreate.yaml", format!("---\n{}", web("strategy: {type: Recreate}, ")));
    let deploy = |arguments: &str| {
        namespace.run(&format!("stskit render --apply-mode server {arguments} | flux-apply"))
    };
    let spec = || namespace.run("kubectl get deployment web -o json").json()["spec"].take();
    deploy("web.yaml").exits(0);
    let template = spec()["template"].take();
    deploy("recreate.yaml").exits(1).says(REFUSAL);
    deploy("--deployments web.yaml").exits(0).says("configured");
    deploy("--deployments recreate.yaml").exits(0);
    assert_eq!(
        [&spec()["strategy"], &spec()["template"]],
        [&json!({"type": "Recreate"}), &template]
    );
}

#[test]
fn helm_3_switches_at_once_with_the_recipe() {
    let namespace = Namespace::new(&BARE);
    namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    namespace.write(
        "chart/templates/db.yaml",
        format!("{DB}  updateStrategy: {{{{ toJson .Values.strategy }}}}\n"),
    );
    namespace.write(
        "prod/override.yaml",
        overrides("[{statefulSet: {spec: {updateStrategy: {type: OnDelete}}}}]"),
    );
    let helm = std::env::var("HELM_3_BIN").expect("scripts/e2e sets HELM_3_BIN");
    let run = |script: &str| namespace.run(&format!("PATH={helm}:$PATH; {script}"));
    assert_has(&run("helm version && helm install db ./chart").exits(0).stdout, "v3.");
    run("helm upgrade db ./chart --set strategy.type=OnDelete").exits(1).says(REFUSAL);

    let page = fs::read_to_string(repository("docs/override.md")).unwrap();
    let recipe = page
        .split("tests/e2e/switching.rs -->\n```sh\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    run("helm rollback db 1").exits(0);
    for _ in 0..2 {
        run(recipe).exits(0);
        assert_eq!(namespace.set()["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
    }
}
