//! stskit's controller. `admission` rules on a write and holds what must wait, and `runtime` serves
//! that as a webhook and carries out what is pending.

mod admission;
mod install;
mod runtime;

pub use install::{Reach, manifests};
pub use runtime::{Address, Options, run};

pub const NAMESPACE: &str = "stskit-system";
/// Of its Service, its lease and its webhook configuration.
const NAME: &str = "stskit";
