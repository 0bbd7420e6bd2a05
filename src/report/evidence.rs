//! Corrections and the findings behind an id, as text.

use super::page::{Page, Tone};
use super::word_diff::{self, MarkedLine, WordRun};
use crate::agenda::TriagedFinding;
use crate::domain::request::QuotedRequest;
use crate::domain::words::{count, shorten};
use crate::domain::{Correction, Evidence, NearMiss, Party, Subject, Verdict};

/// This many pieces of evidence are shown, unless all are asked for.
const EVIDENCE_SHOWN: usize = 8;
/// This many lines are shown of each side of a hunk, unless all are asked for.
const LINES_SHOWN: usize = 14;
const PATCH_WIDTH: usize = 400;
const SUBJECT_WIDTH: usize = 70;

pub fn render_finding(
    page: &mut Page,
    triaged: &TriagedFinding,
    evidence: &[&Evidence],
    requests: &[QuotedRequest],
    show_all: bool,
) {
    let finding = &triaged.finding;
    page.put(Tone::Id, finding.id).text("  ").put(Tone::Heading, &finding.title).end();
    page.line(format!("{}, {} severity, {}", finding.class, finding.severity, triaged.status));
    if let (Subject::Failure(failure), Some(first), Some(last)) =
        (&finding.subject, triaged.first_seen, triaged.last_seen)
    {
        page.line(format!("{}: {}, from {} to {}", failure.detector(), finding.support, first.date(), last.date()));
    }
    if let Some(sentences) = super::wording::fixes_and_age(triaged) {
        page.line(sentences);
    }
    if let Some(defect) = finding.defect() {
        page.line(super::finding::whereabouts(finding));
        if let Some(why) = &defect.manual {
            page.line(format!("For a person: {why}."));
        }
    }
    page.gap();
    for line in finding.detail.lines() {
        page.line(line);
    }
    if let Some(against) = &finding.against {
        page.line(format!("Against: {}.", against.summary));
    }
    if let Some(remedy) = &triaged.remedy {
        page.line(super::wording::remedy(remedy));
    }
    if let Some(answer) = &triaged.answered_by {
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
    render_triage(page, triaged);
    render_evidence(page, evidence, requests, show_all);
}

fn render_triage(page: &mut Page, triaged: &TriagedFinding) {
    if !triaged.notes.is_empty() {
        page.heading("Triage");
    }
    for triage in &triaged.notes {
        let status = triage.status.map(|status| format!(" [{status}]")).unwrap_or_default();
        let note = triage.note.as_deref().unwrap_or_default();
        page.line(format!("  {}  {}{status} {note}", triage.at.date(), triage.author));
    }
}

pub fn render_near_miss(
    page: &mut Page,
    miss: &NearMiss,
    evidence: &[&Evidence],
    requests: &[QuotedRequest],
    show_all: bool,
) {
    page.put(Tone::Id, miss.id).text("  ").put(Tone::Heading, &miss.title).end();
    page.line(format!("Not on the agenda: {}.", miss.reason));
    render_evidence(page, evidence, requests, show_all);
}

fn render_evidence(page: &mut Page, evidence: &[&Evidence], requests: &[QuotedRequest], show_all: bool) {
    let shown = if show_all { evidence.len() } else { evidence.len().min(EVIDENCE_SHOWN) };
    for piece in &evidence[..shown] {
        render_piece(page, piece, requests, show_all);
    }
    if shown < evidence.len() {
        page.gap();
        page.put(Tone::Dim, format!("… and {} more (--all shows them)", evidence.len() - shown)).end();
    }
}

pub fn render_piece(page: &mut Page, evidence: &Evidence, requests: &[QuotedRequest], show_all: bool) {
    match evidence {
        Evidence::Correction(correction) => render_correction(page, correction, requests, show_all),
        Evidence::Comment(point) => super::comment::render_point(page, point),
        Evidence::Incident(incident) => {
            page.gap();
            page.put(Tone::Id, incident.id)
                .text("  ")
                .put(Tone::Heading, format!("{}:{}", incident.file, incident.line))
                .end();
            let subagent = incident.subagent.as_ref().map(|name| format!(", subagent {name}")).unwrap_or_default();
            page.put(Tone::Dim, format!("  {}  {}{subagent}", incident.at, incident.agent)).end();
            for line in incident.excerpt.lines() {
                page.line(format!("  {line}"));
            }
        }
        Evidence::Prompt(prompt) => {
            page.gap();
            page.put(Tone::Id, prompt.id).line(format!("  {}  typed to {}", prompt.at.date(), prompt.agent));
            page.line(format!("  {}", prompt.text));
        }
        Evidence::Note(note) => {
            page.gap();
            page.put(Tone::Id, note.id).line(format!("  {}  noted by {}", note.at.date(), note.author));
            for line in note.text.lines() {
                page.line(format!("  {line}"));
            }
        }
    }
}

/// Renders one correction as a word-level diff, with the commits to open.
fn render_correction(page: &mut Page, correction: &Correction, requests: &[QuotedRequest], show_all: bool) {
    render_header(page, correction);
    super::request::render(page, correction, requests, show_all);
    render_word_diff(page, correction, if show_all { usize::MAX } else { LINES_SHOWN });
}

/// Renders at most `most` lines of each side of an edit.
pub(super) fn render_word_diff(page: &mut Page, correction: &Correction, most: usize) {
    let [before, after] = word_diff::without_shared_indent([&correction.before, &correction.after]);
    let [removed, added] = word_diff::compare(&before, &after);
    render_side(page, &REMOVED, &removed, most);
    render_side(page, &ADDED, &added, most);
}

/// Renders one correction as a unified diff.
pub fn render_patch(page: &mut Page, correction: &Correction) {
    render_header(page, correction);
    // The first two lines name the file, which the header has done.
    for line in correction.diff.lines().skip(2) {
        let tone = match line.chars().next() {
            Some('-') => Tone::Removed,
            Some('+') => Tone::Added,
            Some('@') => Tone::Dim,
            _ => Tone::Plain,
        };
        page.text("  ").put(tone, shorten(line, PATCH_WIDTH)).end();
    }
}

fn render_header(page: &mut Page, correction: &Correction) {
    page.gap();
    let pr = correction.pr.map(|number| format!("{number}  ")).unwrap_or_default();
    page.put(Tone::Id, correction.id).text(format!("  {pr}")).put(Tone::Heading, correction.location()).end();
    let verdict = if correction.rework { "rework" } else { correction.verdict.as_str() };
    let mut facts = format!("  {}  {verdict}, {}", correction.at.date(), correction.edit_type);
    for (label, value) in [("skill", &correction.skill), ("phase", &correction.phase)] {
        if let Some(value) = value {
            facts += &format!(", {label} {value}");
        }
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
    format!("{commit} by {}: {}", party.name, shorten(&party.subject, SUBJECT_WIDTH))
}

struct DiffSideStyle {
    sign: &'static str,
    tone: Tone,
    changed: Tone,
    /// These mark changed words when there is no colour, as in `git diff --word-diff`.
    brackets: (&'static str, &'static str),
}

const REMOVED: DiffSideStyle =
    DiffSideStyle { sign: "  - ", tone: Tone::Removed, changed: Tone::RemovedWord, brackets: ("[-", "-]") };
const ADDED: DiffSideStyle =
    DiffSideStyle { sign: "  + ", tone: Tone::Added, changed: Tone::AddedWord, brackets: ("{+", "+}") };

fn render_side(page: &mut Page, side: &DiffSideStyle, lines: &[MarkedLine], most: usize) {
    for line in lines.iter().take(most) {
        page.put(side.tone, side.sign);
        for WordRun { text, is_changed } in line {
            if !is_changed {
                page.put(side.tone, text);
            } else if page.colour {
                page.put(side.changed, text);
            } else {
                let (open, close) = side.brackets;
                page.text(format!("{open}{text}{close}"));
            }
        }
        page.end();
    }
    if lines.len() > most {
        page.put(Tone::Dim, format!("{}… {}", side.sign, count(lines.len() - most, "more line"))).end();
    }
}
