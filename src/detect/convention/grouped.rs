//! A rule that people asked for, before it goes on the agenda.

use serde::{Deserialize, Serialize};

use crate::domain::{Finding, FindingId};

#[derive(Serialize, Deserialize)]
pub struct Convention {
    pub finding: Finding,
    /// Why it is only a near miss, if it is one.
    pub objection: Option<String>,
    /// The id that each of its remarks would give a finding.
    pub(super) own_ids: Vec<FindingId>,
    /// Whether a note is among its remarks.
    pub(super) is_noted: bool,
}
