//! `plan --git-base`, in real repositories.

use crate::harness::{DB, Sandbox};

const PLAN: &str = "stskit plan --git-base HEAD";
const PATCH: &str =
    "apiVersion: apps/v1\nkind: StatefulSet\nmetadata:\n  name: db\nspec:\n  replicas: 5\n";

pub fn committed(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with(files);
    sandbox.ok("git init -q && git add . && git commit -qm start");
    sandbox
}

#[test]
fn a_moved_file_keeps_its_stateful_set() {
    let sandbox = committed(&[("old name.yaml", DB)]);
    sandbox.ok("mkdir apps && mv 'old name.yaml' apps/dätä.yaml");
    sandbox.run(PLAN).exits(0).says("No changes in 1 ");
    sandbox.write("apps/dätä.yaml", DB.replace("1Gi", "2Gi"));
    sandbox.run(PLAN).exits(1).says("recreate: ").says("apps/dätä.yaml");
}

#[test]
fn environments_pair_within_their_files_and_patches_are_named_as_skipped() {
    let sandbox = committed(&[
        ("eu/db.yaml", DB),
        ("us/db.yaml", DB),
        ("prod/patch.yaml", PATCH),
        ("prod/kustomization.yaml", "resources: [../eu]\npatches: [path: patch.yaml]\n"),
        ("chart/db.yaml", "kind: StatefulSet\n{{- if .Values.x }}\n"),
    ]);
    sandbox.write("us/db.yaml", DB.replace("postgres:16", "postgres:17"));
    let ran = sandbox
        .run(&format!("{PLAN} --format json"))
        .exits(0)
        .says("prod/patch.yaml")
        .says("partial");
    let plans = ran.json()["statefulSets"].take();
    assert_eq!(
        [&plans[0]["verdict"], &plans[1]["verdict"], &plans[1]["file"]],
        ["unchanged", "rollout", "us/db.yaml"]
    );
    sandbox.run(&format!("{PLAN} eu")).exits(0).says("No changes in 1 ");
    sandbox.run(&format!("cd us && {PLAN}")).exits(0).says("rollout: ");
}

#[test]
fn a_removed_folder_is_a_removal() {
    let sandbox = committed(&[("apps/db.yaml", DB)]);
    sandbox.ok("rm -r apps");
    sandbox.run(&format!("{PLAN} apps")).exits(1).says("delete: ");
}

#[test]
fn before_the_first_commit_everything_is_new() {
    Sandbox::with(&[("db.yaml", DB)])
        .run(&format!("git init -q && {PLAN}"))
        .exits(0)
        .says("create: ");
}

#[test]
fn bad_input_is_never_no_changes() {
    Sandbox::with(&[("db.yaml", DB)]).run(PLAN).exits(2).says("not a git repository");
    let sandbox = committed(&[("db.yaml", DB)]);
    sandbox.run("stskit plan --git-base origin/mian").exits(2).says("no ref `origin/mian`");
    sandbox.run("stskit plan --git-base=--output=x").exits(2).says("no ref `--output=x`");
    sandbox.run(&format!("{PLAN} absent")).exits(2).says("neither in the working tree nor at");
    sandbox.write("db.yaml", format!("{DB}---\n{DB}"));
    sandbox.run(PLAN).exits(2).says("defined twice");
    sandbox.write("db.yaml", format!("{DB}  oops: [\n"));
    sandbox.run(PLAN).exits(2).says("invalid YAML");
}
