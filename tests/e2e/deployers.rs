//! StatefulSets as Helm, kapp, Flux, Argo CD and Pulumi leave them. Helm is the real one. For the
//! others, kubectl writes what their source says that they write.

use serde_json::json;

use crate::harness::{DB, patched};
use crate::rig::{MAIN, MIGRATE, Namespace, db, each, grown, printed_steps, single_claim};

/// The release `db`, whose value `size` is 1Gi.
pub fn release(flag: &str) -> Namespace {
    let namespace = Namespace::new(&MAIN).with_node();
    namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
    namespace.write("chart/values.yaml", "{size: 1Gi, debug: false}");
    let set = DB.replace("1Gi", "{{ .Values.size }}")
        + "{{ if .Values.debug }}\n  minReadySeconds: 1\n{{ end }}\n";
    namespace.write("chart/templates/db.yaml", set);
    namespace.write(
        "chart/templates/config.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: db}\ndata: {size: '{{ .Values.size }}'}\n",
    );
    namespace.ok(&format!("helm install db ./chart {flag}"));
    namespace.settle();
    namespace
}

#[test]
fn a_helm_release_upgrades_after_its_migration_or_its_printed_steps() {
    let steps = &*printed_steps("old.yaml new.yaml");
    let cases =
        [("", "stskit migrate - --yes < new.yaml"), ("", steps), ("--server-side=false", steps)];
    each(&cases, |(flag, command)| {
        let namespace = release(flag);
        let pods = namespace.pods();
        namespace.ok("helm template db ./chart > old.yaml && helm template db ./chart --set size=2Gi > new.yaml");
        namespace.ok(command);
        namespace.ok(&format!("helm upgrade db ./chart {flag} --set size=2Gi"));
        namespace.ok(&format!("helm upgrade db ./chart {flag} --set size=2Gi,debug=true"));
        namespace.settle();
        assert_eq!((namespace.pods(), &namespace.capacities()["data-db-0"]), (pods, &json!("2Gi")));
    });
}

#[test]
fn a_client_side_release_that_was_upgraded_since_its_migration_is_seen_as_it_is() {
    let namespace = release("--server-side=false");
    namespace.ok("helm template db ./chart --set size=2Gi > new.yaml");
    namespace.ok(&format!(
        "{MIGRATE} && helm upgrade db ./chart --server-side=false --set size=2Gi,debug=true"
    ));
    namespace.run("stskit plan --live new.yaml").exits(0).says("- spec.minReadySeconds: 1");
}

#[test]
fn kapps_labels_stay_everywhere() {
    let mark = json!({"kapp.k14s.io/app": "17"});
    let labels = json!({"labels": mark});
    let marks = json!({"metadata": labels, "spec": {"selector": {"matchLabels": mark}, "template": {"metadata": labels}}});
    let mut old = patched(&single_claim(&db("{}")), &marks.to_string());
    old["spec"]["volumeClaimTemplates"][0]["metadata"]["labels"] = mark;
    let namespace = Namespace::new(&MAIN).with_node();
    namespace.write("old.yaml", old.to_string());
    namespace.write("new.yaml", grown(&single_claim(&db("{}"))).to_string());
    namespace.ok("kubectl create --field-manager kapp -f old.yaml");
    namespace.settle();
    let (pods, mut spec) = (namespace.pods(), namespace.set()["spec"].take());
    namespace.ok(MIGRATE);
    namespace.settle();
    spec = grown(&spec);
    assert_eq!((namespace.pods(), namespace.set()["spec"].take()), (pods, spec));
    assert_eq!(namespace.set()["metadata"]["labels"]["kapp.k14s.io/app"], "17");
}

#[test]
fn a_deployer_is_known_by_its_field_manager() {
    let cases = [
        ("kustomize-controller", "{}", "Flux reconciles this StatefulSet"),
        (
            "argocd-controller",
            "metadata: {labels: {app.kubernetes.io/instance: shop}}",
            "Argo CD reconciles",
        ),
        ("pulumi-kubernetes-1a2b", "{}", "pulumi-orphan-missing"),
    ];
    each(&cases, |(manager, marks, sign)| {
        let flag = format!("--server-side --field-manager {manager}");
        let namespace = Namespace::running(&db(marks), &grown(&db("{}")), &flag);
        let labels = namespace.set()["metadata"]["labels"].take();
        if !manager.starts_with("pulumi") {
            namespace.scale(2);
            namespace.settle();
        }
        let plan = namespace.run("stskit plan --live new.yaml").exits(1).says(sign);
        assert!(!plan.stdout.contains("field-conflict"), "{plan:#?}");
        namespace.run(MIGRATE).exits(0).says(&format!("by the field manager `{manager}`"));
        assert_eq!(namespace.set()["metadata"]["labels"], labels);
    });
}

#[test]
fn an_export_by_kubectl_get_is_a_manifest() {
    let namespace = Namespace::running(&db("{}"), &db("{}"), "");
    let pods = namespace.pods();
    namespace.ok(&format!("kubectl get sts/db -o yaml | sed s/1Gi/2Gi/ > new.yaml && {MIGRATE}"));
    namespace.settle();
    assert_eq!((namespace.pods(), &namespace.capacities()["data-db-0"]), (pods, &json!("2Gi")));
}

#[test]
fn an_annotation_that_someone_added_outlasts_a_manifest_with_none() {
    let namespace = Namespace::running(&db("{}"), &grown(&db("{}")), "");
    namespace.ok(&format!("kubectl annotate sts/db team=storage && {MIGRATE}"));
    assert_eq!(namespace.set()["metadata"]["annotations"]["team"], "storage");
}
