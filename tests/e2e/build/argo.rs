//! Argo CD's Applications and ApplicationSets.

use super::{PLAN, after, chart_repository, write_chart};
use crate::git::committed;
use crate::harness::{DB, Sandbox};

pub(super) const HERE: &str = "repoURL: 'ssh://git@127.0.0.1/fleet.git'";

pub(super) fn application(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\nspec: {{destination: {{namespace: {name}}}, {spec}}}\n"
    )
}

pub(super) fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = committed(files);
    write_chart(&sandbox, "charts/db", "1.0.0", "2Gi");
    sandbox.ok("git add . && git commit -qm chart");
    sandbox
}

#[test]
fn each_kind_of_source_is_built_with_what_its_application_says() {
    let far = format!(
        "{{repoURL: '{}', chart: db, targetRevision: 1.0.0, helm: {{valueFiles: [$own/far.yaml]}}}}",
        chart_repository()
    );
    let sandbox = repository(&[
        ("root.yaml", &application("root", &format!("source: {{{HERE}, path: apps}}"))),
        (
            "apps/plain.yaml",
            &application(
                "plain",
                &format!(
                    "source: {{{HERE}, path: plain, directory: {{recurse: true, exclude: 'old/*'}}}}, syncPolicy: {{automated: {{}}}}"
                ),
            ),
        ),
        (
            "apps/overlay.yaml",
            &application(
                "overlay",
                &format!(
                    "source: {{{HERE}, path: base, kustomize: {{namePrefix: a-, images: ['postgres:16.1']}}}}"
                ),
            ),
        ),
        (
            "apps/near.yaml",
            &application(
                "near",
                &format!(
                    "source: {{{HERE}, path: charts/db, helm: {{valueFiles: [values-prod.yaml]}}}}"
                ),
            ),
        ),
        ("apps/far.yaml", &application("far", &format!("sources: [{far}, {{{HERE}, ref: own}}]"))),
        ("plain/new/db.yaml", DB),
        ("plain/old/db.yaml", DB),
        ("base/db.yaml", DB),
        ("base/kustomization.yaml", "resources: [db.yaml]\n"),
        ("charts/db/values-prod.yaml", "size: 9Gi\n"),
        ("far.yaml", "{}\n"),
    ]);
    let parameter = r#"yq -i '.spec.source.helm.parameters = [{"name": "size", "value": "8Gi"}]' apps/near.yaml"#;
    let option = |option: &str| {
        format!(r#"yq -i '.spec.syncPolicy.syncOptions = ["{option}"]' apps/plain.yaml"#)
    };
    let switch =
        "echo '  updateStrategy: {type: OnDelete, rollingUpdate: null}' >> plain/new/db.yaml";
    for (edit, expected) in [
        ("sed -i s/16.1/16.2/ apps/overlay.yaml".into(), "overlay in .: overlay/a-db rollout"),
        (
            "echo 'kustomize: {images: [postgres:18]}' > base/.argocd-source.yaml".into(),
            "overlay in .: overlay/a-db rollout",
        ),
        (
            "sed -i s/9Gi/8Gi/ charts/db/values-prod.yaml".into(),
            "near in .: near/near blocked claim-shrinks",
        ),
        (parameter.into(), "near in .: near/near blocked claim-shrinks"),
        (
            "sed -i 's/n: 1.0.0/n: 3.0.0/' apps/far.yaml".into(),
            "far in .: far/far blocked claim-shrinks",
        ),
        ("echo 'size: 3Gi' > far.yaml".into(), "far in .: far/far recreate pause-reconciler"),
        (switch.into(), "plain in .: plain/db update"),
        (
            format!("{switch} && {}", option("ServerSideApply=true")),
            "plain in .: plain/db prepare pause-reconciler",
        ),
        (
            format!("sed -i s/1Gi/2Gi/ plain/new/db.yaml && {}", option("Replace=true")),
            "plain in .: plain/db recreate pause-reconciler",
        ),
        (
            format!("sed -i s/1Gi/2Gi/ plain/new/db.yaml && {}", option("Force=true")),
            "plain in .: plain/db recreate force-replace pause-reconciler",
        ),
        (
            format!("{switch} && yq -i '.metadata.annotations[\"argocd.argoproj.io/sync-options\"] = \"ServerSideApply=true\"' plain/new/db.yaml"),
            "plain in .: plain/db prepare pause-reconciler",
        ),
        ("rm plain/new/db.yaml".into(), "plain in .: plain/db unchanged left-running"),
        ("sed -i '1i # +argocd:skip-file-rendering' plain/new/db.yaml".into(), "plain in .: plain/db unchanged left-running"),
        ("sed -i 's/destination: {/&name: two, /' apps/near.yaml".into(), "near in .: near/near unchanged empty-disks"),
        ("sed -i 's|values-prod.yaml|\"values-*.yaml\"|' apps/near.yaml && echo 'size: 1Gi' > charts/db/values-z.yaml".into(), "near in .: near/near blocked claim-shrinks"),
        ("rm apps/near.yaml".into(), "near in .: near/near unchanged left-running"),
    ] {
        assert_eq!(after(&sandbox, &edit), [format!("Application root/{expected}")], "{edit}");
    }
    assert_eq!(
        after(&sandbox, "yq -i '.spec.source.plugin = {}' apps/plain.yaml"),
        ["not built: Application root/plain in ."]
    );
    assert!(
        after(&sandbox, "mv base moved")
            .contains(&"not built: Application root/overlay in .".into())
    );
}

#[test]
fn an_application_set_is_expanded_unless_it_needs_a_cluster() {
    let set = |generator: &str, name: &str, source: &str| {
        format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: all}}\nspec:\n  generators: [{generator}]\n  \
             template: {{metadata: {{name: '{name}'}}, spec: {{destination: {{namespace: '{name}'}}, source: {{{HERE}, {source}}}}}}}\n"
        )
    };
    let by_values =
        |name: &str| format!("path: charts/db, helm: {{valueFiles: ['/envs/{name}/values.yaml']}}");
    let folders = format!(
        "{{git: {{{HERE}, directories: [path: 'envs/*', {{path: envs/dev, exclude: true}}]}}}}"
    );
    let list = "{list: {elements: [env: prod]}}";
    let shrunk = "Application prod in sets: prod/prod blocked claim-shrinks";
    for (set, expected) in [
        (set(list, "{{env}}", &by_values("{{env}}")), &[shrunk][..]),
        (
            set(&folders, "{{ .path.basename }}", &by_values("{{ index .path.segments 1 }}")),
            &[shrunk],
        ),
        (
            set(
                &format!("{{matrix: {{generators: [{list}, {folders}]}}}}"),
                "{{env}}",
                &by_values("{{path.basename}}"),
            ),
            &[shrunk],
        ),
        (
            set(
                &format!("{{git: {{{HERE}, files: [path: 'envs/p*/values.yaml']}}}}"),
                "{{path[1]}}",
                "path: charts/db, helm: {values: 'size: {{size}}'}",
            ),
            &[shrunk],
        ),
        (
            set("{clusters: {}}", "{{name}}", &by_values("{{name}}")),
            &["not evaluated: envs/prod/values.yaml"],
        ),
    ] {
        let sandbox = repository(&[
            ("sets/all.yaml", &set),
            ("envs/prod/values.yaml", "size: 9Gi\n"),
            ("envs/dev/values.yaml", "{}\n"),
        ]);
        assert_eq!(after(&sandbox, "sed -i s/9Gi/8Gi/ envs/prod/values.yaml"), expected, "{set}");
        if set.contains("clusters") {
            let lines = after(&sandbox, "sed -i s/:16/:17/ charts/db/templates/db.yaml");
            assert_eq!(lines, ["charts/db: /release-name rollout", "not evaluated: sets/all.yaml"]);
        }
    }
}

#[test]
fn a_chart_is_rendered_as_an_install_with_argo_cds_variables_and_order_of_files() {
    let helm = "helm: {valueFiles: ['env/$ARGOCD_APP_NAME.yaml', 'env/*.yaml']}";
    let sandbox = repository(&[
        ("app.yaml", &application("db", &format!("source: {{{HERE}, path: charts/db, {helm}}}"))),
        ("charts/db/env/all.yaml", "other: 1\n"),
        ("charts/db/env/db.yaml", "size: 9Gi\n"),
    ]);
    for edit in [
        "echo 'size: 1Gi' > charts/db/env/db.yaml",
        "echo 'size: 1Gi' > charts/db/env/all.yaml",
        r#"sed -i 's/.Values.size/ternary "1Gi" "9Gi" .Release.IsInstall/' charts/db/templates/db.yaml"#,
    ] {
        let shrunk = "Application db in .: db/db blocked claim-shrinks";
        assert_eq!(after(&sandbox, edit), [shrunk], "{edit}");
    }
}

#[test]
fn a_field_that_argo_cd_leaves_alone_is_no_change_until_it_stops_ignoring_it() {
    let ignored = "ignoreDifferences: [{group: apps, kind: '*', jsonPointers: [/spec/replicas], \
        jqPathExpressions: ['.spec.volumeClaimTemplates[]?.spec.resources']}], \
        syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}";
    let sandbox = repository(&[
        ("app.yaml", &application("db", &format!("source: {{{HERE}, path: db}}, {ignored}"))),
        ("db/db.yaml", DB),
    ]);
    let edit = "sed -i 's/1Gi/1Mi/; s/replicas: 3/replicas: 1/' db/db.yaml";
    assert_eq!(after(&sandbox, edit), [""; 0]);
    assert_eq!(
        after(&sandbox, &format!("{edit} && sed -i s/:16/:16.1/ db/db.yaml")),
        ["Application db in .: db/db rollout"]
    );
    assert_eq!(
        after(&sandbox, &format!("{edit} && sed -i s/=true/=false/ app.yaml")),
        ["Application db in .: db/db blocked claim-shrinks", "not evaluated: app.yaml"]
    );
}

#[test]
fn a_hydrator_is_built_from_its_dry_source_and_an_artifact_of_manifests_is_listed() {
    let hydrator = format!(
        "sourceHydrator: {{drySource: {{{HERE}, path: charts/db}}, syncSource: {{targetBranch: out, path: db}}}}"
    );
    let artifact =
        "source: {repoURL: 'oci://127.0.0.1:1/manifests', targetRevision: v1, path: far}";
    let sandbox = repository(&[
        ("apps/db.yaml", &application("db", &hydrator)),
        ("apps/far.yaml", &application("far", artifact)),
    ]);
    assert_eq!(
        after(&sandbox, "echo 'size: 1Gi' > charts/db/values.yaml"),
        ["Application db in apps: db/db blocked claim-shrinks"]
    );
    assert_eq!(
        after(&sandbox, "sed -i 's/n: v1/n: v2/' apps/far.yaml"),
        ["not evaluated: apps/far.yaml"]
    );
    sandbox.run(PLAN).exits(0);
}
