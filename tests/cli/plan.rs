//! `stskit plan`: pairing, the gate and bad input. The plans themselves are golden tests.

use crate::harness::{DB, Ran, Sandbox, assert_has, patched, yaml};

fn with(patch: &str) -> String {
    patched(&yaml(DB), patch).to_string()
}

fn plan(old: &str, new: &str, flags: &str) -> Ran {
    Sandbox::with(&[("old.yaml", old), ("new.yaml", new)])
        .run(&format!("stskit plan old.yaml new.yaml {flags}"))
}

#[test]
fn stateful_sets_pair_by_namespace_and_name_wherever_their_files_are() {
    let sandbox = Sandbox::with(&[
        ("old/db.yaml", DB),
        ("new/moved/database.yaml", &with("{metadata: {namespace: default}, spec: {replicas: 4}}")),
        ("new/db.yaml", &with("metadata: {namespace: test}")),
    ]);
    let plans = sandbox.run("stskit plan old new --format json").exits(0).json();
    assert_eq!([0, 1].map(|index| &plans["statefulSets"][index]["verdict"]), ["update", "create"]);
}

#[test]
fn steps_for_a_stream_carry_the_manifest_with_them() {
    let sandbox = Sandbox::with(&[("old.yaml", DB), ("new.yaml", &DB.replace("1Gi", "2Gi"))]);
    let ran = sandbox.run("stskit plan <(cat old.yaml) <(cat new.yaml)").exits(1);
    assert_has(&ran.stdout, "}}]}}' | stskit migrate - --yes");
}

#[test]
fn a_side_that_cannot_be_trusted_is_never_no_changes() {
    let sandbox = Sandbox::with(&[
        ("db.yaml", DB),
        ("twice.yaml", &[DB; 2].join("---\n")),
        ("broken.yaml", "a: [\n"),
    ]);
    for (sides, cause) in [
        ("db.yaml twice.yaml", "defined twice: also at twice.yaml:1"),
        ("broken.yaml db.yaml", "invalid YAML"),
        ("db.yaml absent.yaml", "cannot read it"),
        ("<(false) db.yaml", "did the command that writes it fail?"),
        ("db.yaml", "give OLD and NEW"),
    ] {
        assert_eq!(sandbox.run(&format!("stskit plan {sides}")).exits(2).says(cause).stdout, "");
    }
    sandbox.run("stskit plan /dev/null db.yaml").exits(0).says("1 create");
}

#[test]
fn an_acknowledgement_counts_once_and_only_for_what_it_names() {
    let annotated = |id: &str, reason: &str, policy: &str| {
        with(&format!(
            "{{metadata: {{annotations: {{acknowledge.stskit.dev/{id}: '{reason}'}}}}, spec: {{podManagementPolicy: {policy}}}}}"
        ))
    };
    let new = annotated("recreate", "faster starts", "Parallel");
    plan(DB, &new, "").exits(0).says("(acknowledged: faster starts)");
    plan(&annotated("recreate", "faster starts", "OrderedReady"), &new, "")
        .exits(1)
        .says("give it a new reason");
    plan(DB, &annotated("recreate", "", "Parallel"), "").exits(1).says("must give a reason");
    plan(DB, &annotated("recreat", "faster starts", "Parallel"), "")
        .exits(1)
        .says("did you mean `recreate`?");
    plan(DB, &annotated("prepare", "faster starts", "Parallel"), "").exits(1);
    plan(DB, &with("spec: {podManagementPolicy: Parallel}"), "--acknowledge recreate").exits(0);
}

#[test]
fn users_text_stays_text_in_markdown() {
    let new = with(r#"metadata: {annotations: {note: "a | b `c`\n# <img> @team"}}"#);
    let markdown = plan(DB, &new, "--format markdown").exits(0).stdout;
    assert_has(
        &markdown,
        r#"| `metadata.annotations.note` |  | `` "a \| b `c`\n# <img> @team" `` | no |"#,
    );
}

#[test]
fn a_file_name_stays_one_word_in_the_steps() {
    let new = with("spec: {serviceName: peers}");
    let sandbox = Sandbox::with(&[("old.yaml", DB), ("new/it's $(id).yaml", &new)]);
    let command = r"stskit migrate 'new/it'\''s $(id).yaml' --yes";
    sandbox.run("stskit plan old.yaml new").exits(1).says(command);
}

#[test]
fn a_key_that_stands_twice_fails_the_plan_whichever_side_has_it() {
    let twice = DB.replace("  replicas: 3\n", "  replicas: 3\n  replicas: 4\n");
    let sandbox = Sandbox::with(&[("db.yaml", DB), ("twice.yaml", &twice)]);
    for sides in [
        "db.yaml twice.yaml",
        "twice.yaml db.yaml",
        "twice.yaml twice.yaml",
        "/dev/null twice.yaml",
    ] {
        sandbox.run(&format!("stskit plan {sides}")).exits(2).says("twice.yaml").says("replicas");
    }
}
