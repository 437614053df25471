//! A digest of several parts.

use sha2::{Digest, Sha256};

/// Each part goes in with its length, so that no other parts give the same bytes.
pub fn add(digest: &mut Sha256, part: &[u8]) {
    digest.update((part.len() as u64).to_le_bytes());
    digest.update(part);
}
