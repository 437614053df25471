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

#[test]
fn a_shrink_is_seen_behind_a_link_and_in_a_submodule() {
    let sandbox = committed(&[("shared/db.txt", DB), ("small/db.txt", &DB.replace("1Gi", "1Mi"))]);
    sandbox.ok(
        "mkdir prod && ln -s ../shared/db.txt prod/db.yaml && git add . && git commit -qm link",
    );
    sandbox
        .run(&format!("sed -i s/1Gi/1Mi/ shared/db.txt && {PLAN} prod"))
        .exits(1)
        .says("claim-shrinks");
    let relinked = format!("git checkout -q . && ln -sf ../small/db.txt prod/db.yaml && {PLAN}");
    sandbox.run(&relinked).exits(1).says("claim-shrinks");
    sandbox
        .run(&format!("ln -sf /absent prod/db.yaml && {PLAN}"))
        .exits(1)
        .says("leads out of the repository");

    let inner = committed(&[("db.yaml", DB)]);
    let outer = committed(&[("README.md", "")]);
    let add =
        format!("git -c protocol.file.allow=always submodule -q add {:?} vendor", inner.path(""));
    outer.ok(&format!("{add} && git commit -qm add && cd vendor && sed -i s/1Gi/1Mi/ db.yaml && git commit -qam shrink"));
    outer.run(PLAN).exits(1).says("claim-shrinks").says("vendor/db.yaml");
    outer.ok("git add vendor && git submodule -q deinit -f vendor");
    outer.run(PLAN).exits(0).says("vendor: it is a submodule").says("Plan: 1 not evaluated.");
}

#[test]
fn a_sparse_checkout_and_a_latin_1_name_remove_nothing() {
    let sandbox = committed(&[("eu/db.yaml", DB), ("us/db.yaml", DB)]);
    sandbox.ok(r"mv eu/db.yaml $'eu/caf\xe9.yaml' && git add . && git commit -qm name && git sparse-checkout set eu");
    sandbox.run(PLAN).exits(0).says("No changes in 2 ");
    sandbox
        .run(&format!("sed -i s/1Gi/1Mi/ eu/* && {PLAN}"))
        .exits(1)
        .says("Plan: 1 blocked, 1 unchanged.");
}

#[test]
fn environments_that_are_renamed_at_once_keep_their_stateful_sets() {
    let sandbox = committed(&[("blue/db.yaml", DB), ("green/db.yaml", &DB.replace("1Gi", "9Gi"))]);
    sandbox
        .run(&format!("mv blue zwei && mv green eins && {PLAN}"))
        .exits(0)
        .says("No changes in 2 ");
    sandbox
        .run(&format!("sed -i s/9Gi/1Gi/ eins/db.yaml && {PLAN}"))
        .exits(1)
        .says("from 9Gi to 1Gi");
}

#[test]
fn three_dots_compare_with_where_the_branch_left() {
    let sandbox = committed(&[("db.yaml", DB)]);
    sandbox.ok("git branch older && git branch -M main && sed -i s/1Gi/2Gi/ db.yaml && git commit -qam grow && git switch -q older");
    sandbox.run("stskit plan --git-base main").exits(1).says("claim-shrinks");
    sandbox.run("stskit plan --git-base main...").exits(0).says("No changes in 1 ");
    let unrelated = "git switch -q --orphan other && git commit -q --allow-empty -m other";
    sandbox
        .run(&format!("{unrelated} && stskit plan --git-base main..."))
        .exits(2)
        .says("no commit in common");
}

#[test]
fn a_change_cannot_weaken_its_own_gate() {
    let config =
        "apiVersion: stskit.dev/v1\nkind: StatefulSetLint\nspec: {plan: {failOn: [rollout]}}\n";
    let sandbox = committed(&[("apps/db.yaml", DB), (".stskit.yaml", config)]);
    sandbox.write("apps/db.yaml", DB.replace(":16", ":17"));
    for weakening in
        ["true", "sed -i s/rollout// .stskit.yaml", "cp .stskit.yaml apps", "rm .stskit.yaml"]
    {
        sandbox
            .run(&format!("{weakening} && cd apps && {PLAN}"))
            .exits(1)
            .says("Not acknowledged: rollout.");
    }
    sandbox
        .run(&format!("git commit -qam weaken && sed -i s/:17/:18/ apps/db.yaml && {PLAN}"))
        .exits(0);
}

#[test]
fn without_a_build_what_only_a_build_would_show_is_listed_and_nothing_else() {
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: db}\n\
        spec: {valuesFrom: [{kind: ConfigMap, name: sizes}], values: {size: 10Gi}}\n";
    let object = |kind: &str, name: &str| {
        format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}}}\ndata: {{size: 10Gi}}\n")
    };
    let listed = [
        (
            "base/kustomization.yaml",
            "resources: [db.yaml, service.yaml]\nconfigMapGenerator: [{name: a, envs: [a.env]}] # 10Gi\n",
        ),
        ("base/a.env", "SIZE=10Gi\n"),
        ("chart/templates/db.yaml", "kind: StatefulSet\n{{- 10Gi }}\n"),
        ("chart/values.yaml", "size: 10Gi\n"),
        ("envs/values-prod.yaml", "size: 10Gi\n"),
        ("flux/release.yaml", release),
        ("flux/sizes.yaml", &object("ConfigMap", "sizes")),
        ("main.jsonnet", "{size: '10Gi'}\n"),
        ("prod/patch.yaml", &PATCH.replace('5', "10")),
    ];
    let others = [
        ("base/db.yaml", DB),
        ("base/service.yaml", &object("Service", "db")),
        ("chart/Chart.yaml", "name: db\n"),
        ("chart/README.md", "A StatefulSet of 10Gi\n"),
        ("flux/other.yaml", &object("ConfigMap", "other")),
        ("web/kustomization.yaml", "namePrefix: a10\n"),
        ("package.json", "{\"version\": 10}\n"),
    ];
    let sandbox = committed(&[&listed[..], &others[..]].concat());
    sandbox.ok("git ls-files | xargs sed -i s/10/5/");
    let review = sandbox.run(&format!("{PLAN} --format json")).exits(0).json();
    let files: Vec<_> = review["notEvaluated"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["file"].as_str().unwrap())
        .collect();
    let mut expected = listed.map(|(file, _)| file);
    expected.sort_unstable();
    assert_eq!(files, expected);
    for format in ["text", "markdown"] {
        let ran =
            sandbox.run(&format!("{PLAN} --format {format} --fail-on not-evaluated")).exits(1);
        assert!(
            expected.iter().all(|file| ran.stdout.contains(file))
                && !ran.stdout.contains("No changes"),
            "{ran:#?}"
        );
    }
    let folders = "git worktree add -q old && mkdir new && git ls-files | xargs cp --parents -t new && stskit plan old new";
    sandbox.run(folders).exits(0).says("9 not evaluated");
}

#[test]
fn a_path_is_found_however_it_is_spelt_and_one_that_git_ignores_is_no_pass() {
    let sandbox = committed(&[("apps/db.yaml", DB), ("scripts/x", ""), (".gitignore", "out/**\n")]);
    sandbox.write("apps/db.yaml", DB.replace("1Gi", "1Mi"));
    for path in ["$PWD/scripts/../apps", "./apps/", "../$(basename $PWD)/apps/db.yaml"] {
        sandbox.run(&format!("{PLAN} {path}")).exits(1).says("claim-shrinks");
    }
    sandbox.ok("mkdir out && cp -r apps out/old && cp -r apps out/new");
    for command in [&format!("{PLAN} out"), "stskit plan out/old out/new"] {
        sandbox.run(command).exits(2).says("git ignores every file");
    }
}

#[test]
fn without_a_build_what_may_take_a_stateful_set_out_of_its_root_is_listed() {
    let flux = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {path: apps}}";
    let sandbox = committed(&[("apps/db.yaml", DB), ("flux.yaml", flux)]);
    for edit in [
        "echo 'resources: []' > apps/kustomization.yaml",
        "echo db.yaml > .sourceignore",
        "mv apps/db.yaml .",
    ] {
        sandbox
            .run(&format!("git checkout -q . && git clean -fq && {edit} && {PLAN}"))
            .exits(0)
            .says("1 not evaluated");
    }
}
