//! A review as text.

use super::page::{Page, Tone};
use super::wording;
use crate::agenda::FindingStore;
use crate::agenda::handoffs::HandoffState;
use crate::agenda::inputs::follow_ups::ActionKind;
use crate::agenda::rates::{WriterRates, Writers, least_reworked};
use crate::assist::review::Review;
use crate::assist::review::interventions::InterventionOutcome;
use crate::assist::review::period::{Figures, Period};
use crate::domain::words::{count, grouped, shorten};
use crate::rules::outcome::effect::Rate;
use crate::rules::outcome::trial::Trial;

const ROWS_PER_BREAKDOWN: usize = 5;
const INTERVENTIONS_SHOWN: usize = 15;
const WRITERS_SHOWN: usize = 12;
const LABEL_WIDTH: usize = 22;
const NAME_WIDTH: usize = 30;

pub fn render(page: &mut Page, review: &Review, all_time: &Writers, store: &FindingStore) {
    comparison(page, &review.baseline, &review.window);
    writers(page, "agent", &all_time.agents);
    writers(page, "model", &all_time.models);
    page.heading(if review.interventions.is_empty() {
        "No rule or repair has been tried yet. The agenda suggests some."
    } else {
        "What was tried"
    });
    for intervention in review.interventions.iter().take(INTERVENTIONS_SHOWN) {
        let tone = match intervention.outcome {
            InterventionOutcome::Helped => Tone::Added,
            outcome if outcome < InterventionOutcome::Helped => Tone::Removed,
            _ => Tone::Plain,
        };
        page.put(tone, format!("  {:<13}", intervention.outcome.in_words())).cut(Tone::Plain, &intervention.title);
        let indent = " ".repeat(15);
        let trial = intervention.trial.as_ref().map(Trial::sentence);
        for line in [&intervention.trail(), &intervention.detail].into_iter().chain(&trial) {
            page.text(&indent).wrapped(Tone::Dim, &indent, line);
        }
    }
    and_more(page, review.interventions.len(), INTERVENTIONS_SHOWN);
    if review.interventions.iter().any(|intervention| intervention.effect.is_some()) {
        page.put(Tone::Dim, "A range in brackets is the 95% interval of the share before it.").end();
    }
    judgement(page, review, store);
    page.gap();
    super::sources::render_briefly(page, &store.sources);
}

fn comparison(page: &mut Page, baseline: &Period, window: &Period) {
    let since = window.since.date();
    let earlier = baseline.since.date();
    let trend = window.trend_from(baseline);
    page.wrapped(Tone::Plain, "", &format!("Now (since {since}) against before ({earlier} to {since}): {trend}."));
    page.gap();
    let measures = format!("{:LABEL_WIDTH$}{:>38}{:>24}{:>16}", "", "Needed fixing", "Fixed by hand", "Lines in 1,000");
    page.put(Tone::Dim, measures).end();
    let sides = ["before", "now"].map(String::from);
    page.put(Tone::Dim, columns("", &sides, &sides, &sides)).end();
    row(page, "All agent work", [Some(&baseline.all), Some(&window.all)]);
    for (dimension, rows) in window.breakdowns_against(baseline) {
        // A breakdown with one row only repeats the total.
        if rows.len() < 2 {
            continue;
        }
        page.put(Tone::Heading, format!("By {dimension}")).end();
        let most = if matches!(dimension, "agent" | "model") { WRITERS_SHOWN } else { ROWS_PER_BREAKDOWN };
        for (name, sides) in rows.iter().take(most) {
            row(page, &format!("  {name}"), *sides);
        }
        and_more(page, rows.len(), most);
    }
    page.put(Tone::Dim, "The last columns count the agent's lines that people fixed, or asked to have fixed.").end();
    page.gap();
    if let Some((old, new)) = baseline.transcript_failures.zip(window.transcript_failures) {
        page.line(format!("Failures in transcripts: {} before, and {} now.", grouped(old), grouped(new)));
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
        "{:<LABEL_WIDTH$}{:>19}{:>19}{:>12}{:>12}{:>9}{:>7}",
        shorten(label, LABEL_WIDTH),
        needed_fixing[0],
        needed_fixing[1],
        by_hand[0],
        by_hand[1],
        lines[0],
        lines[1]
    )
}

/// Compares the agents, or the models, over all of history.
fn writers(page: &mut Page, kind: &str, all: &[WriterRates]) {
    if all.is_empty() {
        return;
    }
    let layout = |name: &str, cells: [String; 4]| {
        let [changes, needed_fixing, reworked, by_hand] = cells;
        format!("{:<NAME_WIDTH$}{changes:>8}{needed_fixing:>15}{reworked:>13}{by_hand:>14}", shorten(name, NAME_WIDTH))
    };
    let headings = ["Changes", "Needed fixing", "Reworked", "Fixed by hand"].map(String::from);
    page.heading(layout(&format!("Each {kind}, in all of history"), headings));
    for writer in all.iter().take(WRITERS_SHOWN) {
        let cell = |rate: &Rate| format!("{} ({})", grouped(rate.hits), wording::percent(rate));
        let changes = grouped(writer.needed_fixing.opportunities);
        let cells = [changes, cell(&writer.needed_fixing), cell(&writer.reworked), cell(&writer.fixed_by_hand)];
        page.line(layout(&format!("  {}", writer.name), cells));
    }
    and_more(page, all.len(), WRITERS_SHOWN);
    if let Some(sentence) = least_reworked(all) {
        page.wrapped(Tone::Plain, "", &format!("{sentence} They may have been given different work."));
    }
}

fn and_more(page: &mut Page, rows: usize, shown: usize) {
    if rows > shown {
        page.put(Tone::Dim, format!("  … and {} more (--json has them all)", rows - shown)).end();
    }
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
