//! Makes up a Kustomization of Flux, with its files and variables.

use serde_json::{Value, json};

use super::contents::{Layout, PATCHES};
use super::dice::Dice;

/// One that prunes, and deletes what it holds.
pub fn plain(name: &str, namespace: &str, path: &str) -> Value {
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "interval": "1h",
            "prune": true,
            "path": path,
            "sourceRef": {"kind": "GitRepository", "name": "flux-system"},
        },
    })
}

pub fn layout(dice: &mut Dice, namespace: &str) -> Layout {
    let mut layout = Layout::default();
    let mut own = plain(namespace, namespace, dice.pick(&["./app", "app", "./app/", "/app"]));
    let spec = &mut own["spec"];
    spec["targetNamespace"] = namespace.into();
    match dice.one_in(3) {
        true => folder(dice, &mut layout),
        false => layout.add_overlay(dice, namespace),
    }
    if dice.one_in(30) {
        let function = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, \
            annotations: {config.kubernetes.io/function: 'exec: {path: stskit}'}}}";
        let own = format!("resources: [../{}]\n", layout.holder);
        layout.put("app/function.yaml", function);
        let plugin = dice.pick(&["transformers: [function.yaml]", "helmCharts: [name: db]"]);
        layout.put("app/kustomization.yaml", own + plugin);
        layout.files.remove("base/kustomization.yaml");
    }
    dice.vary(spec, 5, &["prune: false"]);
    let policies = ["Delete", "Orphan", "MirrorPrune"].map(|it| format!("deletionPolicy: {it}"));
    dice.vary(spec, 3, &policies.each_ref().map(String::as_str));
    dice.vary(spec, 3, &["namePrefix: f-", "nameSuffix: -f"]);
    let images = [
        "images: [{name: db, newTag: '4'}]",
        "images: [{name: db, newName: other/db}]",
        "images: [{name: db, digest: 'sha256:cd'}]",
        "images: [{name: mirror/db, newTag: '5'}, {name: db, newTag: '6'}]",
    ];
    dice.vary(spec, 2, &images);
    dice.vary(spec, 3, &PATCHES);
    let common = [
        "commonMetadata: {labels: {team: flux}, annotations: {owner: flux}}",
        "commonMetadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}",
        "commonMetadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: enabled}}",
        "buildMetadata: [originAnnotations]",
    ];
    dice.vary(spec, 3, &common);
    layout.add_components(dice, spec);
    if !dice.one_in(3) {
        variables(dice, &mut layout, spec, namespace);
    }
    layout.declarations.insert(0, own);
    layout
}

/// One with no kustomization.
fn folder(dice: &mut Dice, layout: &mut Layout) {
    layout.holder = "app/objects.yaml".into();
    let files = ["a.yml", "b.json", "c.txt", "sub/d.yaml", "sub/sub/e.yaml", "sub/sub/f.yaml"];
    for (index, file) in files.iter().enumerate() {
        let metadata = json!({"name": format!("file-{index}")});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        layout.put(&format!("app/{file}"), object);
    }
    if dice.one_in(2) {
        let (folder, file) = dice.pick(&[("sub", "d.yaml"), ("sub/sub", "e.yaml")]);
        let own = json!({"resources": [file], "namePrefix": "own-"});
        layout.put(&format!("app/{folder}/kustomization.yaml"), own);
    }
}

fn variables(dice: &mut Dice, layout: &mut Layout, spec: &mut Value, namespace: &str) {
    const USES: [&str; 14] = [
        "${A}",
        "${A}",
        "${B:=b}",
        "${B:-${A}}",
        "${EMPTY:=c}",
        "${EMPTY=d}",
        "${UNSET:=e}",
        "${UNSET:+f}",
        "$${A}",
        "$A",
        "$$",
        "${#A}",
        "${A^^}",
        "${B}",
    ];
    let used = format!("x{}x", dice.several(4, &USES).join("/"));
    layout.db = json!({"metadata": {"annotations": {"used": used}}});
    dice.vary(&mut layout.db, 3, &["spec: {minReadySeconds: '${COUNT:=3}'}"]);
    if dice.one_in(10) && layout.db["spec"].is_null() {
        layout.db["metadata"]["labels"] =
            json!({"kustomize.toolkit.fluxcd.io/substitute": "disabled"});
    }

    let mut from = Vec::new();
    for (kind, field, name) in [("ConfigMap", "data", "one"), ("Secret", "stringData", "two")] {
        if dice.one_in(2) {
            let mut data = json!({"A": name});
            dice.vary(&mut data, 2, &["B: \"two\\nlines\"", "{COUNT: '5', EMPTY: ''}"]);
            let metadata = json!({"name": name, "namespace": namespace});
            let object =
                json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: data});
            layout.declarations.push(object);
            from.insert(dice.pick(&[0, from.len()]), json!({"kind": kind, "name": name}));
        }
    }
    spec["postBuild"] = json!({"substituteFrom": from});
    let inline = ["substitute: {A: inline, EMPTY: ''}", "substitute: {A: a, B: b2, COUNT: '7'}"];
    dice.vary(&mut spec["postBuild"], 2, &inline);
    // With no variable at all, Flux otherwise leaves the text as it is.
    if dice.one_in(6) || !layout.db["spec"].is_null() {
        spec["postBuild"]["substituteStrategy"] = "Always".into();
    }
}
