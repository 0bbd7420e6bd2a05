//! The agenda as text.

use super::page::{Page, Tone};
use super::wording;
use crate::agenda::{Agenda, TriagedFinding};
use crate::domain::words::{count, list_some, shorten};
use crate::domain::{
    Correction, Example, Finding, FindingId, Helper, Source, SourceName, SourceState, Status, Subject,
};

/// This many findings are shown of each class, unless all are asked for.
pub const FINDINGS_PER_CLASS: usize = 7;
const INDENT: &str = "          ";
const EXAMPLE_WIDTH: usize = 84;
const TITLE_WIDTH: usize = 46;
const SECTION_WIDTH: usize = 60;
const HELPERS_SHOWN: usize = 4;
/// The closing hint names at most this many findings to propose rules for.
const PROPOSALS_SUGGESTED: usize = 2;

pub fn render(page: &mut Page, agenda: &Agenda<'_>, show_all: bool) {
    page.line(wording::headline(agenda.summary));
    // Stale sources come first, since they make the findings below doubtful.
    let (stale, sources): (Vec<Source>, Vec<Source>) =
        agenda.sources.iter().cloned().partition(|source| source.state == SourceState::Stale);
    render_sources(page, &stale, false);
    for (heading, findings) in sections(agenda) {
        page.heading(heading);
        let shown = if show_all { findings.len() } else { findings.len().min(FINDINGS_PER_CLASS) };
        for triaged in &findings[..shown] {
            render_finding(page, triaged);
        }
        if shown < findings.len() {
            page.put(Tone::Dim, format!("  … and {} more (--all shows them)", findings.len() - shown)).end();
        }
    }
    if agenda.items.is_empty() {
        render_without_findings(page, agenda);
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
    match agenda.items.iter().find(|triaged| triaged.current).or(agenda.items.first()) {
        Some(first) => page.line(format!("Next: git improve show {}{}", short(first.finding.id), next_steps(agenda))),
        None if !agenda.latest_corrections.is_empty() => {
            page.line("Next: git improve corrections · git improve agenda --rejected")
        }
        None => {}
    }
}

/// Groups the findings under their headings: the current ones by class, and then those that have lapsed.
pub fn sections<'a>(agenda: &Agenda<'a>) -> Vec<(&'static str, Vec<&'a TriagedFinding>)> {
    let (current, lapsed): (Vec<&TriagedFinding>, Vec<&TriagedFinding>) =
        agenda.items.iter().partition(|triaged| triaged.current);
    let mut sections = Vec::new();
    for findings in current.chunk_by(|a, b| a.finding.class == b.finding.class) {
        sections.push((wording::heading(findings[0].finding.class), findings.to_vec()));
    }
    if !lapsed.is_empty() {
        sections.push(("Lapsed", lapsed));
    }
    sections
}

fn next_steps(agenda: &Agenda<'_>) -> String {
    let open: Vec<_> = agenda.items.iter().filter(|triaged| triaged.needs_attention() && triaged.current).collect();
    let mut steps = String::new();
    if open.iter().any(|triaged| triaged.unattended) {
        steps += " · git improve revise";
    }
    let without_rule = open.iter().filter(|triaged| needs_a_rule(triaged)).take(PROPOSALS_SUGGESTED);
    let ids: Vec<String> = without_rule.map(|triaged| short(triaged.finding.id)).collect();
    if !ids.is_empty() {
        steps += &format!(" · git improve propose {}", ids.join(" "));
    }
    steps
}

fn needs_a_rule(triaged: &TriagedFinding) -> bool {
    triaged.answered_by.is_none()
        && !matches!(triaged.finding.subject, Subject::Rule { .. } | Subject::Defect(_) | Subject::FollowUp { .. })
}

/// Returns a finding's support. For a defect it adds the section, the sources that saw it, and whether its report is
/// stale.
pub fn whereabouts(finding: &Finding) -> String {
    let Some(defect) = finding.defect() else { return finding.support.clone() };
    let section =
        finding.section.as_ref().map(|section| format!(" § {}", shorten(section, SECTION_WIDTH))).unwrap_or_default();
    let sources = if defect.seen_by.len() > 1 { format!(" ({})", defect.seen_by.join(", ")) } else { String::new() };
    format!("{}{section}{sources}{}", finding.support, if defect.stale { " [stale]" } else { "" })
}

/// Abbreviates an id to the part that a person types.
pub fn short(id: FindingId) -> String {
    format!("{id:.6}")
}

/// Lists the sources that were not read in full, and the rules. With `with_read`, it lists every source.
pub fn render_sources(page: &mut Page, sources: &[Source], with_read: bool) {
    for source in sources {
        let is_read = source.state == SourceState::Read;
        if with_read || !is_read || source.name == SourceName::Rules {
            let tone = if is_read { Tone::Plain } else { Tone::Warning };
            page.put(tone, format!("{}:", wording::source_label(source))).line(format!(" {}", source.note));
        }
    }
}

fn render_finding(page: &mut Page, triaged: &TriagedFinding) {
    let finding = &triaged.finding;
    page.text("  ")
        .put(Tone::Id, short(finding.id))
        .text("  ")
        .put(Tone::Heading, format!("{:<TITLE_WIDTH$}", finding.title));
    if finding.title.chars().count() > TITLE_WIDTH {
        page.end();
        page.text(&INDENT[2..]);
    }
    if triaged.status != Status::Open {
        page.text("  ").put(Tone::Warning, format!("[{}]", triaged.status));
    }
    page.line(format!("  {}", whereabouts(finding)));
    if let Some(sentences) = wording::fixes_and_age(triaged) {
        page.text(INDENT).line(sentences);
    }
    if !triaged.current {
        return;
    }
    match &finding.subject {
        Subject::Helpers { helpers } => render_helpers(page, helpers),
        Subject::FailingCheck(failing) => {
            page.text(INDENT).line(format!("{}  {}", failing.example_change, failing.example_subject));
            if let Some(command) = &failing.command {
                page.text(INDENT).line(command.remedy());
            }
        }
        _ => {}
    }
    if finding.class.is_objective() {
        for line in finding.detail.lines() {
            page.text(INDENT).line(shorten(line, EXAMPLE_WIDTH));
        }
    }
    if let Some(example) = &finding.example {
        render_example(page, example);
    }
    if let Some(against) = &finding.against {
        page.text(INDENT).put(Tone::Dim, format!("Against: {}.", against.summary)).end();
    }
}

fn render_helpers(page: &mut Page, helpers: &[Helper]) {
    page.text(INDENT);
    if let [helper] = helpers {
        page.line(format!("It is defined at {}:{}.", helper.path, helper.line));
    } else {
        let names = helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.occasions));
        page.line(list_some(names, HELPERS_SHOWN));
    }
}

fn render_example(page: &mut Page, example: &Example) {
    let mut label = example.change.to_string();
    for (sign, tone, line) in [('-', Tone::Removed, &example.before), ('+', Tone::Added, &example.after)] {
        if let Some(line) = line {
            page.text(format!("{INDENT}{label}  ")).put(tone, format!("{sign} {}", shorten(line, EXAMPLE_WIDTH))).end();
            label = " ".repeat(label.len());
        }
    }
}

fn render_without_findings(page: &mut Page, agenda: &Agenda<'_>) {
    page.line(wording::no_findings(agenda));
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
            page.line(format!("  {:>11}  {}", count(path.changes, "change"), path.path));
        }
    }
    page.heading("To get more evidence");
    for way in wording::ways_to_more_evidence(agenda.summary) {
        page.line(format!("  {way}"));
    }
}

fn render_latest_correction(page: &mut Page, correction: &Correction) {
    page.text("  ").put(Tone::Id, format!("{:.6}", correction.id));
    page.line(format!("  {}  {}:{}", correction.at.date(), correction.path, correction.line));
    let example = Example {
        change: correction.place(),
        before: first_line_not_in(&correction.before, &correction.after),
        after: first_line_not_in(&correction.after, &correction.before),
    };
    render_example(page, &example);
}

/// Returns the first line of `text` that `other` does not have. Indentation and blank lines do not count.
fn first_line_not_in(text: &str, other: &str) -> Option<String> {
    let is_in_other = |line: &str| other.lines().any(|other_line| other_line.trim() == line);
    text.lines().map(str::trim).find(|line| !line.is_empty() && !is_in_other(line)).map(str::to_owned)
}
