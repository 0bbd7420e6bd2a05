//! The agenda as text.

use super::{Page, Tone, wording};
use crate::agenda::{Agenda, TriagedFinding};
use crate::domain::words::{count, list_some, shorten};
use crate::domain::{Example, Finding, FindingId, Source, SourceName, SourceState, Status, Subject};

/// Items shown of each class, unless all are asked for.
pub const ITEMS_PER_CLASS: usize = 7;
const INDENT: &str = "          ";
const EXAMPLE_WIDTH: usize = 84;

pub fn render(page: &mut Page, agenda: &Agenda<'_>, show_all: bool) {
    page.line(wording::headline(agenda.summary));
    // What makes the items below doubtful comes before them.
    let (stale, sources): (Vec<Source>, Vec<Source>) =
        agenda.sources.iter().cloned().partition(|source| source.state == SourceState::Stale);
    render_sources(page, &stale, false);
    for items in agenda.items.chunk_by(|a, b| a.finding.class == b.finding.class) {
        page.heading(wording::heading(items[0].finding.class));
        let shown = if show_all { items.len() } else { items.len().min(ITEMS_PER_CLASS) };
        items[..shown].iter().for_each(|item| render_item(page, item));
        if shown < items.len() {
            page.put(Tone::Dim, format!("  … and {} more (--all shows them)", items.len() - shown)).end();
        }
    }
    if agenda.items.is_empty() {
        render_without_items(page, agenda);
    }
    if let Some(rejected) = &agenda.rejected {
        page.heading(if rejected.is_empty() { "No near misses" } else { "Near misses" });
        for miss in rejected {
            page.text("  ").put(Tone::Id, short(miss.id)).line(format!("  {}", miss.title));
            page.text(INDENT).put(Tone::Dim, format!("Rejected: {}.", miss.reason)).end();
        }
    }
    page.gap();
    render_sources(page, &sources, agenda.items.is_empty());
    match agenda.items.first() {
        Some(first) => page.line(format!("Next: git improve show {}{}", short(first.finding.id), next_steps(agenda))),
        None if !agenda.latest_corrections.is_empty() => {
            page.line("Next: git improve corrections · git improve agenda --rejected")
        }
        None => {}
    }
}

fn next_steps(agenda: &Agenda<'_>) -> String {
    let open = agenda.items.iter().filter(|item| item.needs_attention());
    let needs_a_rule = |item: &&&TriagedFinding| {
        item.answered_by.is_none()
            && !matches!(item.finding.subject, Subject::Rule { .. } | Subject::Defect(_) | Subject::FollowUp { .. })
    };
    let ids: Vec<String> = open.clone().filter(needs_a_rule).take(2).map(|item| short(item.finding.id)).collect();
    let revise = if open.clone().any(|item| item.unattended) { " · git improve revise" } else { "" };
    if ids.is_empty() { revise.into() } else { format!("{revise} · git improve propose {}", ids.join(" ")) }
}

/// The support of a finding; for a defect, with its section, its other sources, and whether its report is stale.
pub fn whereabouts(finding: &Finding) -> String {
    let Some(defect) = finding.defect() else { return finding.support.clone() };
    let section = finding.section.as_ref().map(|section| format!(" § {}", shorten(section, 60))).unwrap_or_default();
    let sources = if defect.seen_by.len() > 1 { format!(" ({})", defect.seen_by.join(", ")) } else { String::new() };
    format!("{}{section}{sources}{}", finding.support, if defect.stale { " [stale]" } else { "" })
}

/// Enough of an id to type.
pub fn short(id: FindingId) -> String {
    format!("{id:.6}")
}

/// The gaps, and if asked what was read too.
pub fn render_sources(page: &mut Page, sources: &[Source], with_read: bool) {
    for source in sources
        .iter()
        .filter(|source| with_read || source.state != SourceState::Read || source.name == SourceName::Rules)
    {
        let tone = if source.state == SourceState::Read { Tone::Plain } else { Tone::Warning };
        page.put(tone, format!("{}:", wording::source_label(source))).line(format!(" {}", source.note));
    }
}

fn render_item(page: &mut Page, item: &TriagedFinding) {
    let finding = &item.finding;
    page.text("  ").put(Tone::Id, short(finding.id)).text("  ").put(Tone::Heading, format!("{:<46}", finding.title));
    if finding.title.chars().count() > 46 {
        page.end();
        page.text(&INDENT[2..]);
    }
    if item.status != Status::Open {
        page.text("  ").put(Tone::Warning, format!("[{}]", item.status));
    }
    page.line(format!("  {}", whereabouts(finding)));
    if let Subject::Helpers { helpers } = &finding.subject {
        page.text(INDENT)
            .line(list_some(helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.occasions)), 4));
    }
    if finding.class.is_objective() {
        finding.detail.lines().for_each(|line| page.text(INDENT).line(shorten(line, EXAMPLE_WIDTH)));
    }
    finding.example.iter().for_each(|example| render_example(page, INDENT, example));
    if let Some(against) = &finding.against {
        page.text(INDENT).put(Tone::Dim, format!("Against: {}.", against.summary)).end();
    }
}

fn render_example(page: &mut Page, indent: &str, example: &Example) {
    let mut label = example.change.to_string();
    for (sign, tone, line) in [('-', Tone::Removed, &example.before), ('+', Tone::Added, &example.after)] {
        if let Some(line) = line {
            page.text(format!("{indent}{label}  ")).put(tone, format!("{sign} {}", shorten(line, EXAMPLE_WIDTH))).end();
            label = " ".repeat(label.len());
        }
    }
}

fn render_without_items(page: &mut Page, agenda: &Agenda<'_>) {
    page.line(wording::no_items(agenda));
    if agenda.filtered_out > 0 {
        return;
    }
    if !agenda.latest_corrections.is_empty() {
        page.heading("Latest corrections");
        for one in &agenda.latest_corrections {
            page.text("  ").put(Tone::Id, format!("{:.6}", one.id)).line(format!(
                "  {}  {}:{}",
                one.at.date(),
                one.path,
                one.line
            ));
            let first_not_in = |text: &str, other: &str| {
                text.lines()
                    .map(str::trim)
                    .find(|line| !line.is_empty() && !other.lines().any(|o| o.trim() == *line))
                    .map(str::to_owned)
            };
            let (before, after) = (first_not_in(&one.before, &one.after), first_not_in(&one.after, &one.before));
            render_example(page, INDENT, &Example { change: one.place(), before, after });
        }
        page.heading("Most corrected");
        for path in &agenda.most_corrected {
            page.line(format!("  {:>11}  {}", count(path.changes, "change"), path.path));
        }
    }
    page.heading("To get more evidence");
    wording::ways_to_more_evidence(agenda.summary).iter().for_each(|way| page.line(format!("  {way}")));
}
