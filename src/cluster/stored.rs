//! The marks that hold data, as annotations. `docs/reference/formats.md` gives their format, which every later
//! release must read.

use super::error::{Error, Result};
use crate::k8s::marks::{GUARD, RECORD, ROLLING};
use crate::k8s::packed::{content, mark, pack, unpack, unreadable};
use crate::k8s::{Id, Meta};
use crate::reconcile::{Record, Rolling};

pub(super) fn encode(record: &Record, set: &str) -> Result<String> {
    pack(set, record).map_err(|error| Error::Unusable(format!("cannot write the record: {error}")))
}

/// The record of `set` that the object carries, if any.
pub(super) fn decode(carrier: &Meta, set: &str) -> Result<Option<Record>> {
    let record = content(carrier, GUARD, set).and_then(|_| unpack::<Record>(carrier, RECORD, set));
    match record.map_err(Error::Unusable)? {
        Some(record) if Id::of(&record.before).name != set => {
            Err(Error::Unusable(unreadable(carrier, RECORD, "it is of another StatefulSet")))
        }
        record => Ok(record),
    }
}

pub(super) fn encode_rolling(rolling: &Rolling, set: &str) -> String {
    mark(set, serde_json::json!(rolling))
}

/// The note of a roll that a StatefulSet carries, if any.
pub(super) fn rolling(set: &Meta) -> Result<Option<Rolling>> {
    let read = |text| serde_json::from_str(text).map_err(|cause| unreadable(set, ROLLING, cause));
    let rolling = content(set, ROLLING, &set.name).and_then(|text| text.map(read).transpose());
    rolling.map_err(Error::Unusable)
}

/// The name of the StatefulSet whose record, or whose migration's guard, the object carries.
pub(super) fn marked_for(carrier: &Meta) -> Option<&str> {
    let parts = |key| carrier.annotations[key].text().split('/');
    let guarded = parts(GUARD).nth(1).filter(|_| parts(GUARD).nth(2).is_none());
    guarded.or(parts(RECORD).nth(1))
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
