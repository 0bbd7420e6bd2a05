//! The agenda as Markdown, fit for an issue or a job summary.

use super::agenda::{FINDINGS_PER_CLASS, sections};
use super::finding::whereabouts;
use super::{Page, wording};
use crate::agenda::{Agenda, TriagedFinding};
use crate::domain::redact::redact;
use crate::domain::words::count;
use crate::domain::{SourceState, Subject};

pub fn render(page: &mut Page, agenda: &Agenda<'_>, show_all: bool) {
    page.line("# Agenda");
    paragraph(page, &escape(&wording::headline(agenda.summary)));
    if let Some(fall) = &agenda.summary.marked_share_fall {
        paragraph(page, &fall.warning());
    }
    for mark in &agenda.summary.unlisted_marks {
        paragraph(page, &escape(&format!("{} `{}`", mark.advice(), mark.command)));
    }
    for source in agenda.sources.iter().filter(|source| source.state == SourceState::Stale) {
        paragraph(page, &format!("**Stale:** {}", escape(&source.note)));
    }
    let private = &agenda.private;
    for (number, noun) in
        [(private.findings, "finding"), (private.near_misses, "candidate"), (private.corrections, "correction")]
    {
        if let Some(sentence) = wording::left_out_as_private(number, noun) {
            paragraph(page, &sentence);
        }
    }
    if let Some(sentence) = wording::left_out_as_uncommitted(private.uncommitted) {
        paragraph(page, &sentence);
    }
    for (title, findings) in sections(agenda) {
        heading(page, title);
        let shown = if show_all { findings.len() } else { findings.len().min(FINDINGS_PER_CLASS) };
        for triaged in &findings[..shown] {
            render_finding(page, triaged);
        }
        if shown < findings.len() {
            paragraph(page, &format!("… and {} more (`--all` shows them).", findings.len() - shown));
        }
    }
    if !agenda.has_findings() {
        render_without_findings(page, agenda);
    }
    if let Some(rejected) = &agenda.rejected
        && !rejected.is_empty()
    {
        heading(page, "Near misses");
        for miss in rejected {
            page.line(format!("- `{}` {}: {}", miss.id, escape(&miss.title), escape(&miss.reason)));
        }
    }
    heading(page, "Sources");
    for source in agenda.sources {
        page.line(format!("- {}: {}", wording::source_label(source), escape(&source.note)));
    }
}

fn render_without_findings(page: &mut Page, agenda: &Agenda<'_>) {
    paragraph(page, &wording::no_findings(agenda));
    if agenda.filtered_out > 0 {
        return;
    }
    if !agenda.latest_corrections.is_empty() {
        heading(page, "Latest corrections");
        for edit in &agenda.latest_corrections {
            page.line(format!("- `{}` {}, {}: {}", edit.id, edit.at.date(), edit.place(), escape(&edit.path)));
        }
        heading(page, "Most corrected");
        for path in &agenda.most_corrected {
            page.line(format!("- {}: {}", escape(path.path), count(path.changes, "change")));
        }
    }
    heading(page, "To get more evidence");
    for way in wording::ways_to_more_evidence(agenda.summary, agenda.is_just_fetched) {
        page.line(format!("- {}", escape(&way)));
    }
}

fn heading(page: &mut Page, text: &str) {
    paragraph(page, &format!("## {text}"));
    page.gap();
}

fn paragraph(page: &mut Page, text: &str) {
    page.gap();
    page.line(text);
}

fn render_finding(page: &mut Page, triaged: &TriagedFinding) {
    let finding = &triaged.finding;
    paragraph(page, &format!("### {}", escape(&finding.title)));
    paragraph(
        page,
        &format!("`{}` · {} · {} · {}", finding.id, finding.severity, triaged.status, escape(&whereabouts(finding))),
    );
    if let Some(sentences) = wording::fixes_and_age(triaged) {
        paragraph(page, &sentences);
    }
    // The text is redacted before it is split, since a secret key can span lines.
    for line in redact(&finding.detail).lines() {
        paragraph(page, &escape(line));
    }
    if let Subject::Helpers { helpers } = &finding.subject {
        page.gap();
        for helper in helpers {
            page.line(format!(
                "- {} ({}): {}:{}",
                escape(&helper.name),
                helper.occasions,
                escape(&helper.path),
                helper.line
            ));
        }
    }
    if let Subject::FailingCheck(failing) = &finding.subject {
        paragraph(page, &format!("From {}: {}", failing.example_change, escape(&failing.example_subject)));
    }
    if let Some(example) = &finding.example {
        paragraph(page, &format!("From {}:", example.change));
        // Each line starts with its sign, so none can close the fence.
        paragraph(page, "```diff");
        if let Some(line) = &example.before {
            page.line(format!("- {}", redact(line)));
        }
        if let Some(line) = &example.after {
            page.line(format!("+ {}", redact(line)));
        }
        page.line("```");
    }
    if let Some(against) = &finding.against {
        paragraph(page, &format!("Against: {}.", escape(&against.summary)));
    }
    if let Some(remedy) = &triaged.remedy {
        paragraph(page, &escape(&wording::remedy(remedy)));
    }
}

/// Takes secrets out, and makes text literal, except for code spans, whose content is literal already.
pub(super) fn escape(text: &str) -> String {
    let text = redact(text);
    let has_plain_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let mut in_span = false;
    let mut escaped = String::new();
    for c in text.chars() {
        if c == '`' && has_plain_spans {
            in_span = !in_span;
        } else if !in_span && "\\`*_[]<>&~|".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text() {
        assert_eq!(super::escape("Uses `<Box>` [x](y) <b>"), r"Uses `<Box>` \[x\](y) \<b\>");
        assert_eq!(super::escape("`a`` <b>"), r"\`a\`\` \<b\>");
    }
}
