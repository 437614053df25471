//! Fuzzes the property that `PROPERTY` names. `scripts/fuzz` runs this.
#![no_main]

use std::sync::LazyLock;

static PROPERTY: LazyLock<String> =
    LazyLock::new(|| std::env::var("PROPERTY").expect("PROPERTY names what to fuzz"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| stskit::properties::check(&PROPERTY, bytes));
