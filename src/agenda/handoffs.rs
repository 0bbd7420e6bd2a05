//! Guidance from a review that is on its way to `distill`, and how it follows the task on the same topic.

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
            if withdrawn_at > decided_at && task.status != Status::Dismissed {
                task.status = Status::Resolved;
            }
            is_open = !matches!(task.status, Status::Resolved | Status::Dismissed);
        }
        // Guidance that is given again is as old as when it was first given, so the oldest is inserted last.
        for action in actions.iter().rev().filter(|action| action.kind == ActionKind::Guidance) {
            let id = action.handoff_id();
            let state = if follow_ups.was_delivered(id) {
                HandoffState::Delivered
            } else if is_open {
                HandoffState::Pending
            } else if decided_at.max(withdrawn_at) >= Some(action.as_of) {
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
