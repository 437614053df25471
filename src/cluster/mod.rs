//! All talk with a cluster. It observes, answers what a plan asks, tries a run's
//! writes as dry runs, and takes the reconciler's steps.

pub mod api;
pub mod call;
mod census;
mod check;
mod connect;
mod dependents;
pub mod drive;
pub mod error;
mod family;
pub mod feed;
mod journal;
pub mod kind;
pub mod moves;
pub mod observe;
mod preflight;
mod probe;
pub mod session;
pub mod storage;
pub mod stored;
mod survey;
pub mod vault;

pub use api::Api;
pub use census::{Scope, standings};
pub use drive::{Event, Stopped};
pub use journal::Journals;
pub use probe::Probe;
pub use session::{Access, Proposal, Session};
