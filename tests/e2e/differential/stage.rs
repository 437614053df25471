//! One seed's repository and namespaces under the real deployers. It plays Flux's source-controller.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::rig::Cluster;

const REFRESH: &str = "argocd.argoproj.io/refresh";

pub struct Stage {
    pub cluster: &'static Cluster,
    pub sandbox: Sandbox,
    /// There is a second one, with `-b` after this name.
    pub namespace: String,
    source: Value,
    commit: String,
}

/// Where the server keeps objects like this one.
pub fn collection(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap();
    let (version, kind) = (text("/apiVersion"), text("/kind").to_lowercase());
    let (top, plural) = (if version == "v1" { "api" } else { "apis" }, kind.replace("ory", "orie"));
    format!("/{top}/{version}/namespaces/{}/{plural}s", text("/metadata/namespace"))
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), name(object))
}

impl Stage {
    pub fn new(cluster: &'static Cluster, namespace: String) -> Self {
        for name in [namespace.clone(), format!("{namespace}-b")] {
            cluster.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        }
        let source = json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1",
            "kind": "GitRepository",
            "metadata": {"name": "flux-system", "namespace": namespace},
            "spec": {"interval": "1h", "url": "http://127.0.0.1/unused"},
        });
        let stage = Self { cluster, sandbox: Sandbox::new(), namespace, source, commit: "".into() };
        stage.create(&stage.source);
        stage.sandbox.ok("git init -q -b main --template=");
        stage
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.sandbox.path(".git").display())
    }

    pub fn create(&self, object: &Value) {
        let answer = self.cluster.send("POST", &collection(object), object);
        assert_eq!(answer["kind"], object["kind"], "{answer}");
    }

    pub fn get(&self, object: &Value) -> Option<Value> {
        Some(self.cluster.get(&path(object))).filter(|answer| answer["code"] != 404)
    }

    pub fn patch(&self, object: &Value, patch: &Value) {
        self.cluster.send("PATCH", &path(object), patch);
    }

    pub fn delete(&self, object: &Value) {
        self.cluster.send("DELETE", &path(object), &Value::Null);
    }

    /// Commits the files, and makes them the artifact of Flux's source.
    pub fn publish(&mut self) {
        let served = std::env::var("DEPLOYERS_DIR").unwrap() + "/www";
        let said = self.sandbox.ok(&format!(
            "git add -A && git -c maintenance.auto=false commit -qm next && read commit < .git/refs/heads/main &&
             echo $commit && tar -cz * | tee {served}/$commit | sha256sum"
        ));
        let [commit, digest] = [0, 1].map(|at| said.split_whitespace().nth(at).unwrap());
        let artifact = json!({
            "url": format!("http://127.0.0.1:9090/{commit}"),
            "path": commit,
            "revision": format!("main@sha1:{commit}"),
            "digest": format!("sha256:{digest}"),
            "lastUpdateTime": "2026-01-01T00:00:00Z",
        });
        let status = format!("{}/status", path(&self.source));
        self.cluster.send("PATCH", &status, &json!({"status": {"artifact": artifact}}));
        self.commit = commit.into();
    }

    /// Has the deployer of `declaration` look for a commit. Flux needs no telling.
    pub fn refresh(&self, declaration: &Value) {
        if declaration["kind"] == "Application" {
            self.patch(declaration, &json!({"metadata": {"annotations": {REFRESH: "normal"}}}));
        }
    }

    /// Waits until `declaration` has applied the last commit, or says why it does not build.
    pub fn settle(&self, declaration: &Value) -> Result<(), String> {
        self.wait(declaration, |live| {
            let status = &live?["status"];
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            let has_commit = |value: &Value| value.to_string().contains(&self.commit);
            if declaration["kind"] == "Application" {
                let (operation, result) = (&status["operationState"], "syncResult");
                let revisions =
                    json!([operation[result]["revision"], operation[result]["revisions"]]);
                return match conditions.find(|it| it["type"] == "ComparisonError") {
                    Some(error) => Some(Err(error["message"].to_string())),
                    None if !has_commit(&revisions) => None,
                    None if operation["retryCount"].is_number() => {
                        panic!("{}", operation["message"])
                    }
                    None => (operation["phase"] == "Succeeded").then_some(Ok(())),
                };
            }
            let ready = conditions.find(|it| it["type"] == "Ready")?;
            match ready["reason"].as_str()? {
                "BuildFailed" => Some(Err(ready["message"].to_string())),
                "ReconciliationFailed" => panic!("{ready}"),
                _ => has_commit(&status["lastAppliedRevision"]).then_some(Ok(())),
            }
        })
    }

    /// If `declaration` is being deleted, waits until its deployer has let it go.
    pub fn settle_deletion(&self, declaration: &Value) {
        self.wait(declaration, |live| {
            live.is_none_or(|it| it["metadata"]["deletionTimestamp"].is_null()).then_some(())
        });
    }

    fn wait<R>(&self, object: &Value, outcome: impl Fn(Option<&Value>) -> Option<R>) -> R {
        const MOST_ROUNDS: u32 = 400;
        for round in 1..=MOST_ROUNDS {
            if let Some(outcome) = outcome(self.get(object).as_ref()) {
                return outcome;
            }
            // Argo CD can miss the end of what it deletes, and looks again on any write.
            if round % 40 == 0 {
                self.patch(
                    object,
                    &json!({"metadata": {"annotations": {"round": round.to_string()}}}),
                );
                self.refresh(object);
            }
            std::thread::sleep(Duration::from_millis(400));
        }
        panic!("timed out on {}", json!(self.get(object))["status"]);
    }

    /// The StatefulSets, PVCs and ConfigMaps that a deployer has made and not deleted.
    pub fn deployed(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for namespace in [self.namespace.clone(), format!("{}-b", self.namespace)] {
            for (version, kind) in
                [("apps/v1", "StatefulSet"), ("v1", "PersistentVolumeClaim"), ("v1", "ConfigMap")]
            {
                let like = json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": namespace}});
                for item in self.cluster.get(&collection(&like))["items"].as_array().unwrap() {
                    all.push(item.clone());
                    json_patch::merge(all.last_mut().unwrap(), &like);
                }
            }
        }
        // The claims of a StatefulSet, and a Kustomization's variables, are not among them.
        all.retain(|it| !name(it).starts_with("data-") && name(it) != "one");
        all.retain(|it| it["metadata"]["deletionTimestamp"].is_null());
        all
    }

    /// Takes `declaration` out of its deployer's work, and leaves what it holds.
    pub fn abandon(&self, declaration: &Value) {
        let paused = json!({"metadata": {"finalizers": null}, "spec": {"suspend": true}});
        self.patch(declaration, &paused);
        self.delete(declaration);
    }
}
