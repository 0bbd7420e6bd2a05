//! Merging the findings of several sources that see the same problem.

use std::collections::{BTreeMap, BTreeSet};

use crate::agenda::inputs::source::Absorbed;
use crate::domain::defect::{Cause, Defect};
use crate::domain::words::{is_word_char, mentions};
use crate::domain::{Class, Finding};

/// Folds each linter's result into the first finding on its line that says the same. Ids do not change.
pub fn merge(findings: &mut Vec<Finding>) -> Absorbed {
    findings.sort_by_key(|finding| finding.class);
    // The same result can come from a command and from a saved report.
    let mut ids = BTreeSet::new();
    findings.retain(|finding| finding.class != Class::External || ids.insert(finding.id));
    let mut kept: Vec<Finding> = Vec::new();
    let mut absorbed = Absorbed::new();
    let mut by_line: BTreeMap<(Option<String>, u32), Vec<usize>> = BTreeMap::new();
    for finding in findings.drain(..) {
        let spots = finding.defect().map_or(&[][..], |defect| &defect.spots);
        let places: Vec<_> = spots.iter().map(|spot| (finding.path.clone(), spot.line)).collect();
        let neighbours = places.first().and_then(|place| by_line.get(place));
        let same = neighbours.into_iter().flatten().copied().find(|&index| says_the_same(&kept[index], &finding));
        let Some(index) = same else {
            for place in places {
                by_line.entry(place).or_default().push(kept.len());
            }
            kept.push(finding);
            continue;
        };
        absorbed.entry(kept[index].id).or_default().push(finding.id);
        absorb(&mut kept[index], &finding);
    }
    *findings = kept;
    absorbed
}

/// Whether `second` is a linter's result for the problem that `first` already reports.
fn says_the_same(first: &Finding, second: &Finding) -> bool {
    let Some((ours, theirs)) = first.defect().zip(second.defect()) else { return false };
    let Cause::Lint { tool, rule, message } = &theirs.cause else { return false };
    let on_the_same_lines = theirs.spots.iter().all(|spot| ours.spots.iter().any(|own| own.line == spot.line));
    let said = format!("{rule} {message}").to_lowercase();
    let is_same_span = ours.spots.iter().any(|own| theirs.spots.iter().any(|spot| own.bytes == spot.bytes));
    let is_alike = match &ours.cause {
        Cause::Gone { .. } => {
            is_same_span
                || said.contains(&ours.text.to_lowercase())
                || names_any(&said, &["broken", "missing", "dead", "not found", "not exist"])
        }
        Cause::Repeated { .. } => ["duplicat", "repeat", "redundan"].iter().any(|stem| said.contains(stem)),
        Cause::Rule => is_same_span || words_of(ours).any(|word| mentions(&said, &word)),
        Cause::Lint { rule: own_rule, message: own_message, .. } => {
            own_message == message
                || (own_rule == rule && !rule.is_empty())
                || (is_same_span && words_of(ours).count() == 1)
        }
    };
    on_the_same_lines && is_alike && !theirs.stale && !(first.class == Class::External && ours.seen_by.contains(tool))
}

/// Whether a message has one of the phrases, and speaks of something that instructions can refer to.
fn names_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| mentions(text, phrase))
        && ["link", "path", "file", "import", "script"].iter().any(|noun| text.contains(noun))
}

fn words_of(defect: &Defect) -> impl Iterator<Item = String> {
    defect.text.split(|c| !is_word_char(c)).filter(|word| word.len() >= 4).map(str::to_lowercase)
}

fn absorb(item: &mut Finding, other: &Finding) {
    item.severity = item.severity.min(other.severity);
    let Some(Defect { cause: Cause::Lint { tool, message, .. }, fix, .. }) = other.defect() else { return };
    item.detail += &format!("\nAlso seen by {}: {message}", other.title);
    let Some(defect) = item.defect_mut() else { return };
    // Whether an instruction can be rewritten or deleted without judgement is not for a linter to say.
    let takes_a_fix = matches!(defect.cause, Cause::Rule | Cause::Lint { .. });
    if takes_a_fix && defect.fix.is_empty() && other.is_unattended() {
        defect.fix = fix.clone();
    }
    if !defect.seen_by.contains(tool) {
        defect.seen_by.push(tool.clone());
    }
}
