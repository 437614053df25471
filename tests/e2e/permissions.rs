//! What the documented roles allow, and what is said of a permission that is lacking.

use std::fs;

use crate::harness::{patched, repository};
use crate::rig::{MIGRATE, Namespace, db, each, eventually, grown, single_claim};

/// The first release documented this one. With the rule of the changelog, it must stay enough.
const RELEASED: &str = include_str!("../../testdata/roles/released.yaml");

fn upgraded() -> String {
    let changelog = fs::read_to_string(repository("CHANGELOG.md")).unwrap();
    let rule = changelog.split('`').find(|code| code.starts_with("{apiGroups")).unwrap();
    format!("{RELEASED}- {rule}\n")
}

/// Gives the kubeconfig `limited` a user who has only this role. Returns once `kubectl auth can-i`
/// gives `answer` to `question`.
fn grant(namespace: &Namespace, role: &str, question: &str, answer: &str) {
    let limited =
        namespace.read("kubeconfig").replace("user: {token", "user: {as: operator, token");
    namespace.write("limited", limited);
    namespace.run("kubectl create rolebinding operator --role stskit --user operator");
    namespace.apply(role);
    let ask = |question: &str| {
        namespace.run(&format!("KUBECONFIG=limited kubectl auth can-i {question}")).stdout
    };
    eventually("the role to take effect", || {
        ask("list sts") == "yes\n" && ask(question).trim() == answer
    });
}

fn documented_role(page: &str) -> String {
    let page = fs::read_to_string(repository(page)).unwrap();
    let mut blocks = page.split("```yaml\n").map(|block| block.split("```").next().unwrap());
    blocks.find(|block| block.contains("kind: Role\n")).unwrap().into()
}

#[test]
fn a_roll_needs_its_documented_role_and_never_deletes_in_place_of_evicting() {
    let namespace = crate::roll::outdated(crate::roll::SCALING_DELETES, "postgres:17", "");
    let roll = || namespace.run("KUBECONFIG=limited stskit roll db --yes");
    grant(&namespace, RELEASED, "delete sts", "yes");
    roll().exits(1).says("permission to create pods/eviction");
    grant(&namespace, &documented_role("docs/reference/roll.md"), "delete sts", "no");
    namespace
        .run("KUBECONFIG=limited stskit roll db --by-zone --yes")
        .exits(1)
        .says("zone-unknown");
    roll().exits(0);
    namespace.ok("KUBECONFIG=limited stskit status --wait");
    namespace.assert_reached_new("");
}

#[test]
fn the_released_role_is_told_of_the_rule_that_it_lacks_and_with_that_does_all_that_it_did() {
    let old = single_claim(&db(
        "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}",
    ));
    let relabelled = "spec: {selector: {matchLabels: {role: main}}, template: {metadata: {labels: {role: main}}}}";
    let cases = [
        (grown(&old), "", "orphan"),
        (patched(&old, relabelled), "--server-side", "ordered"),
        (patched(&old, "spec: {updateStrategy: {type: OnDelete}}"), "--server-side", "ordered"),
    ];
    each(&cases, |(new, flag, cascade)| {
        let namespace = Namespace::running(&old, new, flag);
        grant(&namespace, RELEASED, "delete sts", "yes");
        namespace.run("KUBECONFIG=limited stskit plan --live new.yaml").exits(1);
        let migrate = || namespace.run(&format!("KUBECONFIG=limited {MIGRATE}"));
        migrate()
            .exits(1)
            .says("resources: [namespaces], verbs: [get]")
            .says("Nothing was changed");
        grant(&namespace, &upgraded(), "get namespaces", "yes");
        migrate().exits(0);
        namespace.assert_reached_new(flag);
        namespace.ok(&format!("KUBECONFIG=limited stskit delete db --cascade {cascade} --yes"));
    });
}

#[test]
fn a_role_that_cannot_evict_is_warned_and_one_that_cannot_delete_is_refused_beforehand() {
    let namespace = Namespace::running(&single_claim(&db("{}")), &grown(&db("{}")), "");
    let migrate = || namespace.run(&format!("KUBECONFIG=limited {MIGRATE}"));
    grant(&namespace, &RELEASED.replace(", delete", ""), "delete sts", "no");
    let before = (namespace.set(), namespace.list("persistentvolumeclaims"));
    migrate().exits(1).says("permission to delete statefulsets");
    assert_eq!((namespace.set(), namespace.list("persistentvolumeclaims")), before);

    grant(&namespace, &upgraded(), "delete sts", "yes");
    migrate()
        .exits(0)
        .says("without the permission to create pods/eviction, pods are deleted, which ignores disruption budgets")
        .says("without the permission to list resourcequotas, the checks that need it are skipped");
    namespace.assert_reached_new("");
}

#[test]
fn the_documented_role_skips_only_the_checks_of_what_lies_outside_the_namespace() {
    let role = &documented_role("docs/reference/migrate.md");
    let new =
        db("spec: {template: {spec: {serviceAccountName: db, imagePullSecrets: [{name: pull}]}}}");
    let namespace = Namespace::running(&single_claim(&db("{}")), &grown(&new), "");
    namespace.ok("kubectl create serviceaccount db && kubectl create secret generic pull");
    grant(&namespace, role, "create pods", "yes");
    let ran = namespace.run(&format!("KUBECONFIG=limited {MIGRATE}")).exits(0);
    let is_global = |line: &str| {
        ["storageclasses", "nodes", "persistentvolumes,"].iter().any(|it| line.contains(it))
    };
    assert!(ran.stderr.lines().all(is_global), "{ran:#?}");
    namespace.assert_reached_new("");
}
