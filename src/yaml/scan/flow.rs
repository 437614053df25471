//! Collections in brackets, and so JSON too.

use super::block::LONGEST_KEY;
use super::{Scan, Scanner, is_space_or_break, sure};
use crate::yaml::syntax::Kind;

impl Scanner<'_> {
    /// Goes past the closing bracket.
    pub(super) fn flow(&mut self, parent: isize) -> Scan {
        let is_map = self.byte(self.at) == b'{';
        let (kind, closer) = if is_map { (Kind::FlowMap, b'}') } else { (Kind::FlowList, b']') };
        self.begin(kind)?;
        self.at += 1;
        while self.flow_token(parent)? != closer {
            if is_map {
                self.flow_key(parent)?;
            }
            match self.flow_token(parent)? {
                b'{' | b'[' => self.flow(parent)?,
                b'"' | b'\'' => self.quoted(parent)?,
                _ => self.word(true)?,
            }
            match self.flow_token(parent)? {
                b',' => self.at += 1,
                other => sure(other == closer)?,
            }
        }
        self.at += 1;
        self.end(Some(self.at));
        Ok(())
    }

    /// Goes past the colon.
    fn flow_key(&mut self, parent: isize) -> Scan {
        let (start, line) = (self.at, self.line);
        let is_quoted = matches!(self.byte(start), b'"' | b'\'');
        if is_quoted { self.quoted(parent) } else { self.word(true) }?;
        let colon = self.after_spaces(self.at);
        self.at = colon + 1;
        sure(self.byte(colon) == b':' && (is_quoted || is_space_or_break(self.byte(self.at))))?;
        sure(self.line == line && colon - start < LONGEST_KEY)
    }

    /// Goes to the next token, and returns its first byte.
    fn flow_token(&mut self, parent: isize) -> Scan<u8> {
        if self.ends_line() {
            self.seek(self.next_line(self.at));
            sure(self.column > parent)?;
        }
        Ok(self.byte(self.at))
    }
}
