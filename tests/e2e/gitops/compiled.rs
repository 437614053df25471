//! Overrides where no function runs: from a compiled file, and by the plugin of `docs/override.md`.

use std::process::Stdio;

use serde_json::{Value, json};

use super::argo::{Application, Mode, Tracking};
use super::kustomization::Kustomization;
use super::{Deployer, documented};
use crate::harness::{DB, overrides, patched, yaml};
use crate::rig::{Installation, MANAGED, Namespace, db, eventually, side_by_side, with_deployers};

const SWITCH: &str = "spec: {updateStrategy: {type: OnDelete}}";
const GROWTH: &str = "spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 2Gi}}}}]}";

/// Prints what the deployer says, for a case that fails.
#[track_caller]
fn await_sync(deployer: &dyn Deployer) {
    let mut last = String::new();
    eventually("the deployer to be in sync", || {
        let report = deployer.report();
        if std::mem::replace(&mut last, report) != last {
            println!("{last}");
        }
        deployer.is_in_sync()
    });
}

/// The StatefulSet is not managed until after the switch, so that nothing but the compiled file helps with that.
fn switch_and_grow(
    installation: &Installation,
    namespace: &Namespace,
    deployer: &dyn Deployer,
    publish: &dyn Fn(),
) {
    let mut set = db("{}");
    // Without these, Argo CD's server-side apply is never in sync.
    for claim in set["spec"]["volumeClaimTemplates"].as_array_mut().unwrap() {
        *claim = patched(claim, "{apiVersion: v1, kind: PersistentVolumeClaim}");
    }
    namespace.write("source/base/db.yaml", set.to_string());
    namespace.write("source/base/kustomization.yaml", "resources: [db.yaml]\n");
    namespace.write("source/kustomization.yaml", "resources: [base]\n");
    let deploy = || {
        publish();
        await_sync(deployer);
        namespace.settle();
    };
    deploy();
    let (pods, pvcs, mut partial) = (namespace.pods(), namespace.pvcs(), json!({}));
    for step in ["{}", SWITCH, MANAGED, GROWTH] {
        partial = patched(&partial, step);
        namespace
            .write("source/prod.yaml", overrides(&json!([{"statefulSet": partial}]).to_string()));
        namespace.ok("cd source && stskit compile prod.yaml");
        deploy();
        if step == SWITCH {
            assert_eq!(namespace.set()["spec"]["updateStrategy"], json!({"type": "OnDelete"}));
        }
    }
    installation.finish(namespace);
    await_sync(deployer);
    let sizes = Vec::from_iter(namespace.capacities().into_values());
    assert_eq!(sizes, ["2Gi", "2Gi", "2Gi", "512Mi", "512Mi", "512Mi"]);
    assert_eq!((namespace.pods(), namespace.pvcs()), (pods, pvcs));
}

/// Its resource goes into the repository, where `compile` reads the apply mode from it.
fn declare(namespace: &Namespace, resource: &str) {
    namespace.ok(&format!(
        "mkdir -p source/cluster && kubectl get {resource} -o yaml > source/cluster/app.yaml"
    ));
}

#[test]
fn a_compiled_file_switches_and_grows_under_each_deployer() {
    with_deployers(|cluster| {
        let installation = Installation::new(cluster);
        let _replica = installation.start("account");
        let cases =
            [None, Some(Mode::Client), Some(Mode::Server)].map(|it| (format!("{it:?}"), it));
        side_by_side(3, cases, |argo| {
            let namespace = Namespace::new(cluster).with_node();
            if let Some(mode) = argo {
                let application = Application::new(&namespace, Tracking::Annotation, mode);
                declare(&namespace, &format!("-n argocd application/{}", namespace.name));
                switch_and_grow(&installation, &namespace, &application, &|| application.publish());
            } else {
                let kustomization = Kustomization::new(&namespace);
                declare(&namespace, "kustomization/db");
                switch_and_grow(&installation, &namespace, &kustomization, &|| {
                    kustomization.publish()
                });
            }
        });
    });
}

#[test]
fn the_documented_plugin_overrides_a_chart_under_argo_cd() {
    with_deployers(|cluster| {
        let namespace = Namespace::new(cluster).with_node();
        namespace.write(
            "plugin/plugin.yaml",
            documented("override.md", "ConfigManagementPlugin").to_string(),
        );
        // The sidecar. It ends with the namespaces that this test runs in.
        let sockets = std::env::var("DEPLOYERS_DIR").unwrap() + "/home";
        let script = format!(
            "TMPDIR={sockets} ARGOCD_PLUGINSOCKFILEPATH={sockets} exec argocd argocd-cmp-server --config-dir-path plugin"
        );
        let mut sidecar = namespace.command(&script).stdout(Stdio::null()).spawn().unwrap();
        eventually("the plugin's socket", || {
            std::path::Path::new(&sockets).join("stskit-helm.sock").exists()
        });

        let plugin = documented("override.md", "name: stskit-helm\n      env");
        let application =
            Application::patched(&namespace, Tracking::Annotation, Mode::Client, &plugin);
        namespace.write("source/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
        namespace.write(
            "source/templates/db.yaml",
            DB.replace("replicas: 3", "replicas: {{ .Values.count }}"),
        );
        namespace.write("source/values-prod.yaml", "count: 2");
        for (partial, strategy) in [("{}", "RollingUpdate"), (SWITCH, "OnDelete")] {
            let partials: Vec<Value> =
                [GROWTH, partial].map(|it| json!({"statefulSet": yaml(it)})).into();
            namespace.write("source/override.yaml", overrides(&Value::from(partials).to_string()));
            application.publish();
            await_sync(&application);
            assert_eq!(namespace.set()["spec"]["updateStrategy"]["type"], strategy);
        }
        namespace.settle();
        assert_eq!(
            Vec::from_iter(namespace.capacities().into_values()),
            ["2Gi", "2Gi", "512Mi", "512Mi"]
        );
        sidecar.kill().unwrap();
        sidecar.wait().unwrap();
    });
}
