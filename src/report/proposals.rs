//! Proposals and what became of them, as text.

use super::agenda::short;
use super::{Page, Tone};
use crate::ledger::revision::Attempt;
use crate::propose::proposals::{Tracked, acceptance};

pub fn render_list(page: &mut Page, proposals: &[&Tracked]) {
    proposals.iter().for_each(|one| render_proposal(page, one, false));
    page.heading(if proposals.is_empty() { "No proposals" } else { "Acceptance" });
    let by_class = acceptance(proposals, |entry| entry.class.to_string());
    let by_kind = acceptance(proposals, |entry| format!("kind: {}", entry.kind));
    for (label, tally) in by_class.into_iter().chain(by_kind) {
        page.line(format!(
            "  {label:<18} {} accepted, {} declined, {} open",
            tally.accepted, tally.declined, tally.open
        ));
    }
}

pub fn render_one(page: &mut Page, proposal: &Tracked, log: &[Attempt]) {
    render_proposal(page, proposal, true);
    if !log.is_empty() {
        page.heading("Revision log");
    }
    for attempt in log {
        page.text("  ").put(Tone::Id, short(attempt.finding)).line(format!("  {}", attempt.title));
        attempt.lines().iter().for_each(|line| page.line(format!("    {line}")));
    }
}

fn render_proposal(page: &mut Page, Tracked { proposal, state, .. }: &Tracked, in_full: bool) {
    page.put(Tone::Id, proposal.id).line(format!("  {}  {state:<8}  {}", proposal.at.date(), proposal.branch));
    for entry in &proposal.items {
        page.line(format!("  {} ({}, {} risk)", entry.title, entry.class, entry.risk));
        if in_full {
            let backtest = entry.backtest.iter().flat_map(|backtest| backtest.lines());
            let details = backtest.chain(entry.notes.clone()).chain(entry.files.clone());
            details.for_each(|line| page.line(format!("    {line}")));
        }
    }
}
