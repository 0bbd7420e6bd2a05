//! The agenda as text.

use super::finding::{self, INDENT, Length, short};
use super::page::{Page, Tone};
use super::{first_screen, sources, wording};
use crate::agenda::{Agenda, TriagedFinding};
use crate::domain::words::count;
use crate::domain::{Correction, Example, NearMiss, Source, SourceState};
use crate::history::Summary;

/// This many findings are shown of each class, unless all are asked for.
pub const FINDINGS_PER_CLASS: usize = 7;

/// How much of the agenda is spelled out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The findings to act on, and a count of the rest.
    FirstScreen,
    /// The first few findings of each class.
    EachClass,
    Everything,
}

pub fn render(page: &mut Page, agenda: &Agenda<'_>, extent: Extent) {
    page.wrapped(Tone::Plain, "", &wording::headline(agenda.summary));
    render_unmarked_work(page, agenda.summary);
    // Stale sources come first, since they make the findings below doubtful.
    let mut stale: Vec<Source> = agenda.sources.to_vec();
    stale.retain(|source| source.state == SourceState::Stale);
    sources::render_briefly(page, &stale);
    if extent == Extent::FirstScreen && !agenda.items.is_empty() && agenda.rejected.is_none() {
        return first_screen::render(page, agenda);
    }

    let mut shown = Vec::new();
    for (heading, findings) in sections(agenda) {
        page.heading(heading);
        let most = if extent == Extent::Everything { findings.len() } else { FINDINGS_PER_CLASS };
        for &triaged in findings.iter().take(most) {
            finding::render(page, triaged, Length::Full);
            shown.push(triaged);
        }
        if most < findings.len() {
            page.put(Tone::Dim, format!("  … and {} more (--all shows them)", findings.len() - most)).end();
        }
    }
    if agenda.items.is_empty() {
        render_without_findings(page, agenda);
    }
    if let Some(rejected) = &agenda.rejected {
        render_near_misses(page, rejected);
    }
    page.gap();
    // An empty agenda says what was read, since that may be why it is empty.
    if extent == Extent::Everything || agenda.items.is_empty() {
        sources::render(page, &agenda.current_sources(), agenda.items.is_empty());
    } else {
        sources::render_briefly(page, &agenda.current_sources());
    }
    let do_next = agenda.do_next();
    first_screen::render_next_steps(page, agenda, if do_next.is_empty() { &shown } else { &do_next });
}

/// Says what suggests that agents did more than the headline counts.
fn render_unmarked_work(page: &mut Page, summary: &Summary) {
    if let Some(fall) = &summary.marked_share_fall {
        page.wrapped(Tone::Warning, "  ", &fall.warning());
    }
    for mark in &summary.unlisted_marks {
        page.put(Tone::Warning, mark.advice()).text(" ");
        // A command is never broken across lines, so that it can be copied.
        if !page.fits(&mark.command) {
            page.end();
            page.text("  ");
        }
        page.line(&mark.command);
    }
}

/// Groups the findings under their headings: those to do next, the other current ones by class, and then those that
/// have lapsed. The classes come in the order of their first findings.
pub fn sections<'a>(agenda: &Agenda<'a>) -> Vec<(&'static str, Vec<&'a TriagedFinding>)> {
    let do_next = agenda.do_next();
    let mut rest = agenda.in_reading_order();
    rest.retain(|triaged| do_next.iter().all(|first| first.finding.id != triaged.finding.id));
    rest.sort_by_key(|triaged| !triaged.current);
    let mut sections = Vec::new();
    if !do_next.is_empty() {
        sections.push(("Do next", do_next));
    }
    for triaged in rest {
        let heading = if triaged.current { wording::heading(triaged.finding.class) } else { "Lapsed" };
        match sections.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, findings)) => findings.push(triaged),
            None => sections.push((heading, vec![triaged])),
        }
    }
    sections
}

fn render_near_misses(page: &mut Page, misses: &[&NearMiss]) {
    page.heading(if misses.is_empty() { "No near misses" } else { "Near misses" });
    for miss in misses {
        page.text("  ").put(Tone::Id, short(miss.id)).line(format!("  {}", miss.title));
        page.text(INDENT).put(Tone::Dim, format!("Rejected: {}.", miss.reason)).end();
    }
}

fn render_without_findings(page: &mut Page, agenda: &Agenda<'_>) {
    page.wrapped(Tone::Plain, "", &wording::no_findings(agenda));
    if agenda.filtered_out > 0 {
        return;
    }
    if !agenda.latest_corrections.is_empty() {
        page.heading("Latest corrections");
        for correction in &agenda.latest_corrections {
            render_latest_correction(page, correction);
        }
        page.heading("Most corrected");
        for path in &agenda.most_corrected {
            page.cut(Tone::Plain, &format!("  {:>11}  {}", count(path.changes, "change"), path.path));
        }
    }
    page.heading("To get more evidence");
    for way in wording::ways_to_more_evidence(agenda.summary, agenda.is_just_fetched) {
        page.text("  ").wrapped(Tone::Plain, "    ", &way);
    }
}

fn render_latest_correction(page: &mut Page, correction: &Correction) {
    page.text("  ").put(Tone::Id, format!("{:.6}", correction.id));
    page.cut(Tone::Plain, &format!("  {}  {}", correction.at.date(), correction.location()));
    let example = Example {
        change: correction.place(),
        before: first_line_not_in(&correction.before, &correction.after),
        after: first_line_not_in(&correction.after, &correction.before),
    };
    finding::render_example(page, &example);
}

/// Returns the first line of `text` that `other` does not have. Indentation and blank lines do not count.
fn first_line_not_in(text: &str, other: &str) -> Option<String> {
    let is_in_other = |line: &str| other.lines().any(|other_line| other_line.trim() == line);
    text.lines().map(str::trim).find(|line| !line.is_empty() && !is_in_other(line)).map(str::to_owned)
}
