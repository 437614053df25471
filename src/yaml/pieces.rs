//! Parses a large text on all cores.
//!
//! A line that looks like the start of a document, or of an item of a `List`, may really be part of
//! a quoted string. So such a line is only a guess, and the parser judges it: the text before it
//! must parse to its end, and end in just that list. At any doubt the text is parsed in one piece,
//! which also gives every error its right place.

use memchr::memmem;
use rayon::prelude::*;

use super::layout;
use super::syntax::{Kind, Record, Tag};
use super::{Node, Stream};

/// Put before a piece, this makes its items stand as deep as they do in the whole.
const LIST_KEY: &str = "items:\n";
/// The mapping, the key and the list that `LIST_KEY` adds.
const LIST_KEY_NODES: u32 = 3;

/// What every piece but the first starts with.
#[derive(Clone, Copy)]
enum Seam {
    Document,
    Item { indent: usize },
}

impl Seam {
    fn guess(text: &str) -> Self {
        let head = &text[..text.floor_char_boundary(4096)];
        let first_item = head.split_once("\nitems:\n").map(|(_, items)| items);
        match first_item.and_then(|item| item.find("- ")) {
            Some(indent) => Self::Item { indent },
            None => Self::Document,
        }
    }

    /// Offsets from 0 to the end of the text, at least `size` apart.
    fn cuts(self, text: &str, size: usize) -> Vec<usize> {
        let marker = match self {
            Self::Document => "\n---\n".to_owned(),
            Self::Item { indent } => format!("\n{:indent$}- ", ""),
        };
        let next = |&at: &usize| {
            let found = memmem::find(text.as_bytes().get(at + size..)?, marker.as_bytes())?;
            Some(at + size + found + 1)
        };
        std::iter::successors(Some(0), next).chain([text.len()]).collect()
    }

    /// What goes before a piece, in text and in nodes.
    fn lead(self) -> (&'static str, u32) {
        match self {
            Self::Document => ("", 0),
            Self::Item { .. } => (LIST_KEY, LIST_KEY_NODES),
        }
    }
}

/// The nodes of `text` just as one pass would give them, in a stream that has no text yet.
pub(super) fn parse(text: &str, size: usize) -> Option<Stream> {
    let seam = Seam::guess(Some(text).filter(|text| text.len() > size)?);
    let cuts = Some(seam.cuts(text, size)).filter(|cuts| cuts.len() > 2)?;
    let pieces = cuts.par_windows(2).map(|cut| {
        let lead = if cut[0] == 0 { "" } else { seam.lead().0 };
        let piece = Stream::parse_whole([lead, &text[cut[0]..cut[1]]].concat()).ok()?;
        // Anchors and tag handles reach from one piece into the next.
        let is_alone =
            piece.aliases.is_empty() && piece.records.iter().all(|node| node.tag == Tag::None);
        let mut open = Vec::new();
        if let (Seam::Item { indent }, true) = (seam, cut[1] < text.len()) {
            let [root, list] = open_list(&piece, indent)?;
            open = Some(vec![root, list]).filter(|_| cut[0] == 0 || list + 1 == LIST_KEY_NODES)?;
        }
        is_alone.then_some((Stream { text: String::new(), ..piece }, open))
    });
    let pieces: Vec<_> = pieces.collect::<Option<_>>()?;

    let count: usize = pieces.iter().map(|(piece, _)| piece.records.len()).sum();
    let mut pieces = pieces.into_iter().zip(cuts);
    let ((mut whole, open), _) = pieces.next()?;
    whole.records.reserve_exact(count - whole.records.len());
    for ((piece, _), start) in pieces {
        append(&mut whole, &open, piece, start, seam);
    }
    Some(whole)
}

/// The last document and the list that it ends in, if an item at `indent` would continue that.
fn open_list(piece: &Stream, indent: usize) -> Option<[u32; 2]> {
    let root = piece.documents().last()?;
    let list = root.children().last()?;
    let is = |node: Node<'_>, kind, column| {
        node.kind() == kind && layout::column(piece.text(), node.start()) == column
    };
    let is_last_token = layout::next_token(piece.text(), list.end()) == piece.text().len();
    let fits = is(root, Kind::BlockMap, 0) && is(list, Kind::BlockList, indent) && is_last_token;
    fits.then_some([root.id, list.id])
}

/// Adds the piece that starts at `start`. `open` are the collections of `whole` that it continues.
fn append(whole: &mut Stream, open: &[u32], piece: Stream, start: usize, seam: Seam) {
    let (lead, lead_nodes) = seam.lead();
    let (nodes, scalars) = (whole.records.len() as u32, whole.decoded.len() as u32);
    let offset = |at: u32| at + start as u32 - lead.len() as u32;
    let id = |id: u32| id + nodes - lead_nodes;

    for (&own, continued) in open.iter().zip([0, LIST_KEY_NODES as usize - 1]) {
        let (own, continued) = (&mut whole.records[own as usize], piece.records[continued]);
        (own.end, own.next) = (offset(continued.end), id(continued.next));
    }
    whole.records.extend(piece.records[lead_nodes as usize..].iter().map(|node| Record {
        outer: offset(node.outer),
        start: offset(node.start),
        end: offset(node.end),
        next: id(node.next),
        link: if node.link == 0 { 0 } else { node.link + scalars },
        ..*node
    }));
    whole.roots.extend(piece.roots.into_iter().filter(|&root| root >= lead_nodes).map(id));
    whole.decoded.extend(piece.decoded);
}
