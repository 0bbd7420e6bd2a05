//! Review comments, and the rules that they ask for, as text.

use super::page::{Page, Tone};
use crate::domain::comment::{Candidate, Point};

pub fn render_candidate(page: &mut Page, candidate: &Candidate) {
    page.gap();
    let scope = if candidate.applies_to.is_empty() { "every file".into() } else { candidate.applies_to.join(", ") };
    let rows = [
        ("Kind", candidate.classification.to_string()),
        ("Verify", candidate.verification_predicate.clone()),
        ("Applies to", scope),
        ("Seen in", candidate.sample_files.join(", ")),
    ];
    for (label, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
        page.put(Tone::Dim, format!("{label:<12}")).line(value);
    }
}

pub fn render_point(page: &mut Page, point: &Point) {
    let comment = &point.comment;
    page.gap();
    page.put(Tone::Id, point.id).text(comment.pr.map(|pr| format!("  {pr}")).unwrap_or_default());
    if let Some(anchor) = &comment.anchor {
        let line = anchor.line.map(|line| format!(":{line}")).unwrap_or_default();
        page.text("  ").put(Tone::Heading, format!("{}{line}", anchor.path));
    }
    page.end();
    let number = point.number.map(|number| format!(", point {number}")).unwrap_or_default();
    let answer = comment.answered_by.map(|commit| format!(", answered in {}", commit.short())).unwrap_or_default();
    page.put(Tone::Dim, format!("  {}  comment by {}{number}{answer}", comment.at.date(), comment.author)).end();
    page.put(Tone::Dim, format!("  {}", comment.source_ref())).end();
    if let Some(anchor) = &comment.anchor {
        for line in anchor.excerpt.lines() {
            page.put(Tone::Dim, format!("  | {line}")).end();
        }
    }
    for line in point.text.lines() {
        page.line(format!("  {line}"));
    }
}
