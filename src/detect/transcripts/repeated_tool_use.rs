//! `repeated-tool-use`: the same call again and again in one context, or a short cycle of calls.
//!
//! Work that gets somewhere is no loop: an edit-then-test cycle has a new edit each time, and a call whose result
//! changes is learning something. Neither is polling one, nor anything that the user asked for in between.

use std::collections::BTreeMap;

use super::tally::{Found, Tally};
use super::{ByContext, Watcher};
use crate::domain::Severity;
use crate::domain::incident::{Detector, Failure};
use crate::domain::words::count;
use crate::intake::transcripts::{Action, Call, Outcome, Role, Step, excerpt};
use crate::settings::scan::Thresholds;

const MAX_PERIOD: usize = 4;
const GRAVE_LENGTH: usize = 10;
const POLLERS: &[&str] = &["sleep", "wait", "watch", "gh pr checks", "gh run watch", "gh run view", "gh run list"];

pub fn watcher(thresholds: Thresholds) -> Box<dyn Watcher> {
    Box::new(Loops { repeats: thresholds.repeats, contexts: ByContext::default(), loops: BTreeMap::new() })
}

struct Loops {
    repeats: usize,
    contexts: ByContext<Recent>,
    /// By the tools in the loop, with the most calls that one took.
    loops: BTreeMap<Vec<String>, (Tally, usize)>,
}

#[derive(Default)]
struct Recent {
    calls: Vec<Step>,
    open: Option<Loop>,
}

struct Loop {
    period: usize,
    length: usize,
    start: Vec<Step>,
}

fn is_same(a: &Step, b: &Step) -> bool {
    let (Some(a), Some(b)) = (a.call(), b.call()) else { return false };
    let learned = a.outcome != Outcome::Failed && a.output.zip(b.output).is_some_and(|(a, b)| a != b);
    let recovered = a.outcome == Outcome::Failed && b.outcome == Outcome::Ok;
    a.input.is_some() && a.input == b.input && a.tool == b.tool && !learned && !recovered
}

fn polls(call: &Call) -> bool {
    let mut statements = call.command.iter().flat_map(|command| &command.statements);
    call.role == Role::Wait || statements.any(|one| POLLERS.contains(&one.program()) || POLLERS.contains(&&*one.label))
}

impl Loops {
    fn record(&mut self, ended: Option<Loop>) {
        let Some(Loop { length, start, .. }) = ended else { return };
        let mut tools: Vec<String> = start.iter().filter_map(Step::call).map(|call| excerpt(call.label())).collect();
        tools.sort();
        tools.dedup();
        let (tally, longest) = self.loops.entry(tools).or_default();
        tally.add(Detector::RepeatedToolUse, start);
        *longest = length.max(*longest);
    }
}

impl Watcher for Loops {
    fn see(&mut self, step: &Step) {
        match &step.action {
            // A hook's decision is recorded beside its call, and a cancelled call has to be made again.
            Action::Block { .. } => return,
            Action::Call(call) if call.outcome == Outcome::Cancelled => return,
            Action::Call(call) if !polls(call) && call.outcome != Outcome::Denied => {}
            _ => {
                let ended = self.contexts.remove(&step.context).and_then(|recent| recent.open);
                return self.record(ended);
            }
        }
        let Recent { calls, open } = self.contexts.entry(step.context.clone()).or_default();
        let ended = open.take_if(|open| !is_same(&calls[calls.len() - open.period], step));
        if ended.is_some() {
            calls.clear();
        } else if calls.len() >= self.repeats.max(2 * MAX_PERIOD) {
            calls.remove(0);
        }
        calls.push(step.clone());
        match open {
            Some(open) => open.length += 1,
            None => {
                *open = (1..=MAX_PERIOD).find_map(|period| {
                    let last = &calls[calls.len().checked_sub(self.repeats.max(2 * period))?..];
                    let repeats = last.iter().zip(&last[period..]).all(|(a, b)| is_same(a, b));
                    repeats.then(|| Loop { period, length: last.len(), start: last.to_vec() })
                });
            }
        }
        self.record(ended);
    }

    fn settle(&mut self) {
        std::mem::take(&mut self.contexts).into_values().for_each(|recent| self.record(recent.open));
    }

    fn found(self: Box<Self>) -> Vec<Found> {
        let card = |(tools, (tally, longest)): (Vec<String>, (Tally, usize))| {
            let title = match &tools[..] {
                [tool] => format!("Repeats the same `{tool}` call"),
                _ => format!("Goes round between `{}`", tools.join("` and `")),
            };
            let detail = format!(
                "The agent repeated itself with nothing new in between. The longest loop took {}.",
                count(longest, "call")
            );
            let severity =
                if longest >= GRAVE_LENGTH { Severity::High } else { Severity::of_occasions(tally.runs.len()) };
            tally.into_card(Failure::RepeatedToolUse { tools }, severity, title, detail)
        };
        self.loops.into_iter().map(card).collect()
    }
}
