//! Renderings that are committed: by `stskit render`, and by kpt.

use super::printing::APPS;
use super::{PLAN, after};
use crate::git::committed;
use crate::harness::{DB, Sandbox, overrides};

const RENDER: &str =
    "kustomize build src | stskit render --apply-mode server -c override.yaml > apps/db.yaml";
const KPT: &str = "kpt fn render --allow-exec pkg 2> /dev/null";
const SCALE: &str = "[{statefulSet: {spec: {replicas: 4, minReadySeconds: 5}}}]";

#[test]
fn a_committed_rendering_is_evaluated_while_it_is_current() {
    let sandbox = committed(&[
        ("cluster/apps.yaml", APPS),
        ("apps/db.yaml", ""),
        ("src/db.yaml", DB),
        ("src/kustomization.yaml", "resources: [db.yaml]\n"),
        ("override.yaml", &overrides(SCALE)),
    ]);
    sandbox.ok(&format!("{RENDER} && git commit -qam render"));
    let deployed = "Kustomization flux-system/apps in cluster: /db update";
    let (source, listed) = ("src: /db update", "not evaluated: override.yaml");
    let scale = "sed -i 's/replicas: 4/replicas: 5/' override.yaml";
    let label = "sed -i 's/^metadata:/&\\n  annotations: {a: b}/' src/db.yaml";

    assert_eq!(after(&sandbox, &format!("{scale} && {RENDER}")), [deployed]);
    assert_eq!(after(&sandbox, &format!("{label} && {RENDER}")), [deployed, source]);
    assert_eq!(after(&sandbox, "echo '# a remark' >> override.yaml"), [""; 0]);
    assert_eq!(after(&sandbox, "sed -i 's/, minReadySeconds: 5//' override.yaml"), [listed]);
    assert_eq!(after(&sandbox, label), [source, listed]);
    assert_eq!(after(&sandbox, scale), [listed]);
    sandbox.run(PLAN).says("its rendering in apps/db.yaml is stale");
}

fn package(mutators: &str) -> Sandbox {
    let kptfile = format!(
        "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata: {{name: pkg}}\npipeline:\n  mutators: {mutators}\n"
    );
    let config = overrides(SCALE) + "metadata: {name: scale}\n";
    committed(&[("pkg/Kptfile", &kptfile), ("pkg/db.yaml", DB), ("pkg/override.yaml", &config)])
}

#[test]
fn a_kpt_package_is_evaluated_once_it_is_rendered() {
    let sandbox = package(
        "[{exec: stskit, configPath: override.yaml}, {exec: stskit, configMap: {label.tier: gold}}]",
    );
    let listed = "not evaluated: pkg/Kptfile";
    assert_eq!(after(&sandbox, "sed -i '/pipeline/,$d' pkg/Kptfile"), [listed]);
    sandbox.ok(&format!("git checkout -q . && {KPT} && git commit -qam render"));
    for edit in
        ["sed -i 's/replicas: 4/replicas: 5/' pkg/override.yaml", "sed -i s/gold/iron/ pkg/Kptfile"]
    {
        assert_eq!(after(&sandbox, edit), [listed]);
        sandbox.run(PLAN).says("its pipeline would change pkg/db.yaml; run `kpt fn render`");
        assert_eq!(after(&sandbox, &format!("{edit} && {KPT}")), [": /db update"]);
        sandbox.ok("stskit plan --git-base HEAD --fail-on not-evaluated");
    }
    let by_hand = "sed -i 's/replicas: 4/replicas: 6/' pkg/db.yaml";
    assert_eq!(after(&sandbox, by_hand), [": /db update", listed]);
}

#[test]
fn another_function_of_kpt_is_listed_if_it_changes_and_no_resource_does() {
    let sandbox = package("[{image: set-labels:v1, configMap: {tier: gold}}]");
    assert_eq!(after(&sandbox, "echo 'info: {description: x}' >> pkg/Kptfile"), [""; 0]);
    let edit = "sed -i s/gold/iron/ pkg/Kptfile";
    assert_eq!(after(&sandbox, edit), ["not evaluated: pkg/Kptfile"]);
    let rendered = format!("{edit} && sed -i 's/replicas: 3/replicas: 4/' pkg/db.yaml");
    assert_eq!(after(&sandbox, &rendered), [": /db update"]);
}
