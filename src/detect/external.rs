//! `external`: a result in a linter's SARIF report.

use std::collections::BTreeMap;

use crate::domain::defect::{Cause, Defect, Edit, Spot};
use crate::domain::words::shorten;
use crate::domain::{Class, Finding, Text};
use crate::instructions::sections::Sections;
use crate::intake::sarif::Lint;

/// What one tool said of one file.
pub struct Linted<'a> {
    pub tool: &'a str,
    /// This is empty for results that name no file.
    pub path: String,
    pub text: Text,
    pub sections: Sections,
    pub lints: Vec<&'a Lint>,
    pub is_stale: bool,
    pub can_be_rerun: bool,
}

pub fn detect(file: &Linted<'_>) -> Vec<Finding> {
    // Results of one rule on the same text in one section are one finding.
    let mut groups: BTreeMap<_, Vec<(&Lint, Option<Spot>)>> = BTreeMap::new();
    for &lint in &file.lints {
        let spot = lint.region.bytes(&file.text).map(|bytes| Spot::at(&file.text, bytes));
        let section = spot.as_ref().and_then(|spot| file.sections.anchor_at(spot.line - 1));
        let here = spot.as_ref().map(|spot| matched(&file.text, spot));
        let snippet = lint.region.snippet();
        // In a stale report the text may have moved on, and then only the report's own copy tells what it was.
        let quoted = here
            .filter(|here| !file.is_stale || snippet.is_none_or(|snippet| snippet.contains(here.trim())))
            .or(snippet);
        let text = shorten(quoted.unwrap_or_default().trim(), 200);
        groups
            .entry((section, &lint.rule, if text.is_empty() { lint.message.clone() } else { text }))
            .or_default()
            .push((lint, spot));
    }
    let mut findings: Vec<Finding> =
        groups.iter().map(|((section, _, text), lints)| finding(file, *section, text, lints)).collect();
    findings.sort_by_key(|finding| finding.line);
    findings
}

/// Returns the first line of what a result points at, or the whole line of the file if that has no word in it.
fn matched<'t>(text: &'t Text, spot: &Spot) -> &'t str {
    let first = text.as_str()[spot.bytes.clone()].lines().next().unwrap_or_default();
    if first.contains(char::is_alphanumeric) { first } else { text.line(spot.line - 1) }
}

/// Returns the linter's own fixes, if every result has one that still fits the file.
fn edits(file: &Linted<'_>, lints: &[(&Lint, Option<Spot>)]) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for (lint, _) in lints {
        if file.is_stale || lint.fix.is_empty() {
            return None;
        }
        for (region, text) in &lint.fix {
            edits.push(Edit { bytes: region.bytes(&file.text)?, text: text.clone() });
        }
    }
    Some(edits)
}

fn finding(file: &Linted<'_>, section: Option<&str>, text: &str, lints: &[(&Lint, Option<Spot>)]) -> Finding {
    let Lint { rule, message, .. } = lints[0].0;
    let mut spots: Vec<Spot> = lints.iter().filter_map(|(_, spot)| spot.clone()).collect();
    spots.sort_by_key(|spot| (spot.bytes.start, spot.bytes.end));
    spots.dedup();
    let manual = if !file.can_be_rerun {
        Some("its linter cannot be run again to check a repair (set improve.linter)")
    } else if spots.is_empty() {
        Some("the result names no place in a file")
    } else {
        None
    };
    let cause = Cause::Lint { tool: file.tool.into(), rule: rule.clone(), message: message.clone() };
    let defect = Defect {
        fix: edits(file, lints).unwrap_or_default(),
        manual: manual.map(str::to_owned),
        stale: file.is_stale,
        ..Defect::new(text, spots, cause, file.tool)
    };
    Finding {
        severity: lints.iter().map(|(lint, _)| lint.severity).min().unwrap_or(lints[0].0.severity),
        title: format!("{} {rule}", file.tool).trim_end().into(),
        detail: if text == message || file.is_stale { message.clone() } else { format!("{message}\n{text}") },
        ..Finding::of_defect(Class::External, &file.path, section, &[file.tool, rule, text], defect)
    }
}
