//! Whether what leaves git is deleted, by who removes it and what it is marked with.

use super::after;
use super::argo::{HERE, application, repository};
use super::flux::{bootstrapped, kustomization, release};
use crate::harness::{DB, Sandbox};

const PRUNE: &str = "argocd.argoproj.io/sync-options: Prune=false";
const DELETE: &str = "argocd.argoproj.io/sync-options: Delete=false";
const KEEP: &str = "helm.sh/resource-policy: keep";
const FLUX: &str = "kustomize.toolkit.fluxcd.io/prune: disabled";

fn marked(mark: &str) -> String {
    DB.replacen("name: db", &format!("name: db\n  annotations: {{{mark}}}"), 1)
}

#[track_caller]
fn is_deleted(sandbox: &Sandbox, edit: &str) -> bool {
    match &after(sandbox, edit)[..] {
        [line] if line.contains(" delete") => true,
        [line] if line.ends_with("left-running") => false,
        lines => panic!("{edit}: {lines:?}"),
    }
}

#[test]
fn argo_cd_prunes_and_deletes_by_different_marks_with_the_applications_as_the_default() {
    for (mark, options, is_pruned, falls) in [
        (PRUNE, "", false, true),
        (DELETE, "", true, false),
        (KEEP, "", true, false),
        (FLUX, "", true, true),
        ("", "Prune=false", false, true),
        ("", "Delete=false", true, false),
        ("argocd.argoproj.io/sync-options: Prune=true", "Prune=false, Delete=false", true, false),
    ] {
        let policy = format!("syncPolicy: {{syncOptions: [{options}]}}");
        let own = application("db", &format!("source: {{{HERE}, path: db}}, {policy}")).replace(
            "{name: db}",
            "{name: db, finalizers: [resources-finalizer.argocd.argoproj.io]}",
        );
        let sandbox = repository(&[
            ("root.yaml", &application("root", &format!("source: {{{HERE}, path: apps}}"))),
            ("apps/db.yaml", &own),
            ("apps/README.md", ""),
            ("db/db.yaml", &marked(mark)),
            ("db/README.md", ""),
        ]);
        let found = ["rm db/db.yaml", "rm -r apps/db.yaml db"].map(|it| is_deleted(&sandbox, it));
        assert_eq!(found, [is_pruned, falls], "{mark} {options}");
    }
}

#[test]
fn a_kustomization_goes_by_its_settings_from_before_the_commit_too() {
    let (empty, gone) = ("echo 'resources: []' > a/kustomization.yaml", "rm -r prod/apps.yaml a");
    let off = format!("{empty} && sed -i 's/prune: true/prune: false/' prod/apps.yaml");
    for (mark, spec, edit, expected) in [
        (FLUX, "", empty, false),
        (PRUNE, "", empty, true),
        (KEEP, "", gone, true),
        ("", "suspend: true", gone, false),
        ("", "", &off, true),
        ("", "dependsOn: [name: flux-system]", &off, false),
    ] {
        let apps = kustomization("a", &format!("path: ./a, {spec}"));
        let sandbox = bootstrapped(&apps, &[("a/db.yaml", &marked(mark))]);
        sandbox.ok(
            "echo 'resources: [db.yaml]' > a/kustomization.yaml && git add . && git commit -qm a",
        );
        assert_eq!(is_deleted(&sandbox, edit), expected, "{mark} {spec} {edit}");
    }
}

#[test]
fn a_release_is_uninstalled_unless_it_is_suspended_and_spares_only_what_helm_keeps() {
    const CHART: &str =
        "chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}}";
    for (mark, spec, expected) in
        [(KEEP, "", false), (FLUX, "", true), (PRUNE, "", true), ("", "suspend: true", false)]
    {
        let sandbox = bootstrapped(
            &release("db", &format!("{CHART}, {spec}")),
            &[
                ("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
                ("chart/templates/db.yaml", &marked(mark)),
            ],
        );
        assert_eq!(is_deleted(&sandbox, "rm -r prod/apps.yaml chart"), expected, "{mark} {spec}");
    }
}
