//! The reconciler: from what is [`Observed`] and what is [`Wanted`], the one [`Step`] to take next.
//!
//! Nothing here does I/O or remembers a step, so a run that is killed is finished by another. A
//! cluster answers the steps in `cluster`, and a model answers them in a [`Course`], which is what
//! a plan shows. Its tests are in `plan::tests`, as they need a plan to say what is wanted.

mod carriers;
mod course;
mod deletion;
pub mod dependents;
mod discard;
mod interim;
mod keeping;
mod losses;
mod migration;
mod model;
pub mod moving;
mod next;
mod observed;
mod pending;
pub mod pods;
pub mod queue;
mod record;
mod release;
mod restore;
pub mod roll;
mod runner;
mod step;
pub mod storage;
mod storage_model;
mod termination;
pub mod volumes;
mod wake;
mod wanted;
pub mod working;

pub use course::Course;
pub use discard::Discard;
pub use interim::{needs_shelter, resolves_mounts, with_selector_labels};
pub use losses::{lost_count, lost_managers, lost_policy};
pub use model::Model;
pub use next::{next, next_of_run};
pub use observed::{Basis, Carrier, Observed, Vault};
pub use pending::Pending;
pub use record::{Phase, Purpose, Record, Resize, Rolling};
pub use runner::Runner;
pub use step::{
    Cascade, Check, Dependent, Progress, PvcEdit, SetPatch, Stage, Step, Stop, Wait, Write,
};
pub use volumes::Consent;
pub use wanted::{Deletion, Migration, Oversight, Release, Roll, RollOptions, Start, Wanted};
