//! How an attempt ends when it is no repair.

use crate::ledger::revision::AttemptOutcome;

pub struct AttemptFailure {
    pub outcome: AttemptOutcome,
    pub reason: String,
}

impl AttemptFailure {
    pub fn new(outcome: AttemptOutcome, reason: String) -> Self {
        Self { outcome, reason }
    }
}

impl From<anyhow::Error> for AttemptFailure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(AttemptOutcome::Unverified, format!("{error:#}"))
    }
}
