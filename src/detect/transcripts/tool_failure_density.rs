//! `tool-failure-density`: a tool, or for a shell a program and subcommand, that fails often.
//!
//! Not every error is a failure. Refusals are the system working; an exit status can be the answer to a question; and
//! a check that the agent answers with an edit has done its job.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::errors::{cluster, is_misuse};
use super::tally::{Found, Tally};
use super::{ByContext, Watcher};
use crate::domain::Severity;
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::{count, grouped};
use crate::intake::transcripts::{Call, Outcome, Step, excerpt};
use crate::settings::scan::Thresholds;

const CLUSTERS_SHOWN: usize = 3;
const MAX_CLUSTERS: usize = 200;
/// An edit that comes more failures later is not an answer to them.
const MAX_AWAITING: usize = 16;
/// These say "no" with their exit status.
const QUESTIONS: &[&str] = &[
    "grep", "egrep", "rg", "ag", "diff", "cmp", "test", "[", "[[", "which", "type", "command", "pgrep", "pkill", "lsof",
];
/// So do these subcommands, of any program.
const ASKING_TASKS: &str = "diff diff-index diff-tree grep config check-ignore merge-base show-ref rev-parse \
    symbolic-ref cat-file ls-files checks watch status is-active is-enabled outdated audit";

pub fn watcher(thresholds: Thresholds) -> Box<dyn Watcher> {
    Box::new(Density {
        thresholds,
        calls: FxHashMap::default(),
        failures: BTreeMap::new(),
        awaiting: ByContext::default(),
    })
}

struct Density {
    thresholds: Thresholds,
    calls: FxHashMap<String, usize>,
    failures: BTreeMap<String, Failures>,
    /// Failed commands that an edit may yet answer.
    awaiting: ByContext<Vec<Step>>,
}

#[derive(Default)]
struct Failures {
    tally: Tally,
    /// How often each kind of error came, with its first message.
    clusters: BTreeMap<String, (usize, String)>,
}

fn is_an_answer(call: &Call) -> bool {
    let label = call.label();
    let complains = is_misuse(&call.message)
        || [&format!("{label}:"), "fatal:"].iter().any(|start| call.message.starts_with(start));
    let conflicts = label.starts_with("git ")
        && ["CONFLICT", "error: could not apply"].iter().any(|start| call.message.starts_with(start));
    let task = label.rsplit_once(' ').filter(|_| !label.contains(" run ") || label.starts_with("gh "));
    let asks = QUESTIONS.contains(&label)
        || task.is_some_and(|(_, task)| ASKING_TASKS.split_whitespace().any(|known| known == task));
    call.command.is_some() && (conflicts || (asks && !complains))
}

impl Density {
    fn record(&mut self, step: Step) {
        let Some(call) = step.call() else { return };
        let Failures { tally, clusters } = self.failures.entry(call.label().into()).or_default();
        let kind = cluster(&call.message);
        if !kind.is_empty() && (clusters.len() < MAX_CLUSTERS || clusters.contains_key(&kind)) {
            clusters.entry(kind).or_insert_with(|| (0, call.message.clone())).0 += 1;
        }
        tally.add(Detector::ToolFailureDensity, vec![step]);
    }
}

impl Watcher for Density {
    fn see(&mut self, step: &Step) {
        let Some(call) = step.call() else { return };
        let label = call.label();
        match self.calls.get_mut(label) {
            Some(calls) => *calls += 1,
            None => drop(self.calls.insert(label.into(), 1)),
        }
        if call.has_edited() {
            self.awaiting.remove(&step.context);
        }
        if let Some(awaiting) = self.awaiting.get_mut(&step.context) {
            let excess = awaiting.len().saturating_sub(MAX_AWAITING);
            let mut unanswered: Vec<Step> = awaiting.drain(..excess).collect();
            unanswered
                .extend(awaiting.extract_if(.., |failed| failed.call().is_some_and(|failed| failed.label() == label)));
            unanswered.into_iter().for_each(|failed| self.record(failed));
        }
        if call.outcome != Outcome::Failed || is_an_answer(call) {
            return;
        }
        if call.command.is_some() && !is_misuse(&call.message) {
            self.awaiting.entry(step.context.clone()).or_default().push(step.clone());
        } else {
            self.record(step.clone());
        }
    }

    fn settle(&mut self) {
        std::mem::take(&mut self.awaiting).into_values().flatten().for_each(|failed| self.record(failed));
    }

    fn found(self: Box<Self>) -> Vec<Found> {
        let Thresholds { failures: needed, failure_percent, .. } = self.thresholds;
        let card = |(label, Failures { tally, clusters }): (String, Failures)| {
            let (failed, calls) = (tally.count, *self.calls.get(&label)?);
            if failed < needed || failed * 100 < calls.saturating_mul(failure_percent) {
                return None;
            }
            let mut clusters: Vec<(usize, String)> = clusters.into_values().collect();
            clusters.sort_by_key(|(times, _)| Reverse(*times));
            let mut detail =
                format!("{} of {} failed ({}%).", grouped(failed), count(calls, "call"), failed * 100 / calls);
            detail.extend(
                clusters.iter().take(CLUSTERS_SHOWN).map(|(times, message)| format!("\n{times}× {}", excerpt(message))),
            );
            let severity = if failed == calls || (failed * 2 >= calls && failed >= 10) {
                Severity::High
            } else {
                Severity::Medium
            };
            let tool = excerpt(&label);
            let title = format!("`{tool}` often fails");
            Some(tally.into_card(Failure::ToolFailureDensity { tool }, severity, title, detail))
        };
        self.failures.into_iter().filter_map(card).collect()
    }
}
