//! The finding for a group of points. Without a model, the rule is the reviewer's own words and nothing more.

use std::collections::BTreeSet;

use super::id::convention_id;
use super::prose::prose;
use super::{repeats, vocabulary};
use crate::domain::comment::{Candidate, Classification, Point};
use crate::domain::words::{count, list_some, mentions, shorten};
use crate::domain::{Class, Finding, Language, Severity, Subject, paths};
use crate::rules::file::block::MAX_SENTENCE_CHARS;

pub(super) const TITLE_CHARS: usize = 90;
const SAMPLE_FILES: usize = 5;
const LANGUAGE_NAMES: [(&str, &str); 7] = [
    ("Rust", "rs"),
    ("Python", "py"),
    ("Ruby", "rb"),
    ("Java", "java"),
    ("C#", "cs"),
    ("Golang", "go"),
    ("Kotlin", "kt"),
];

/// Makes the finding for a group, which must not be empty and must have its oldest point first. That point gives the
/// finding its id, so that later points do not change it.
pub fn finding(group: &[&Point]) -> Finding {
    let clearest = group.iter().find(|point| point.classification != Classification::OneOff).unwrap_or(&group[0]);
    let candidate = candidate(clearest, group);
    let occasions = repeats::occasions(group);
    let authors: BTreeSet<&str> = group.iter().map(|point| point.comment.author.as_str()).collect();
    let pulls: BTreeSet<_> = group.iter().filter_map(|point| point.comment.pr).collect();
    let place = match pulls.len() {
        0 => String::new(),
        1 | 2 => format!(" in {}", list_some(pulls, 2)),
        many => format!(" in {}", count(many, "pull request")),
    };
    Finding {
        id: convention_id(&prose(&group[0].text)),
        class: Class::Convention,
        severity: Severity::of_occasions(occasions),
        title: shorten(&candidate.rule, TITLE_CHARS),
        path: candidate.sample_files.first().cloned(),
        section: None,
        line: None,
        occasions,
        evidence: group.iter().map(|point| point.id).collect(),
        support: format!("asked by {}{place}", list_some(authors, 2)),
        detail: candidate.rule.clone(),
        example: None,
        against: None,
        subject: Subject::Candidate(candidate),
    }
}

fn candidate(clearest: &Point, group: &[&Point]) -> Candidate {
    let rule = shorten(&prose(&clearest.text), MAX_SENTENCE_CHARS);
    let classification = match clearest.classification {
        Classification::OneOff => Classification::RepoConvention,
        stated => stated,
    };
    let sample_files: Vec<String> = distinct(group.iter().flat_map(|point| point.files())).take(SAMPLE_FILES).collect();
    let is_vocabulary = classification == Classification::Vocabulary;
    let vocabulary = if is_vocabulary { vocabulary::terms(&clearest.text) } else { Default::default() };
    let applies_to =
        if classification == Classification::RepoConvention { scope(&sample_files, &rule) } else { Vec::new() };
    let verification_predicate = match classification {
        _ if !vocabulary.is_empty() => {
            let words = vocabulary.keys().map(|word| format!("\"{word}\""));
            format!("No added line, commit message, or pull request title or body holds {}.", list_some(words, 10))
        }
        Classification::SkillRule => {
            format!("Read the pull request's commits and description, and confirm that this needs no saying: {rule}")
        }
        _ => {
            let files = if applies_to.is_empty() { String::new() } else { format!(" ({})", applies_to.join(", ")) };
            format!("Read each added or changed file{files}, and confirm that this could not be said of it: {rule}")
        }
    };
    let source_ref = distinct(group.iter().map(|point| point.comment.source_ref())).collect();
    Candidate { classification, rule, source_ref, verification_predicate, applies_to, sample_files, vocabulary }
}

/// Returns globs for the kinds of file that a rule was asked for on, and for the languages that it names.
fn scope(files: &[String], rule: &str) -> Vec<String> {
    let seen = files.iter().filter(|file| Language::of(file) != Language::Other).map(|file| paths::extension(file));
    let named = LANGUAGE_NAMES.iter().filter(|(name, _)| mentions(rule, name)).map(|(_, extension)| *extension);
    distinct(seen.chain(named).map(|extension| format!("*.{extension}"))).collect()
}

fn distinct(items: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    items.filter(move |item| seen.insert(item.clone()))
}
