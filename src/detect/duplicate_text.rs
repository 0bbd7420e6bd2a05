//! `duplicate-text`: instructions that load together say the same thing, word for word.

use std::collections::BTreeMap;

use crate::domain::defect::{Bucket, Cause, Defect, Spot};
use crate::domain::words::{count, one_line, shorten};
use crate::domain::{Class, Finding, Severity, paths};
use crate::instructions::duplicates::{Repeat, normalised};

/// Each of `allowed` is a phrase that may be repeated, or a glob of files that may repeat others.
pub fn detect(repeats: &[Repeat<'_>], allowed: &[String]) -> Vec<Finding> {
    let phrases: Vec<String> =
        allowed.iter().map(|phrase| normalised(phrase)).filter(|phrase| !phrase.is_empty()).collect();
    // An entry that is no valid glob still counts as a phrase.
    let globs: Vec<_> =
        allowed.iter().filter_map(|entry| paths::glob(&paths::anchored_glob(entry), |glob| glob).ok()).collect();
    let mut groups: BTreeMap<(&str, Option<&str>, String), Vec<&Repeat<'_>>> = BTreeMap::new();
    for repeat @ Repeat { file, bytes, .. } in repeats {
        let words = normalised(&file.text.as_str()[bytes.clone()]);
        if phrases.iter().any(|phrase| words.contains(phrase)) || globs.iter().any(|glob| glob.is_match(&file.path)) {
            log::debug!("{}: improve.allowDuplicate allows the repeat of \"{}\"", file.path, shorten(&words, 60));
            continue;
        }
        let section = file.sections.anchor_at(file.text.line_at(bytes.start));
        groups.entry((&file.path, section, words)).or_default().push(repeat);
    }
    let mut findings: Vec<Finding> =
        groups.iter().map(|((_, section, words), copies)| finding(*section, words, copies)).collect();
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    findings
}

fn finding(section: Option<&str>, about: &str, copies: &[&Repeat<'_>]) -> Finding {
    let &Repeat { file, ref bytes, original, original_start, words, bucket } = copies[0];
    let spot = |copy: &&Repeat<'_>| Spot::at(&file.text, copy.bytes.clone());
    let text = one_line(&file.text.as_str()[bytes.clone()]);
    let path = original.path.clone();
    let line = original.text.line_at(original_start) + 1;
    let (severity, manual) = match bucket {
        Bucket::Long => (Severity::High, Some("which copy of a long passage to keep is for a person")),
        Bucket::Quoted => (Severity::Low, Some("a quotation or an example may be repeated on purpose")),
        Bucket::Short if copies.iter().any(|copy| copy.stands_under_other_conditions()) => {
            (Severity::Low, Some("the two stand under different conditions, and may both be needed"))
        }
        Bucket::Short if original.loading.readers.include(file.loading.readers) => (Severity::Medium, None),
        Bucket::Short => (Severity::Medium, Some("some agents load only this copy")),
    };
    let place = if path == file.path { format!("line {line}") } else { format!("{path}:{line}") };
    let cause = Cause::Repeated { path, line, words, bucket };
    let defect = Defect {
        manual: manual.map(str::to_owned),
        ..Defect::new(shorten(&text, 1000), copies.iter().map(spot).collect(), cause, Class::DuplicateText.as_str())
    };
    Finding {
        severity,
        title: format!(
            "Repeats {} of {place}",
            count(words, if bucket == Bucket::Quoted { "quoted word" } else { "word" })
        ),
        detail: shorten(&text, 400),
        ..Finding::of_defect(Class::DuplicateText, &file.path, section, &[about], defect)
    }
}
