//! `repeated-tool-use`: the same call again and again in one context, or a short cycle of calls.
//!
//! Work that gets somewhere is no loop: an edit-then-test cycle has a new edit each time, and a call whose result
//! changes is learning something. Polling is no loop either, nor is anything that the user asked for in between.

use std::collections::BTreeMap;

use super::detector::{ByContext, StepDetector};
use super::tally::{DetectedFailure, FailureTally};
use crate::domain::Severity;
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::count;
use crate::intake::transcripts::{CallOutcome, Role, StepAction, ToolCall, TranscriptStep, excerpt};
use crate::settings::scan::Thresholds;

/// A cycle has at most this many calls.
const MAX_PERIOD: usize = 4;
/// A loop of this many calls is severe even if it is seen only once.
const SEVERE_LENGTH: usize = 10;
const POLLERS: &[&str] = &["sleep", "wait", "watch", "gh pr checks", "gh run watch", "gh run view", "gh run list"];

pub fn detector(thresholds: Thresholds) -> Box<dyn StepDetector> {
    Box::new(RepeatedToolUse { min_calls: thresholds.repeats, contexts: ByContext::default(), loops: BTreeMap::new() })
}

struct RepeatedToolUse {
    min_calls: usize,
    contexts: ByContext<RecentCalls>,
    /// For each set of tools that went round in loops, this has the tally and the length of the longest loop.
    loops: BTreeMap<Vec<String>, (FailureTally, usize)>,
}

#[derive(Default)]
struct RecentCalls {
    calls: Vec<TranscriptStep>,
    /// The loop that the agent is in now.
    open: Option<CallLoop>,
}

struct CallLoop {
    /// The number of calls in one cycle.
    period: usize,
    /// The number of calls in the whole loop.
    length: usize,
    first_calls: Vec<TranscriptStep>,
}

/// Whether the later step makes the same call again, and gets nothing new from it.
fn is_repeat(earlier: &TranscriptStep, later: &TranscriptStep) -> bool {
    let (Some(earlier), Some(later)) = (earlier.call(), later.call()) else { return false };
    let is_same_call = earlier.input.is_some() && earlier.input == later.input && earlier.tool == later.tool;
    let has_progressed = if earlier.outcome == CallOutcome::Failed {
        later.outcome == CallOutcome::Ok
    } else {
        earlier.output.is_some() && later.output.is_some() && earlier.output != later.output
    };
    is_same_call && !has_progressed
}

/// Without its result, nothing shows that a call brought nothing new.
fn has_result(call: &ToolCall) -> bool {
    call.output.is_some() || !matches!(call.outcome, CallOutcome::Unknown | CallOutcome::Unrecorded)
}

fn polls(call: &ToolCall) -> bool {
    let mut statements = call.command.iter().flat_map(|command| &command.statements);
    call.role == Role::Wait
        || statements.any(|statement| POLLERS.contains(&statement.program()) || POLLERS.contains(&&*statement.label))
}

impl RecentCalls {
    /// Adds a call, and returns the loop that it ends, if any.
    fn push(&mut self, step: &TranscriptStep, min_calls: usize) -> Option<CallLoop> {
        let mut ended = None;
        if let Some(open) = &self.open
            && !is_repeat(&self.calls[self.calls.len() - open.period], step)
        {
            ended = self.open.take();
            self.calls.clear();
        } else if self.calls.len() >= min_calls.max(2 * MAX_PERIOD) {
            self.calls.remove(0);
        }
        self.calls.push(step.clone());
        match &mut self.open {
            Some(open) => open.length += 1,
            None => self.open = self.find_loop(min_calls),
        }
        ended
    }

    /// Returns the loop with the shortest cycle that the last calls form. It must have gone round at least twice.
    fn find_loop(&self, min_calls: usize) -> Option<CallLoop> {
        for period in 1..=MAX_PERIOD {
            let length = min_calls.max(2 * period);
            if self.calls.len() < length {
                break;
            }
            let last = &self.calls[self.calls.len() - length..];
            if last.iter().zip(&last[period..]).all(|(earlier, later)| is_repeat(earlier, later)) {
                return Some(CallLoop { period, length, first_calls: last.to_vec() });
            }
        }
        None
    }
}

impl RepeatedToolUse {
    fn record(&mut self, CallLoop { length, first_calls, .. }: CallLoop) {
        let mut tools: Vec<String> =
            first_calls.iter().filter_map(TranscriptStep::call).map(|call| excerpt(call.label())).collect();
        tools.sort();
        tools.dedup();
        let (tally, longest) = self.loops.entry(tools).or_default();
        tally.add(Detector::RepeatedToolUse, first_calls);
        *longest = length.max(*longest);
    }
}

impl StepDetector for RepeatedToolUse {
    fn see(&mut self, step: &TranscriptStep) {
        let ended = match &step.action {
            // A hook's decision is recorded beside its call, and a cancelled call has to be made again.
            StepAction::Block { .. } => None,
            StepAction::Call(call) if call.outcome == CallOutcome::Cancelled => None,
            StepAction::Call(call) if !polls(call) && has_result(call) && call.outcome != CallOutcome::Denied => {
                self.contexts.entry(step.context.clone()).or_default().push(step, self.min_calls)
            }
            // Anything else ends the loop, and the count starts again.
            _ => self.contexts.remove(&step.context).and_then(|recent| recent.open),
        };
        if let Some(ended) = ended {
            self.record(ended);
        }
    }

    fn settle(&mut self) {
        for recent in std::mem::take(&mut self.contexts).into_values() {
            if let Some(open) = recent.open {
                self.record(open);
            }
        }
    }

    fn found(self: Box<Self>) -> Vec<DetectedFailure> {
        let mut found = Vec::new();
        for (tools, (tally, longest)) in self.loops {
            let title = match &tools[..] {
                [tool] => format!("Repeats the same `{tool}` call"),
                _ => format!("Goes round between `{}`", tools.join("` and `")),
            };
            let detail = format!(
                "The agent repeated itself with nothing new in between. The longest loop took {}.",
                count(longest, "call")
            );
            let severity =
                if longest >= SEVERE_LENGTH { Severity::High } else { Severity::of_occasions(tally.runs.len()) };
            found.push(tally.into_failure(Failure::RepeatedToolUse { tools }, severity, title, detail));
        }
        found
    }
}
