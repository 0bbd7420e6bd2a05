//! Keeping a finding in the team's reports although this clone's transcripts add to it.

use std::collections::{BTreeMap, BTreeSet};

use super::analysis::Analysis;
use crate::domain::{Correction, EvidenceId};

impl Analysis {
    /// Takes each finding of `shared`, an analysis made without private transcripts, in place of its version here. The
    /// findings that only those transcripts support stay, so that a report can say how many it leaves out.
    pub fn with_findings_of(mut self, shared: Self) -> Self {
        let cited: BTreeSet<EvidenceId> = shared.findings.iter().flat_map(|finding| finding.evidence.clone()).collect();
        let mut corrections: BTreeMap<EvidenceId, Correction> = BTreeMap::new();
        for edit in
            self.corrections.into_iter().chain(shared.corrections.into_iter().filter(|edit| cited.contains(&edit.id)))
        {
            corrections.insert(edit.id, edit);
        }
        self.corrections = corrections.into_values().collect();
        self.findings.retain(|finding| shared.findings.iter().all(|other| other.id != finding.id));
        self.findings.splice(0..0, shared.findings);
        self
    }
}
