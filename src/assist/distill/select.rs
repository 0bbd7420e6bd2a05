//! Which evidence `distill` may send.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::agenda::{FindingStore, TriagedFinding};
use crate::detect::is_chatter;
use crate::domain::{Class, Evidence, EvidenceId, FindingId, Status, Timestamp};

/// The evidence that the user asked for.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// If there are any, only their evidence is sent.
    pub findings: Vec<FindingId>,
    pub since: Timestamp,
    /// Whether the user's own prompts are sent.
    pub with_prompts: bool,
}

/// Applies a scope, and the team's triage, to the evidence.
pub struct Selector<'a> {
    store: &'a FindingStore,
    scope: &'a Scope,
    asked_for: BTreeSet<EvidenceId>,
    dismissed: BTreeSet<EvidenceId>,
    resolved_requests: BTreeSet<EvidenceId>,
    cited: BTreeSet<EvidenceId>,
}

impl<'a> Selector<'a> {
    pub fn new(store: &'a FindingStore, scope: &'a Scope) -> Self {
        let is_resolved_request =
            |triaged: &TriagedFinding| triaged.status == Status::Resolved && triaged.finding.class == Class::Convention;
        Self {
            store,
            scope,
            asked_for: evidence_of(store, |triaged| scope.findings.contains(&triaged.finding.id)),
            dismissed: evidence_of(store, |triaged| triaged.status == Status::Dismissed),
            resolved_requests: evidence_of(store, is_resolved_request),
            cited: evidence_of(store, |_| true),
        }
    }

    /// Whether a piece of evidence bears on the run at all. What does not is not counted as left out either.
    pub fn is_relevant(&self, piece: &Evidence) -> bool {
        let id = piece.id();
        if !self.scope.findings.is_empty() && !self.asked_for.contains(&id) {
            return false;
        }
        // An edit that is no fix is evidence only if a finding cites it.
        piece.correction().is_none_or(|edit| edit.fix_kind().is_some()) || self.cited.contains(&id)
    }

    /// Says why a piece of evidence is not sent, if it is not.
    pub fn reason_to_leave_out(&self, piece: &Evidence) -> Option<&'static str> {
        let id = piece.id();
        let is_prompt = matches!(piece, Evidence::Prompt(_));
        if piece.at() < self.scope.since {
            Some("evidence from before --since")
        } else if is_prompt && !self.scope.with_prompts {
            Some("your prompts, which only --transcripts sends")
        } else if !is_prompt && self.store.is_private(piece) {
            Some("evidence from transcripts or uncommitted work, which stays on this machine")
        } else if self.dismissed.contains(&id) {
            Some("evidence of dismissed findings")
        } else if self.scope.findings.is_empty() && self.resolved_requests.contains(&id) {
            Some("requests that are resolved")
        } else if matches!(piece, Evidence::Comment(point) if is_chatter(&point.text)) {
            Some("comments that ask for nothing")
        } else {
            None
        }
    }
}

fn evidence_of(store: &FindingStore, is_wanted: impl Fn(&TriagedFinding) -> bool) -> BTreeSet<EvidenceId> {
    let wanted = store.items.iter().filter(|triaged| is_wanted(triaged));
    wanted.flat_map(|triaged| triaged.finding.evidence.iter().copied()).collect()
}
