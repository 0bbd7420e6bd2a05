//! Counting the calls that a hook or a policy refused, by the reason given.

use std::collections::BTreeMap;

use super::detector::StepDetector;
use super::errors::cluster;
use super::tally::{DetectedFailure, FailureTally};
use crate::domain::incident::Failure;
use crate::domain::{EventKey, Severity};
use crate::intake::transcripts::{CallOutcome, Role, StepAction, TranscriptStep, excerpt};
use crate::settings::scan::Thresholds;

/// One kind of refusal, to be counted by its reason.
pub struct BlockedCallKind {
    pub title: &'static str,
    pub failure: fn(EventKey) -> Failure,
    /// Whether a refusal is of this kind, given its step, the role of the tool that was refused, and the reason.
    pub covers: fn(&TranscriptStep, Role, &str) -> bool,
}

impl BlockedCallKind {
    pub fn into_detector(self, thresholds: Thresholds) -> Box<dyn StepDetector> {
        Box::new(BlockedCalls { kind: self, needed: thresholds.blocks, reasons: BTreeMap::new() })
    }
}

struct BlockedCalls {
    kind: BlockedCallKind,
    needed: usize,
    /// For each group of like reasons, this has the first one's text and the tally.
    reasons: BTreeMap<EventKey, (String, FailureTally)>,
}

impl StepDetector for BlockedCalls {
    fn see(&mut self, step: &TranscriptStep) {
        let (role, reason) = match &step.action {
            StepAction::Block { tool, reason } => (Role::of(tool), reason),
            StepAction::Call(call) if call.outcome == CallOutcome::Refused => (call.role, &call.message),
            _ => return,
        };
        if (self.kind.covers)(step, role, reason) {
            let reason = excerpt(reason);
            let key = EventKey::of(&[&cluster(&reason)]);
            let detector = (self.kind.failure)(key).detector();
            let (_, tally) = self.reasons.entry(key).or_insert_with(|| (reason, FailureTally::default()));
            tally.add(detector, vec![step.clone()]);
        }
    }

    fn found(self: Box<Self>) -> Vec<DetectedFailure> {
        let Self { kind, needed, reasons } = *self;
        let mut found = Vec::new();
        for (key, (reason, tally)) in reasons {
            if tally.count < needed {
                continue;
            }
            let detail =
                if reason.is_empty() { "No reason was given.".into() } else { format!("The reason given: {reason}") };
            let severity = Severity::of_occasions(tally.count);
            found.push(tally.into_failure((kind.failure)(key), severity, kind.title.into(), detail));
        }
        found
    }
}
