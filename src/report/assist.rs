//! What a run of `distill` or `refine` did, as text.

use super::page::{Page, Tone};
use crate::agenda::UnreadRequests;
use crate::assist::distill::{DistillOutcome, Distillation, Lesson};
use crate::assist::refine::{Refinement, StopReason};
use crate::domain::words::{count, grouped, shorten};
use crate::model::Fault;
use crate::model::packet::EntryCount;

const RULE_WIDTH: usize = 110;

/// Renders the agenda's line about the requests that no model has read, if there are any.
pub fn render_unread(page: &mut Page, unread: UnreadRequests) {
    let mut counts = Vec::new();
    for (number, noun) in [(unread.comments, "comment"), (unread.notes, "note"), (unread.prompts, "prompt")] {
        if number > 0 {
            counts.push(count(number, noun));
        }
    }
    if counts.is_empty() {
        return;
    }
    let what = format!("Not read by a model: {}", counts.join(", "));
    let command = format!("(run: git improve distill{})", if unread.prompts > 0 { " --transcripts" } else { "" });
    // The command is never broken across lines, so that it can be copied.
    let in_one_line = format!("{what} {command}");
    if page.fits(&in_one_line) {
        page.line(in_one_line);
    } else {
        page.wrapped(Tone::Plain, "  ", &what);
        page.line(format!("  {command}"));
    }
}

pub fn distillation(run: &Distillation) -> Vec<String> {
    let mut lines = Vec::new();
    if run.included.is_empty() {
        lines.push("There is no evidence to send. To get some: git improve fetch".into());
    } else {
        lines.push(format!("Sent in {}: {}.", count(run.packets, "packet"), entry_counts(&run.included)));
        lines.push(format!("Cost: {}.", run.usage));
    }
    if !run.excluded.is_empty() {
        lines.push(format!("Left out: {}.", entry_counts(&run.excluded)));
    }
    if run.outcome == DistillOutcome::InsufficientEvidence && !run.included.is_empty() {
        lines.push("The model found too little evidence for any rule.".into());
    }
    if let Some(cause) = &run.root_cause {
        lines.push(format!("The likely cause, in the model's words: {cause}"));
    }
    for ignored in &run.ignored_evidence {
        lines.push(format!(
            "No rule was made of {:?} in {:.6}: {}",
            ignored.quote,
            ignored.id.as_str(),
            ignored.reason
        ));
    }
    // A rule that a guardrail kept out is listed with the lessons.
    for rejected in run.rejected.iter().filter(|part| part.rejection.kind != Fault::Guardrail) {
        lines.push(format!("Rejected: {}", rejected.rejection));
        if let Some(rule) = &rejected.rule {
            lines.push(format!("  {}", shorten(rule, RULE_WIDTH)));
        }
    }
    lines.extend(lessons(&run.lessons));
    lines.push(String::new());
    lines
}

/// Lists the lessons under what became of them, the staged ones first.
fn lessons(lessons: &[Lesson]) -> Vec<String> {
    let mut sorted: Vec<&Lesson> = lessons.iter().collect();
    sorted.sort_by_key(|lesson| &lesson.not_staged);
    let mut lines = Vec::new();
    for group in sorted.chunk_by(|a, b| a.not_staged == b.not_staged) {
        lines.push(String::new());
        lines.push(match &group[0].not_staged {
            None => "Rules:".into(),
            Some(reason) => format!("Not staged, because {reason}:"),
        });
        for lesson in group {
            lines.push(format!("  {}", lesson.rule));
            lines.push(format!("    ({})", lesson.support));
        }
    }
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
