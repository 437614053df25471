//! An override for the chart of a Flux release.

use serde_json::{Value, json};

use super::{GROWTH, built, documents, growth, sizes};
use crate::build::{chart_repository, write_chart};
use crate::harness::{Sandbox, overrides};

fn release(name: &str, chart: &str, more: &str) -> String {
    format!(
        "---\n{{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {{name: {name}}}, spec: {{chart: {{spec: {chart}}}, {more}}}}}\n"
    )
}

const LOCAL: &str = "{chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}";

fn repository(releases: &str, config: &str) -> Sandbox {
    let sandbox = Sandbox::with(&[
        ("base/releases.yaml", releases),
        ("base/kustomization.yaml", "resources: [releases.yaml]\n"),
        ("prod/kustomization.yaml", "resources: [../base]\nnamespace: prod\n"),
        ("prod/disk.yaml", config),
    ]);
    write_chart(&sandbox, "chart", "1.0.0", "2Gi");
    sandbox
}

/// The chart's output after each post-renderer of the release, as Flux's own kustomize code makes it.
fn deployed(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let release = built(sandbox, "prod")
        .into_iter()
        .find(|it| it["kind"] == "HelmRelease" && it["metadata"]["name"] == name)
        .unwrap();
    let flux =
        Sandbox::with(&[("in/all.yaml", &sandbox.ok(&format!("helm template {name} chart")))]);
    for renderer in release["spec"]["postRenderers"].as_array().into_iter().flatten() {
        let spec = json!({"path": ".", "patches": renderer["kustomize"]["patches"]});
        let own = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "a"}, "spec": spec});
        flux.write("flux.yaml", own.to_string());
        flux.ok("flux build kustomization a --dry-run --path in --kustomization-file flux.yaml > out && mv out in/all.yaml");
    }
    documents(&flux.read("in/all.yaml"))
}

#[test]
fn the_post_renderer_does_what_the_function_does_to_the_chart() {
    let reversal =
        "- {op: move, from: /spec/volumeClaimTemplates/1, path: /spec/volumeClaimTemplates/0}";
    let earlier = format!(
        "postRenderers: [kustomize: {{patches: [{{target: {{kind: StatefulSet}}, patch: '{reversal}'}}]}}]"
    );
    let releases = release("db", LOCAL, &earlier)
        + &release("cache", LOCAL, "")
        + &release("queue", LOCAL, "");
    let switch = "{spec: {updateStrategy: {type: OnDelete}}}";
    let config = overrides(&format!(
        "[{{target: {{helmRelease: db|cache}}, statefulSet: {GROWTH}}}, {{target: {{helmRelease: db}}, statefulSet: {switch}}}]"
    ));
    let sandbox = repository(&releases, &config);
    sandbox.ok("stskit compile prod/disk.yaml && stskit compile --check");

    let [db, cache, queue] = ["db", "cache", "queue"].map(|name| deployed(&sandbox, name));
    assert_eq!(
        sizes(&[&db[..], &cache, &queue].concat()),
        ["db: wal=20Gi data=2Gi", "cache: data=2Gi wal=20Gi", "queue: data=2Gi wal=512Mi"]
    );
    assert_eq!(db[0]["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
    sandbox.write("plain.yaml", growth("{name: cache}"));
    let function = documents(
        &sandbox.ok("helm template cache chart | stskit render -c plain.yaml --apply-mode server"),
    );
    for path in ["/spec", "/metadata/annotations"] {
        assert_eq!(cache[0].pointer(path), function[0].pointer(path));
    }
}

#[test]
fn a_second_file_builds_on_the_post_renderer_of_the_first() {
    let logs = "{metadata: {name: logs}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}";
    let sandbox =
        repository(&release("db", LOCAL, ""), &growth("{helmRelease: db}").replace("wal", "logs"));
    let entry = format!(
        "[{{target: {{helmRelease: db}}, statefulSet: {{spec: {{volumeClaimTemplates: [{logs}]}}}}}}]"
    );
    sandbox.write("base/logs.yaml", overrides(&entry));
    sandbox.ok("stskit compile prod/disk.yaml base/logs.yaml && stskit compile --check");
    assert_eq!(sizes(&deployed(&sandbox, "db")), ["db: data=2Gi wal=512Mi logs=20Gi"]);
}

#[test]
fn a_change_to_the_chart_or_the_values_makes_it_stale() {
    let sandbox = repository(&release("db", LOCAL, ""), &growth("{helmRelease: db}"));
    sandbox.ok("stskit compile prod/disk.yaml && git init -q && git add . && git commit -qm start");
    for edit in [
        "sed -i 's/Name }}/&-server/' chart/templates/db.yaml",
        "sed -i 's/spec: {chart/spec: {releaseName: other, chart/' base/releases.yaml",
    ] {
        sandbox.ok(&format!("git reset -q --hard && {edit}"));
        for command in ["compile --check", "plan --build --git-base HEAD"] {
            sandbox.run(&format!("stskit {command}")).exits(1).says("prod/disk.compiled.yaml");
        }
    }
}

#[test]
fn a_chart_of_a_repository_is_pulled_and_the_gate_sees_the_result() {
    let source = format!(
        "{{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {{name: charts}}, spec: {{url: '{}'}}}}\n",
        chart_repository()
    );
    let chart = "{chart: db, version: 2.0.0, sourceRef: {kind: HelmRepository, name: charts}}";
    let sandbox = repository(
        &format!("---\n{source}{}", release("db", chart, "")),
        &growth("{helmRelease: db}"),
    );
    sandbox.ok("rm -r chart && git init -q && git add . && git commit -qm start && stskit compile prod/disk.yaml");
    sandbox
        .run("stskit plan --build --git-base HEAD")
        .exits(1)
        .says("\"512Mi\" -> \"20Gi\"")
        .says("Plan: 1 recreate.");
}

#[test]
fn a_release_that_is_not_there_or_cannot_be_built_is_an_error() {
    let elsewhere = "{chart: db, sourceRef: {kind: HelmRepository, name: unknown}}";
    for (chart, target, reason) in [
        (LOCAL, "{helmRelease: bd}", "did you mean `db`"),
        (LOCAL, "{helmRelease: db, name: store}", "no StatefulSet matches name `store`"),
        (elsewhere, "{helmRelease: db}", "is not in the repository"),
    ] {
        repository(&release("db", chart, ""), &growth(target))
            .run("stskit compile prod/disk.yaml")
            .exits(2)
            .says(reason);
    }
}
