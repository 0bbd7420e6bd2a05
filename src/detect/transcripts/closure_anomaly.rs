//! `closure-anomaly`: runs that were cut short by a timeout, a budget, a turn limit, a block or an abort.
//!
//! An interruption is how people steer, so it is an abort only if nothing follows it.

use std::collections::BTreeMap;

use super::detector::{ByContext, StepDetector};
use super::tally::{DetectedFailure, FailureTally};
use crate::domain::Severity;
use crate::domain::incident::{Detector, Ending, Failure};
use crate::intake::transcripts::{CallOutcome, StepAction, TranscriptStep};
use crate::settings::scan::Thresholds;

/// An ending that is seen this many times is more severe.
const FREQUENT: usize = 3;

pub fn detector(thresholds: Thresholds) -> Box<dyn StepDetector> {
    Box::new(ClosureAnomalies {
        needed: thresholds.closures,
        interrupted: ByContext::default(),
        endings: BTreeMap::new(),
    })
}

struct ClosureAnomalies {
    needed: usize,
    /// The interruptions that nothing has followed yet.
    interrupted: ByContext<TranscriptStep>,
    endings: BTreeMap<Ending, FailureTally>,
}

impl StepDetector for ClosureAnomalies {
    fn see(&mut self, step: &TranscriptStep) {
        match &step.action {
            StepAction::Interrupt { declines: false } => {
                self.interrupted.insert(step.context.clone(), step.clone());
            }
            StepAction::Call(call) if matches!(call.outcome, CallOutcome::Cancelled | CallOutcome::Unknown) => {}
            action => {
                self.interrupted.remove(&step.context);
                if let StepAction::End(ending) = action {
                    self.endings.entry(*ending).or_default().add(Detector::ClosureAnomaly, vec![step.clone()]);
                }
            }
        }
    }

    fn settle(&mut self) {
        for (_, step) in self.interrupted.drain() {
            self.endings.entry(Ending::Abort).or_default().add(Detector::ClosureAnomaly, vec![step]);
        }
    }

    fn found(self: Box<Self>) -> Vec<DetectedFailure> {
        let mut found = Vec::new();
        for (ending, tally) in self.endings {
            if tally.count < self.needed {
                continue;
            }
            let (title, usual, frequent) = match ending {
                Ending::Timeout => ("Runs end in a timeout", Severity::High, Severity::High),
                Ending::Budget => ("Runs use up their budget", Severity::High, Severity::High),
                Ending::TurnLimit => ("Runs reach their turn limit", Severity::Medium, Severity::High),
                Ending::Block => ("Runs are stopped by a hook", Severity::Medium, Severity::High),
                Ending::Abort => ("Runs are aborted", Severity::Low, Severity::Medium),
            };
            let severity = if tally.count >= FREQUENT { frequent } else { usual };
            let detail = "The agent was cut off before it had finished its work.".into();
            found.push(tally.into_failure(Failure::ClosureAnomaly { ending }, severity, title.into(), detail));
        }
        found
    }
}
