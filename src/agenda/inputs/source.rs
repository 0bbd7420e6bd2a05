//! What a source of evidence can add to the agenda.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::domain::incident::ScannedFinding;
use crate::domain::{EventKey, Evidence, EvidenceId, Finding, FindingId, NearMiss, Source};
use crate::history::{AgentChange, Summary};
use crate::ledger::Damage;

/// For each finding, the findings that were folded into it.
pub type Absorbed = BTreeMap<FindingId, Vec<FindingId>>;

/// Something that knows of evidence or findings which the analysis of history does not have.
pub trait EvidenceSource {
    /// Adds this source's evidence and findings, and says in `sources` how much of it could be read.
    fn add_to(&self, collected: &mut Collected) -> Result<()>;
}

/// All that history and the other sources have shown so far, before anyone's triage is applied.
pub struct Collected {
    pub summary: Summary,
    pub agent_changes: Vec<AgentChange>,
    pub evidence: BTreeMap<EvidenceId, Evidence>,
    pub findings: Vec<Finding>,
    pub near_misses: Vec<NearMiss>,
    pub sources: Vec<Source>,
    /// The linters' results that were folded into other findings.
    pub absorbed: Absorbed,
    /// What scans of transcripts have recorded, by the id of its finding.
    pub scanned_findings: BTreeMap<FindingId, ScannedFinding>,
    /// The evidence that only this clone's transcripts show.
    pub from_private_transcripts: BTreeSet<EvidenceId>,
    /// The corrections whose text was never committed, or was amended away.
    pub uncommitted: BTreeSet<EventKey>,
    pub damage: Damage,
}

impl Collected {
    pub fn add_evidence(&mut self, evidence: impl IntoIterator<Item = Evidence>) {
        self.evidence.extend(evidence.into_iter().map(|evidence| (evidence.id(), evidence)));
    }
}
