//! How a command ends. The values are the exit codes.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Fine = 0,
    /// The job ran and found a problem.
    Found = 1,
    /// The job could not be done, and has said why.
    Failed = 2,
}

impl Outcome {
    pub fn found_if(problem: bool) -> Self {
        if problem { Self::Found } else { Self::Fine }
    }
}
