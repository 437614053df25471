//! The command that `plan` prints, run as printed against the real controllers.

use std::fs;

use serde_json::Value;

use crate::harness::{entries, patched, repository, yaml};
use crate::rig::{MODES, Namespace, UNSEEN_BY_LINT, db, each, grown, printed_steps};

/// The old and new manifest of each golden plan that has steps. A removal has no new one.
pub fn golden_changes(prefixes: &[&str]) -> Vec<(String, Value, Value)> {
    let mut cases = entries(&repository("testdata/plan"));
    // The operator's StatefulSet gets no steps.
    cases.retain(|case| !case.to_str().unwrap().contains("-rabbitmq-"));
    let cases = cases.into_iter().map(|case| {
        let [old, new] = ["old.yaml", "new.yaml"]
            .map(|file| yaml(&fs::read_to_string(case.join(file)).unwrap()));
        (case.file_name().unwrap().to_str().unwrap().to_owned(), old, new)
    });
    cases.filter(|(name, ..)| prefixes.iter().any(|prefix| name.starts_with(prefix))).collect()
}

fn follow(case: &str, old: &Value, new: &Value, (mode, flag): (&str, &str), new_side: &str) {
    let namespace = Namespace::running(old, new, flag);
    let (pods, pvcs) = (namespace.pods(), namespace.pvcs());
    let command = format!("stskit plan old.yaml {new_side} --apply-mode {mode}");
    let text = namespace.run(&command).exits(1).stdout;
    let plan = namespace.run(&format!("{command} --format json")).json()["statefulSets"][0].clone();
    let steps: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("      ")).collect();
    assert_eq!(steps.len(), plan["steps"].as_array().unwrap().len(), "{text}");
    for step in steps {
        let ran = namespace.run(step);
        assert_eq!(ran.code, 0, "{case} {mode}: {step}\n{ran:?}");
    }

    let context = format!("{case} {mode}");
    if new.is_null() {
        assert_eq!((namespace.set(), namespace.pods().len()), (Value::Null, 0), "{context}");
        assert_eq!(namespace.node().stopped, ["db-2", "db-1", "db-0"], "{context}");
    } else {
        namespace.assert_reached_new(flag);
        assert_eq!(namespace.set()["spec"]["replicas"], 3, "{context}");
        let waves = plan["waves"].as_array().unwrap();
        if !old["spec"]["replicas"].is_null() {
            let promised: Vec<String> =
                waves.iter().map(|wave| format!("db-{}", wave[0])).collect();
            assert_eq!(namespace.node().stopped, promised, "{context}");
        }
        assert_eq!(namespace.pods() == pods, waves.is_empty(), "{context}");
        assert!(namespace.node().fewest_ready >= 2, "{context}");
    }
    assert!(namespace.node().most_stopping <= 1, "{context}");
    if !pvcs.is_empty() {
        namespace.assert_kept(&pvcs);
    }
    if new.to_string().contains("2Gi") {
        assert!(
            (0..3).all(|n| namespace.capacities()[&format!("data-db-{n}")] == "2Gi"),
            "{context}"
        );
    }
}

#[test]
fn every_kind_of_plan_reaches_its_goal_in_both_apply_modes() {
    let changes = golden_changes(&["prepare-on-delete-server", "recreate-", "delete-"]);
    let cases: Vec<_> =
        changes.iter().flat_map(|change| MODES.map(|mode| (change, mode))).collect();
    each(&cases, |((case, old, new), mode)| {
        follow(case, old, new, *mode, if new.is_null() { "/dev/null" } else { "new.yaml" });
    });
}

#[test]
fn steps_work_for_streams_and_for_an_unknown_replica_count() {
    let scaled =
        db("spec: {replicas: null, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}");
    let quoted = patched(
        &grown(&db("{}")),
        r#"metadata: {annotations: {note: "it's $(false) `false` %s \\n"}}"#,
    );
    let relabelled = "spec: {selector: {matchLabels: {role: main}}, template: {metadata: {labels: {role: main}}}}";
    let cases = [
        ("stream", db("{}"), quoted, "<(cat new.yaml)"),
        ("selector", scaled.clone(), patched(&scaled, relabelled), "new.yaml"),
        ("service", scaled.clone(), patched(&scaled, "spec: {serviceName: peers}"), "new.yaml"),
        (
            "removal",
            patched(&scaled, "spec: {podManagementPolicy: Parallel}"),
            Value::Null,
            "/dev/null",
        ),
    ];
    each(&cases, |(case, old, new, side)| follow(case, old, new, MODES[0], side));
}

#[test]
fn steps_stop_before_the_delete_at_a_manifest_that_the_server_refuses() {
    let refused = patched(&grown(&db("{}")), UNSEEN_BY_LINT);
    let namespace = Namespace::running(&db("{}"), &refused, "");
    let before = (namespace.set(), namespace.list("persistentvolumeclaims"));
    namespace.run(&printed_steps("old.yaml new.yaml")).exits(1).says("resources.claims");
    assert_eq!((namespace.set(), namespace.list("persistentvolumeclaims")), before);
}

#[test]
fn the_step_for_a_release_can_be_pasted() {
    let namespace = crate::deployers::release("");
    let pods = namespace.pods();
    let name = namespace.set()["metadata"]["namespace"].as_str().unwrap().to_owned();
    let release = format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: db, namespace: {name}}}\n\
         spec: {{values: {{size: 1Gi}}, chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}}}\n"
    );
    namespace.write("apps/db.yaml", release);
    namespace.ok("git init -q && git add apps chart && git commit -qm start && sed -i s/1Gi/2Gi/ apps/db.yaml");
    let arguments = "--build --git-base HEAD apps";
    namespace
        .run(&format!("stskit plan {arguments}"))
        .exits(1)
        .says("stskit build '--root=HelmRelease ");
    namespace.ok(&printed_steps(arguments));
    namespace.ok("helm upgrade db ./chart --set size=2Gi");
    assert_eq!((namespace.pods(), &namespace.capacities()["data-db-0"]), (pods, &"2Gi".into()));
}
