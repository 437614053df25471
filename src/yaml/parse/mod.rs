//! From bytes to text, and from text to a [`Stream`], whose nodes come from the fast path or the parser.

mod events;
mod explain;

use std::ops::Range;

use foldhash::HashMap;

use super::syntax::{Kind, Record, Tag};
use super::{Error, MAX_INPUT_BYTES, Problem, Stream};

/// UTF-8, or UTF-16 with a byte order mark. A UTF-8 mark is kept, so that it is written back.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(Problem::TooLarge.into());
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err(Problem::Encoding.at(&text, text.find('\u{fffd}').unwrap_or(0)));
    }
    let mark = if bytes.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
    Ok([mark, &text].concat())
}

impl Stream {
    pub fn parse(text: String) -> Result<Self, Error> {
        match super::scan::scan(&text) {
            Some((nodes, _)) => {
                let nodes = nodes.into_stream();
                Ok(Self { text, ..nodes })
            }
            None => Self::parse_whole(text),
        }
    }

    /// With the parser alone.
    pub(super) fn parse_whole(text: String) -> Result<Self, Error> {
        let mut builder = Builder::new(&text);
        builder
            .read_documents(0..text.len())
            .map_err(|(problem, offset)| problem.at(&text, offset))?;
        let nodes = builder.into_stream();
        Ok(Self { text, ..nodes })
    }
}

type Failure = (Problem, usize);

/// The size of a node with its aliases expanded.
#[derive(Clone, Copy)]
struct Extent {
    nodes: usize,
    depth: usize,
}

struct Open {
    id: u32,
    anchor: usize,
    children: usize,
    extent: Extent,
}

impl Open {
    fn new(id: u32, anchor: usize) -> Self {
        Self { id, anchor, children: 0, extent: Extent { nodes: 1, depth: 1 } }
    }
}

/// How much a [`Builder`] held at one time.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    records: usize,
    decoded: usize,
    roots: usize,
    aliases: usize,
    alias_nodes: usize,
}

#[derive(Default)]
pub(super) struct Builder<'t> {
    text: &'t str,
    records: Vec<Record>,
    decoded: Vec<Box<str>>,
    roots: Vec<u32>,
    outers: Vec<(u32, u32)>,
    aliases: Vec<(u32, u32)>,
    open: Vec<Open>,
    anchors: HashMap<usize, (u32, Extent)>,
    alias_nodes: usize,
    /// Where the running parser's input starts.
    base: usize,
    /// The end of the last token.
    cursor: usize,
}

impl<'t> Builder<'t> {
    pub fn new(text: &'t str) -> Self {
        // Manifests have a node for about every ten bytes. Room that is never used costs no memory.
        let records = Vec::with_capacity(text.len().min(64 << 20) / 10);
        Self { text, records, ..Self::default() }
    }

    /// One that has no text yet.
    fn into_stream(self) -> Stream {
        let Self { mut records, decoded, roots, outers, mut aliases, .. } = self;
        records.shrink_to_fit();
        aliases.sort_unstable();
        Stream {
            text: String::new(),
            records,
            decoded,
            roots,
            outers,
            aliases,
            lines: Default::default(),
        }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            records: self.records.len(),
            decoded: self.decoded.len(),
            roots: self.roots.len(),
            aliases: self.aliases.len(),
            alias_nodes: self.alias_nodes,
        }
    }

    pub fn rewind(&mut self, mark: Mark) {
        self.records.truncate(mark.records);
        self.decoded.truncate(mark.decoded);
        self.roots.truncate(mark.roots);
        while self.outers.pop_if(|(id, _)| *id as usize >= mark.records).is_some() {}
        self.aliases.truncate(mark.aliases);
        self.alias_nodes = mark.alias_nodes;
        self.open.clear();
    }

    pub fn next_id(&self) -> u32 {
        self.records.len() as u32
    }

    pub fn push(&mut self, kind: Kind, tag: Tag, range: Range<usize>, link: u32) -> u32 {
        let id = self.next_id();
        let (start, end) = (range.start as u32, range.end as u32);
        self.records.push(Record { kind, tag, start, end, link });
        self.cursor = range.end;
        id
    }

    /// The last node is a scalar that ends here, and whose content is no slice of the text.
    pub fn decode_last(&mut self, end: usize, content: String) {
        self.decoded.push(content.into());
        self.cursor = end;
        if let Some(record) = self.records.last_mut() {
            (record.end, record.link) = (end as u32, self.decoded.len() as u32);
        }
    }

    /// A collection ends after its `bracket`, or else with its last child.
    pub fn end(&mut self, id: u32, bracket: Option<usize>) {
        self.cursor = bracket.unwrap_or(self.cursor);
        let next = self.next_id();
        let record = &mut self.records[id as usize];
        (record.end, record.link) = (self.cursor as u32, next);
    }

    pub fn add_root(&mut self, id: u32) {
        self.roots.push(id);
    }
}
