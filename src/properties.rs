//! What must hold of any input. `scripts/fuzz` searches for one that breaks it, and the tests
//! replay those in `testdata/fuzz`.

use fastrand::Rng;

use crate::data::{Value, object};
use crate::k8s::schema::ROOT;
use crate::k8s::{Quantity, Selector, schema};
use crate::merge;
use crate::merge::Order;
use crate::yaml::Stream;
use crate::yaml::properties::{
    edited, edits_read_back, scanning_equals_parsing, string_reads_back,
};

/// Panics if the named property does not hold of `bytes`.
pub fn check(property: &str, bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    match property {
        "edits" => edits(text),
        "merge" => _ = merging(text),
        "quantities" => quantities(text),
        "scalars" => string_reads_back(text),
        "scanner" => _ = scanning_equals_parsing(text),
        "selectors" => selectors(text),
        _ => panic!("there is no property `{property}`"),
    }
}

fn edits(text: &str) {
    let mut rng = Rng::with_seed(text.len() as u64);
    for _ in 0..8 {
        edits_read_back(text, &mut rng);
    }
}

/// The first document is the base and the second the patch. No directive reaches the result, a
/// second merge changes nothing, and the base's text can be edited to match.
fn merging(text: &str) -> Option<()> {
    let stream = Stream::parse(text.to_owned()).ok()?;
    let mut documents = stream.documents().filter(|document| document.is_map());
    let (node, patch) = (documents.next()?, documents.next()?.value().ok()?);
    let base = node.value().ok().filter(|base| !merge::has_directive(base))?;
    merge::check(&patch, &ROOT).ok()?;
    let merged = merge::merge(&base, &patch, &ROOT, Order::Base, &mut Vec::new()).ok()?;
    assert!(!merge::has_directive(&merged), "{merged}");
    if let Ok(again) = merge::merge(&merged, &patch, &ROOT, Order::Base, &mut Vec::new()) {
        assert!(again == merged, "{merged}\nbecame\n{again}");
    }
    if base.has_children() && merged.has_children() {
        edited(node, &base, &merged, schema::identity);
    }
    Some(())
}

/// A quantity's stored form has its value and is stable, and order agrees with floating point.
fn quantities(text: &str) {
    let quantities = text.lines().filter_map(|line| Some((line, Quantity::parse(line)?)));
    let mut previous: Option<(f64, Quantity)> = None;
    for (line, quantity) in quantities {
        let stored = quantity.to_string();
        let again = Quantity::parse(&stored).map(|again| (again, again.to_string()));
        assert_eq!(again, Some((quantity, stored)), "{line}");

        let is_exact = |number: &f64| (1e-3..1e15).contains(&number.abs());
        let Some(number) = line.parse().ok().filter(is_exact) else { continue };
        if let Some((before, earlier)) = previous.replace((number, quantity)) {
            let order = earlier.partial_cmp(&quantity);
            let is_near = (before - number).abs() < 1e-8 + number.abs() * 1e-12;
            assert!(is_near || order == before.partial_cmp(&number), "{before} {line}");
        }
    }
}

/// A selector reads back as it is printed, and the labels fail just the part called unmet.
fn selectors(text: &str) {
    let Ok(selector) = text.parse::<Selector>() else { return };
    assert_eq!(selector.to_string().parse().as_ref(), Ok(&selector));
    for labels in [Value::Null, object! { "a" => "b", "app" => "db", "tier" => "" }] {
        let unmet = selector.unmet(&labels);
        assert_eq!(selector.matches(&labels), unmet.is_empty());
        assert_eq!(unmet.unmet(&labels), unmet);
    }
}

#[test]
fn kept_inputs_hold_their_properties() {
    let within = |folder: &std::path::Path| {
        let paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        paths
    };
    for folder in within(concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/fuzz").as_ref()) {
        for input in within(&folder) {
            println!("{input:?}");
            check(folder.file_name().unwrap().to_str().unwrap(), &std::fs::read(input).unwrap());
        }
    }
}
