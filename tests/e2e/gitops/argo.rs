//! An Application of the real Argo CD, with auto-sync, prune and self-heal.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{Deployer, Health};
use crate::rig::{Cluster, Namespace, eventually};

const REFRESH: &str = "argocd.argoproj.io/refresh";
const APPLICATIONS: &str = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applications";

/// How Argo CD tells which objects are an Application's. One method holds for the whole cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum Tracking {
    Annotation,
    Label,
}

impl Tracking {
    pub fn choose(self, cluster: &Cluster) {
        let method = if self == Self::Label { "label" } else { "annotation" };
        let patch = json!({"data": {"application.resourceTrackingMethod": method}});
        cluster.send("PATCH", "/api/v1/namespaces/argocd/configmaps/argocd-cm", &patch);
    }
}

/// Where the apply is worked out, and whether the diff is a dry run on the server.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    Client,
    ClientWithServerDiff,
    Server,
    ServerWithServerDiff,
}

impl Mode {
    pub const ALL: [Self; 4] =
        [Self::Client, Self::ClientWithServerDiff, Self::Server, Self::ServerWithServerDiff];

    fn sync_options(self) -> Value {
        let is_server_side = matches!(self, Self::Server | Self::ServerWithServerDiff);
        json!([format!("ServerSideApply={is_server_side}")])
    }

    fn compare_options(self) -> String {
        let is_on = matches!(self, Self::ClientWithServerDiff | Self::ServerWithServerDiff);
        format!("ServerSideDiff={is_on}")
    }
}

/// It has the name of its namespace.
pub struct Application<'a> {
    namespace: &'a Namespace,
    tracking: Tracking,
    mode: Mode,
    revision: RefCell<String>,
}

impl<'a> Application<'a> {
    pub fn new(namespace: &'a Namespace, tracking: Tracking, mode: Mode) -> Self {
        Self::patched(namespace, tracking, mode, &json!({}))
    }

    /// With `patch` from the start. One that comes later may lose the race with the first sync.
    pub fn patched(
        namespace: &'a Namespace,
        tracking: Tracking,
        mode: Mode,
        patch: &Value,
    ) -> Self {
        namespace
            .ok("git init -q -b main source && git -C source commit -q --allow-empty -m start");
        let mut application = json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {
                "name": namespace.name,
                "annotations": {"argocd.argoproj.io/compare-options": mode.compare_options()},
            },
            "spec": {
                "project": "default",
                "source": {
                    "repoURL": format!("file://{}", namespace.path("source").display()),
                    "targetRevision": "main",
                    "path": ".",
                },
                "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace.name},
                "syncPolicy": {
                    "automated": {"prune": true, "selfHeal": true},
                    "syncOptions": mode.sync_options(),
                },
            },
        });
        json_patch::merge(&mut application, patch);
        let answer = namespace.cluster.send("POST", APPLICATIONS, &application);
        assert_eq!(answer["kind"], "Application", "{answer}");
        Self { namespace, tracking, mode, revision: RefCell::default() }
    }

    /// Commits the folder `source` as it is.
    pub fn publish(&self) {
        let revision = self.namespace.ok(
            "cd source && git add . && git commit --allow-empty -qm next && git rev-parse HEAD",
        );
        self.revision.replace(revision.trim().into());
        self.refresh();
    }

    fn get(&self) -> Value {
        self.namespace.cluster.get(&format!("{APPLICATIONS}/{}", self.namespace.name))
    }

    pub fn patch(&self, patch: &Value) -> Value {
        let path = format!("{APPLICATIONS}/{}", self.namespace.name);
        self.namespace.cluster.send("PATCH", &path, patch)
    }

    /// As `argocd app sync --prune` does.
    pub fn sync_once(&self) {
        let info = json!([{"name": "request", "value": fastrand::u64(..).to_string()}]);
        let sync = json!({"prune": true, "revision": *self.revision.borrow(), "syncOptions": self.mode.sync_options()});
        eventually("Argo CD to take a sync", || {
            let application = self.get();
            let unchanged = json!({"resourceVersion": application["metadata"]["resourceVersion"]});
            let request = json!({"metadata": unchanged, "operation": {"sync": sync, "info": info}});
            application["operation"].is_null() && self.patch(&request)["kind"] == "Application"
        });
        eventually("the sync to end", || self.get()["operation"]["info"] != info);
        self.patch(&json!({"metadata": {"annotations": {REFRESH: "normal"}}}));
    }

    fn is_synced(&self, application: &Value) -> bool {
        let status = &application["status"];
        !is_refreshing(application)
            && application["operation"].is_null()
            && status["sync"]["revision"] == *self.revision.borrow()
            && status["sync"]["status"] == "Synced"
            && status["operationState"]["phase"] == "Succeeded"
            && status["conditions"].is_null()
    }

    /// As the webhook of a git host would.
    fn refresh(&self) {
        // Argo CD takes the annotation off at the end of a refresh, also of one that began earlier.
        eventually("Argo CD to see the commit", || {
            let application = self.get();
            let has_seen = application["status"]["sync"]["revision"] == *self.revision.borrow();
            if !has_seen && !is_refreshing(&application) {
                self.patch(&json!({"metadata": {"annotations": {REFRESH: "normal"}}}));
            }
            has_seen
        });
    }
}

fn is_refreshing(application: &Value) -> bool {
    !application["metadata"]["annotations"][REFRESH].is_null()
}

impl Deployer for Application<'_> {
    fn commit(&self, objects: &[Value]) {
        self.namespace.write("source/all.yaml", super::stream(objects));
        self.publish();
    }

    fn sync(&self) {
        self.sync_once();
        let service = self.namespace.cluster.get(&self.namespace.path_of("services/db"));
        let id = &service["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"];
        assert_eq!(id.is_null(), self.tracking == Tracking::Label, "tracked otherwise: {service}");
    }

    fn is_in_sync(&self) -> bool {
        let application = self.get();
        // Any write makes Argo CD look again at a request that it has passed over.
        if is_refreshing(&application) {
            self.patch(
                &json!({"metadata": {"annotations": {"wake": fastrand::u64(..).to_string()}}}),
            );
        }
        self.is_synced(&application)
    }

    /// A server-side dry run keeps each field that a client-side apply has set.
    fn sees_removed_fields(&self) -> bool {
        !matches!(self.mode, Mode::ClientWithServerDiff)
    }

    fn health(&self) -> Health {
        let application = self.get();
        match application["status"]["health"]["status"].as_str() {
            // A StatefulSet that is away does not count against the health.
            Some("Healthy") if self.is_synced(&application) => Health::Healthy,
            Some("Degraded") => Health::Degraded,
            _ => Health::Progressing,
        }
    }

    fn report(&self) -> String {
        let application = self.get();
        let status = &application["status"];
        let last = &status["operationState"];
        json!({
            "sync": status["sync"]["status"],
            "revision": [status["sync"]["revision"], *self.revision.borrow()],
            "refreshing": is_refreshing(&application),
            "operation": application["operation"],
            "health": status["health"],
            "conditions": status["conditions"],
            "resources": status["resources"],
            "last sync": [last["phase"], last["message"], last["syncResult"]["resources"]],
        })
        .to_string()
    }
}
