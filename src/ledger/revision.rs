//! The revision log: every attempt at a repair, and the commits that the accepted ones became.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::Event;
use super::view::{Damage, Ledger};
use crate::domain::words::shorten;
use crate::domain::{Class, EventKey, FindingId, Oid, ProposalId, RevisionId, spelled_enum};
use crate::model::Usage;

spelled_enum! {
    /// Cheapest first.
    pub enum RepairStrategy {
        Mechanical = "mechanical",
        Model = "model",
        Reviser = "reviser",
    }
}

spelled_enum! {
    /// None of these is a decision on the finding, which stays as open as it was.
    pub enum AttemptOutcome {
        Accepted = "accepted",
        /// A smaller repair passed first.
        Superseded = "superseded",
        Unchanged = "unchanged",
        /// The diff does something that no repair may.
        Refused = "refused",
        /// A detector, the parser or the gate said no.
        Rejected = "rejected",
        /// A detector could not say.
        Unverified = "unverified",
        /// The model or reviser crashed, hung or made no sense.
        Failed = "failed",
        /// The finding's text has changed.
        Stale = "stale",
        /// The finding goes back to a person.
        Escalated = "escalated",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub revision: RevisionId,
    /// Its place in the revision, from 1.
    pub sequence: usize,
    pub finding: FindingId,
    pub class: Class,
    pub title: String,
    pub path: Option<String>,
    /// The strategy that was tried. It is `None` for the closing entry of a finding that was not repaired.
    pub rung: Option<RepairStrategy>,
    pub outcome: AttemptOutcome,
    pub reason: String,
    pub commands: Vec<Ran>,
    pub cost: Usage,
    pub diff: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ran {
    pub command: String,
    /// `ok`, or how it failed.
    pub result: String,
    pub milliseconds: u64,
}

impl Event for Attempt {
    const TYPE: &'static str = "attempt";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.finding.into()
    }
}

impl Attempt {
    /// Says what happened, and then what the attempt ran and cost.
    pub fn lines(&self) -> Vec<String> {
        let rung = self.rung.map(|rung| format!("{rung}: ")).unwrap_or_default();
        let mut lines = vec![format!("{rung}{}: {}", self.outcome, self.reason)];
        for run in &self.commands {
            lines.push(format!("  ran `{}`: {}", shorten(&run.command, 100), run.result));
        }
        if self.cost.calls > 0 {
            lines.push(format!("  cost {}", self.cost));
        }
        lines
    }
}

/// The branch that a revision ended in.
#[derive(Serialize, Deserialize)]
pub struct Staged {
    pub revision: RevisionId,
    pub proposal: ProposalId,
    pub branch: String,
    pub commits: BTreeMap<FindingId, Oid>,
}

impl Event for Staged {
    const TYPE: &'static str = "staged";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.revision.into()
    }
}

impl Ledger<'_> {
    /// Each staged revision with all its attempts, in order.
    pub fn revisions(&self, damage: &mut Damage) -> Result<Vec<(Staged, Vec<Attempt>)>> {
        let staged: Vec<Staged> = self.all(damage)?;
        let mut attempts: Vec<Attempt> = if staged.is_empty() { Vec::new() } else { self.all(damage)? };
        attempts.sort_by_key(|attempt| attempt.sequence);
        let with_attempts = |staged: Staged| {
            let own = attempts.extract_if(.., |attempt| attempt.revision == staged.revision).collect();
            (staged, own)
        };
        Ok(staged.into_iter().map(with_attempts).collect())
    }
}
