//! How an attempt ends when it is no repair.

use crate::ledger::revision::Outcome;

pub struct AttemptFailure {
    pub outcome: Outcome,
    pub reason: String,
}

impl AttemptFailure {
    pub fn new(outcome: Outcome, reason: String) -> Self {
        Self { outcome, reason }
    }
}

impl From<anyhow::Error> for AttemptFailure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(Outcome::Unverified, format!("{error:#}"))
    }
}
