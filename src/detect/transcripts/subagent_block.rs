//! `subagent-block`: a hook or a policy kept subagents from starting, more than once for the same reason.

use super::blocked_calls::BlockedCallKind;
use super::detector::StepDetector;
use crate::domain::incident::Failure;
use crate::intake::transcripts::Role;
use crate::settings::scan::Thresholds;

pub fn detector(thresholds: Thresholds) -> Box<dyn StepDetector> {
    let kind = BlockedCallKind {
        title: "Subagents are blocked from starting",
        failure: |reason| Failure::SubagentBlock { reason },
        covers: |_, role, _| role == Role::Spawn,
    };
    kind.into_detector(thresholds)
}
