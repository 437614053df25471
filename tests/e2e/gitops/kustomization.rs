//! A Kustomization of Flux's real kustomize-controller. The test plays the source-controller.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{Deployer, Health};
use crate::rig::{Namespace, eventually};

pub struct Kustomization<'a> {
    namespace: &'a Namespace,
    revision: RefCell<String>,
}

impl<'a> Kustomization<'a> {
    pub fn new(namespace: &'a Namespace) -> Self {
        namespace.apply(
            "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: db},
              spec: {interval: 1h, url: 'http://127.0.0.1/unused'}}",
        );
        namespace.apply(&format!(
            "{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: db}},
              spec: {{interval: 2s, retryInterval: 2s, prune: true, targetNamespace: {},
                sourceRef: {{kind: GitRepository, name: db}}}}}}",
            namespace.name
        ));
        Self { namespace, revision: RefCell::default() }
    }

    fn path(&self, group: &str, resource: &str) -> String {
        format!("/apis/{group}.toolkit.fluxcd.io/v1/namespaces/{}/{resource}", self.namespace.name)
    }

    pub fn patch(&self, patch: &Value) {
        let answer = self.namespace.cluster.send(
            "PATCH",
            &self.path("kustomize", "kustomizations/db"),
            patch,
        );
        assert_eq!(answer["kind"], "Kustomization", "{answer}");
    }

    /// Makes the folder `source` the artifact.
    pub fn publish(&self) {
        let served = std::env::var("DEPLOYERS_DIR").unwrap() + "/www";
        let digest = self.namespace.ok(&format!(
            "tar -C source -czf artifact . && digest=$(sha256sum artifact | cut -c-64) &&
             mv artifact {served}/$digest && printf $digest"
        ));
        let revision = format!("main@sha256:{digest}");
        let artifact = json!({
            "url": format!("http://127.0.0.1:9090/{digest}"),
            "path": digest,
            "revision": revision,
            "digest": format!("sha256:{digest}"),
            "lastUpdateTime": "2026-01-01T00:00:00Z",
        });
        let path = self.path("source", "gitrepositories/db/status");
        let answer =
            self.namespace.cluster.send("PATCH", &path, &json!({"status": {"artifact": artifact}}));
        assert_eq!(answer["kind"], "GitRepository", "{answer}");
        self.revision.replace(revision);
        self.request_sync();
    }

    fn status(&self) -> Value {
        self.namespace.cluster.get(&self.path("kustomize", "kustomizations/db"))["status"].take()
    }

    /// Returns the token that its status has once it is done.
    fn request_sync(&self) -> String {
        let token = fastrand::u64(..).to_string();
        self.patch(
            &json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": token}}}),
        );
        token
    }
}

impl Deployer for Kustomization<'_> {
    fn commit(&self, objects: &[Value]) {
        self.namespace.write("source/all.yaml", super::stream(objects));
        self.publish();
    }

    fn sync(&self) {
        let token = self.request_sync();
        eventually("the sync to end", || self.status()["lastHandledReconcileAt"] == token);
    }

    fn is_in_sync(&self) -> bool {
        let status = self.status();
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        status["lastAppliedRevision"] == *self.revision.borrow()
            && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
    }

    fn health(&self) -> Health {
        let status = self.status();
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let has_failed = |it: &Value| it["type"] == "Ready" && it["reason"] == "HealthCheckFailed";
        match self.is_in_sync() {
            true => Health::Healthy,
            false if conditions.any(has_failed) => Health::Degraded,
            false => Health::Progressing,
        }
    }

    fn report(&self) -> String {
        self.status()["conditions"].to_string()
    }
}
