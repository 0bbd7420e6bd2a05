//! A review as text.

use super::page::{Page, Tone};
use crate::agenda::FindingStore;
use crate::agenda::handoffs::HandoffState;
use crate::agenda::inputs::follow_ups::ActionKind;
use crate::assist::review::Review;
use crate::assist::review::interventions::InterventionOutcome;
use crate::assist::review::period::{Figures, Period};
use crate::domain::words::{count, grouped, shorten};

const ROWS_PER_BREAKDOWN: usize = 5;
const INTERVENTIONS_SHOWN: usize = 15;
const TITLE_WIDTH: usize = 100;

pub fn render(page: &mut Page, review: &Review, store: &FindingStore) {
    comparison(page, &review.baseline, &review.window);
    page.heading(if review.interventions.is_empty() {
        "Nothing was tried yet (run: git improve propose)"
    } else {
        "What was tried"
    });
    for intervention in review.interventions.iter().take(INTERVENTIONS_SHOWN) {
        let tone = match intervention.outcome {
            InterventionOutcome::Helped => Tone::Added,
            outcome if outcome < InterventionOutcome::Helped => Tone::Removed,
            _ => Tone::Plain,
        };
        page.put(tone, format!("  {:<13}", intervention.outcome.in_words()))
            .line(shorten(&intervention.title, TITLE_WIDTH));
        for line in [&intervention.trail(), &intervention.detail] {
            page.put(Tone::Dim, format!("{:15}{line}", "")).end();
        }
    }
    if review.interventions.len() > INTERVENTIONS_SHOWN {
        let more = review.interventions.len() - INTERVENTIONS_SHOWN;
        page.put(Tone::Dim, format!("  … and {more} more (--json has them all)")).end();
    }
    judgement(page, review, store);
    page.gap();
    super::agenda::render_sources(page, &store.sources, false);
}

fn comparison(page: &mut Page, baseline: &Period, window: &Period) {
    let since = window.since.date();
    let earlier = baseline.since.date();
    page.line(format!("Since {since}, against {earlier} to {since}: {}.", window.trend_from(baseline)));
    page.gap();
    let measures = format!("{:24}{:>38}{:>24}{:>22}", "", "needed fixing", "fixed by hand", "lines per thousand");
    page.put(Tone::Dim, measures).end();
    let sides = ["baseline", "window"].map(String::from);
    page.put(Tone::Dim, columns("", &sides, &sides, &sides)).end();
    row(page, "All agent work", [Some(&baseline.all), Some(&window.all)]);
    for (dimension, rows) in window.breakdowns_against(baseline) {
        // A breakdown with one row only repeats the total.
        if rows.len() > 1 {
            page.put(Tone::Heading, format!("By {dimension}")).end();
            for (name, sides) in rows.iter().take(ROWS_PER_BREAKDOWN) {
                row(page, &format!("  {name}"), *sides);
            }
        }
    }
    page.gap();
    if let Some((old, new)) = baseline.transcript_failures.zip(window.transcript_failures) {
        page.line(format!(
            "Failures in transcripts: {} in the baseline, {} in the window.",
            grouped(old),
            grouped(new)
        ));
    }
    for (class, repairs) in &window.repairs {
        page.line(format!("Repairs of {class}: {} accepted, {} reverted.", repairs.accepted, repairs.reverted));
    }
    if window.cost.calls > 0 {
        page.line(format!("Cost: {}.", window.cost));
    }
    let unseen = window.unseen_changes + baseline.unseen_changes;
    if unseen > 0 {
        page.line(format!("Not counted: {} whose commits this clone lacks.", count(unseen, "squashed change")));
    }
}

/// Renders one row of the comparison. `sides` are the figures of the baseline and of the window.
fn row(page: &mut Page, label: &str, sides: [Option<&Figures>; 2]) {
    let sides = sides.map(|side| side.filter(|figures| figures.agent_changes > 0));
    let cells = |describe: fn(&Figures) -> String| sides.map(|side| side.map_or("-".into(), describe));
    let needed_fixing = cells(|figures| {
        let percent = figures.percent(figures.needed_fixing);
        format!("{} of {} ({percent:.0}%)", figures.needed_fixing, figures.agent_changes)
    });
    let by_hand =
        cells(|figures| format!("{} ({:.0}%)", figures.fixed_by_hand, figures.percent(figures.fixed_by_hand)));
    let lines = cells(|figures| format!("{:.1}", figures.corrected_per_thousand));
    page.line(columns(label, &needed_fixing, &by_hand, &lines));
}

/// Lays out a label and three pairs of cells. Each pair is for the baseline and the window.
fn columns(label: &str, needed_fixing: &[String; 2], by_hand: &[String; 2], lines: &[String; 2]) -> String {
    format!(
        "{:<24}{:>19}{:>19}{:>12}{:>12}{:>13}{:>9}",
        shorten(label, 24),
        needed_fixing[0],
        needed_fixing[1],
        by_hand[0],
        by_hand[1],
        lines[0],
        lines[1]
    )
}

fn judgement(page: &mut Page, review: &Review, store: &FindingStore) {
    let Some(verdict) = review.verdict else { return };
    page.heading(format!("The model's verdict: {verdict}"));
    if let Some(summary) = &review.summary {
        page.line(format!("  {summary}"));
    }
    for action in &review.actions {
        let handoff = store
            .handoffs
            .iter()
            .find(|handoff| action.kind == ActionKind::Guidance && handoff.id == action.handoff_id());
        match handoff.map(|handoff| handoff.state) {
            Some(HandoffState::Ready) => page.line(format!("  For the next distill: {}", action.title)),
            Some(state) => page.line(format!("  Guidance, {state}: {}", action.title)),
            None => page
                .text("  ")
                .put(Tone::Id, format!("{:.6}", action.finding_id()))
                .line(format!("  {}: {}", action.kind, action.title)),
        }
    }
    if !review.repeats.is_empty() {
        page.put(Tone::Dim, format!("  Left out, as raised before: {}.", count(review.repeats.len(), "action"))).end();
    }
    page.put(Tone::Dim, format!("  {}", review.usage)).end();
}
