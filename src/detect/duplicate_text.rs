//! `duplicate-text`: instructions that load together say the same thing, word for word.

use std::collections::BTreeMap;

use crate::domain::defect::{Bucket, Cause, Defect, Spot};
use crate::domain::words::{count, one_line, shorten};
use crate::domain::{Class, Finding, Severity, paths};
use crate::rules::repeats::{Repeat, normalised};

/// Each of `allowed` is a phrase that may be repeated, or a glob of files that may repeat others.
pub fn detect(repeats: &[Repeat<'_>], allowed: &[String]) -> Vec<Finding> {
    let phrases: Vec<String> = allowed.iter().map(|one| normalised(one)).filter(|one| !one.is_empty()).collect();
    let globs: Vec<_> =
        allowed.iter().filter_map(|one| paths::glob(&paths::anchored_glob(one), |glob| glob).ok()).collect();
    let mut same: BTreeMap<(&str, Option<&str>, String), Vec<&Repeat<'_>>> = BTreeMap::new();
    for repeat @ Repeat { file, bytes, .. } in repeats {
        let words = normalised(&file.text.as_str()[bytes.clone()]);
        if !phrases.iter().any(|phrase| words.contains(phrase)) && !globs.iter().any(|glob| glob.is_match(&file.path)) {
            let section = file.sections.anchor_at(file.text.line_at(bytes.start));
            same.entry((&file.path, section, words)).or_default().push(repeat);
        }
    }
    let mut findings: Vec<Finding> =
        same.iter().map(|((_, section, words), copies)| finding(*section, words, copies)).collect();
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    findings
}

fn finding(section: Option<&str>, about: &str, copies: &[&Repeat<'_>]) -> Finding {
    let &Repeat { file, ref bytes, original, original_start, words, bucket } = copies[0];
    let spot = |copy: &&Repeat<'_>| Spot { line: file.text.line_at(copy.bytes.start) + 1, bytes: copy.bytes.clone() };
    let text = one_line(&file.text.as_str()[bytes.clone()]);
    let (path, line) = (original.path.clone(), original.text.line_at(original_start) + 1);
    let (severity, manual) = match bucket {
        Bucket::Long => (Severity::High, Some("which copy of a long passage to keep is for a person")),
        Bucket::Quoted => (Severity::Low, Some("a quotation or an example may be repeated on purpose")),
        Bucket::Short if copies.iter().any(|copy| copy.is_framed_apart()) => {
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
