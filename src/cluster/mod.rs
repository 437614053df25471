//! The only part that talks to a cluster: live plans, the checks before a migration, and the
//! execution of its actions.

mod api;
mod connect;
mod execute;
mod guard;
mod journal;
mod objects;
mod observe;
mod pods;
mod preflight;
mod watch;
mod writes;

pub use api::Api;
pub use execute::execute;
pub use journal::Journals;
pub use observe::{Cascade, Proposal, Request};
pub use preflight::check;

/// Why work on the cluster stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("cannot reach the API server at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("the server refused to {what}: {message}")]
    Refused { what: String, code: u16, message: String },
    #[error("timed out after {timeout} waiting for {what}")]
    TimedOut { timeout: String, what: String },
    /// Someone else has changed the StatefulSet, so the plan no longer holds.
    #[error("{0}")]
    Overtaken(String),
    #[error("{0}")]
    Journal(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether reading the state again and retrying may get past this.
    fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
            || matches!(self.code(), Some(409 | 410 | 429 | 500..))
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;
