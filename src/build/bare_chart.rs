//! A chart that no release names. It is built with its own values under a made-up name, so a change
//! may matter to its real releases and not show in its output.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use similar::{ChangeTag, TextDiff};

use super::builder::in_parallel;
use super::chart::{self, Chart};
use super::disks::{self, file_mentions_disk};
use super::documents::first_in;
use super::recipe::Part;
use super::root::{Key, Root, Roots};
use crate::data::{diff, listing};

const WAY_OUT: &str = "name what is deployed under `plan.roots`";

#[derive(Clone, Copy)]
struct Bare<'b> {
    root: &'b Root,
    roots: &'b Roots<'b>,
    chart: &'b Chart,
    output: &'b str,
}

/// What its plan may miss, for the root of this key.
pub(super) fn caveats(sides: &[Roots<'_>; 2], key: &Key) -> Vec<String> {
    let [old, new] = sides.each_ref().map(|roots| Bare::of(roots.all.get(key)?, roots));
    let Some(last) = new.or(old) else { return Vec::new() };
    if ![old, new].into_iter().flatten().any(Bare::may_have_disks) {
        return Vec::new();
    }
    let of_change = match (old, new) {
        (Some(old), Some(new)) => unrendered(old, new),
        (Some(old), None) => moved(old, &sides[1]),
        (None, _) => None,
    };
    let all = last.unused_values().into_iter().chain(of_change);
    all.map(|caveat| format!("{caveat}; {WAY_OUT}")).collect()
}

fn moved(old: Bare<'_>, new: &Roots<'_>) -> Option<String> {
    let added = new.firsts().filter(|root| !old.roots.all.contains_key(&root.key));
    let mut added = added.filter_map(|root| Bare::of(root, new));
    let successor = added.find(|it| it.name() == old.name() || it.output == old.output)?;
    let folder = &successor.root.key.name;
    Some(format!(
        "its folder moves to {folder}, and may be what names its release or its namespace"
    ))
}

/// For a change to what the chart's own values leave out.
fn unrendered(old: Bare<'_>, new: Bare<'_>) -> Option<String> {
    let hides_disks = old.hides_disks() || new.hides_disks();
    let names: BTreeSet<PathBuf> = old.files().chain(new.files()).map(|(name, _)| name).collect();
    let is_unrendered = |name: &&PathBuf| {
        let [before, after] = [old, new].map(|side| side.text_of(name));
        if before == after || name.ends_with("NOTES.txt") {
            return false;
        } else if name.ends_with("values.yaml") {
            return hides_disks && changes_disk_values(old, new, name);
        }
        let is_helper = name.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"_"));
        let has_disks = disks::mentions_disk(&before) || disks::mentions_disk(&after);
        // Helm comes to the line of a condition, which may be false on both sides.
        let may_be_a_condition = || {
            let is_hidden =
                |sign| disks::has_sign(&after, sign) && !disks::has_sign(new.output, sign);
            old.output == new.output
                && disks::signs().any(is_hidden)
                && !conditions(&before).eq(conditions(&after))
        };
        name.iter().any(|part| part == "templates")
            && (has_disks || (is_helper && hides_disks))
            && (may_be_a_condition() || has_unreached_lines([old, new], name, [&before, &after]))
    };
    let files = listing(names.iter().filter(is_unrendered).map(|name| name.display()));
    (!files.is_empty())
        .then(|| format!("with its own values, it does not render what changes in {files}"))
}

fn changes_disk_values(old: Bare<'_>, new: Bare<'_>, name: &Path) -> bool {
    const WORDS: [&str; 8] =
        ["persist", "storage", "volume", "claim", "pvc", "disk", "size", "name"];
    let [before, after] = [old, new].map(|side| {
        side.real(name).map(|real| first_in(side.roots.survey.tree, &real)).unwrap_or_default()
    });
    diff(&before, &after, |_, _| None).iter().any(|change| {
        let path = format!("{:#}", change.path).to_lowercase();
        WORDS.iter().any(|word| path.contains(word))
    })
}

/// Helm says whether it comes to a line: with a `fail` before that line, the rendering fails.
fn has_unreached_lines(sides: [Bare<'_>; 2], name: &Path, texts: [&str; 2]) -> bool {
    const MOST_PROBES: usize = 40;
    let probes = Vec::from_iter(probes(texts));
    if probes.len() > MOST_PROBES {
        return sides.iter().any(|side| side.hides_disks());
    }
    let passes = in_parallel(&probes, |&(side, at)| {
        let (Bare { root, roots, .. }, text) = (sides[side], texts[side]);
        let (mut tree, real) = (roots.survey.tree.clone(), sides[side].real(name));
        let probed = format!("{}{{{{ fail \"reached\" }}}}{}", &text[..at], &text[at..]);
        real.inspect(|real| tree.put(real, probed)).is_some()
            && roots.builder.render_anew(&tree, &root.outline).is_ok()
    });
    passes.contains(&true)
}

/// The side and the offset of the first changed line in each stretch that is rendered as a whole.
fn probes(texts: [&str; 2]) -> Vec<(usize, usize)> {
    let (mut all, mut offsets, mut is_probed) = (Vec::new(), [0; 2], [false; 2]);
    for change in TextDiff::from_lines(texts[0], texts[1]).iter_all_changes() {
        let (line, is_changed) = (change.value(), change.tag() != ChangeTag::Equal);
        let sides = match change.tag() {
            ChangeTag::Equal => 0..2,
            ChangeTag::Delete => 0..1,
            ChangeTag::Insert => 1..2,
        };
        for side in sides {
            let before = &texts[side][..offsets[side]];
            let is_in_action = before.rfind("{{") > before.rfind("}}");
            if is_changed && !is_probed[side] && !is_in_action && gives_output(line) {
                all.push((side, offsets[side]));
                is_probed[side] = true;
            }
            is_probed[side] &= !keywords(line).any(|word| BRANCHES.contains(&word));
            offsets[side] += line.len();
        }
    }
    all
}

const BRANCHES: [&str; 6] = ["if", "else", "end", "range", "with", "define"];

/// The first word of each action. That of a comment is empty.
fn keywords(line: &str) -> impl Iterator<Item = &str> {
    line.split("{{").skip(1).filter_map(|action| {
        action.trim_start_matches(['-', ' ']).split([' ', '}', '/', '\n']).next()
    })
}

fn conditions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| keywords(line).any(|word| BRANCHES.contains(&word)))
}

fn gives_output(line: &str) -> bool {
    let line = line.trim();
    let is_frame = line.starts_with("{{")
        && keywords(line).next().is_some_and(|word| ["", "else", "end", "define"].contains(&word));
    !line.is_empty() && !line.starts_with('#') && !is_frame
}

impl<'b> Bare<'b> {
    fn of(root: &'b Root, roots: &'b Roots<'b>) -> Option<Self> {
        let is_bare = root.parent.is_none() && root.file.ends_with(chart::FILE_NAME);
        match &root.outline.parts[..] {
            [Part::Helm(release)] if is_bare => {
                let output = &roots.output(root).ok()?.text;
                Some(Self { root, roots, chart: &release.chart, output })
            }
            _ => None,
        }
    }

    fn name(self) -> String {
        self.chart.name(self.roots.survey.tree)
    }

    /// Each as it is called in the chart and in the repository, with those of its local dependencies.
    fn files(self) -> impl Iterator<Item = (PathBuf, &'b PathBuf)> {
        let (mut all, mut waiting) = (Vec::new(), vec![(PathBuf::new(), self.chart)]);
        while let Some((folder, chart)) = waiting.pop() {
            let Chart::Local { files, dependencies } = chart else { continue };
            all.extend(files.iter().map(|(name, real)| (folder.join(name), real)));
            let below = dependencies.iter();
            waiting.extend(below.map(|(name, it)| (folder.join("charts").join(name), it)));
        }
        all.into_iter()
    }

    fn real(self, name: &Path) -> Option<PathBuf> {
        self.files().find(|(own, _)| own == name).map(|(_, real)| real.clone())
    }

    fn text_of(self, name: &Path) -> String {
        let content = self.real(name).and_then(|real| self.roots.survey.tree.read(&real).ok());
        String::from_utf8_lossy(content.unwrap_or_default()).into()
    }

    fn templates(self) -> impl Iterator<Item = &'b PathBuf> {
        let is_template = |name: &Path| {
            name.iter().any(|part| part == "templates") && !name.ends_with("NOTES.txt")
        };
        self.files().filter(move |(name, _)| is_template(name)).map(|(_, real)| real)
    }

    fn may_have_disks(self) -> bool {
        disks::mentions_disk(self.output)
            || self.templates().any(|file| file_mentions_disk(self.roots.survey.tree, file))
    }

    /// Whether its templates have a kind of disk that its output lacks.
    fn hides_disks(self) -> bool {
        let mut absent = disks::signs().filter(|sign| !disks::has_sign(self.output, *sign));
        absent.any(|sign| self.templates().any(|file| self.roots.survey.tree.mentions(file, &sign)))
    }

    /// For other values files that lie beside it.
    fn unused_values(self) -> Option<String> {
        let is_values = |file: &&PathBuf| {
            file.file_name().is_some_and(|name| name.to_string_lossy().contains("values"))
        };
        let files = self.root.outline.needs.incidental.iter().filter(is_values);
        let files = listing(files.map(|file| self.roots.survey.checkout.shown(file)));
        (!files.is_empty()).then(|| format!("it is not built with {files}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_changed_branch_is_probed_once_and_no_comment_is() {
        let old = "a: 1\nb: 1\n{{- if .x }}\nc: 1\n{{- end }}\n{{/*\nd\n*/}}\n# e\n";
        let new = old.replace('1', "2").replace("\nd", "\nD").replace("# e", "# E");
        let mut lines = Vec::from_iter(probes([old, &new]));
        lines.sort_unstable();
        let at = old.find("c: 1").unwrap();
        assert_eq!(lines, [(0, 0), (0, at), (1, 0), (1, at)]);
    }
}
