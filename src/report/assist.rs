//! What a run of `distill` or `refine` did, as text.

use crate::assist::distill::{DistillOutcome, Distillation};
use crate::assist::refine::{Refinement, StopReason};
use crate::domain::words::{count, grouped, shorten};
use crate::model::packet::EntryCount;

const RULE_WIDTH: usize = 110;

pub fn distillation(run: &Distillation) -> Vec<String> {
    let mut lines = Vec::new();
    if run.included.is_empty() {
        lines.push("There is no evidence to send. To get some: git improve fetch".into());
    } else {
        lines.push(format!("Sent: {}.", entry_counts(&run.included)));
        lines.push(format!("Cost: {}.", run.usage));
    }
    if !run.excluded.is_empty() {
        lines.push(format!("Left out: {}.", entry_counts(&run.excluded)));
    }
    if run.outcome == DistillOutcome::InsufficientEvidence && !run.included.is_empty() {
        lines.push("The model found the evidence insufficient for any rule.".into());
    }
    if let Some(cause) = &run.root_cause {
        lines.push(format!("Likely cause, says the model: {cause}"));
    }
    for ignored in &run.ignored_evidence {
        lines.push(format!("Ignored in {:.6}: {:?} ({})", ignored.id.as_str(), ignored.quote, ignored.reason));
    }
    for rejected in &run.rejected {
        lines.push(format!("Rejected: {}", rejected.rejection));
        if let Some(rule) = &rejected.rule {
            lines.push(format!("  {}", shorten(rule, RULE_WIDTH)));
        }
    }
    lines.push(String::new());
    lines
}

pub fn refinement(run: &Refinement) -> Vec<String> {
    let mut lines = Vec::new();
    for (round, number) in run.rounds.iter().zip(1..) {
        let points: Vec<String> = round.points.iter().map(|(author, points)| format!("{author} {points}")).collect();
        let points = if points.is_empty() { String::new() } else { format!(" ({})", points.join(", ")) };
        lines.push(format!("Round {number}: the {} won{points}", round.winner));
        lines.extend(round.notes.iter().map(|note| format!("  {note}")));
    }
    let why = match run.stopped {
        StopReason::Converged => "the incumbent survived two rounds in a row",
        StopReason::Rounds => "the rounds were used up",
        StopReason::Calls => "the calls were used up (improve.maxCalls)",
    };
    let size = |items, bytes| format!("{} in {}", count(items, "item"), count(bytes, "byte"));
    lines.push(format!("Stopped: {why}. Cost: {}.", run.usage));
    lines.push(format!(
        "Before: {}. After: {}.",
        size(run.items_before, run.bytes_before),
        size(run.items_after, run.bytes_after)
    ));
    lines.push(String::new());
    lines
}

fn entry_counts(entry_counts: &[EntryCount]) -> String {
    entry_counts
        .iter()
        .map(|EntryCount { what, count }| format!("{what} ({})", grouped(*count)))
        .collect::<Vec<_>>()
        .join("; ")
}
