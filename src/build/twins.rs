//! What the deployer applies on each side, where that depends on the other side.

use super::explore::Explorer;
use super::root::Key;

/// For the old side and the new. Empty where a side lacks the root.
pub(super) fn texts(explorer: &Explorer<'_>, key: &Key) -> [String; 2] {
    explorer.sides.each_ref().map(|roots| {
        let output = roots.all.get(key).and_then(|root| roots.output(root).ok());
        output.map(|output| output.text.clone()).unwrap_or_default()
    })
}
