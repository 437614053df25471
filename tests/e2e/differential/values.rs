//! Makes up the values of a HelmRelease, and has Flux's own `chartutil` merge them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::dice::Dice;
use super::gate;
use crate::harness::{Sandbox, repository, yaml};

const LAYERS: [&str; 10] = [
    "db: {size: 2Gi}",
    "db: {size: 3Gi, disk: {class: fast}}",
    "db: {disk: {class: slow, count: 2}}",
    "db: {size: null}",
    "db: {}",
    "list: [{name: a, size: 1}, {name: b}]",
    "{list: [], top: 1}",
    "{top: text, db: {list: [p, q]}}",
    "{a.b: {c: yes}, top: 0644}",
    "",
];
const PATHS: [&str; 10] = [
    "top",
    "db.size",
    "db.size",
    "db.disk.class",
    "db.disk",
    "db.list[1]",
    "list[0].size",
    "list[2].name",
    r"a\.b.c",
    "fresh.key",
];
const SCALARS: [&str; 14] = [
    "5Gi",
    "6Gi",
    "7",
    "007",
    "-1",
    "1.5",
    "True",
    "null",
    "'8'",
    "\"a\"",
    "",
    "{p,9}",
    r"a\,b",
    "a,top=more",
];

pub fn run(seed: u64) -> Vec<&'static str> {
    let mut dice = Dice::new(seed);
    let (mut objects, mut from) = (Vec::new(), Vec::new());
    for (index, kind) in dice.several(5, &["ConfigMap", "Secret"]).into_iter().enumerate() {
        let (name, key) = (format!("from-{index}"), dice.pick(&["values.yaml", "other"]));
        let mut reference = json!({"kind": kind, "name": name});
        dice.vary(
            &mut reference,
            if key == "other" { 1 } else { 4 },
            &[&format!("valuesKey: {key}")],
        );
        let mut text = dice.pick(&LAYERS).to_owned();
        if dice.one_in(2) {
            reference["targetPath"] = dice.pick(&PATHS).into();
            dice.vary(&mut reference, 6, &["literal: true"]);
            text = dice.pick(&SCALARS).into();
            text += if dice.one_in(20) { ",broken" } else { "" };
        }
        dice.vary(&mut reference, 10, &["{optional: true, valuesKey: missing}"]);
        let text = if kind == "Secret" { BASE64_STANDARD.encode(text) } else { text };
        let metadata = json!({"name": name, "namespace": "data"});
        objects.push(
            json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {key: text}}),
        );
        from.push(reference);
    }
    let source = json!({"kind": "GitRepository", "name": "flux-system"});
    let mut spec =
        json!({"chart": {"spec": {"chart": "./chart", "sourceRef": source}}, "valuesFrom": from});
    spec["values"] = yaml(dice.pick(&LAYERS[..8]));
    dice.vary(&mut spec, 5, &["values: null"]);
    let release = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": "db", "namespace": "data"},
        "spec": spec,
    });

    let shown = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {values: {{ toJson .Values | quote }} } }";
    let stream =
        String::from_iter(objects.iter().chain([&release]).map(|it| format!("---\n{it}\n")));
    let sandbox = Sandbox::with(&[
        ("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
        ("chart/values.yaml", "db: {size: 1Gi, kept: true}"),
        ("chart/templates/a.yaml", shown),
        ("apps/all.yaml", &stream),
    ]);
    let (input, judge) = (
        json!({"spec": spec, "objects": objects}),
        repository("target/tools/deployers/flux-values"),
    );
    assert!(judge.exists(), "scripts/e2e builds {judge:?}");
    sandbox.write(".input", input.to_string());
    let theirs = sandbox.run(&format!("{} < .input > .values", judge.display()));
    match (gate::build(&sandbox, "HelmRelease"), theirs.code) {
        (Ok(ours), 0) => {
            let theirs = yaml(&sandbox.ok("helm template db chart --values .values"));
            assert_eq!(ours[0]["data"], theirs["data"], "ours and theirs, for {input}");
            vec!["equal values"]
        }
        (Err(_), 1) => vec!["values that both refuse"],
        (ours, _) => panic!("ours: {ours:?}\ntheirs: {}\n{input}", theirs.stderr),
    }
}
