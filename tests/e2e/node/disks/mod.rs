//! Kept disks on the real node: losing PVCs, and `restore`, `disks` and `discard`.

mod chaos;
pub mod logbook;
mod losses;
mod restore;

use crate::rig::{Namespace, eventually};

/// The PV of each PVC, in the order of their names.
pub fn bound(namespace: &Namespace) -> Vec<String> {
    let pvcs = namespace.list("persistentvolumeclaims");
    pvcs.iter().map(|pvc| pvc["spec"]["volumeName"].as_str().unwrap_or_default().into()).collect()
}

fn await_released(namespace: &Namespace, count: usize) {
    eventually("the disks to be released", || {
        namespace.volumes().iter().filter(|it| it["status"]["phase"] == "Released").count() == count
    });
}

/// Whether the node's driver has the file of this PV.
pub fn has_file(volume: &str) -> bool {
    let disks = std::env::var("NODE_DIR").unwrap() + "/disks";
    let mut files = std::fs::read_dir(disks).unwrap().map(|file| file.unwrap().file_name());
    files.any(|name| name.to_str().unwrap().starts_with(volume))
}

/// Nothing is held, and no PV has the mark of a swap.
#[track_caller]
pub fn assert_no_swap_is_left(namespace: &Namespace) {
    let objects =
        [namespace.volumes(), namespace.list("pods"), namespace.list("persistentvolumeclaims")];
    for object in objects.concat() {
        let parts =
            ["annotations", "labels", "finalizers"].map(|it| object["metadata"][it].to_string());
        assert!(!parts.concat().contains("stskit.dev/swap"), "{object}");
    }
}
