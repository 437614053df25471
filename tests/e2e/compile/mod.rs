//! `stskit compile`, with the real kustomize, Helm and Flux.

mod adoption;
mod equality;
mod layouts;
mod releases;
mod upkeep;

use serde::Deserialize;
use serde_json::Value;

use crate::harness::{DB, Sandbox, overrides};

pub use equality::assert_compiles_to_the_function;

const GROWTH: &str = "{spec: {volumeClaimTemplates: [{metadata: {name: wal}, spec: {resources: {requests: {storage: 20Gi}}}}]}}";

/// An override that grows the claim `wal` of its target.
fn growth(target: &str) -> String {
    overrides(&format!("[{{target: {target}, statefulSet: {GROWTH}}}]"))
}

/// `db` in a base, and an overlay `prod` with these further lines and files.
fn overlay(lines: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(&[
        ("base/db.yaml", DB),
        ("base/kustomization.yaml", "resources: [db.yaml]\n"),
    ]);
    sandbox.write("prod/kustomization.yaml", format!("resources: [../base]\n{lines}\n"));
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

fn documents(stream: &str) -> Vec<Value> {
    let all =
        yaml_serde::Deserializer::from_str(stream).map(|one| Value::deserialize(one).unwrap());
    all.filter(|one| !one.is_null()).collect()
}

#[track_caller]
fn built(sandbox: &Sandbox, folder: &str) -> Vec<Value> {
    documents(&sandbox.ok(&format!("kustomize build {folder}")))
}

/// A line for each StatefulSet, as `db: data=1Gi wal=512Mi`.
fn sizes(resources: &[Value]) -> Vec<String> {
    let sets = resources.iter().filter(|it| it["kind"] == "StatefulSet");
    let each = sets.map(|set| {
        let claims = set["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
        let claims = claims.map(|it| {
            format!(
                " {}={}",
                it["metadata"]["name"], it["spec"]["resources"]["requests"]["storage"]
            )
        });
        format!("{}:{}", set["metadata"]["name"], String::from_iter(claims)).replace('"', "")
    });
    each.collect()
}

/// Every file with its content, to tell that none has changed.
fn snapshot(sandbox: &Sandbox) -> String {
    sandbox.ok("find . -name .git -prune -o -type f -print | sort | xargs tail -n +1")
}
