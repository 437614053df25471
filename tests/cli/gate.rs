//! What makes `stskit plan` a gate: data that goes missing, stricter settings, and the comment.

use serde_json::{Value, json};

use crate::harness::{DB, Ran, Sandbox, assert_has, patched, yaml};

fn plan(old: &str, new: &str, flags: &str) -> Ran {
    Sandbox::with(&[("old.yaml", old), ("new.yaml", new)])
        .run(&format!("stskit plan old.yaml new.yaml {flags}"))
}

/// The verdict and the ids of the risks, of the first plan.
fn judged(old: &str, new: &str) -> String {
    let plan = &plan(old, new, "--format json").json()["statefulSets"][0];
    let risks = plan["risks"].as_array().unwrap().iter().map(|risk| &risk["id"]);
    [&plan["verdict"]]
        .into_iter()
        .chain(risks)
        .map(|id| id.as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The StatefulSet with these fields in its pod. The volumes `kept`, `tmp` and `config` are there to mount.
fn pod(fields: &str) -> String {
    let volumes = "[{name: kept, persistentVolumeClaim: {claimName: kept}}, {name: tmp, emptyDir: {}}, {name: config, configMap: {name: c}}]";
    patched(&yaml(DB), &format!("spec: {{template: {{spec: {{volumes: {volumes}, {fields}}}}}}}"))
        .to_string()
}

/// A container, whose mounts are each `VOLUME PATH [SUBPATH]`.
fn container(name: &str, mounts: &str) -> Value {
    let mount = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        json!({"name": words[0], "mountPath": words[1], "subPath": words.get(2).unwrap_or(&"")})
    };
    let mounts: Vec<_> = mounts.split_terminator(',').map(mount).collect();
    json!({"name": name, "image": "db:1", "volumeMounts": mounts})
}

fn mounting(mounts: &str) -> String {
    pod(&format!("containers: [{}]", container("db", mounts)))
}

#[test]
fn data_is_detached_wherever_a_path_no_longer_shows_what_it_did() {
    for (old, new, is_detached) in [
        ("data /data", "", true),
        ("data /data", "tmp /data", true),
        ("data /data", "kept /data", true),
        ("kept /data", "data /data", true),
        ("data /data, wal /wal", "wal /data, data /wal", true),
        ("data /data", "data /data pg", true),
        ("data /data pg", "data /data", true),
        ("data /data", "data /var/data", true),
        ("data /data", "data /data, wal /data/wal", true),
        ("data /data, wal /data/wal", "data /data", true),
        ("data /data pg", "data /data/ ./pg/", false),
        ("data /data/pg pg", "data /data", false),
        ("data /data", "data /data, data /data/pg pg", false),
        ("data /data", "data /data, config /data/db.conf db.conf", false),
        ("data /data", "data /data, tmp /database", false),
        ("data /data, tmp /tmp", "data /data", false),
    ] {
        let expected = if is_detached { "rollout data-detached" } else { "rollout" };
        let verdict = judged(&mounting(old), &mounting(new))
            .replace("data-detached data-detached", "data-detached");
        assert_eq!(verdict, expected, "from {old} to {new}");
    }
}

#[test]
fn the_files_of_an_empty_dir_are_missed_only_where_a_pvc_takes_its_place() {
    assert_eq!(judged(&mounting("tmp /data"), &mounting("data /data")), "rollout emptydir-dropped");
    assert_eq!(judged(&mounting("tmp /data"), &mounting("")), "rollout");
}

#[test]
fn a_container_may_be_renamed_or_a_helper_dropped_as_long_as_the_data_shows() {
    let [db, helper] = [("db", "data /data"), ("chown", "data /volume")]
        .map(|(name, mounts)| container(name, mounts));
    let old = pod(&format!("containers: [{db}], initContainers: [{helper}]"));
    for (new, expected) in [
        (format!("containers: [{db}]"), "rollout"),
        (
            format!(
                "containers: [{}], initContainers: [{helper}]",
                container("main", "data /data")
            ),
            "rollout",
        ),
        (
            format!("containers: [{}], initContainers: [{helper}]", container("main", "tmp /data")),
            "rollout data-detached",
        ),
        (
            format!("containers: [{}], initContainers: [{helper}]", container("main", "")),
            "rollout data-detached",
        ),
    ] {
        assert_eq!(judged(&old, &pod(&new)), expected, "{new}");
    }
    let by_variable = |folder: &str| {
        pod(&format!(
            "containers: [{{name: db, image: 'db:1', env: [{{name: V, value: {folder}}}], \
             volumeMounts: [{{name: data, mountPath: /data, subPathExpr: $(V)}}]}}]"
        ))
    };
    assert_eq!(judged(&by_variable("v16"), &by_variable("v17")), "rollout data-detached");
}

#[test]
fn a_pvc_that_is_named_as_the_claim_would_name_it_stays_attached() {
    let single = |set: &str| patched(&yaml(set), "spec: {replicas: 1}").to_string();
    let old = patched(
        &yaml(
            &mounting("kept /data").replace(r#""claimName":"kept""#, r#""claimName":"data-db-0""#),
        ),
        "spec: {volumeClaimTemplates: null}",
    );
    assert_eq!(judged(&single(&old.to_string()), &single(&mounting("data /data"))), "recreate");
}

#[test]
fn a_stateful_set_in_the_place_of_a_deployment_must_mount_its_pvc() {
    let fields = "{kind: Deployment, spec: {serviceName: null, volumeClaimTemplates: null}}";
    let deployment = |mounts: &str| patched(&yaml(&mounting(mounts)), fields).to_string();
    assert_eq!(judged(&deployment("kept /data"), &mounting("data /data")), "create empty-disks");
    assert_eq!(judged(&deployment("kept /data"), &mounting("kept /data")), "create");
    assert_eq!(judged(&deployment("tmp /data"), &mounting("data /data")), "create");
}

#[test]
fn the_manifest_of_a_pvc_is_judged_with_the_stateful_set_that_uses_it() {
    let pvc = |name: &str, patch: &str| {
        let spec = "{accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 2Gi}}}";
        let pvc = yaml(&format!(
            "{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {spec}}}"
        ));
        format!("{}\n---\n{}\n", mounting("kept /data"), patched(&pvc, patch))
    };
    let size = |size: &str| format!("spec: {{resources: {{requests: {{storage: {size}}}}}}}");
    for (name, patch, expected) in [
        ("kept", size("1Gi"), "blocked claim-shrinks"),
        ("data-db-1", size("1Gi"), "blocked claim-shrinks"),
        ("other", size("1Gi"), "unchanged"),
        ("kept", size("3Gi"), "update"),
        ("kept", size("2048Mi"), "unchanged"),
        ("kept", "spec: {volumeMode: Filesystem}".into(), "unchanged"),
        ("kept", "spec: {storageClassName: slow}".into(), "blocked claim-cannot-change"),
        ("kept", "metadata: {name: renamed}".into(), "unchanged pvc-removed"),
    ] {
        assert_eq!(judged(&pvc(name, "{}"), &pvc(name, &patch)), expected, "{name}: {patch}");
    }
    plan(&pvc("kept", "{}"), &mounting("kept /data"), "")
        .exits(1)
        .says("Not acknowledged: pvc-removed.");
    let kept = "metadata: {annotations: {helm.sh/resource-policy: keep}}";
    plan(&pvc("kept", kept), &mounting("kept /data"), "").exits(0);
}

#[test]
fn a_placeholder_in_a_claim_is_judged_by_its_default_and_never_applied_as_that() {
    let sized = |size: &str| DB.replace("1Gi", &format!("'${{SIZE:={size}}}'"));
    plan(DB, &sized("1Gi"), "").exits(0).says("`SIZE=1Gi`");
    assert_eq!(judged(DB, &sized("1Mi")), "blocked claim-shrinks value-assumed");
    let grown = plan(&sized("1Gi"), &sized("2Gi"), "").exits(1).says("stskit migrate - --yes");
    assert!(!grown.stdout.contains("kubectl"));
}

#[test]
fn fail_on_makes_the_gate_stricter_and_can_be_acknowledged() {
    let (stopped, rolled) = (DB.replace("replicas: 3", "replicas: 0"), DB.replace(":16", ":17"));
    plan(DB, &stopped, "").exits(0).says("warning[scales-to-zero]").says("db-2, db-1, db-0");
    plan(DB, &stopped, "--fail-on rollout,create").exits(0);
    plan(DB, &stopped, "--fail-on scales-to-zero --fail-on rollout")
        .exits(1)
        .says("Not acknowledged: scales-to-zero.");
    plan(DB, &stopped, "--fail-on scales-to-zero --acknowledge scales-to-zero").exits(0);
    plan(DB, &rolled, "--fail-on update").exits(1).says("Not acknowledged: rollout.");
    let annotated = patched(
        &yaml(&rolled),
        "metadata: {annotations: {acknowledge.stskit.dev/rollout: tonight}}",
    );
    plan(DB, &annotated.to_string(), "--fail-on rollout").exits(0);
    plan(DB, DB, "--fail-on rolout").exits(2).says("did you mean `rollout`?");
}

#[test]
fn the_namespace_and_the_strictness_may_stand_in_the_config() {
    let config = |plan: &str| {
        format!("apiVersion: stskit.dev/v1\nkind: StatefulSetLint\nspec:\n  plan: {plan}\n")
    };
    let placed =
        patched(&yaml(DB), "{metadata: {namespace: prod}, spec: {replicas: 4}}").to_string();
    let sandbox = Sandbox::with(&[("old.yaml", DB), ("new.yaml", &placed)]);
    sandbox.run("stskit plan old.yaml new.yaml").exits(1).says("empty-disks");
    sandbox.run("stskit plan old.yaml new.yaml -n prod").exits(0).says("Plan: 1 update.");
    for (plan, code, says) in [
        ("{namespace: prod}", 0, "Plan: 1 update."),
        ("{namespace: prod, failOn: update}", 1, "Not acknowledged: update."),
        ("{failOn: [updat]}", 2, "did you mean `update`?"),
        ("{roots: [{chart: db}]}", 2, "give either `path`"),
    ] {
        sandbox.write(".stskit.yaml", config(plan));
        sandbox.run("stskit plan old.yaml new.yaml").exits(code).says(says);
    }
}

#[test]
fn the_config_of_the_old_folder_counts_too() {
    let config =
        "apiVersion: stskit.dev/v1\nkind: StatefulSetLint\nspec: {plan: {failOn: [rollout]}}\n";
    let sandbox = Sandbox::with(&[
        ("old/db.yaml", DB),
        ("old/.stskit.yaml", config),
        ("new/db.yaml", &DB.replace(":16", ":17")),
    ]);
    sandbox.run("stskit plan old new").exits(1).says("Not acknowledged: rollout.");
}

#[test]
fn a_changed_resource_that_asks_for_storage_is_listed_in_every_format() {
    let cluster = "{apiVersion: db.example/v1, kind: Cluster, metadata: {name: pg}, spec: {storage: {size: 2Gi}}}";
    let other =
        "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: a}, spec: {size: 2Gi}}";
    for format in ["text", "json", "markdown"] {
        let ran =
            plan(cluster, &cluster.replace("2Gi", "1Gi"), &format!("--format {format}")).exits(0);
        assert_has(&ran.stdout, "db.example/v1 Cluster pg");
        assert!(!ran.stdout.contains("No changes"));
    }
    plan(cluster, other, "--fail-on not-evaluated").exits(1);
    plan(cluster, cluster, "--fail-on not-evaluated").exits(0).says("No changes");
    plan(other, &other.replace("2Gi", "1Gi"), "--fail-on not-evaluated").exits(0);
}

fn fleet(count: usize, each: impl Fn(usize) -> String) -> String {
    let placed = |n| each(n).replacen("name: db", &format!("name: db\n  namespace: env{n}"), 1);
    (0..count).map(placed).collect::<Vec<_>>().join("---\n")
}

#[test]
fn the_comment_has_the_worst_first_and_each_change_once() {
    let new =
        fleet(20, |n| if n == 7 { DB.replace("1Gi", "1Mi") } else { DB.replace(":16", ":17") });
    let markdown = plan(&fleet(20, |_| DB.into()), &new, "--format markdown").exits(1).stdout;
    let rows: Vec<_> = markdown
        .lines()
        .filter(|line| line.starts_with("| ❌") || line.starts_with("| ✅"))
        .collect();
    assert_eq!(
        rows,
        [
            r#"| ❌ | **blocked** | `env7/db` | `new.yaml` | `storage`: `"1Gi"` → `"1Mi"` | `claim-shrinks` |"#,
            r#"| ✅ | **rollout** | `env0/db` and 18 more | `new.yaml` | `image`: `postgres:16` → `postgres:17` |  |"#,
        ]
    );
    assert_eq!(markdown.matches("<details>").count(), 2);
}

#[test]
fn the_cell_shows_disks_first_then_the_image_and_labels_last() {
    let relabelled = DB.replace(
        "      labels:\n        app: db\n",
        "      labels:\n        app: db\n        helm.sh/chart: db-2\n",
    );
    let mounts =
        ["        - {name: data, mountPath: /data}\n", "        - {name: wal, mountPath: /wal}\n"];
    let reordered = relabelled.replace(&mounts.concat(), &[mounts[1], mounts[0]].concat());
    let bumped = reordered.replace(
        "postgres:16",
        &format!("mirror.example/hub/postgres:16.1@sha256:{}", "0".repeat(64)),
    );
    for (new, cell) in [
        (relabelled, "| `helm.sh/chart` is added |"),
        (reordered, "| `volumeMounts` is reordered and 1 more |"),
        (bumped.clone(), "| `image`: `postgres:16` → `postgres:16.1` and 2 more |"),
        (bumped.replace("1Gi", "2Gi"), r#"| `storage`: `"1Gi"` → `"2Gi"` and 3 more |"#),
    ] {
        assert_has(&plan(DB, &new, "--format markdown").stdout, cell);
    }
}

#[test]
fn the_comment_fits_github_and_says_what_it_leaves_out() {
    let new = fleet(400, |n| {
        if n == 399 { DB.replace("1Gi", "1Mi") } else { DB.replace(":16", &format!(":v{n}")) }
    });
    let markdown = plan(&fleet(400, |_| DB.into()), &new, "--format markdown").exits(1).stdout;
    assert!((40_000..65_000).contains(&markdown.len()), "{}", markdown.len());
    assert_has(&markdown, "Plan: 1 blocked, 399 rollout.");
    assert_has(&markdown, "A PVC cannot shrink");
    let [rows, plans] = ["\n| ✅", "<details>"].map(|sign| markdown.matches(sign).count());
    assert_has(
        &markdown,
        &format!("Left out to fit a comment: {} rows, {} plans.", 399 - rows, 400 - plans),
    );
}

#[test]
fn a_name_stays_text_in_the_comment() {
    let sandbox = Sandbox::with(&[("old.yaml", DB), ("<b>|@a`.yaml", &DB.replace(":16", ":17"))]);
    let markdown = sandbox.ok("stskit plan old.yaml '<b>|@a`.yaml' --format markdown");
    assert_has(&markdown, r"| `` <b>\|@a`.yaml `` |");
    assert_has(&markdown, "<code>&lt;b&gt;|@a`.yaml</code></summary>");
}
