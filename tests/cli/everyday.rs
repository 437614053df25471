//! One manifest, as people really save and type it.

use std::fs;

use crate::harness::{Sandbox, overrides, repository};

#[test]
fn every_file_has_its_expected_outcome() {
    let label = overrides("[{statefulSet: {metadata: {labels: {stamp: new}}}}]");
    let sandbox = Sandbox::with(&[("label.yaml", &label)]);
    sandbox.copy(&repository("testdata/everyday"), "");
    let table = sandbox.read("EXPECTED.tsv");
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(rows.len() > 50);
    for row in rows {
        let [file, outcome, word] = row[..] else { panic!("{row:?}") };
        let saved = fs::read(sandbox.path(file)).unwrap();
        let ran = sandbox.run(&format!("stskit render -c label.yaml --in-place {file}"));
        if outcome == "refused" {
            ran.exits(2).says(word);
            assert_eq!(fs::read(sandbox.path(file)).unwrap(), saved, "{file}");
            continue;
        }
        ran.exits(0);
        let (before, after) = (encoding_rs::UTF_8.decode(&saved).0, sandbox.read(file));
        assert_eq!(after.matches("stamp").count(), 1, "{file}:\n{after}");
        assert_eq!(
            after.starts_with('\u{feff}'),
            saved.starts_with("\u{feff}".as_bytes()),
            "{file}"
        );
        assert_eq!(after.contains("\r\n"), before.contains("\r\n"), "{file}");
        let has_line = |line: &&str| after.contains(line.trim_end_matches(','));
        let is_rewritten =
            file.ends_with(".json") || file.starts_with("anchor-") || file == "labels-null.yaml";
        assert!(is_rewritten || before.lines().all(|line| has_line(&line)), "{file}:\n{after}");
        sandbox.run(&format!("stskit render -c label.yaml --diff {file}")).exits(0);
    }
}

#[test]
fn the_way_a_file_is_saved_is_no_change_and_no_finding() {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository("testdata/everyday"), "");
    for file in ["crlf.yaml", "utf8-bom.yaml", "utf16le-bom-crlf-powershell.yaml", "json.json"] {
        sandbox.run(&format!("stskit plan clean.yaml {file}")).exits(0).says("No changes in 1 ");
        sandbox.run(&format!("stskit lint {file}")).exits(0).says("1 StatefulSet: no findings");
    }
}
