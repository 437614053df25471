//! Random edits of random documents in mixed styles.

use fastrand::Rng;

use crate::data::{FieldPath, Value};
use crate::yaml::emit::Style;
use crate::yaml::properties::{
    STRINGS, edits_read_back, random_value, scanning_equals_parsing, string_reads_back,
};
use crate::yaml::{Stream, emit::to_yaml};

/// Writes a value in random styles, with a numbered comment wherever one fits.
struct Author {
    rng: Rng,
    out: String,
    /// Each comment, with the place of the node that it stands in or beside.
    comments: Vec<(String, FieldPath)>,
    anchors: Vec<(String, bool)>,
}

impl Author {
    fn end_line(&mut self, path: &FieldPath) {
        if self.rng.u8(..3) == 0 {
            let comment = format!("# c{}.", self.comments.len());
            self.out += &format!(" {comment}");
            self.comments.push((comment, path.clone()));
        }
        self.out.push('\n');
    }

    fn children(value: &Value, path: &FieldPath) -> Vec<(Option<String>, Value, FieldPath)> {
        let key = |key: &str| Some(Style::default().flow(&key.into(), true));
        let entries = value.entries().iter().map(|(k, v)| (key(k), v.clone(), path.key(k)));
        let items = value.items().iter().enumerate().map(|(i, v)| (None, v.clone(), path.item(i)));
        entries.chain(items).collect()
    }

    fn block(&mut self, value: &Value, path: &FieldPath, indent: usize, mut after_dash: bool) {
        let margin = " ".repeat(indent);
        let merge =
            self.anchors.iter().rev().find(|(_, is_map)| *is_map).map(|(name, _)| name.clone());
        if let Some(name) = merge.filter(|_| value.as_map().is_some() && self.rng.u8(..4) == 0) {
            self.out += &format!("{}<<: *{name}\n", if after_dash { "" } else { &margin });
            after_dash = false;
        }
        for (key, child, at) in Self::children(value, path) {
            if !std::mem::take(&mut after_dash) {
                if self.rng.u8(..5) == 0 {
                    self.out += &" ".repeat(self.rng.usize(..=indent));
                    self.end_line(path);
                }
                self.out += &margin;
            }
            self.out += &match &key {
                Some(key) if self.rng.u8(..20) == 0 => format!("? {key}\n{margin}:"),
                Some(key) => format!("{key}:"),
                None => "-".to_owned(),
            };
            self.value(&child, &at, indent, key.is_none());
        }
    }

    fn value(&mut self, value: &Value, path: &FieldPath, indent: usize, is_item: bool) {
        if !self.anchors.is_empty() && self.rng.u8(..8) == 0 {
            self.out += &format!(" *{}", self.anchors[self.rng.usize(..self.anchors.len())].0);
            return self.end_line(path);
        }
        let anchor = (self.rng.u8(..8) == 0).then(|| format!("a{}", self.out.len()));
        self.out.extend(anchor.iter().map(|name| format!(" &{name}")));
        if value.as_str().is_some() && self.rng.u8(..10) == 0 {
            self.out += " !!str";
        }
        if value.has_children() && self.rng.u8(..4) > 0 {
            if is_item && anchor.is_none() && self.rng.u8(..4) > 0 {
                self.out.push(' ');
                self.block(value, path, indent + 2, true);
            } else {
                self.end_line(path);
                let least = usize::from(is_item || value.as_map().is_some());
                let deeper = indent + self.rng.usize(least..5);
                self.block(value, path, deeper, false);
            }
        } else if value.text().contains('\n') && self.rng.bool() {
            self.out += [" |", " |-", " |+", " >", " >+"][self.rng.usize(..5)];
            self.end_line(path);
            self.out += &format!(
                "{0}  one\n\n{0}   two\n{1}",
                " ".repeat(indent),
                "\n".repeat(self.rng.usize(..2))
            );
        } else {
            if !value.is_null() || self.rng.bool() {
                self.out.push(' ');
                self.flow(value, path, indent + 2, false);
            }
            self.end_line(path);
        }
        self.anchors.extend(anchor.map(|name| (name, value.as_map().is_some())));
    }

    fn flow(&mut self, value: &Value, path: &FieldPath, indent: usize, nested: bool) {
        if !value.has_children() {
            self.out +=
                &Style { json: self.rng.u8(..4) == 0, ..Style::default() }.flow(value, nested);
            return;
        }
        let (spread, trailing_comma) = (self.rng.bool(), self.rng.u8(..4) == 0);
        let children = Self::children(value, path);
        self.out.push(if value.as_map().is_some() { '{' } else { '[' });
        if spread {
            self.end_line(path);
        }
        for (index, (key, child, at)) in children.iter().enumerate() {
            self.out += &" ".repeat(if spread { indent } else { index.min(1) });
            self.out.extend(key.iter().cloned());
            if key.is_none() || !child.is_null() || self.rng.bool() {
                self.out.extend(key.iter().map(|_| ": "));
                self.flow(child, at, indent + 2, true);
            }
            if index + 1 < children.len() || trailing_comma {
                self.out.push(',');
            }
            if spread {
                self.end_line(at);
            }
        }
        self.out += &" ".repeat(if spread { indent - 1 } else { 0 });
        self.out.push(if value.as_map().is_some() { '}' } else { ']' });
    }
}

/// Whether the edit leaves the node at `path` standing. In a list that changed, items are not
/// paired by place, so those are judged by the tests in `editing`.
fn is_untouched(old: &Value, new: &Value, path: &FieldPath) -> bool {
    let mut at = FieldPath::default();
    for segment in path.segments() {
        if old.at(&at).as_map().is_none() || new.at(&at).as_map().is_none() {
            return old.at(&at) == new.at(&at);
        }
        at = at.join([segment.clone()]);
    }
    let (before, after) = (old.at(path), new.at(path));
    !after.is_null()
        && (before == after || (before.as_map().is_some() && !after.entries().is_empty()))
}

#[test]
fn random_edits_read_back_and_keep_other_comments() {
    let mut edited_documents = 0;
    for seed in 0..6000 {
        let mut rng = Rng::with_seed(seed);
        let value = crate::data::object! { "x" => random_value(&mut rng, 3), "z" => random_value(&mut rng, 4) };
        let mut author =
            Author { rng: rng.fork(), out: String::new(), comments: vec![], anchors: vec![] };
        author.block(&value, &FieldPath::default(), 0, false);
        let text = match rng.u8(..6) {
            0 => author.out.replace('\n', "\r\n"),
            1 => author.out.trim_end().to_owned(),
            2 => format!("\u{feff}{}---\nother: 1\n", author.out),
            _ => author.out,
        };
        Stream::parse(text.clone()).unwrap_or_else(|error| panic!("{error:?}\n{text}"));
        scanning_equals_parsing(&text);
        let Some((old, new, edited)) = edits_read_back(&text, &mut rng) else { continue };
        edited_documents += 1;
        assert!(old != new || edited == text, "seed {seed}");
        // An entry with a `?` key is written anew as a whole.
        for (comment, path) in author.comments.iter().filter(|_| !text.contains("? ")) {
            let is_kept = edited.contains(comment) || !is_untouched(&old, &new, path);
            assert!(is_kept, "seed {seed} lost {comment}\n{text}\nbecame\n{edited}");
        }
    }
    assert!(edited_documents > 5000);
}

#[test]
fn random_edits_of_json_give_json() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let value = crate::data::object! { "x" => random_value(&mut rng, 3), "z" => 1 };
        let text = if rng.bool() { format!("{value:#}\n") } else { value.to_string() };
        if let Some((_, new, edited)) = edits_read_back(&text, &mut rng) {
            assert_eq!(serde_json::from_str::<Value>(&edited).unwrap(), new, "{edited}");
        }
    }
}

#[test]
fn written_values_read_the_same_to_a_second_reader() {
    STRINGS.into_iter().for_each(string_reads_back);
    for seed in 0..1000 {
        let value = random_value(&mut Rng::with_seed(seed), 3);
        let text = to_yaml(&value);
        assert_eq!(yaml_serde::from_str::<Value>(&text).unwrap(), value, "{text}");
    }
}
