//! Handoffs: guidance that a review gives to the next `distill`.
//!
//! A review may also raise a task on the same topic. Its guidance waits while that task is open, and is cancelled if the
//! task is closed afterwards.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::inputs::follow_ups::{ActionKind, FollowUps, HandoffId, withdrawal};
use super::triaged::TriagedFinding;
use crate::domain::{EvidenceId, Status, Topic, spelled_enum};

spelled_enum! {
    pub enum HandoffState {
        /// The next `distill` sends it.
        Ready = "ready",
        /// Its topic's task is open.
        Pending = "pending",
        /// Its topic was resolved, dismissed or withdrawn since.
        Cancelled = "cancelled",
        Delivered = "delivered",
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Handoff {
    pub id: HandoffId,
    pub topic: Topic,
    pub title: String,
    pub detail: String,
    pub evidence: Vec<EvidenceId>,
    pub state: HandoffState,
}

/// Resolves the follow-ups that were withdrawn after anyone last decided on them, and says where each handoff stands.
pub(super) fn settle(follow_ups: &FollowUps, findings: &mut [TriagedFinding]) -> Vec<Handoff> {
    let mut handoffs: BTreeMap<HandoffId, Handoff> = BTreeMap::new();
    for (id, actions) in &follow_ups.topics {
        let withdrawn_at = withdrawal(actions).map(|action| action.as_of);
        let mut decided_at = None;
        let mut is_open = false;
        if let Some(task) = findings.iter_mut().find(|triaged| triaged.finding.id == *id) {
            decided_at = task.notes.iter().rfind(|triage| triage.status.is_some()).map(|triage| triage.at);
            let is_withdrawn_since = withdrawn_at.is_some_and(|at| decided_at.is_none_or(|decided| at > decided));
            if is_withdrawn_since && task.status != Status::Dismissed {
                task.status = Status::Resolved;
            }
            is_open = !matches!(task.status, Status::Resolved | Status::Dismissed);
        }
        let closed_at = [decided_at, withdrawn_at].into_iter().flatten().max();
        // Guidance that is given again is as old as when it was first given, so the oldest is inserted last.
        for action in actions.iter().rev().filter(|action| action.kind == ActionKind::Guidance) {
            let id = action.handoff_id();
            let state = if follow_ups.was_delivered(id) {
                HandoffState::Delivered
            } else if is_open {
                HandoffState::Pending
            } else if closed_at.is_some_and(|at| at >= action.as_of) {
                HandoffState::Cancelled
            } else {
                HandoffState::Ready
            };
            let action = action.clone();
            let handoff = Handoff {
                id,
                topic: action.topic,
                title: action.title,
                detail: action.detail,
                evidence: action.evidence,
                state,
            };
            handoffs.insert(id, handoff);
        }
    }
    handoffs.into_values().collect()
}
