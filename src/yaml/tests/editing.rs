//! The exact text that edits give.

use crate::data::FieldPath;
use crate::yaml::properties::by_name;
use crate::yaml::{Stream, value};

#[track_caller]
fn check(text: &str, intended: &str, expected: &str) {
    let stream = Stream::parse(text.to_owned()).unwrap();
    let root = stream.documents().next().unwrap();
    let edit = root.edit(&root.value().unwrap(), &value(intended), &[], by_name).unwrap();
    assert_eq!(stream.apply(vec![edit]).unwrap().to_string(), expected);
}

#[test]
fn new_entries_are_indented_like_their_neighbours() {
    check(
        "a:\n    b: 1 # c\nz: 2\n",
        "{a: {b: 1, c: {d: 1}}, z: 2}",
        "a:\n    b: 1 # c\n    c:\n        d: 1\nz: 2\n",
    );
    check("a:\n  - 1\n", "{a: [1], b: [{c: 1, d: 2}]}", "a:\n  - 1\nb:\n  - c: 1\n    d: 2\n");
    check("a: 1\r\n", "{a: 1, b: 2}", "a: 1\r\nb: 2\r\n");
    check("a: 1", "{a: 1, b: 2}", "a: 1\nb: 2\n");
}

#[test]
fn replaced_scalars_keep_their_quotes_and_comment_and_lose_their_tag() {
    check(
        "a: 'x'  # c\nb: \"y\"\nc: !!str 1\n",
        "{a: p, b: q, c: 2}",
        "a: 'p'  # c\nb: \"q\"\nc: 2\n",
    );
}

#[test]
fn empty_values_grow_into_blocks() {
    check(
        "a: # c\nb: {}\nc: []\n",
        "{a: {k: 1}, b: {k: 1}, c: [1]}",
        "a: # c\n  k: 1\nb:\n  k: 1\nc:\n- 1\n",
    );
}

#[test]
fn a_removed_block_leaves_the_comment_on_its_key() {
    check("a: # c\n  b: 1\nz: 1\n", "{a: null, z: 1}", "a: null # c\nz: 1\n");
}

#[test]
fn flow_collections_stay_flow() {
    check("a: { b: 1 }\n", "{a: {b: 1, c: 'on'}}", "a: { b: 1, c: \"on\" }\n");
    check("a: [x, w, z]\n", "{a: [w]}", "a: [w]\n");
    check("a: {b, c: 1}\n", "{a: {b: 2, c: 1}}", "a: {b: 2, c: 1}\n");
    check("a: [\n  x  # c\n]\n", "{a: [x, z]}", "a: [\n  x,  # c\n  z\n]\n");
}

#[test]
fn json_keeps_its_indentation() {
    check(
        "{\n\t\"a\": 1\n}",
        "{a: 1, b: {c: x}}",
        "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": \"x\"\n\t}\n}",
    );
}

#[test]
fn the_key_on_a_dash_line_can_go() {
    check("a:\n- b: 1\n  name: x\n", "{a: [{name: x}]}", "a:\n- name: x\n");
}

#[test]
fn siblings_of_a_removed_item_are_not_rewritten() {
    let text = "a:\n- name: x\n# about z\n- name: 'z' # z\n  v: 1\n";
    check(text, "{a: [{name: z, v: 2}]}", "a:\n# about z\n- name: 'z' # z\n  v: 2\n");
}

#[test]
fn moved_items_take_their_text_along() {
    check("a:\n- 'x' # x\n- 'z' # z\n", "{a: [z, x]}", "a:\n- 'z' # z\n- 'x' # x\n");
}

#[test]
fn aliases_keep_their_old_value() {
    check(
        "a: &l\n  k: 1\nb: *l\n",
        "{a: {k: 1, m: 2}, b: {k: 1}}",
        "a: &l\n  k: 1\n  m: 2\nb:\n  k: 1\n",
    );
    check(
        "a: &l {k: 1}\nb:\n  <<: *l\n  m: 2\n",
        "{a: {k: 3}, b: {k: 1, m: 2}}",
        "a: &l {k: 3}\nb:\n  k: 1\n  m: 2\n",
    );
}

#[test]
fn an_inherited_key_is_overridden_below_its_merge() {
    check(
        "a: &l {k: 1}\nb:\n  <<: *l\n",
        "{a: {k: 1}, b: {k: 2}}",
        "a: &l {k: 1}\nb:\n  <<: *l\n  k: 2\n",
    );
}

#[test]
fn edits_beside_a_block_scalar_keep_its_value() {
    check("a: |+\n  x\n\n", r#"{a: "x\n\n", b: 1}"#, "a: |+\n  x\n\nb: 1\n");
    check("a: |\n  x", r#"{a: "x\n", b: 1}"#, "b: 1\na: |\n  x");
    check("a: |\n  x\nb: 1\n  # c\n", r#"{a: "x\n"}"#, "a: \"x\\n\"\n  # c\n");
}

#[test]
fn a_null_can_be_respelled() {
    let stream = Stream::parse("a:\nb: ~\n".to_owned()).unwrap();
    let root = stream.documents().next().unwrap();
    let same = root.value().unwrap();
    let edit = root.edit(&same, &same, &[FieldPath::of("a")], by_name).unwrap();
    assert_eq!(stream.apply(vec![edit]).unwrap().to_string(), "a: null\nb: ~\n");
}

#[test]
fn an_edit_does_not_leak_into_another_item() {
    let stream = Stream::parse("items:\n- a: &l {k: 1}\n- b: *l\n- c: 1\n".to_owned()).unwrap();
    let items: Vec<_> = stream.documents().next().unwrap().get("items").unwrap().items().collect();
    let edit = |index: usize, new: &str| {
        items[index].edit(&items[index].value().unwrap(), &value(new), &[], by_name).unwrap()
    };
    let edited = stream.apply(vec![edit(0, "a: {k: 2}"), edit(2, "c: 2")]).unwrap().to_string();
    assert_eq!(edited, "items:\n- a: &l {k: 2}\n- b:\n    k: 1\n- c: 2\n");
}
