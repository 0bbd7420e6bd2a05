//! A run of `refine`, as it is printed and as it is stored in the ledger.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{EventKey, Oid, Timestamp, spelled_enum};
use crate::git::Repo;
use crate::ledger::{Event, Ledger, LedgerScope, Record};
use crate::model::Usage;

spelled_enum! {
    pub enum SetAuthor {
        Incumbent = "incumbent",
        Revision = "revision",
        Synthesis = "synthesis",
    }
}

spelled_enum! {
    pub enum StopReason {
        /// The incumbent survived enough rounds in a row.
        Converged = "converged",
        Rounds = "rounds",
        Calls = "calls",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RefineRound {
    pub winner: SetAuthor,
    /// The Borda count of each set that reached the judges.
    pub points: Vec<(SetAuthor, usize)>,
    /// The sets that failed a check, and the ballots that did not count.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refinement {
    pub at: Timestamp,
    /// The digest of the sources and drafts.
    pub bundle: String,
    pub rounds: Vec<RefineRound>,
    pub stopped: StopReason,
    pub items_before: usize,
    pub items_after: usize,
    pub bytes_before: usize,
    pub bytes_after: usize,
    pub usage: Usage,
}

impl Event for Refinement {
    const TYPE: &'static str = "refine";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["refine", &self.bundle])
    }
}

impl Refinement {
    /// Records the run in the shared ledger. `commits` are those that the model was shown text from.
    pub fn record(&self, repo: &Repo, commits: &[Oid]) -> Result<()> {
        let record = Record::new(self)?.derived_from(commits)?;
        Ledger::append(repo, LedgerScope::Shared, "Refine", |_| Ok(vec![record.clone()]))?;
        Ok(())
    }
}
