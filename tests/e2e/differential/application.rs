//! Makes up an Application of Argo CD, with the files of its sources.

use serde_json::{Value, json};

use super::contents::{Layout, PATCHES};
use super::dice::Dice;
use crate::harness::yaml;

/// Argo CD spends most of its time on the objects that it validates and applies.
const QUICK: [&str; 2] = ["Validate=false", "ApplyOutOfSyncOnly=true"];

/// One that prunes, and deletes what it holds.
pub fn plain(name: &str, namespace: &str, url: &str, path: &str) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {
            "name": name,
            "namespace": "argocd",
            "finalizers": ["resources-finalizer.argocd.argoproj.io/background"],
        },
        "spec": {
            "project": "default",
            "source": {"repoURL": url, "targetRevision": "main", "path": path},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
            "syncPolicy": {"automated": {"prune": true}, "syncOptions": QUICK},
        },
    })
}

pub fn layout(dice: &mut Dice, namespace: &str, url: &str) -> Layout {
    let (mut layout, mut own) = (Layout::default(), plain(namespace, namespace, url, "app"));
    let finalizers = ["finalizers: null", "finalizers: [resources-finalizer.argocd.argoproj.io]"];
    dice.vary(&mut own["metadata"], 3, &finalizers);
    let spec = &mut own["spec"];
    dice.vary(&mut spec["syncPolicy"], 7, &["automated: {prune: false}"]);
    let mut options = dice.several(1, &["Prune=false", "Delete=false", "ServerSideApply=true"]);
    if dice.one_in(3) {
        options.extend((!dice.one_in(4)).then_some("RespectIgnoreDifferences=true"));
        spec["ignoreDifferences"] = yaml(dice.pick(&[
            "[{group: apps, kind: StatefulSet, jsonPointers: [/spec/replicas]}]",
            "[{group: '*', kind: '*', jqPathExpressions: [.spec.replicas]}]",
            "[{group: apps, kind: StatefulSet, name: db, jqPathExpressions: ['.spec[\"replicas\"]?']}]",
            "[{kind: StatefulSet, jsonPointers: [/spec/replicas]}]",
            "[{group: apps, kind: StatefulSet, name: cache, jsonPointers: [/spec/replicas]}]",
        ]));
    }
    // With the second, a field that is ignored waits for another change to its object.
    options.extend(&QUICK[..if spec["ignoreDifferences"].is_null() { 2 } else { 1 }]);
    spec["syncPolicy"]["syncOptions"] = json!(options);

    let first = spec["source"].clone();
    let mut further = Vec::new();
    match dice.pick(&["directory", "kustomize", "kustomize", "helm", "helm"]) {
        "directory" => directory(dice, &mut layout, &mut spec["source"]),
        "kustomize" => kustomize(dice, &mut layout, &mut spec["source"], namespace),
        _ => helm(dice, &mut layout, &mut spec["source"], namespace),
    }
    if spec["source"].to_string().contains("$own/") {
        further.push(json!({"repoURL": url, "targetRevision": "main", "ref": "own"}));
    }
    if dice.one_in(8) {
        layout.put("second/extra.yaml", config_map("extra", "second"));
        further.push(first);
        further.last_mut().unwrap()["path"] = "second".into();
    }
    if !further.is_empty() {
        further.insert(0, spec.as_object_mut().unwrap().remove("source").unwrap());
        spec["sources"] = further.into();
    }
    layout.declarations.push(own);
    layout
}

fn config_map(name: &str, from: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"from": from}})
}

fn directory(dice: &mut Dice, layout: &mut Layout, source: &mut Value) {
    layout.holder = "app/objects.yaml".into();
    for (index, file) in ["extra.yml", "a.json", "b.YAML", "c.txt", "sub/d.yaml", "sub/sub/e.yaml"]
        .iter()
        .enumerate()
    {
        let name = if index == 0 { "extra".into() } else { format!("file-{index}") };
        layout.put(&format!("app/{file}"), config_map(&name, file));
    }
    dice.vary(source, 2, &["directory: {recurse: true}", "directory: {recurse: false}"]);
    if dice.one_in(4) {
        layout.put("app/kustomization.yaml", "{resources: [objects.yaml], namePrefix: k-}");
    }
    let filters = ["exclude: 'sub/*'", "exclude: '{*.json,extra.yml}'", "include: '*.yaml'"];
    if dice.one_in(2) {
        source["directory"] = json!({"recurse": dice.one_in(2)});
        dice.vary(&mut source["directory"], 1, &filters);
    }
}

fn kustomize(dice: &mut Dice, layout: &mut Layout, source: &mut Value, namespace: &str) {
    layout.add_overlay(dice, namespace);
    let mut settings = json!({});
    dice.vary(&mut settings, 3, &["namePrefix: a-", "nameSuffix: -a"]);
    dice.vary(&mut settings, 6, &[&format!("namespace: {namespace}")]);
    let images = [
        "images: ['db:4']",
        "images: ['db=other/db']",
        "images: ['db=*:5']",
        "images: ['db=other/db:*']",
        "images: ['db=registry:5000/db:$ARGOCD_APP_NAME']",
        "images: ['db@sha256:cd', 'mirror/db:6']",
    ];
    dice.vary(&mut settings, 2, &images);
    let labels = [
        "commonLabels: {app-name: $ARGOCD_APP_NAME}",
        "commonLabels: {team: argo}",
        "{commonLabels: {team: argo}, forceCommonLabels: true}",
        "{commonLabels: {tier: argo}, labelWithoutSelector: true}",
        "{commonLabels: {team: argo}, labelWithoutSelector: true, forceCommonLabels: true}",
        "{commonLabels: {tier: argo}, labelWithoutSelector: true, labelIncludeTemplates: true}",
    ];
    dice.vary(&mut settings, 2, &labels);
    let annotations = [
        "commonAnnotations: {path: $ARGOCD_APP_SOURCE_PATH}",
        "{commonAnnotations: {path: 'a${ARGOCD_APP_SOURCE_PATH}$$$UNSET'}, commonAnnotationsEnvsubst: true}",
        "{commonAnnotations: {owner: argo}, forceCommonAnnotations: true}",
        "commonAnnotations: {argocd.argoproj.io/sync-options: Prune=false}",
    ];
    dice.vary(&mut settings, 3, &annotations);
    dice.vary(&mut settings, 6, &["replicas: [{name: db, count: 0}]"]);
    dice.vary(&mut settings, 3, &PATCHES);
    layout.add_components(dice, &mut settings);
    source["kustomize"] = settings;
    if dice.one_in(6) {
        let name = dice.pick(&["", &format!("-{namespace}"), "-other"]).to_owned();
        layout.put(&format!("app/.argocd-source{name}.yaml"), "kustomize: {images: ['db:7']}");
    }
}

/// Its chart shows all that it is given in the ConfigMap `extra`.
fn helm(dice: &mut Dice, layout: &mut Layout, source: &mut Value, namespace: &str) {
    const SHOWN: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: extra, namespace: {{ .Release.Namespace }} }
data:
  values: {{ toJson .Values | quote }}
  release: {{ list .Release.Name .Release.IsInstall .Release.IsUpgrade | toJson | quote }}
  cluster: {{ list .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "a.test/v1") | toJson | quote }}
"#;
    layout.holder = "app/templates/objects.yaml".into();
    layout.db = yaml(
        "spec: {template: {spec: {containers: [{name: db, image: 'db:{{ .Values.last }}'}]}}}",
    );
    layout.put("app/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    layout.put("app/values.yaml", "{last: chart, db: {size: 1Gi, kept: 1}, list: [1, 2]}");
    layout.put("app/templates/extra.yaml", SHOWN);
    let own = format!("app/env/{namespace}.yaml");
    for (index, file) in
        ["app/env/a.yaml", "app/env/z.yaml", "app/env/m/a.yaml", &own, "top/v.yaml"]
            .iter()
            .enumerate()
    {
        let mut values = json!({"last": format!("file{index}"), "db": {format!("by{index}"): 1}});
        dice.vary(&mut values, 3, &["db: {size: 2Gi}", "list: [3]"]);
        layout.put(file, values);
    }
    let files = [
        "env/a.yaml",
        "./env/z.yaml",
        "env/*.yaml",
        "env/**/*.yaml",
        "env/$ARGOCD_APP_NAME.yaml",
        "env/${ARGOCD_APP_NAMESPACE}.yaml",
        "../top/v.yaml",
        "/top/v.yaml",
        "$own/top/v.yaml",
        "$own/app/env/[a-m].yaml",
    ];
    let mut settings = json!({"valueFiles": dice.several(4, &files)});
    if dice.one_in(5) {
        let missing = dice.pick(&["gone.yaml", "gone/*.yaml"]);
        settings["valueFiles"].as_array_mut().unwrap().push(missing.into());
        settings["ignoreMissingValueFiles"] = (!dice.one_in(4)).into();
    }
    dice.vary(&mut settings, 3, &["values: 'last: text'", "values: 'db: {kept: null}'"]);
    dice.vary(
        &mut settings,
        3,
        &["valuesObject: {last: object}", "valuesObject: {db: {n: 1000000}}"],
    );
    let parameters = [
        "{name: last, value: set}",
        "{name: last, value: $ARGOCD_APP_PROJECT_NAME}",
        "{name: last, value: '8', forceString: true}",
        "{name: db.size, value: 'a,b'}",
        "{name: db.size, value: 'p$$w$rd'}",
        "{name: db.kept, value: 'null'}",
        "{name: list, value: '{4,5}'}",
        "{name: 'other[1].a', value: 'true'}",
        "{name: from, value: '$ARGOCD_APP_SOURCE_TARGET_REVISION'}",
    ];
    // Argo CD passes them in any order, so no two may touch each other unless they have one name.
    settings["parameters"] = dice.several(3, &parameters).into_iter().map(yaml).collect();
    dice.vary(
        &mut settings,
        6,
        &["fileParameters: [{name: db.size, path: env/$ARGOCD_APP_NAME.yaml}]"],
    );
    dice.vary(&mut settings, 4, &["releaseName: other", "releaseName: ''"]);
    dice.vary(&mut settings, 6, &[&format!("namespace: {namespace}-b")]);
    dice.vary(&mut settings, 4, &["kubeVersion: 1.30.2", "apiVersions: [a.test/v1]"]);
    source["helm"] = settings;
    if dice.one_in(8) {
        layout.put("app/.argocd-source.yaml", "helm: {parameters: [{name: last, value: file}]}");
    }
}
