//! A HelmRelease with drift correction, as helm-controller runs it: real Helm makes each upgrade, and
//! in between `tests/deployers/drift` corrects the drift in a tight loop.

use std::process::{Child, Stdio};

use serde_json::Value;

use super::Deployer;
use crate::harness::Ran;
use crate::rig::Namespace;

pub const SERVER_SIDE: &str = "--server-side=true --force-conflicts";

pub struct Release<'a> {
    namespace: &'a Namespace,
    apply_flags: &'static str,
    /// It ends when its stdin closes.
    corrections: Child,
}

impl<'a> Release<'a> {
    pub fn new(namespace: &'a Namespace, apply_flags: &'static str) -> Self {
        namespace.write("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}");
        namespace.write("manifest.yaml", "");
        // `read` is the pause. It exits with 1 at the end of its input, and above 128 on a timeout.
        let script = format!(
            "while read -rt 0.2; (($? > 128)); do {} >> corrections 2>&1; done",
            correction(namespace)
        );
        let corrections = namespace.command(&script).stdin(Stdio::piped()).spawn().unwrap();
        Self { namespace, apply_flags, corrections }
    }

    fn correct(&self) -> Ran {
        self.namespace.run(&correction(self.namespace))
    }
}

/// helm-controller does one thing at a time for a release, and the lock does the same here.
fn correction(namespace: &Namespace) -> String {
    format!("flock chart sh -c 'drift db {} < manifest.yaml'", namespace.name)
}

impl Deployer for Release<'_> {
    fn commit(&self, objects: &[Value]) {
        // The chart has no template actions, so this is also the release's manifest.
        self.namespace.write("chart/templates/all.yaml", super::stream(objects));
        self.namespace.ok(&format!(
            "exec 9< chart && flock 9 && flux-helm upgrade --install db ./chart {} &&
             cp chart/templates/all.yaml manifest.yaml",
            self.apply_flags
        ));
        let service = self.namespace.cluster.get(&self.namespace.path_of("services/db"));
        assert_eq!(service["metadata"]["managedFields"][0]["manager"], "helm-controller");
    }

    fn sync(&self) {
        self.correct().exits(0);
    }

    fn is_in_sync(&self) -> bool {
        let ran = self.correct();
        ran.code == 0 && ran.stdout.is_empty()
    }

    fn report(&self) -> String {
        self.namespace.run("uniq -c corrections | tail | cut -c-2000").stdout
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        drop(self.corrections.stdin.take());
        _ = self.corrections.wait();
    }
}
