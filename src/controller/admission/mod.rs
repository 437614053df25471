//! What becomes of a write to a managed StatefulSet. Nothing here does I/O: `cluster` serves the
//! webhook, and plans against the cluster where a [`Reading`] asks for that.

mod pending;
mod policy;
mod reading;
mod review;
mod ruling;
#[cfg(test)]
mod tests;

pub use pending::Pending;
pub use reading::{Reading, Scrutiny};
pub use review::Request;
pub use ruling::Ruling;
