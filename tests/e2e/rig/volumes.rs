//! The PVs of a namespace. Where a cluster has no binder and no driver, the test plays both.

use serde_json::{Value, json};

use super::{Namespace, eventually};

const VOLUMES: &str = "/api/v1/persistentvolumes";

pub fn is_retained(volume: &Value) -> bool {
    volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
}

impl Namespace {
    /// Each PV that names a PVC of the namespace, in the order of those names.
    pub fn volumes(&self) -> Vec<Value> {
        let mut all = self.cluster.get(VOLUMES)["items"].as_array().unwrap().clone();
        all.retain(|volume| volume["spec"]["claimRef"]["namespace"] == *self.name);
        all.sort_by_key(|volume| volume["spec"]["claimRef"]["name"].to_string());
        all
    }

    /// Creates the PV that each PVC names.
    pub fn provision(&self) {
        for pvc in self.list("persistentvolumeclaims") {
            let (name, metadata) = (&pvc["spec"]["volumeName"], &pvc["metadata"]);
            let volume = json!({
                "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "test"}},
                "spec": {
                    "accessModes": pvc["spec"]["accessModes"],
                    "capacity": pvc["status"]["capacity"],
                    "claimRef": {"namespace": self.name, "name": metadata["name"], "uid": metadata["uid"]},
                    "csi": {"driver": "test", "volumeHandle": format!("handle-of-{}", metadata["name"].as_str().unwrap())},
                    "persistentVolumeReclaimPolicy": "Delete",
                    "storageClassName": pvc["spec"]["storageClassName"],
                },
            });
            assert_eq!(self.cluster.send("POST", VOLUMES, &volume)["kind"], "PersistentVolume");
            self.set_phase(name, "Bound");
        }
    }

    /// Calls the PVs released whose PVC has gone, once there are this many.
    pub fn release(&self, count: usize) {
        let released = || {
            let pvcs = self.list("persistentvolumeclaims");
            let mut all = self.volumes();
            all.retain(|it| {
                pvcs.iter().all(|pvc| pvc["metadata"]["uid"] != it["spec"]["claimRef"]["uid"])
            });
            all
        };
        eventually("the PVCs to go", || released().len() == count);
        released()
            .iter()
            .for_each(|volume| self.set_phase(&volume["metadata"]["name"], "Released"));
    }

    fn set_phase(&self, name: &Value, phase: &str) {
        let path = format!("{VOLUMES}/{}/status", name.as_str().unwrap());
        self.cluster.send("PATCH", &path, &json!({"status": {"phase": phase}}));
    }

    pub fn await_kept(&self) {
        eventually("the disks to be kept", || self.volumes().iter().all(is_retained));
    }

    /// What `stskit disks` lists.
    pub fn disks(&self) -> Vec<Value> {
        self.run("stskit disks --format json").exits(0).json()["disks"].as_array().unwrap().clone()
    }
}
