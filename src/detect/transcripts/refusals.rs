//! Counting the calls that a hook or a policy refused, by the reason given.

use std::collections::BTreeMap;

use super::Watcher;
use super::errors::cluster;
use super::tally::{Found, Tally};
use crate::domain::incident::{Detector, Failure};
use crate::domain::{EventKey, Severity};
use crate::intake::transcripts::{Action, Outcome, Role, Step, excerpt};
use crate::settings::scan::Thresholds;

/// One kind of refusal, to be counted by its reason.
pub struct Kind {
    pub title: &'static str,
    pub failure: fn(EventKey) -> Failure,
    /// Given the role of the tool that was refused, and the reason.
    pub covers: fn(&Step, Role, &str) -> bool,
}

impl Kind {
    pub fn watcher(self, thresholds: Thresholds) -> Box<dyn Watcher> {
        Box::new(Refusals { kind: self, needed: thresholds.blocks, reasons: BTreeMap::new() })
    }
}

struct Refusals {
    kind: Kind,
    needed: usize,
    reasons: BTreeMap<EventKey, (String, Tally)>,
}

impl Watcher for Refusals {
    fn see(&mut self, step: &Step) {
        let (role, reason) = match &step.action {
            Action::Block { tool, reason } => (Role::of(tool), reason),
            Action::Call(call) if call.outcome == Outcome::Refused => (call.role, &call.message),
            _ => return,
        };
        if (self.kind.covers)(step, role, reason) {
            let reason = excerpt(reason);
            let key = EventKey::of(&[&cluster(&reason)]);
            let detector: Detector = (self.kind.failure)(key).detector();
            self.reasons.entry(key).or_insert_with(|| (reason, Tally::default())).1.add(detector, vec![step.clone()]);
        }
    }

    fn found(self: Box<Self>) -> Vec<Found> {
        let Self { kind, needed, reasons } = *self;
        let card = |(key, (reason, tally)): (EventKey, (String, Tally))| {
            let detail =
                if reason.is_empty() { "No reason was given.".into() } else { format!("The reason given: {reason}") };
            let severity = Severity::of_occasions(tally.count);
            tally.into_card((kind.failure)(key), severity, kind.title.into(), detail)
        };
        reasons.into_iter().filter(|(_, (_, tally))| tally.count >= needed).map(card).collect()
    }
}
