//! What a run of `distill` or `refine` did, as text.

use crate::assist::distill::{Distillation, Outcome};
use crate::assist::refine::{Refinement, Stop};
use crate::domain::words::{count, grouped, shorten};
use crate::model::packet::EntryCount;

pub fn distillation(run: &Distillation) -> Vec<String> {
    let mut lines = match run.included.is_empty() {
        true => vec!["There is no evidence to send. To get some: git improve fetch".into()],
        false => vec![format!("Sent: {}.", tallies(&run.included)), format!("Cost: {}.", run.usage)],
    };
    lines.extend((!run.excluded.is_empty()).then(|| format!("Left out: {}.", tallies(&run.excluded))));
    if run.outcome == Outcome::InsufficientEvidence && !run.included.is_empty() {
        lines.push("The model found the evidence insufficient for any rule.".into());
    }
    lines.extend(run.root_cause.iter().map(|cause| format!("Likely cause, says the model: {cause}")));
    lines.extend(
        run.ignored_evidence
            .iter()
            .map(|one| format!("Ignored in {:.6}: {:?} ({})", one.id.as_str(), one.quote, one.reason)),
    );
    for one in &run.rejected {
        lines.push(format!("Rejected: {}", one.rejection));
        lines.extend(one.rule.iter().map(|rule| format!("  {}", shorten(rule, 110))));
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
        Stop::Converged => "the incumbent survived two rounds in a row",
        Stop::Rounds => "the rounds were used up",
        Stop::Calls => "the calls were used up (improve.maxCalls)",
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

fn tallies(tallies: &[EntryCount]) -> String {
    tallies
        .iter()
        .map(|EntryCount { what, count }| format!("{what} ({})", grouped(*count)))
        .collect::<Vec<_>>()
        .join("; ")
}
