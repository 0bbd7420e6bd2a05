//! What happened in one pull request: its commits, the requests and fixes, and the findings that they support.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::store::FindingStore;
use super::triaged::TriagedFinding;
use crate::domain::{Evidence, EvidenceId, PrNumber};
use crate::history::PullCommits;

#[derive(Serialize, JsonSchema)]
pub struct PullRequestStory<'a> {
    #[serde(flatten)]
    pub commits: PullCommits,
    /// The findings that its evidence supports, by priority.
    pub findings: Vec<&'a TriagedFinding>,
    /// Its review comments, the fixes in it, and later fixes to its work, oldest first.
    #[serde(skip)]
    pub evidence: Vec<&'a Evidence>,
}

impl<'a> PullRequestStory<'a> {
    pub fn of(store: &'a FindingStore, commits: PullCommits) -> Self {
        let mut evidence: Vec<&Evidence> =
            store.evidence.values().filter(|evidence| is_about(evidence, commits.number)).collect();
        evidence.sort_by_key(|evidence| (evidence.at(), evidence.correction().map(|edit| (&edit.path, edit.line))));
        let ids: BTreeSet<EvidenceId> = evidence.iter().map(|evidence| evidence.id()).collect();
        let mut findings: Vec<&TriagedFinding> = store.items.iter().collect();
        findings.retain(|triaged| triaged.finding.evidence.iter().any(|id| ids.contains(id)));
        findings.sort_by_key(|triaged| triaged.priority);
        Self { commits, findings, evidence }
    }
}

fn is_about(evidence: &Evidence, number: PrNumber) -> bool {
    match evidence {
        Evidence::Correction(edit) => edit.concerns(number),
        Evidence::Comment(point) => point.comment.pr == Some(number),
        _ => false,
    }
}
