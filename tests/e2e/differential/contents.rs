//! What a generated repository deploys, whoever deploys it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::dice::Dice;
use crate::harness::{patched, yaml};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const PATCHES: [&str; 3] = [
    "patches: [{target: {kind: StatefulSet}, patch: '- {op: add, path: /spec/revisionHistoryLimit, value: 4}'}]",
    "patches: [{target: {kind: PersistentVolumeClaim, name: store}, patch: '- {op: replace, path: /spec/resources/requests/storage, value: 7Gi}'}]",
    "patches: [{target: {kind: StatefulSet}, patch: '{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: any}, spec: {revisionHistoryLimit: 6}}'}]",
];

/// A repository, less the objects that it deploys.
#[derive(Default)]
pub struct Layout {
    pub files: BTreeMap<String, String>,
    /// The Application or the Kustomization, and after it what that refers to.
    pub declarations: Vec<Value>,
    /// The file that holds the objects.
    pub holder: String,
    /// A merge patch for the StatefulSet `db`.
    pub db: Value,
}

impl Layout {
    pub fn put(&mut self, path: &str, content: impl ToString) {
        self.files.insert(path.into(), content.to_string());
    }

    /// A kustomization in `app`, which may have a base.
    pub fn add_overlay(&mut self, dice: &mut Dice, namespace: &str) {
        let mut overlay = json!({"resources": ["objects.yaml"]});
        self.holder = "app/objects.yaml".into();
        if dice.one_in(2) {
            let mut base = std::mem::replace(&mut overlay, json!({"resources": ["../base"]}));
            dice.vary(&mut base, 2, &["namePrefix: b-", "commonLabels: {team: base}"]);
            self.put("base/kustomization.yaml", base);
            self.holder = "base/objects.yaml".into();
        }
        let images = [
            "images: [{name: db, newName: mirror/db}]",
            "images: [{name: db, newName: mirror/db, newTag: '2'}]",
            "images: [{name: db, digest: 'sha256:ab'}]",
            "images: [{name: mirror/db, newTag: '3'}, {name: db, newName: mirror/db}]",
        ];
        dice.vary(&mut overlay, 2, &images);
        dice.vary(&mut overlay, 3, &["namePrefix: o-", "nameSuffix: -o"]);
        dice.vary(&mut overlay, 4, &[&format!("namespace: {namespace}-b")]);
        dice.vary(&mut overlay, 3, &["commonLabels: {team: own}", "labels: [pairs: {team: own}]"]);
        dice.vary(&mut overlay, 4, &["commonAnnotations: {owner: own}"]);
        dice.vary(&mut overlay, 3, &PATCHES);
        self.put("app/kustomization.yaml", overlay);
    }

    /// Perhaps adds a component to `settings`, and one that is missing.
    pub fn add_components(&mut self, dice: &mut Dice, settings: &mut Value) {
        if dice.one_in(4) {
            self.put("part/kustomization.yaml", "{kind: Component, commonAnnotations: {part: a}}");
            settings["components"] = json!(["../part"]);
            let missing = "{components: [../gone, ../part], ignoreMissingComponents: true}";
            dice.vary(settings, 2, &[missing]);
        }
    }
}

/// The StatefulSet `db` comes first.
pub fn objects(dice: &mut Dice) -> Vec<Value> {
    let claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let set = |name: &str| {
        yaml(&format!(
            "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: {name}}}, spec: {{replicas: 0, serviceName: {name},
              selector: {{matchLabels: {{app: {name}}}}}, volumeClaimTemplates: [{{metadata: {{name: data}}, {claim}}}],
              template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: db, image: 'db:1'}}]}}}}}}}}"
        ))
    };
    let pvc = |name: &str| {
        yaml(&format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, {claim}}}"
        ))
    };
    let mut all = vec![set("db"), set("cache"), pvc("store"), pvc("spare")];
    all.iter_mut().for_each(|object| mark(dice, object));
    let hooks = ["helm.sh/hook: pre-install", "argocd.argoproj.io/hook: PreSync"];
    let hooks = hooks.map(|hook| format!("annotations: {{{hook}}}"));
    dice.vary(&mut all[1]["metadata"], 12, &hooks.each_ref().map(String::as_str));
    all
}

/// Gives `object` some keep marks, of any deployer.
pub fn mark(dice: &mut Dice, object: &mut Value) {
    const MARKS: [(&str, &str, &str); 10] = [
        ("annotations", SYNC_OPTIONS, "Prune=false"),
        ("annotations", SYNC_OPTIONS, "Delete=false"),
        ("annotations", SYNC_OPTIONS, "Delete=false, Prune=false"),
        ("annotations", SYNC_OPTIONS, "Prune=true,Delete=true"),
        ("annotations", "helm.sh/resource-policy", "keep"),
        ("labels", "helm.sh/resource-policy", "keep"),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "Disabled"),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "enabled"),
    ];
    for (kind, key, value) in dice.several(2, &MARKS) {
        object["metadata"][kind][key] = value.into();
    }
}

/// With a mark under which Flux applies nothing, so that it can only be given to what exists.
pub fn paused(dice: &mut Dice, object: &Value) -> Value {
    let mark = dice.pick(&["reconcile: disabled", "ssa: Ignore"]);
    patched(object, &format!("metadata: {{annotations: {{kustomize.toolkit.fluxcd.io/{mark}}}}}"))
}
