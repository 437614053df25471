//! Data that the new pods cannot use, in a StatefulSet and in any other workload.

use serde_json::{Value, json};

use crate::disks::{judged, lines};
use crate::harness::{Sandbox, patched, yaml};

/// One container with these fields, and a PVC at `path`.
fn workload(kind: &str, image: &str, path: &str, fields: &str) -> Value {
    let container = patched(
        &json!({"name": "db", "image": image, "volumeMounts": [{"name": "data", "mountPath": path}]}),
        &format!("{{{fields}}}"),
    );
    let pod = json!({
        "containers": [container],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "store"}}],
    });
    let labels = json!({"app": "db"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    match kind {
        "Pod" => json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "db"}, "spec": pod}),
        _ => {
            json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "db"}, "spec": spec})
        }
    }
}

const PG: &str = "/var/lib/postgresql/data";
const INNER: &str = "env: [{name: PGDATA, value: /var/lib/postgresql/data/pg}]";

/// Each side is an image, the path of the PVC, and further fields of the container.
type Side<'a> = (&'a str, &'a str, &'a str);

fn assert_risks(cases: &[(Side<'_>, Side<'_>, &str)]) {
    for (old, new, risks) in cases {
        for kind in ["StatefulSet", "Deployment", "Pod"] {
            let [before, after] = [old, new].map(|it| workload(kind, it.0, it.1, it.2));
            let expected = match (kind, *risks) {
                ("StatefulSet", "") => "StatefulSet rollout".into(),
                (_, "") => String::new(),
                _ => format!("{kind} rollout {risks}"),
            };
            assert_eq!(judged(&[before], &[after]), expected, "{old:?} to {new:?}");
        }
    }
}

#[test]
fn a_version_that_cannot_open_the_data_is_an_error() {
    const STOPS: &str = "data-format-changes";
    const BITNAMI: &str = "/bitnami/postgresql";
    assert_risks(&[
        (("postgres:16", PG, ""), ("postgres:17", PG, ""), STOPS),
        (("postgres:17.6", PG, INNER), ("mirror.example/library/postgres:18.1", PG, INNER), STOPS),
        (("postgres:17", PG, ""), ("postgres:18", PG, ""), STOPS),
        (
            ("bitnami/postgresql:14.9.0-r2", BITNAMI, ""),
            ("bitnamilegacy/postgresql:15.4.0", BITNAMI, ""),
            STOPS,
        ),
        (("team/postgres:15-vector", "/srv", ""), ("team/postgres:16-vector", "/srv", ""), STOPS),
        (("mysql:5.7", "/var/lib/mysql", ""), ("mysql:8.4", "/var/lib/mysql", ""), STOPS),
        (
            ("mongo:6.0", "/srv", "args: [--dbpath, /srv]"),
            ("mongo:8.0", "/srv", "args: [--dbpath=/srv]"),
            STOPS,
        ),
        (("postgres:16.3", PG, ""), ("postgres:16.4", PG, ""), ""),
        (("postgres:16", PG, INNER), ("postgres:latest", PG, INNER), ""),
        (("ledger:16", PG, ""), ("ledger:17", PG, ""), ""),
        (
            ("mysql:8.0", "/var/lib/mysql", ""),
            ("mysql:8.4", "/var/lib/mysql", ""),
            "upgrade-in-place",
        ),
        (("mariadb:11.4", "/var/lib/mysql", ""), ("mariadb:11.8", "/var/lib/mysql", ""), ""),
        (
            ("postgres:16", "/dumps", "command: [pg_dump]"),
            ("postgres:17", "/dumps", "command: [pg_dump]"),
            "",
        ),
    ]);
}

#[test]
fn an_init_container_that_upgrades_the_data_is_believed() {
    let upgrading = patched(
        &workload("Deployment", "postgres:17", PG, ""),
        "spec: {template: {spec: {initContainers: [{name: up, image: 'pgautoupgrade/pgautoupgrade:17'}]}}}",
    );
    assert_eq!(judged(&[workload("Deployment", "postgres:16", PG, "")], &[upgrading]), "");
}

#[test]
fn the_data_folder_must_stay_where_it_is_on_the_pvc() {
    const GONE: &str = "data-detached";
    let at = |folder: &str| format!("env: [{{name: PGDATA, value: {folder}}}]");
    assert_risks(&[
        (("postgres:16", PG, INNER), ("postgres:16", PG, ""), GONE),
        (("postgres:16", PG, ""), ("postgres:16", PG, INNER), GONE),
        (("postgres:16", PG, ""), ("postgres:16", PG, &at("/tmp/pg")), GONE),
        (("postgres:16", PG, INNER), ("postgres:17", PG, &at("/var/lib/postgresql/data/17")), GONE),
        (("bitnami/mysql:8.4.0", "/bitnami/mysql", ""), ("mysql:8.4", "/bitnami/mysql", ""), GONE),
        (("ledger:1", "/data", ""), ("ledger:1", "/srv", ""), GONE),
        (
            ("ledger:1", "/data", "args: [--db=/data/a]"),
            ("ledger:1", "/srv", "args: [--db=/srv/a]"),
            "",
        ),
        (
            ("ledger:1", "/data", "args: [--db=/data/a]"),
            ("ledger:1", "/srv", "args: [--db=/srv/b]"),
            GONE,
        ),
        (
            ("ledger:1", "/data", "args: [--db=/data/a]"),
            ("ledger:1", "/srv", "args: [--db=/data/a]"),
            GONE,
        ),
        (("postgres:16", PG, INNER), ("postgres:16", "/srv", &at("/srv/pg")), ""),
        (("postgres:16", PG, ""), ("postgres:16", PG, &at(PG)), ""),
        (("postgres:16", PG, INNER), ("postgres:16", PG, "envFrom: [configMapRef: {name: c}]"), ""),
        (("postgres:16", PG, INNER), ("postgres:16", PG, &at("'${FOLDER}'")), ""),
    ]);
}

#[test]
fn another_user_is_a_warning_unless_the_files_follow() {
    let user = |id: u32| format!("securityContext: {{runAsUser: {id}}}");
    assert_risks(&[
        (("ledger:1", "/data", &user(1001)), ("ledger:1", "/data", &user(101)), "user-changes"),
        (("ledger:1", "/data", ""), ("ledger:1", "/data", &user(101)), "user-changes"),
        (("ledger:1", "/data", &user(101)), ("ledger:1", "/data", &user(0)), ""),
        (("postgres:16", PG, ""), ("postgres:16", PG, &user(999)), ""),
        (("postgres:16-alpine", PG, ""), ("postgres:16-alpine", PG, &user(999)), "user-changes"),
    ]);
    for (image, cure, expected) in [
        ("ledger:1", "securityContext: {fsGroup: 101}", ""),
        ("postgres:16", "securityContext: {fsGroup: 101}", "Deployment rollout user-changes"),
        (
            "postgres:16",
            "initContainers: [{name: i, image: sh, command: [chown, -R, '101', /d]}]",
            "",
        ),
    ] {
        let new = workload("Deployment", image, PG, &user(101));
        let new = patched(&new, &format!("spec: {{template: {{spec: {{{cure}}}}}}}"));
        assert_eq!(judged(&[workload("Deployment", image, PG, &user(1001))], &[new]), expected);
    }
}

#[test]
fn a_password_that_is_read_only_once_must_not_change() {
    let with = |name: &str, value: &str| format!("env: [{{name: {name}, value: {value}}}]");
    let [old, new] = ["one", "two"].map(|value| with("POSTGRES_PASSWORD", value));
    let [before, after] = ["one", "two"].map(|value| with("OTHER_PASSWORD", value));
    assert_risks(&[
        (("postgres:16", PG, &old), ("postgres:16", PG, &new), "password-changes"),
        (("postgres:16", PG, &before), ("postgres:16", PG, &after), ""),
        (("ledger:1", PG, &old), ("ledger:1", PG, &new), ""),
    ]);
}

#[test]
fn a_workload_under_a_new_name_is_judged_against_the_one_that_it_replaces() {
    let old = workload("Deployment", "postgres:16", PG, "");
    let renamed = |image: &str, pvc: &str| {
        let new = workload("Deployment", image, PG, "").to_string();
        yaml(&new.replace("\"db\"", "\"pg\"").replace("store", pvc))
    };
    let old = std::slice::from_ref(&old);
    assert_eq!(judged(old, &[renamed("postgres:16", "store")]), "");
    assert_eq!(
        judged(old, &[renamed("postgres:17", "store")]),
        "Deployment create data-format-changes"
    );
    assert_eq!(judged(old, &[renamed("postgres:16", "other")]), "Deployment create empty-disks");
    assert_eq!(judged(old, &[renamed("ledger:1", "other")]), "");
}

#[test]
fn data_that_misses_the_pvc_is_reported_by_lint_and_in_a_new_workload() {
    for (image, path, fields, is_astray) in [
        ("postgres:16", "/srv/pg", "", true),
        ("postgres:16", "/var/lib/postgresql", "", true),
        ("postgres:18", PG, "", true),
        ("mongo:7.0", "/data", "", true),
        ("bitnami/mariadb:11.4.2", "/var/lib/mysql", "", true),
        ("postgres:16", PG, "", false),
        ("postgres:18", "/var/lib/postgresql", "", false),
        ("postgres:18", PG, INNER, false),
        ("postgres:latest", "/srv/pg", "", false),
        ("team/postgres:16", "/srv/pg", "", false),
        ("postgres:16", "/srv/pg", "envFrom: [secretRef: {name: s}]", false),
        ("mongo:7.0", "/srv", "args: [--config, /etc/mongod.conf]", false),
        ("rabbitmq:4.1", "/var/lib/rabbitmq/mnesia", "", false),
    ] {
        let set = workload("StatefulSet", image, path, fields);
        let linted = Sandbox::with(&[("db.yaml", &lines(&[set]))]).run("stskit lint db.yaml");
        assert_eq!(linted.stdout.contains("data-not-on-claim"), is_astray, "{image} {path}");
        let expected = if is_astray { "Deployment create data-not-on-claim" } else { "" };
        assert_eq!(judged(&[], &[workload("Deployment", image, path, fields)]), expected);
    }
}

#[test]
fn extensions_and_forks_are_judged_by_their_versions() {
    const STOPS: &str = "data-format-changes";
    const MY: &str = "/var/lib/mysql";
    assert_risks(&[
        (("pgvector/pgvector:0.8.0-pg16", PG, ""), ("pgvector/pgvector:pg17", PG, ""), STOPS),
        (("postgres:16", PG, ""), ("postgis/postgis:17-3.5", PG, ""), STOPS),
        (("postgres:16", PG, ""), ("timescale/timescaledb:2.17.2-pg16", PG, ""), ""),
        (("mysql:8.0", MY, ""), ("mariadb:11.4", MY, ""), STOPS),
        (("mysql:5.7", MY, ""), ("mariadb:10.11", MY, ""), ""),
    ]);
}

#[test]
fn a_data_folder_is_followed_into_a_config_map() {
    let map = |data: &str| {
        yaml(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: env}}, data: {{{data}}}}}"
        ))
    };
    let (all, one) = (
        "envFrom: [configMapRef: {name: env}]",
        "env: [{name: PGDATA, valueFrom: {configMapKeyRef: {name: env, key: PGDATA}}}]",
    );
    let [inner, other] = ["pg", "other"].map(|name| format!("PGDATA: {PG}/{name}"));
    for (old, new, is_detached) in [
        ((all, &*inner), (all, &*other), true),
        ((one, &inner), (one, &other), true),
        ((all, &inner), (all, ""), true),
        ((&format!("{all}, {INNER}"), ""), (all, ""), true),
        ((INNER, ""), (all, &inner), false),
        ((all, &inner), (one, &inner), false),
        ((INNER, &inner), (INNER, &other), false),
    ] {
        for kind in ["StatefulSet", "Deployment"] {
            let [before, after] =
                [old, new].map(|(env, data)| [workload(kind, "postgres:16", PG, env), map(data)]);
            assert_eq!(
                judged(&before, &after).ends_with(" data-detached"),
                is_detached,
                "{old:?} to {new:?}"
            );
        }
    }
}

#[test]
fn a_pvc_with_no_manifest_is_left_behind_in_its_namespace_and_goes_with_that() {
    let within = |name: &str| {
        patched(
            &workload("Deployment", "ledger:1", "/data", ""),
            &format!("metadata: {{namespace: {name}}}"),
        )
    };
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}});
    assert_eq!(judged(&[within("a")], &[within("b")]), "Deployment create empty-disks");
    assert_eq!(judged(&[within("a"), namespace], &[]), "Deployment delete namespace-removed");
    assert_eq!(judged(&[within("a")], &[]), "");
}
