//! What was read and what was not, so that a gap is never mistaken for a clean result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spelled_enum;

spelled_enum! {
    pub enum SourceState {
        Read = "read",
        Absent = "absent",
        Stale = "stale",
        Partial = "partial",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub name: String,
    pub state: SourceState,
    /// What was read or, for a gap, its cause and remedy.
    pub note: String,
}

impl Source {
    pub fn new(name: &str, state: SourceState, note: impl Into<String>) -> Self {
        Self { name: name.into(), state, note: note.into() }
    }
}
