//! The marks that hold data, as annotations. `docs/formats.md` gives their format, which every later
//! release must read.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::error::{Error, Result};
use crate::k8s::marks::{GUARD, RECORD, ROLLING, VERSION};
use crate::k8s::{Id, Meta};
use crate::reconcile::{Record, Rolling};

/// Several times what the server stores of one object.
const MOST_BYTES: u64 = 8 << 20;

/// Compressed, because an object's annotations hold 256 KiB, and a StatefulSet may fill its own.
pub(super) fn encode(record: &Record, set: &str) -> Result<String> {
    let compress = || -> io::Result<Vec<u8>> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(record)?)?;
        encoder.finish()
    };
    let bytes =
        compress().map_err(|error| Error::Unusable(format!("cannot write the record: {error}")))?;
    Ok(format!("{VERSION}/{set}/{}", BASE64_STANDARD.encode(bytes)))
}

/// The record of `set` that the object carries, if any.
pub(super) fn decode(carrier: &Meta, set: &str) -> Result<Option<Record>> {
    content(carrier, GUARD, set)?;
    let Some(text) = content(carrier, RECORD, set)? else { return Ok(None) };
    let read = || -> Result<Record, Box<dyn std::error::Error>> {
        let bytes = BASE64_STANDARD.decode(text)?;
        let record: Record = serde_json::from_reader(io::BufReader::new(
            GzDecoder::new(&bytes[..]).take(MOST_BYTES),
        ))?;
        if Id::of(&record.before).name != set {
            return Err("it is of another StatefulSet".into());
        }
        Ok(record)
    };
    read().map(Some).map_err(|cause| unreadable(carrier, RECORD, cause))
}

pub(super) fn encode_rolling(rolling: &Rolling, set: &str) -> String {
    format!("{VERSION}/{set}/{}", serde_json::json!(rolling))
}

/// The note of a roll that a StatefulSet carries, if any.
pub(super) fn rolling(set: &Meta) -> Result<Option<Rolling>> {
    let read = |text| serde_json::from_str(text).map_err(|cause| unreadable(set, ROLLING, cause));
    content(set, ROLLING, &set.name)?.map(read).transpose()
}

/// The name of the StatefulSet whose record, or whose migration's guard, the object carries.
pub(super) fn marked_for(carrier: &Meta) -> Option<&str> {
    let parts = |key| carrier.annotations[key].text().split('/');
    let guarded = parts(GUARD).nth(1).filter(|_| parts(GUARD).nth(2).is_none());
    guarded.or(parts(RECORD).nth(1))
}

fn unreadable(carrier: &Meta, key: &str, cause: impl std::fmt::Display) -> Error {
    Error::Unusable(format!(
        "cannot read the annotation {key} of {}: {cause}; if it was edited by hand, remove it",
        carrier.name
    ))
}

/// What follows the version and the name, in an annotation that is about `set`.
fn content<'m>(carrier: &'m Meta, key: &str, set: &str) -> Result<Option<&'m str>> {
    let mut parts = carrier.annotations[key].text().splitn(3, '/');
    match (parts.next(), parts.next()) {
        (Some(VERSION), Some(name)) if name == set => Ok(Some(parts.next().unwrap_or_default())),
        (Some(version), Some(name)) if name == set => Err(Error::Unusable(format!(
            "the annotation {key} of {} has the format `{version}`; finish that run with the stskit that began it",
            carrier.name
        ))),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Value, object};

    fn carrier(annotation: &str) -> Meta {
        Meta { annotations: object! { RECORD => annotation }, ..Meta::default() }
    }

    #[test]
    fn released_records_open_whole() {
        let text = include_str!("../../testdata/records/v1.txt").trim();
        let record = decode(&carrier(text), "db").unwrap().unwrap();
        let stored: Value =
            serde_json::from_str(include_str!("../../testdata/records/v1.json")).unwrap();
        assert_eq!(Value::from(serde_json::json!(record)), stored);
        assert_eq!(decode(&carrier(&encode(&record, "db").unwrap()), "db").unwrap(), Some(record));
    }

    #[test]
    fn released_notes_of_a_roll_open_whole() {
        let text = include_str!("../../testdata/records/rolling-v1.txt").trim();
        let set =
            Meta { name: "db".into(), annotations: object! { ROLLING => text }, ..Meta::default() };
        assert_eq!(encode_rolling(&rolling(&set).unwrap().unwrap(), "db"), text);
    }

    #[test]
    fn a_record_that_cannot_be_trusted_is_named_and_that_of_another_set_is_passed_over() {
        let error = |text: &str| decode(&carrier(text), "db").unwrap_err().to_string();
        assert!(error("v2/db/AAAA").contains("the format `v2`"));
        assert!(error("v1/db/AAAA").contains("cannot read the annotation"));
        assert_eq!(decode(&carrier("v1/other-db/AAAA"), "db").unwrap(), None);
    }
}
