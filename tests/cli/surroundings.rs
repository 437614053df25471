//! What `lint` sees of the repository around its files, with no build.

use crate::harness::{DB, Sandbox, assert_has, repository};

const RULE: &str = "error[patch-replaces-claims]";

fn wiped() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("testdata/lint/patch-replaces-claims"), "");
    sandbox
}

#[test]
fn a_wiping_patch_is_found_from_any_file_that_it_takes() {
    let sandbox = wiped();
    sandbox.write("other/db.yaml", DB);
    sandbox.write("other/kustomization.yaml", "resources: [db.yaml]");
    for path in ["prod/disk.yaml", "prod/kustomization.yaml", "base/db.yaml", "."] {
        let ran =
            sandbox.run(&format!("stskit lint {path}")).exits(1).says("loses the claim `wal`");
        assert_eq!(ran.stdout.matches(RULE).count(), 1, "{path}");
    }
    sandbox.ok("stskit lint other");
}

#[test]
fn a_wiping_patch_is_found_however_it_is_listed() {
    let inline = |text: &str| text.replace('\n', "\n    ");
    let patch = wiped().read("prod/disk.yaml");
    for (lines, cure) in [
        ("patchesStrategicMerge: [./disk.yaml]".into(), "prod/disk.yaml"),
        (
            "patches: [{path: disk.yaml, target: {kind: StatefulSet, name: 'shop-.*'}}]".into(),
            "prod/disk.yaml",
        ),
        ("patches: [{path: disk.yaml, target: {labelSelector: app=db}}]".into(), "prod/disk.yaml"),
        (format!("patches:\n- patch: |\n    {}", inline(&patch)), "prod/kustomization.yaml"),
        (format!("patchesStrategicMerge:\n- |\n    {}", inline(&patch)), "prod/kustomization.yaml"),
        ("components: ['../big disks']".into(), "'big disks/disk.yaml'"),
    ] {
        let sandbox = wiped();
        sandbox.write(
            "base/kustomization.yaml",
            "resources: [db.yaml]\nnamePrefix: shop-\nnamespace: shop",
        );
        sandbox
            .write("big disks/kustomization.yaml", "kind: Component\npatches: [path: disk.yaml]");
        sandbox.write("big disks/disk.yaml", &patch);
        sandbox.write("prod/kustomization.yaml", format!("resources: [../base]\n{lines}"));
        let ran = sandbox.run("stskit lint .").exits(1).says(RULE);
        ran.says(&format!("`stskit compile {cure}`"));
    }
}

#[test]
fn a_patch_that_drops_nothing_or_says_that_it_is_meant_passes() {
    let all = DB.split("volumeClaimTemplates:").nth(1).unwrap();
    let removal = "- {patch: '- {op: remove, path: /spec/volumeClaimTemplates/1}', target: {kind: StatefulSet}}";
    let data = all.split("  - metadata:\n      name: wal").next().unwrap();
    for (metadata, claims, earlier) in [
        ("name: db", all.replace("1Gi", "2Gi"), ""),
        ("name: db", all.replace("storageClassName: fast", "storageClassName: null"), ""),
        ("name: db", " []".into(), ""),
        ("name: db", data.into(), removal),
        ("name: cache", data.into(), ""),
        (
            "name: db, annotations: {ignore.stskit.dev/patch-replaces-claims: one disk is enough}",
            data.into(),
            "",
        ),
    ] {
        let sandbox = wiped();
        let patch = format!(
            "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {{{metadata}}}\nspec:\n  volumeClaimTemplates:{claims}"
        );
        sandbox.write("prod/disk.yaml", patch);
        sandbox.write(
            "prod/kustomization.yaml",
            format!("resources: [../base, .]\npatches:\n{earlier}\n- path: disk.yaml"),
        );
        sandbox.run("stskit lint prod").exits(0).says("no findings");
    }
}

#[test]
fn a_fix_suits_the_deployer_of_its_file() {
    let switched = format!("{DB}  updateStrategy:\n    type: OnDelete\n");
    let flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {path: ./flux}}";
    let argo = |name: &str, options: &str| {
        format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: {name}}},
          spec: {{source: {{path: {name}}}, syncPolicy: {{syncOptions: [{options}]}}}}}}"
        )
    };
    let deployers = [flux.into(), argo("client", ""), argo("server", "ServerSideApply=true")];
    let sandbox = Sandbox::with(&[("cluster/apps.yaml", &deployers.join("\n---\n"))]);
    let folders = ["client", "flux", "loose", "server"];
    folders.iter().for_each(|folder| sandbox.write(&format!("{folder}/db.yaml"), &switched));
    sandbox.ok("stskit lint --fix .");
    assert_eq!(sandbox.ok("grep -l rollingUpdate */db.yaml"), "client/db.yaml\nloose/db.yaml\n");
    sandbox.ok("stskit lint --fix --apply-mode client flux");
    assert_has(&sandbox.read("flux/db.yaml"), "rollingUpdate: null");
}
