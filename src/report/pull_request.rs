//! One pull request's story, as text.

use std::collections::BTreeSet;

use super::evidence::render_word_diff;
use super::finding::{INDENT, short};
use super::page::{Page, Tone};
use crate::agenda::pull_request::PullRequestStory;
use crate::domain::comment::Point;
use crate::domain::words::{count, one_line};
use crate::domain::{Correction, Evidence, FixKind, Oid, Party, Timestamp};
use crate::history::PullCommit;

/// This many fixes are shown of each commit, and this many lines of each side of a fix, unless all are asked for.
const FIXES_SHOWN: usize = 2;
const LINES_SHOWN: usize = 4;

/// Something that happened at one time.
enum Step<'a> {
    /// A commit of the pull request, with the fixes that it made.
    Commit(&'a PullCommit, Vec<&'a Correction>),
    Request(&'a Point),
    /// Fixes that none of its commits made. They were made before a commit, by amending, or after the merge.
    OtherFixes(&'a Party, Vec<&'a Correction>),
    Merge,
}

pub fn render(page: &mut Page, story: &PullRequestStory<'_>, show_all: bool) {
    let pull = &story.commits;
    page.put(Tone::Id, pull.number).text("  ").wrapped(Tone::Heading, "  ", &pull.landed_in.subject);
    page.wrapped(Tone::Plain, "", &summary(story));
    let mut is_drafting = true;
    for (at, step) in steps(story) {
        page.gap();
        page.put(Tone::Dim, at.date()).text("  ");
        match step {
            Step::Commit(commit, fixes) => {
                is_drafting &= fixes.is_empty();
                let role = if commit.by_agent && is_drafting { "Draft" } else { role(&fixes) };
                render_commit(page, role, Some(commit.id), &commit.author, &commit.subject);
                render_fixes(page, &fixes, show_all);
            }
            Step::Request(point) => {
                is_drafting = false;
                render_request(page, point);
            }
            Step::OtherFixes(editor, fixes) => {
                render_commit(page, role(&fixes), editor.commit, &editor.name, &editor.subject);
                render_fixes(page, &fixes, show_all);
            }
            Step::Merge => page.put(Tone::Heading, "Merged").line(format!(" in {}", pull.landed_in.id.short())),
        }
    }
    page.heading(if story.findings.is_empty() { "It supports no finding." } else { "Findings that it supports" });
    for triaged in &story.findings {
        page.text("  ").put(Tone::Id, short(triaged.finding.id)).text("  ");
        page.wrapped(Tone::Plain, INDENT, &triaged.finding.title);
    }
}

fn summary(story: &PullRequestStory<'_>) -> String {
    let pull = &story.commits;
    let agents: BTreeSet<&str> =
        pull.commits.iter().filter(|commit| commit.by_agent).map(|commit| commit.author.as_str()).collect();
    let mut sentences = Vec::new();
    if agents.is_empty() {
        sentences.push("None of its commits is marked as an agent's.".to_owned());
    } else {
        sentences.push(format!("It was drafted by {}.", Vec::from_iter(agents).join(" and ")));
    }
    let mut fixes = Vec::new();
    for (kind, way) in [
        (FixKind::ByHand, "by hand"),
        (FixKind::Requested, "on request"),
        (FixKind::Rework, "as the agent's own rework"),
    ] {
        let edits = story.evidence.iter().filter_map(|evidence| evidence.correction());
        let number = edits.filter(|edit| edit.quotes_code() && edit.fix_kind() == Some(kind)).count();
        if number > 0 {
            fixes.push(format!("{} {way}", count(number, "place")));
        }
    }
    if !fixes.is_empty() {
        sentences.push(format!("The agent's lines were fixed in {}.", fixes.join(", ")));
    }
    if pull.lacks_commits {
        sentences.push("It was squashed, and this clone lacks its commits (run: git improve fetch).".into());
    } else if fixes.is_empty() && pull.commits.iter().any(|commit| commit.by_agent) {
        sentences.push("None of the agent's lines had to be fixed.".into());
    }
    sentences.join(" ")
}

/// Puts the commits, the requests and the fixes in the order in which they happened.
fn steps<'a>(story: &'a PullRequestStory<'_>) -> Vec<(Timestamp, Step<'a>)> {
    let pull = &story.commits;
    let mut fixes: Vec<&Correction> = story.evidence.iter().filter_map(|evidence| evidence.correction()).collect();
    fixes.retain(|edit| edit.fix_kind().is_some());
    let mut steps = Vec::new();
    // A rebase can leave author dates out of order, and the order of the commits is the truer one.
    let mut latest = Timestamp::default();
    for commit in &pull.commits {
        latest = latest.max(commit.at);
        let its_fixes = fixes.extract_if(.., |edit| edit.human.commit == Some(commit.id)).collect();
        steps.push((latest, Step::Commit(commit, its_fixes)));
    }
    steps.push((latest.max(pull.landed_in.at), Step::Merge));
    for together in fixes.chunk_by(|a, b| a.human == b.human) {
        steps.push((together[0].at, Step::OtherFixes(&together[0].human, together.to_vec())));
    }
    for evidence in &story.evidence {
        if let Evidence::Comment(point) = evidence {
            steps.push((point.comment.at, Step::Request(point)));
        }
    }
    steps.sort_by_key(|(at, _)| *at);
    steps
}

fn role(fixes: &[&Correction]) -> &'static str {
    match fixes.iter().filter_map(|edit| edit.fix_kind()).min() {
        Some(FixKind::ByHand) => "Fix by hand",
        Some(FixKind::Requested) => "Requested fix",
        Some(FixKind::Rework) => "Rework",
        None => "More work",
    }
}

fn render_commit(page: &mut Page, role: &str, id: Option<Oid>, author: &str, subject: &str) {
    let place = id.map_or_else(|| "before any commit".into(), |id| format!("in {}", id.short()));
    page.put(Tone::Heading, role).cut(Tone::Plain, &format!(" {place} by {author}: {subject}"));
}

fn render_request(page: &mut Page, point: &Point) {
    let place = point.comment.anchor.as_ref().map(|anchor| format!(" on {}", anchor.path)).unwrap_or_default();
    page.put(Tone::Heading, "Comment").cut(Tone::Plain, &format!(" by {}{place}", point.comment.author));
    page.text("  ").wrapped(Tone::Plain, "  ", &one_line(&point.text));
}

fn render_fixes(page: &mut Page, fixes: &[&Correction], show_all: bool) {
    let mut edits = fixes.to_vec();
    edits.retain(|edit| edit.quotes_code());
    let shown = if show_all { edits.len() } else { edits.len().min(FIXES_SHOWN) };
    for edit in &edits[..shown] {
        page.text("  ").put(Tone::Id, format!("{:.6}", edit.id)).line(format!("  {}", edit.location()));
        render_word_diff(page, edit, if show_all { usize::MAX } else { LINES_SHOWN });
    }
    if shown < edits.len() {
        page.put(Tone::Dim, format!("  … and {} more (--all shows them)", edits.len() - shown)).end();
    }
}
