//! The only part that talks to a cluster. It observes, answers what a plan asks, tries a run's
//! writes as dry runs, and takes the reconciler's steps.

mod api;
mod call;
mod census;
mod check;
mod connect;
pub mod controller;
mod drive;
mod error;
mod family;
mod feed;
mod journal;
mod kind;
mod observe;
mod preflight;
mod session;
mod stored;
mod survey;
mod vault;

pub use api::Api;
pub use census::{Scope, standings};
pub use drive::{Event, Stopped};
pub use journal::Journals;
pub use session::{Access, Proposal, Session};
