//! A comparison with an earlier agenda, as text and as Markdown.

use super::agenda::{ITEMS_PER_CLASS, short};
use super::markdown::escape;
use super::{Page, Tone};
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

fn describe(item: &Listed) -> String {
    item.path.as_ref().map_or_else(|| item.title.clone(), |path| format!("{} ({path})", item.title))
}

pub fn render(page: &mut Page, comparison: &Comparison, show_all: bool) {
    page.heading(format!("Since the baseline: {}", summary(comparison)));
    for (label, tone, items) in changes(comparison) {
        let shown = if show_all { items.len() } else { items.len().min(ITEMS_PER_CLASS) };
        for item in &items[..shown] {
            page.text("  ").put(Tone::Id, short(item.id)).put(tone, format!("  {label:<8}  ")).line(describe(item));
        }
        if shown < items.len() {
            page.put(Tone::Dim, format!("  … and {} more {label} (--all shows them)", items.len() - shown)).end();
        }
    }
}

pub fn render_markdown(page: &mut Page, comparison: &Comparison) {
    for paragraph in ["## Since the baseline".into(), format!("{}.", summary(comparison))] {
        page.gap();
        page.line(paragraph);
    }
    for (label, _, items) in changes(comparison).into_iter().filter(|(_, _, items)| !items.is_empty()) {
        page.gap();
        items.iter().for_each(|item| page.line(format!("- `{}` {label}: {}", item.id, escape(&describe(item)))));
    }
}
