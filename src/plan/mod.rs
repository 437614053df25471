//! Plan: what a change does to a running StatefulSet, what could go wrong, and what a run must
//! reach. Offline and live it is the same judgement, on more or less knowledge.

mod acknowledge;
mod applied;
mod before;
mod change;
mod checks;
mod claims;
mod commands;
mod config;
mod creation;
mod input;
mod judgement;
mod operator;
mod pairing;
mod removal;
mod revisions;
mod risk;
mod shell;
mod side;
mod surroundings;
#[cfg(test)]
mod tests;
mod verdict;
mod waves;

pub use change::plan_change;
pub use commands::{Target, steps};
pub use input::{Input, Settings};
pub use judgement::{Plan, Work};
pub use pairing::compare;
pub use removal::{Removal, plan_deletion};
pub use risk::{Concern, Risk};
pub use shell::Instruction;
pub use side::Side;
pub use surroundings::{Fact, Lookup, Name, Surroundings};
pub use verdict::Verdict;
