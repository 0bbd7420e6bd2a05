//! A comparison with an earlier agenda, as text and as Markdown.

use super::agenda::FINDINGS_PER_CLASS;
use super::finding::short;
use super::markdown::escape;
use super::page::{Page, Tone};
use crate::agenda::baseline::{Comparison, Listed};

pub fn summary(comparison: &Comparison) -> String {
    let Comparison { resolved, persisting, new, unknown, .. } = comparison;
    let counts = format!("{} resolved, {} persisting, {} new", resolved.len(), persisting.len(), new.len());
    match unknown.len() {
        0 => counts,
        unknown => format!("{counts}, {unknown} not compared because a source was not read"),
    }
}

fn changes(comparison: &Comparison) -> [(&'static str, Tone, &[Listed]); 3] {
    let Comparison { resolved, new, unknown, .. } = comparison;
    [("resolved", Tone::Added, resolved), ("new", Tone::Removed, new), ("unknown", Tone::Warning, unknown)]
}

fn describe(finding: &Listed) -> String {
    match &finding.path {
        Some(path) => format!("{} ({path})", finding.title),
        None => finding.title.clone(),
    }
}

pub fn render(page: &mut Page, comparison: &Comparison, show_all: bool) {
    page.heading(format!("Since the baseline: {}", summary(comparison)));
    for (label, tone, findings) in changes(comparison) {
        let shown = if show_all { findings.len() } else { findings.len().min(FINDINGS_PER_CLASS) };
        for finding in &findings[..shown] {
            page.text("  ")
                .put(Tone::Id, short(finding.id))
                .put(tone, format!("  {label:<8}  "))
                .line(describe(finding));
        }
        if shown < findings.len() {
            page.put(Tone::Dim, format!("  … and {} more {label} (--all shows them)", findings.len() - shown)).end();
        }
    }
}

pub fn render_markdown(page: &mut Page, comparison: &Comparison) {
    for paragraph in ["## Since the baseline".into(), format!("{}.", summary(comparison))] {
        page.gap();
        page.line(paragraph);
    }
    for (label, _, findings) in changes(comparison).into_iter().filter(|(_, _, findings)| !findings.is_empty()) {
        page.gap();
        for finding in findings {
            page.line(format!("- `{}` {label}: {}", finding.id, escape(&describe(finding))));
        }
    }
}
