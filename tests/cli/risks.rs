//! Changes that look harmless in the manifests, and what `stskit plan` makes of them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{DB, Sandbox, assert_has, patched, repository, yaml};

fn db(patch: &str) -> String {
    patched(&yaml(DB), patch).to_string()
}

/// The exit code, the verdict and the ids of the risks that are not mere warnings.
fn judged(old: &str, new: &str, flags: &str) -> Value {
    let sandbox = Sandbox::with(&[("old.yaml", old), ("new.yaml", new)]);
    let ran = sandbox.run(&format!("stskit plan old.yaml new.yaml --format json {flags}"));
    let plan = &ran.json()["statefulSets"][0];
    let risks = plan["risks"].as_array().unwrap().iter().filter(|risk| risk["severity"] == "error");
    let mut ids: Vec<_> = risks.map(|risk| &risk["id"]).collect();
    ids.dedup();
    json!([ran.code, plan["verdict"], ids])
}

#[test]
fn a_count_that_is_omitted_or_a_placeholder_is_unknown_and_not_one() {
    let scaling = |count: &str| {
        db(&format!(
            "spec: {{replicas: {count}, persistentVolumeClaimRetentionPolicy: {{whenScaled: Delete}}}}"
        ))
    };
    for (old, new) in [("null", "1"), ("null", "5"), ("'${COUNT}'", "1"), ("3", "'${COUNT}'")] {
        assert_eq!(
            judged(&scaling(old), &scaling(new), ""),
            json!([1, "update", ["scale-down-deletes-claims"]])
        );
    }
    let held = db(
        "spec: {replicas: null, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 4}}}",
    );
    assert_eq!(judged(&held, &held.replace(":16", ":17"), ""), json!([0, "rollout", []]));
}

#[test]
fn a_claim_whose_pvcs_or_pods_cannot_be_created_is_blocked() {
    for new in [DB.replace("name: wal", "name: WAL"), DB.replace("storage: 512Mi", "storage: '0'")]
    {
        let verdict = judged(
            &DB[..DB.rfind("  - metadata").unwrap()]
                .replace("        - {name: wal, mountPath: /wal}\n", ""),
            &new,
            "",
        );
        assert_eq!(verdict, json!([1, "blocked", ["invalid-manifest"]]));
    }
}

#[test]
fn a_shrink_is_seen_beside_a_placeholder_key_and_in_a_list_whose_items_have_no_kind() {
    let keyed = db("metadata: {annotations: {$TEAM: storage}}");
    let listed = format!(
        "{{\"apiVersion\": \"apps/v1\", \"kind\": \"StatefulSetList\", \"items\": [{}]}}",
        db("{apiVersion: null, kind: null}")
    );
    for old in [&keyed, &listed] {
        assert_eq!(
            judged(old, &old.replace("1Gi", "600Mi"), ""),
            json!([1, "blocked", ["claim-shrinks"]])
        );
    }
    let sandbox =
        Sandbox::with(&[("list.json", &listed.replace("\"replicas\":3", "\"replicas\":-3"))]);
    sandbox.run("stskit lint list.json").exits(1).says("negative-count");
    sandbox.run("stskit render --apply-mode server list.json").exits(0).says("RollingUpdate");
}

#[test]
fn a_force_annotation_counts_on_the_live_object_too_but_for_kapps() {
    let new = db("spec: {podManagementPolicy: Parallel}");
    for (annotation, risks) in [
        ("kustomize.toolkit.fluxcd.io/force: Enabled", json!(["force-replace"])),
        ("argocd.argoproj.io/sync-options: 'Replace=true, Force=true'", json!(["force-replace"])),
        ("kapp.k14s.io/update-strategy: fallback-on-replace", json!([])),
    ] {
        let old = db(&format!("metadata: {{annotations: {{{annotation}}}}}"));
        assert_eq!(judged(&old, &new, ""), json!([1, "recreate", risks]));
    }
}

#[test]
fn pulumi_replaces_on_the_history_limit_whatever_the_server_allows() {
    let old = db("metadata: {labels: {app.kubernetes.io/managed-by: pulumi}}");
    let new = patched(&yaml(&old), "spec: {revisionHistoryLimit: 2}").to_string();
    assert_eq!(judged(&old, &new, ""), json!([1, "update", ["pulumi-orphan-missing"]]));
}

#[test]
fn the_beta_annotation_is_the_storage_class() {
    let of_class = |class: &str| {
        let annotation = format!(
            "      name: wal\n      annotations: {{volume.beta.kubernetes.io/storage-class: {class}}}\n"
        );
        DB.replace("      name: wal\n", &annotation)
    };
    assert_eq!(
        judged(&of_class("fast"), &of_class("slow"), ""),
        json!([1, "blocked", ["claim-cannot-change"]])
    );
    assert_eq!(judged(DB, &of_class("fast"), ""), json!([1, "recreate", []]));
}

#[test]
fn an_acknowledged_shrink_is_a_recreate_whose_steps_touch_no_pvc() {
    let sandbox = Sandbox::with(&[("old.yaml", DB), ("new.yaml", &DB.replace("1Gi", "600Mi"))]);
    let ran = sandbox.run("stskit plan old.yaml new.yaml --acknowledge claim-shrinks").exits(1);
    assert!(!ran.stdout.contains("PVCs of `data`"));
    ran.says("Plan: 1 recreate.").says("delete the StatefulSet without its pods");
}

#[test]
fn every_risk_is_documented() {
    let [source, plan, restore] =
        ["src/plan/risk.rs", "docs/reference/plan.md", "docs/reference/restore.md"]
            .map(|path| fs::read_to_string(repository(path)).unwrap());
    let page = plan + &restore;
    let ids: Vec<_> =
        source.split(": \"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(ids.len() > 30);
    ids.iter().for_each(|id| assert_has(&page, &format!("`{id}`")));
}

#[test]
fn a_step_that_may_destroy_pvcs_asks_first() {
    let old = db("spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}");
    for (change, step) in [
        (
            "replicas: 2, serviceName: peers",
            "stskit migrate new.yaml --acknowledge=scale-down-deletes-claims\n",
        ),
        ("updateStrategy: {type: OnDelete}", "stskit migrate new.yaml --yes\n"),
    ] {
        let new = patched(&yaml(&old), &format!("spec: {{{change}}}")).to_string();
        let sandbox = Sandbox::with(&[("old.yaml", &old), ("new.yaml", &new)]);
        sandbox
            .run("stskit plan old.yaml new.yaml --acknowledge scale-down-deletes-claims")
            .exits(1)
            .says(step);
    }
}
