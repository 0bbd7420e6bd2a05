//! `subagent-read-denial`: subagents were refused a read or a search, more than once for the same reason.

use super::blocked_calls::BlockedCallKind;
use super::detector::StepDetector;
use crate::domain::incident::Failure;
use crate::intake::transcripts::{Role, TranscriptStep};
use crate::settings::scan::Thresholds;

pub fn detector(thresholds: Thresholds) -> Box<dyn StepDetector> {
    let failure = |reason| Failure::SubagentReadDenial { reason };
    BlockedCallKind { title: "Subagents are refused what they need to read", failure, covers }.into_detector(thresholds)
}

/// A hook's record may not say whose call it stopped, while its reason does.
fn covers(step: &TranscriptStep, role: Role, reason: &str) -> bool {
    role == Role::Read
        && (step.context.subagent.is_some() || reason.to_lowercase().replace('-', "").contains("subagent"))
}
