//! Corrections and the findings behind an id, as text.

use super::word_diff::{self, MarkedLine, WordRun};
use super::{Page, Tone};
use crate::agenda::TriagedFinding;
use crate::domain::words::{count, shorten};
use crate::domain::{Correction, Evidence, NearMiss, Party, Subject, Verdict};

/// Pieces of evidence shown, unless all are asked for.
const EVIDENCE_SHOWN: usize = 8;
/// Lines shown of each side of a hunk, unless all are asked for.
const LINES_SHOWN: usize = 14;

pub fn render_item(page: &mut Page, item: &TriagedFinding, evidence: &[&Evidence], show_all: bool) {
    let finding = &item.finding;
    page.put(Tone::Id, finding.id).text("  ").put(Tone::Heading, &finding.title).end();
    page.line(format!("{}, {} severity, {}", finding.class, finding.severity, item.status));
    if let (Subject::Failure(failure), Some(first), Some(last)) = (&finding.subject, item.first_seen, item.last_seen) {
        page.line(format!("{}: {}, from {} to {}", failure.detector(), finding.support, first.date(), last.date()));
    }
    if let Some(defect) = finding.defect() {
        page.line(super::agenda::whereabouts(finding));
        defect.manual.iter().for_each(|why| page.line(format!("For a person: {why}.")));
    }
    page.gap();
    finding.detail.lines().for_each(|line| page.line(line));
    if let Some(against) = &finding.against {
        page.line(format!("Against: {}.", against.summary));
    }
    if let Some(answer) = &item.answered_by {
        page.line(format!("The rule {} has answered it since {}.", answer.rule, answer.at.date()));
    }
    if let Subject::Helpers { helpers } = &finding.subject {
        page.heading("Helpers");
        for helper in helpers {
            page.line(format!(
                "  {:<28}  {:<10}  {}:{}",
                helper.name,
                count(helper.occasions, "change"),
                helper.path,
                helper.line
            ));
        }
    }
    if let Subject::Candidate(candidate) = &finding.subject {
        super::comment::render_candidate(page, candidate);
    }
    if !item.notes.is_empty() {
        page.heading("Triage");
    }
    for triage in &item.notes {
        let status = triage.status.map(|status| format!(" [{status}]")).unwrap_or_default();
        page.line(format!(
            "  {}  {}{status} {}",
            triage.at.date(),
            triage.author,
            triage.note.as_deref().unwrap_or_default()
        ));
    }
    render_evidence(page, evidence, show_all);
}

pub fn render_near_miss(page: &mut Page, miss: &NearMiss, evidence: &[&Evidence], show_all: bool) {
    page.put(Tone::Id, miss.id).text("  ").put(Tone::Heading, &miss.title).end();
    page.line(format!("Not on the agenda: {}.", miss.reason));
    render_evidence(page, evidence, show_all);
}

fn render_evidence(page: &mut Page, evidence: &[&Evidence], show_all: bool) {
    let shown = if show_all { evidence.len() } else { evidence.len().min(EVIDENCE_SHOWN) };
    evidence[..shown].iter().for_each(|one| render_one(page, one, show_all));
    if shown < evidence.len() {
        page.gap();
        page.put(Tone::Dim, format!("… and {} more (--all shows them)", evidence.len() - shown)).end();
    }
}

pub fn render_one(page: &mut Page, evidence: &Evidence, show_all: bool) {
    match evidence {
        Evidence::Correction(correction) => render_correction(page, correction, show_all),
        Evidence::Comment(point) => super::comment::render_point(page, point),
        Evidence::Incident(incident) => {
            page.gap();
            page.put(Tone::Id, incident.id)
                .text("  ")
                .put(Tone::Heading, format!("{}:{}", incident.file, incident.line))
                .end();
            let subagent = incident.subagent.as_ref().map(|name| format!(", subagent {name}")).unwrap_or_default();
            page.put(Tone::Dim, format!("  {}  {}{subagent}", incident.at, incident.agent)).end();
            incident.excerpt.lines().for_each(|line| page.line(format!("  {line}")));
        }
        Evidence::Note(note) => {
            page.gap();
            page.put(Tone::Id, note.id).line(format!("  {}  noted by {}", note.at.date(), note.author));
            note.text.lines().for_each(|line| page.line(format!("  {line}")));
        }
    }
}

/// One correction as a word-level diff, with the commits to open.
fn render_correction(page: &mut Page, correction: &Correction, show_all: bool) {
    render_header(page, correction);
    let most = if show_all { usize::MAX } else { LINES_SHOWN };
    let [before, after] = word_diff::without_shared_indent([&correction.before, &correction.after]);
    let [removed, added] = word_diff::compare(&before, &after);
    render_side(page, &REMOVED, &removed, most);
    render_side(page, &ADDED, &added, most);
}

/// One correction as a unified diff.
pub fn render_patch(page: &mut Page, correction: &Correction) {
    render_header(page, correction);
    for line in correction.diff.lines().skip(2) {
        let tone = match line.chars().next() {
            Some('-') => Tone::Removed,
            Some('+') => Tone::Added,
            Some('@') => Tone::Dim,
            _ => Tone::Plain,
        };
        page.text("  ").put(tone, shorten(line, 400)).end();
    }
}

fn render_header(page: &mut Page, correction: &Correction) {
    page.gap();
    let pr = correction.pr.map(|number| format!("{number}  ")).unwrap_or_default();
    page.put(Tone::Id, correction.id)
        .text(format!("  {pr}"))
        .put(Tone::Heading, format!("{}:{}", correction.path, correction.line))
        .end();
    let mut facts = format!("  {}  {}, {}", correction.at.date(), correction.verdict, correction.edit_type);
    for (label, value) in [("skill", &correction.skill), ("phase", &correction.phase)] {
        value.iter().for_each(|value| facts += &format!(", {label} {value}"));
    }
    if correction.verdict != Verdict::Correction {
        facts += &format!(": {}", correction.reason);
    }
    page.put(Tone::Dim, facts).end();
    for (verb, party) in [("written", &correction.agent), ("edited ", &correction.human)] {
        page.put(Tone::Dim, format!("  {verb} {}", describe(party))).end();
    }
}

fn describe(party: &Party) -> String {
    let commit = party.commit.map_or_else(|| "before any commit".into(), |commit| format!("in {}", commit.short()));
    format!("{commit} by {}: {}", party.name, shorten(&party.subject, 70))
}

struct Side {
    sign: &'static str,
    tone: Tone,
    changed: Tone,
    /// What marks changed words without colour, as in `git diff --word-diff`.
    brackets: (&'static str, &'static str),
}

const REMOVED: Side = Side { sign: "  - ", tone: Tone::Removed, changed: Tone::RemovedWord, brackets: ("[-", "-]") };
const ADDED: Side = Side { sign: "  + ", tone: Tone::Added, changed: Tone::AddedWord, brackets: ("{+", "+}") };

fn render_side(page: &mut Page, side: &Side, lines: &[MarkedLine], most: usize) {
    for line in lines.iter().take(most) {
        page.put(side.tone, side.sign);
        for WordRun { text, is_changed } in line {
            match (is_changed, page.colour) {
                (false, _) => page.put(side.tone, text),
                (true, true) => page.put(side.changed, text),
                (true, false) => page.text(format!("{}{text}{}", side.brackets.0, side.brackets.1)),
            };
        }
        page.end();
    }
    if lines.len() > most {
        page.put(Tone::Dim, format!("{}… {}", side.sign, count(lines.len() - most, "more line"))).end();
    }
}
