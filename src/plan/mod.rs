//! Plan: what a change does to a running StatefulSet, what could go wrong, and what a run must
//! reach. Offline and live it is the same judgement, on more or less knowledge.

mod acknowledge;
mod applied;
mod before;
mod change;
mod checks;
mod claims;
mod commands;
mod compare;
mod config;
mod creation;
mod deployed;
mod gate;
pub mod held;
mod input;
mod judgement;
mod managed;
mod operator;
mod others;
mod pair;
mod pairing;
mod pvcs;
mod removal;
mod review;
mod revisions;
mod risk;
mod roll;
mod root;
mod shell;
mod side;
mod surroundings;
#[cfg(test)]
mod tests;
mod verdict;
mod waves;

pub use acknowledge::newly_acknowledged;
pub use before::before;
pub use change::plan_change;
pub use commands::{Target, steps};
pub use compare::compare;
pub use gate::{FailOn, NOT_EVALUATED};
pub use input::{Input, Settings};
pub use judgement::{Plan, Work};
pub use managed::leave_to_controller;
pub use removal::{Removal, plan_deletion, plan_tidying};
pub use review::{OLD_SIDE_BROKEN, Review, Stale, Unbuilt, Unevaluated};
pub use risk::{Concern, Risk};
pub use roll::plan_roll;
pub use root::{ChangedFile, Deployer, Force, Mode, Policy, Root};
pub use shell::{Command, Instruction, quoted};
pub use side::{File, Side};
pub use surroundings::{Fact, Lookup, Name, Neighbour, Surroundings};
pub use verdict::Verdict;
