//! A patch that is moved from `patches` to `transformers`, or given to kpt.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::harness::{DB, Sandbox, assert_has, yaml};

const BUILD: &str = "kustomize build --enable-alpha-plugins --enable-exec .";
const FUNCTION: &str = r#"config.kubernetes.io/function: "exec: {path: stskit}""#;

fn patch(metadata: &str, spec: &str) -> String {
    format!("---\napiVersion: apps/v1\nkind: StatefulSet\nmetadata: {{{metadata}}}\nspec: {spec}\n")
}

fn documents(stream: &str) -> Vec<Value> {
    yaml_serde::Deserializer::from_str(stream).map(|one| Value::deserialize(one).unwrap()).collect()
}

/// An overlay, with a prefix, a namespace and a generator, over a base of `db` and `cache`.
fn overlay(list: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(files);
    sandbox.write("base/sets.yaml", format!("{DB}---\n{}", DB.replace(": db", ": cache")));
    sandbox.write("base/kustomization.yaml", "resources: [sets.yaml]\nnamePrefix: shop-\n");
    let rest = "resources: [base]\nnamespace: prod\nnameSuffix: -eu\nconfigMapGenerator: [{name: tuning, literals: [a=b]}]";
    sandbox.write("kustomization.yaml", format!("{rest}\n{list}\n"));
    sandbox
}

#[test]
fn the_result_is_kustomizes_own_and_holds_nothing_of_the_function() {
    let specs = [
        "{replicas: 5, template: {spec: {nodeSelector: {disk: ssd}, tolerations: [{operator: Exists}]}}}",
        "{template: {spec: {containers: [{name: NAME, image: other, envFrom: [{configMapRef: {name: tuning}}], resources: {limits: {cpu: 2}}}]}}}",
        "{serviceName: null, template: {spec: {containers: [{name: NAME, volumeMounts: [{mountPath: /wal, $patch: delete}]}]}}}",
        "{template: {metadata: {annotations: {a: b}}, spec: {$patch: replace, containers: [{name: only, image: other}]}}}",
    ];
    for (spec, annotations) in specs.into_iter().zip(["", "team: data, ", "", ""]) {
        let file = |annotations: &str| {
            let metadata = |name| {
                if annotations.is_empty() {
                    format!("name: {name}")
                } else {
                    format!("name: {name}, annotations: {{{annotations}}}")
                }
            };
            ["db", "cache"].map(|name| patch(&metadata(name), &spec.replace("NAME", name))).concat()
        };
        let before =
            overlay("patches: [path: patch.yaml]", &[("patch.yaml", &file(annotations))]).ok(BUILD);
        let after = overlay(
            "transformers: [patch.yaml]",
            &[("patch.yaml", &file(&format!("{annotations}{FUNCTION}")))],
        )
        .ok(BUILD);
        assert_eq!(documents(&after), documents(&before));
        assert!(!after.contains("config.kubernetes.io"), "{after}");
    }
}

#[test]
fn a_second_patch_of_one_stateful_set_takes_another_name() {
    let first = patch(&format!("name: db, annotations: {{{FUNCTION}}}"), "{replicas: 5}");
    let claims = "{volumeClaimTemplates: [{metadata: {name: wal}, spec: {resources: {requests: {storage: 9Gi}}}}]}";
    let second = |metadata: &str| {
        let second = patch(&format!("{metadata} {FUNCTION}}}"), claims);
        overlay("transformers: [a.yaml, b.yaml]", &[("a.yaml", &first), ("b.yaml", &second)])
            .run(BUILD)
    };
    second("name: db, annotations: {").exits(1).says("already registered id");
    let built = second("name: disks, annotations: {stskit.dev/target: db,").exits(0).stdout;
    let set =
        documents(&built).into_iter().find(|one| one["metadata"]["name"] == "shop-db-eu").unwrap();
    let sizes = [0, 1].map(|index| {
        &set["spec"]["volumeClaimTemplates"][index]["spec"]["resources"]["requests"]["storage"]
    });
    assert_eq!(
        json!([set["spec"]["replicas"], sizes, set["metadata"]["annotations"]]),
        json!([5, ["1Gi", "9Gi"], null])
    );
}

#[test]
fn kpt_takes_patches_from_the_package_and_leaves_them_as_they_are() {
    let local = r#"name: db, annotations: {config.kubernetes.io/local-config: "true"}"#;
    let patches = [
        ("app/more/a.yaml", patch("name: db", "{replicas: 5}")),
        ("app/b.yaml", patch("name: db, labels: {tier: prod}", "{minReadySeconds: 5}")),
        ("app/c.yaml", patch(local, "{replicas: 7}")),
    ];
    let pipeline = "{mutators: [{exec: stskit, configPath: more/a.yaml}, {exec: stskit, configPath: ./b.yaml}, {exec: stskit, configPath: c.yaml}]}";
    let kptfile = format!(
        "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {{name: app}}\npipeline: {pipeline}\n"
    );
    let sandbox = Sandbox::with(&[("app/db.yaml", DB), ("app/Kptfile", &kptfile)]);
    patches.iter().for_each(|(name, text)| sandbox.write(name, text));
    let expected = DB.replace("replicas: 3", "replicas: 7").replacen(
        "    app: db\n",
        "    app: db\n    tier: prod\n",
        1,
    ) + "  minReadySeconds: 5\n";
    for command in
        ["kpt fn render --allow-exec app", "kpt fn eval app --exec stskit --fn-config app/c.yaml"]
    {
        let ran = sandbox.run(command).exits(0);
        assert_eq!(sandbox.read("app/db.yaml"), expected);
        patches.iter().for_each(|(name, text)| assert_eq!(yaml(&sandbox.read(name)), yaml(text)));
        if command.contains("render") {
            assert_has(&ran.stderr, "would deploy this patch");
        }
    }
    sandbox.run("stskit lint app").exits(0).says("no findings");
}
