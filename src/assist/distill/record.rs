//! A run of `distill`, as it is printed and as it is stored in the ledger.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::support::Support;
use crate::domain::comment::Candidate;
use crate::domain::{EventKey, EvidenceId, Oid, Timestamp, spelled_enum};
use crate::ledger::Event;
use crate::model::packet::{EntryCount, EntryId};
use crate::model::{Rejection, Usage};
use crate::rules::RuleId;

spelled_enum! {
    pub enum DistillOutcome {
        Rules = "rules",
        InsufficientEvidence = "insufficient_evidence",
        /// The reply could not be used, or none of its rules could.
        Rejected = "rejected",
    }
}

/// What one run sent, what came back, and what became of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Distillation {
    pub at: Timestamp,
    pub head: Oid,
    /// The digest of the evidence.
    pub packet: String,
    /// How many packets were sent.
    #[serde(default)]
    pub packets: usize,
    pub included: Vec<EntryCount>,
    pub excluded: Vec<EntryCount>,
    pub outcome: DistillOutcome,
    /// The rules that were staged.
    pub rules: Vec<DistilledRule>,
    /// Every rule whose evidence holds, staged or not, in the model's order.
    #[serde(default)]
    pub lessons: Vec<Lesson>,
    pub rejected: Vec<RejectedPart>,
    pub ignored_evidence: Vec<IgnoredEvidence>,
    pub root_cause: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DistilledRule {
    pub id: RuleId,
    #[serde(flatten)]
    pub candidate: Candidate,
    pub evidence: Vec<EvidenceId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lesson {
    pub rule: String,
    pub support: Support,
    pub evidence: Vec<EvidenceId>,
    /// The guardrail that kept it out, if one did.
    pub not_staged: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RejectedPart {
    /// Absent if it is about the whole reply, or about evidence.
    pub rule: Option<String>,
    #[serde(flatten)]
    pub rejection: Rejection,
}

/// A detail of the evidence that no rule should be made of.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct IgnoredEvidence {
    pub id: EntryId,
    /// Copied exactly from that entry.
    pub quote: String,
    #[serde(default)]
    pub reason: String,
}

impl Event for Distillation {
    const TYPE: &'static str = "distill";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["distill", &self.packet])
    }
}
