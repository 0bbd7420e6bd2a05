//! Detectors that read transcripts. Each is given the steps one at a time, and returns a [`DetectedFailure`] for each way in
//! which the agent fails. `docs/transcripts.md` describes them.

mod blocked_calls;
mod closure_anomaly;
mod detector;
mod errors;
mod failed_then_fixed;
mod options;
mod repeated_tool_use;
mod subagent_block;
mod subagent_read_denial;
mod tally;
mod tool_failure_density;
mod user_correction;

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use self::detector::StepDetector;
pub use self::tally::{DetectedFailure, finding};
use crate::domain::incident::Detector;
use crate::intake::transcripts::{AgentContext, TranscriptStep};
use crate::settings::scan::Thresholds;

/// Past this many contexts, those seen so far are taken to have ended, so that memory stays bounded.
const MAX_OPEN_CONTEXTS: usize = 4_096;

impl Detector {
    /// The detectors about subagents are off by default, since subagents are often restricted on purpose.
    pub fn is_on_by_default(self) -> bool {
        !matches!(self, Self::SubagentBlock | Self::SubagentReadDenial)
    }

    /// Starts the detector. A new detector is registered here.
    fn start(self, thresholds: Thresholds) -> Box<dyn StepDetector> {
        match self {
            Self::RepeatedToolUse => repeated_tool_use::detector(thresholds),
            Self::ClosureAnomaly => closure_anomaly::detector(thresholds),
            Self::ToolFailureDensity => tool_failure_density::detector(thresholds),
            Self::SubagentBlock => subagent_block::detector(thresholds),
            Self::SubagentReadDenial => subagent_read_denial::detector(thresholds),
            Self::FailedThenFixed => failed_then_fixed::detector(thresholds),
            Self::UserCorrection => user_correction::detector(),
        }
    }
}

/// Several detectors on one stream of steps.
pub struct TranscriptDetectors {
    detectors: Vec<Box<dyn StepDetector>>,
    contexts: FxHashSet<Arc<AgentContext>>,
}

impl TranscriptDetectors {
    pub fn new(detectors: &[Detector], thresholds: Thresholds) -> Self {
        let detectors = detectors.iter().map(|detector| detector.start(thresholds)).collect();
        Self { detectors, contexts: FxHashSet::default() }
    }

    pub fn see(&mut self, step: &TranscriptStep) {
        if self.contexts.insert(step.context.clone()) && self.contexts.len() > MAX_OPEN_CONTEXTS {
            self.settle();
        }
        for detector in &mut self.detectors {
            detector.see(step);
        }
    }

    fn settle(&mut self) {
        self.contexts.clear();
        for detector in &mut self.detectors {
            detector.settle();
        }
    }

    /// Returns all that was found, the most severe first. That includes what was objected to.
    pub fn found(mut self) -> Vec<DetectedFailure> {
        self.settle();
        let mut found: Vec<DetectedFailure> = self.detectors.into_iter().flat_map(StepDetector::found).collect();
        found.sort_by_key(|DetectedFailure { scanned, .. }| {
            (scanned.severity, Reverse(scanned.occurrences), Reverse(scanned.last_seen()), scanned.id)
        });
        found
    }
}
