//! Proposals and what became of them, as text.

use super::finding::short;
use super::{Page, Tone};
use crate::domain::words::count;
use crate::eval::CASES_FOLDER;
use crate::ledger::revision::Attempt;
use crate::propose::SkippedFinding;
use crate::propose::proposals::{ProposalItem, TrackedProposal, acceptance};

/// The commits that a command has just staged, and the findings that it left out.
pub fn staged_lines(items: &[ProposalItem], skipped: &[SkippedFinding]) -> Vec<String> {
    let mut lines = Vec::new();
    for item in items {
        lines.push(item.title.clone());
        let (cases, files): (Vec<_>, Vec<_>) = item.files.iter().partition(|file| file.starts_with(CASES_FOLDER));
        for line in backtest_and_notes(item).iter().chain(files) {
            lines.push(format!("  {line}"));
        }
        if !cases.is_empty() {
            lines.push(format!("  {} of the mistake, in {CASES_FOLDER}", count(cases.len(), "example")));
        }
    }
    for skipped in skipped {
        let id = skipped.finding.map(|id| format!("{id:.6}  ")).unwrap_or_default();
        lines.push(format!("Not staged: {id}{}", skipped.title));
        lines.push(format!("  {}", skipped.reason));
    }
    lines
}

fn backtest_and_notes(item: &ProposalItem) -> Vec<String> {
    let mut lines = item.backtest.as_ref().map(|backtest| backtest.lines()).unwrap_or_default();
    lines.extend(item.notes.clone());
    lines
}

pub fn render_list(page: &mut Page, proposals: &[&TrackedProposal]) {
    for tracked in proposals {
        render_proposal(page, tracked, false);
    }
    page.heading(if proposals.is_empty() { "No proposals" } else { "Acceptance" });
    let by_class = acceptance(proposals, |item| item.class.to_string());
    let by_kind = acceptance(proposals, |item| format!("kind: {}", item.kind));
    for (label, tally) in by_class.into_iter().chain(by_kind) {
        page.line(format!(
            "  {label:<18} {} accepted, {} declined, {} open",
            tally.accepted, tally.declined, tally.open
        ));
    }
}

pub fn render_one(page: &mut Page, tracked: &TrackedProposal, log: &[Attempt]) {
    render_proposal(page, tracked, true);
    if !log.is_empty() {
        page.heading("Revision log");
    }
    for attempt in log {
        page.text("  ").put(Tone::Id, short(attempt.finding)).line(format!("  {}", attempt.title));
        for line in attempt.lines() {
            page.line(format!("    {line}"));
        }
    }
}

fn render_proposal(page: &mut Page, tracked: &TrackedProposal, in_full: bool) {
    let TrackedProposal { proposal, state, .. } = tracked;
    page.put(Tone::Id, proposal.id).line(format!("  {}  {state:<8}  {}", proposal.at.date(), proposal.branch));
    for item in &proposal.items {
        page.line(format!("  {} ({}, {} risk)", item.title, item.class, item.risk));
        if in_full {
            for line in backtest_and_notes(item).iter().chain(&item.files) {
                page.line(format!("    {line}"));
            }
        }
    }
}
