//! Corrections as word-level diffs, and the other kinds of evidence.

use maud::{Markup, html};

use super::content::HtmlReport;
use super::markup::{Links, Plain, Prose, date, link};
use crate::domain::comment::Point;
use crate::domain::redact::redact;
use crate::domain::words::{count, grouped, shorten};
use crate::domain::{Change, Correction, EditType, Evidence, Example, Party, Verdict};
use crate::report::word_diff::{self, MarkedLine};
use crate::report::{Page, plain, wording};

const CORRECTIONS_SHOWN: usize = 2_000;
/// This many lines are shown of each side of a hunk.
const LINES_SHOWN: usize = 16;
const LINE_WIDTH: usize = 400;
const SUBJECT_WIDTH: usize = 100;

/// Lists every correction, grouped by the pull request or commit that made it.
pub fn section(report: &HtmlReport<'_>, corrections: &[&Correction], private: usize) -> Markup {
    let uncommitted = report.agenda.private.uncommitted;
    let most = report.cap(CORRECTIONS_SHOWN);
    let mut shown = corrections[..corrections.len().min(most)].to_vec();
    let newest: std::collections::BTreeMap<_, _> = shown.iter().rev().map(|edit| (edit.place(), edit.at)).collect();
    shown.sort_by_key(|edit| (std::cmp::Reverse(newest[&edit.place()]), edit.place()));
    html! {
        section #corrections tabindex="-1" {
            h2 { "Corrections" }
            p.quiet {
                @if shown.is_empty() { @if private + uncommitted == 0 { "None were found." } }
                @else if shown.len() < corrections.len() {
                    "The latest " (grouped(shown.len())) " of " (grouped(corrections.len())) "; " code { "--all" } " includes the rest."
                } @else { "Every correction, the latest first." }
                (left_out_as_private(private, "correction"))
                @if let Some(sentence) = wording::left_out_as_uncommitted(uncommitted) { " " (sentence) }
            }
            div.card.changes hidden[shown.is_empty()] {
                @for edits in shown.chunk_by(|a, b| a.place() == b.place()) {
                    details.change {
                        summary {
                            span.place { (edits[0].place()) }
                            span.subject { (Plain(&shorten(&redact(&edits[0].agent.subject), SUBJECT_WIDTH))) }
                            small { (count(edits.len(), "edit")) " · " (date(edits[0].at)) }
                        }
                        @for edit in edits { (correction(report, edit)) }
                    }
                }
            }
        }
    }
}

pub fn left_out(all: usize, most: usize) -> Markup {
    html! { @if all > most { p.quiet { "And " (grouped(all - most)) " more; " code { "--all" } " includes them." } } }
}

pub fn left_out_as_private(number: usize, noun: &str) -> Markup {
    html! { @if let Some(sentence) = wording::left_out_as_private(number, noun) { " " (sentence) } }
}

pub fn render(report: &HtmlReport<'_>, evidence: &Evidence) -> Markup {
    match evidence {
        Evidence::Correction(edit) => correction(report, edit),
        Evidence::Comment(point) => comment(report.links(), point),
        _ => {
            let mut page = Page::new(false);
            crate::report::evidence::render_piece(&mut page, evidence, &[], report.show_all);
            html! { div.evidence { pre { (redact(page.as_str().trim())) } } }
        }
    }
}

fn comment(links: Links<'_>, point: &Point) -> Markup {
    let comment = &point.comment;
    let anchor = comment.anchor.as_ref();
    html! {
        div.evidence data-path=[anchor.map(|anchor| Plain(&anchor.path))] {
            @if let Some(anchor) = anchor {
                header { (links.file(anchor.commit, &anchor.path, anchor.line)) }
                (hunk([&anchor.excerpt, "", "", ""], LINES_SHOWN))
            }
            blockquote { @for line in redact(&point.text).lines() { (Prose(line)) "\n" } }
            p.quiet {
                (link(Some(comment.url.clone()), html! { "Comment" })) " by " (Plain(&comment.author))
                @if let Some(number) = comment.pr { " on " (links.change(Change::Pr(number))) }
                ", " (date(comment.at))
                @if let Some(commit) = comment.answered_by { ", answered in " (links.commit(commit)) }
            }
        }
    }
}

fn correction(report: &HtmlReport<'_>, edit: &Correction) -> Markup {
    let links = report.links();
    let party = |verb: &str, party: &Party| {
        html! {
            span title=(Plain(&party.subject)) {
                (verb) " by " (Plain(&party.name))
                @if let Some(commit) = party.commit { " in " (links.commit(commit)) } @else { " before any commit" }
            }
        }
    };
    let (leading, trailing) = context(&edit.diff);
    html! {
        div.evidence data-path=(Plain(&edit.path)) {
            header {
                @if edit.path.is_empty() { (Plain(&shorten(&redact(&edit.human.subject), SUBJECT_WIDTH))) }
                @else { (links.file(edit.human.commit, &edit.path, (edit.line > 0).then_some(edit.line))) }
                @if let Some(number) = edit.pr { " " (links.change(Change::Pr(number))) }
                @if edit.rework { " " span.badge title=(Plain(&edit.reason)) { "rework" } }
                @else if edit.verdict != Verdict::Correction { " " span.badge title=(Plain(&edit.reason)) { (edit.verdict) } }
                @if edit.edit_type != EditType::Unclassified { " " span.badge { (edit.edit_type.as_str().replace('_', " ")) } }
            }
            @if edit.quotes_code() { (hunk([&leading, &edit.before, &edit.after, &trailing], report.cap(LINES_SHOWN))) }
            p.quiet { (party("Written", &edit.agent)) ", " (party("edited", &edit.human)) ", " (date(edit.at)) }
        }
    }
}

pub fn example(links: Links<'_>, example: &Example) -> Markup {
    let [before, after] = [&example.before, &example.after].map(|side| side.as_deref().unwrap_or_default());
    html! { div.example { span { (links.change(example.change)) } (hunk(["", before, after, ""], LINES_SHOWN)) } }
}

/// Returns the unchanged lines at the start and at the end of a patch with one hunk.
fn context(patch: &str) -> (String, String) {
    let body: Vec<&str> = patch.lines().skip_while(|line| !line.starts_with("@@ ")).skip(1).collect();
    let mut parts = body.split(|line| !line.starts_with(' '));
    let join =
        |lines: Option<&[&str]>| lines.unwrap_or_default().iter().map(|line| &line[1..]).collect::<Vec<_>>().join("\n");
    (join(parts.next()), join(parts.next_back()))
}

/// Renders a hunk. `parts` are the lines above it, those removed, those added, and those below it.
fn hunk(parts: [&str; 4], most: usize) -> Markup {
    // Secrets are removed first, since one that is cut short or split into marked words is no longer recognised.
    let parts =
        parts.map(|part| redact(part).lines().map(|line| shorten(line, LINE_WIDTH)).collect::<Vec<_>>().join("\n"));
    let [leading, before, after, trailing] = word_diff::without_shared_indent(parts.each_ref().map(String::as_str));
    let [removed, added] = word_diff::compare(&before, &after);
    let unchanged = |text: &str| html! { @for line in text.lines() { div { (plain(line)) "\n" } } };
    let words = |line: &MarkedLine| {
        html! { @for run in line { @if run.is_changed { mark { (plain(&run.text)) } } @else { (plain(&run.text)) } } "\n" }
    };
    let cut = |lines: &[MarkedLine]| html! { @if lines.len() > most { div.cut { (count(lines.len() - most, "more line")) } } };
    html! {
        div.diff { div.lines {
            (unchanged(&leading))
            @for line in removed.iter().take(most) { del { (words(line)) } }
            (cut(&removed))
            @for line in added.iter().take(most) { ins { (words(line)) } }
            (cut(&added))
            (unchanged(&trailing))
        } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_comes_from_both_ends() {
        assert_eq!(context("--- a/x\n+++ b/x\n@@ -1,4 +1,4 @@\n a\n b\n-c\n+d\n e\n"), ("a\nb".into(), "e".into()));
        assert_eq!(context("--- a/x\n+++ b/x\n@@ -0,0 +1,1 @@\n+d\n"), Default::default());
        assert_eq!(context(""), Default::default());
    }
}
