//! `tool-failure-density`: a tool, or for a shell a program and subcommand, that fails often.
//!
//! Not every error is a failure. Refusals are the system working; an exit status can be the answer to a question; and
//! a check that the agent answers with an edit has done its job.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::detector::{ByContext, StepDetector};
use super::errors::{cluster, is_misuse};
use super::tally::{DetectedFailure, FailureTally};
use crate::domain::Severity;
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::{count, grouped};
use crate::intake::transcripts::{CallOutcome, ToolCall, TranscriptStep, excerpt};
use crate::settings::scan::Thresholds;

const CLUSTERS_SHOWN: usize = 3;
const MAX_CLUSTERS: usize = 200;
/// A tool that fails in half of its calls is severe once it has failed this many times.
const SEVERE_FAILURES: usize = 10;
/// An edit that comes more failures later is not an answer to them.
const MAX_AWAITING: usize = 16;
/// These say "no" with their exit status.
const QUESTIONS: &[&str] = &[
    "grep", "egrep", "rg", "ag", "diff", "cmp", "test", "[", "[[", "which", "type", "command", "pgrep", "pkill", "lsof",
];
/// So do these subcommands, of any program.
const ASKING_TASKS: &str = "diff diff-index diff-tree grep config check-ignore merge-base show-ref rev-parse \
    symbolic-ref cat-file ls-files checks watch status is-active is-enabled outdated audit";

pub fn detector(thresholds: Thresholds) -> Box<dyn StepDetector> {
    Box::new(ToolFailureDensity {
        thresholds,
        calls: FxHashMap::default(),
        failures: BTreeMap::new(),
        awaiting: ByContext::default(),
    })
}

struct ToolFailureDensity {
    thresholds: Thresholds,
    /// The number of calls by label, without those that could not have been seen to fail.
    calls: FxHashMap<String, usize>,
    failures: BTreeMap<String, ToolFailures>,
    /// Failed commands that an edit may yet answer.
    awaiting: ByContext<Vec<TranscriptStep>>,
}

#[derive(Default)]
struct ToolFailures {
    tally: FailureTally,
    /// How often each kind of error came, with its first message.
    clusters: BTreeMap<String, (usize, String)>,
}

/// Whether a command's failure is only its answer to a question, or a merge conflict.
fn is_an_answer(call: &ToolCall) -> bool {
    if call.command.is_none() {
        return false;
    }
    let label = call.label();
    let message = &call.message;
    if label.starts_with("git ") && (message.starts_with("CONFLICT") || message.starts_with("error: could not apply")) {
        return true;
    }
    // The word after `run` is a script of the project's own, whatever its name, except with `gh`.
    let runs_script = label.contains(" run ") && !label.starts_with("gh ");
    let has_asking_task =
        label.rsplit_once(' ').is_some_and(|(_, task)| ASKING_TASKS.split_whitespace().any(|known| known == task));
    let asks = QUESTIONS.contains(&label) || (has_asking_task && !runs_script);
    let complains = is_misuse(message) || message.starts_with(&format!("{label}:")) || message.starts_with("fatal:");
    asks && !complains
}

impl ToolFailureDensity {
    fn record(&mut self, step: TranscriptStep) {
        let Some(call) = step.call() else { return };
        let ToolFailures { tally, clusters } = self.failures.entry(call.label().into()).or_default();
        let kind = cluster(&call.message);
        if !kind.is_empty() && (clusters.len() < MAX_CLUSTERS || clusters.contains_key(&kind)) {
            let (times, _) = clusters.entry(kind).or_insert_with(|| (0, call.message.clone()));
            *times += 1;
        }
        tally.add(Detector::ToolFailureDensity, vec![step]);
    }
}

impl StepDetector for ToolFailureDensity {
    fn see(&mut self, step: &TranscriptStep) {
        let Some(call) = step.call() else { return };
        let label = call.label();
        // Looking the label up first spares a copy of it for nearly every call.
        let counted = usize::from(call.outcome != CallOutcome::Unrecorded);
        if let Some(calls) = self.calls.get_mut(label) {
            *calls += counted;
        } else {
            self.calls.insert(label.into(), counted);
        }
        if call.has_edited() {
            self.awaiting.remove(&step.context);
        }
        // A failure has gone unanswered if it is too far back, or if its command is run again with no edit in between.
        if let Some(awaiting) = self.awaiting.get_mut(&step.context) {
            let excess = awaiting.len().saturating_sub(MAX_AWAITING);
            let mut unanswered: Vec<TranscriptStep> = awaiting.drain(..excess).collect();
            let is_run_again =
                |failed: &mut TranscriptStep| failed.call().is_some_and(|failed| failed.label() == label);
            unanswered.extend(awaiting.extract_if(.., is_run_again));
            for failed in unanswered {
                self.record(failed);
            }
        }
        if call.outcome != CallOutcome::Failed || is_an_answer(call) {
            return;
        }
        if call.command.is_some() && !is_misuse(&call.message) {
            self.awaiting.entry(step.context.clone()).or_default().push(step.clone());
        } else {
            self.record(step.clone());
        }
    }

    fn settle(&mut self) {
        for failed in std::mem::take(&mut self.awaiting).into_values().flatten() {
            self.record(failed);
        }
    }

    fn found(self: Box<Self>) -> Vec<DetectedFailure> {
        let Thresholds { failures: needed, failure_percent, .. } = self.thresholds;
        let mut found = Vec::new();
        for (label, ToolFailures { tally, clusters }) in self.failures {
            let Some(&calls) = self.calls.get(&label) else { continue };
            let failed = tally.count;
            if failed < needed || failed * 100 < calls.saturating_mul(failure_percent) {
                continue;
            }
            let mut clusters: Vec<(usize, String)> = clusters.into_values().collect();
            clusters.sort_by_key(|(times, _)| Reverse(*times));
            let mut detail =
                format!("{} of {} failed ({}%).", grouped(failed), count(calls, "call"), failed * 100 / calls);
            for (times, message) in clusters.iter().take(CLUSTERS_SHOWN) {
                detail += &format!("\n{times}× {}", excerpt(message));
            }
            let is_severe = failed == calls || (failed * 2 >= calls && failed >= SEVERE_FAILURES);
            let severity = if is_severe { Severity::High } else { Severity::Medium };
            let tool = excerpt(&label);
            let title = format!("`{tool}` often fails");
            found.push(tally.into_failure(Failure::ToolFailureDensity { tool }, severity, title, detail));
        }
        found
    }
}
