//! Reads and writes what stskit stores in annotations.

use std::io::{Read, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::way::Way;
use crate::rig::Namespace;
use crate::rig::watch::{Watch, name, revision};

pub const RECORD: &str = "stskit.dev/record";

/// Parts `VERSION/STATEFULSET/DATA` into what stands before the data, and its JSON. `None` if the
/// text is not packed.
pub fn unpacked(mark: &str) -> Option<(&str, String)> {
    let (head, data) = mark.split_at(mark.match_indices('/').nth(1)?.0 + 1);
    let mut json = String::new();
    GzDecoder::new(&BASE64_STANDARD.decode(data).ok()?[..]).read_to_string(&mut json).ok()?;
    Some((head, json))
}

pub fn packed(head: &str, json: &str) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json.as_bytes()).unwrap();
    format!("{head}{}", BASE64_STANDARD.encode(encoder.finish().unwrap()))
}

/// Carries out `new.yaml`, and returns every version that a PVC had meanwhile, oldest first.
pub fn pvcs_during_the_change(way: Way, namespace: &Namespace) -> Vec<Value> {
    let watch = Watch::start(namespace.cluster, namespace.path_of("persistentvolumeclaims"));
    way.carry_out(namespace);
    let mut versions: Vec<Value> = Vec::new();
    for last in namespace.list("persistentvolumeclaims") {
        while !versions.iter().any(|it| name(it) == name(&last) && revision(it) >= revision(&last))
        {
            versions.push(watch.events.recv_timeout(Duration::from_mins(2)).unwrap().object);
        }
    }
    assert!(versions.iter().any(|pvc| pvc["metadata"]["annotations"][RECORD].is_string()));
    versions
}
