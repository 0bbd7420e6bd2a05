//! `closure-anomaly`: runs that were cut short by a timeout, a budget, a turn limit, a block or an abort.
//!
//! An interruption is how people steer, so it is an abort only if nothing follows it.

use std::collections::BTreeMap;

use super::tally::{Found, Tally};
use super::{ByContext, Watcher};
use crate::domain::Severity;
use crate::domain::incident::{Detector, Ending, Failure};
use crate::intake::transcripts::{Action, Outcome, Step};
use crate::settings::scan::Thresholds;

pub fn watcher(thresholds: Thresholds) -> Box<dyn Watcher> {
    Box::new(Closures { needed: thresholds.closures, interrupted: ByContext::default(), endings: BTreeMap::new() })
}

struct Closures {
    needed: usize,
    interrupted: ByContext<Step>,
    endings: BTreeMap<Ending, Tally>,
}

impl Watcher for Closures {
    fn see(&mut self, step: &Step) {
        match &step.action {
            Action::Interrupt { declines: false } => drop(self.interrupted.insert(step.context.clone(), step.clone())),
            Action::Call(call) if matches!(call.outcome, Outcome::Cancelled | Outcome::Unknown) => {}
            action => {
                self.interrupted.remove(&step.context);
                if let Action::End(ending) = action {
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

    fn found(self: Box<Self>) -> Vec<Found> {
        let card = |(ending, tally): (Ending, Tally)| {
            let (title, usual, frequent) = match ending {
                Ending::Timeout => ("Runs end in a timeout", Severity::High, Severity::High),
                Ending::Budget => ("Runs use up their budget", Severity::High, Severity::High),
                Ending::TurnLimit => ("Runs reach their turn limit", Severity::Medium, Severity::High),
                Ending::Block => ("Runs are stopped by a hook", Severity::Medium, Severity::High),
                Ending::Abort => ("Runs are aborted", Severity::Low, Severity::Medium),
            };
            let severity = if tally.count >= 3 { frequent } else { usual };
            let detail = "The agent was cut off before it had finished its work.".into();
            tally.into_card(Failure::ClosureAnomaly { ending }, severity, title.into(), detail)
        };
        self.endings.into_iter().filter(|(_, tally)| tally.count >= self.needed).map(card).collect()
    }
}
