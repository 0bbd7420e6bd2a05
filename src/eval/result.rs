//! What came of running cases, as it is printed and as it is stored in the ledger.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{CaseId, EventKey, Oid, Timestamp, spelled_enum};
use crate::ledger::Event;

spelled_enum! {
    pub enum CaseOutcome {
        Pass = "pass",
        Fail = "fail",
        Error = "error",
        Unsupported = "unsupported",
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub case: CaseId,
    pub outcome: CaseOutcome,
    pub reason: String,
    /// Only a case that a person accepted or merged can fail a run.
    pub blocking: bool,
}

#[derive(Serialize, Deserialize)]
pub struct EvalRun {
    pub head: Oid,
    pub at: Timestamp,
    pub results: Vec<CaseResult>,
}

impl Event for EvalRun {
    const TYPE: &'static str = "eval";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["eval", &self.head.to_string()])
    }
}

impl EvalRun {
    /// Whether an accepted case failed, or could not be judged because of an error.
    pub fn is_blocked(&self) -> bool {
        self.results
            .iter()
            .any(|result| result.blocking && matches!(result.outcome, CaseOutcome::Fail | CaseOutcome::Error))
    }
}
