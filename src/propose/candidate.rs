//! The rule for what reviewers asked for in their own words.

use std::collections::BTreeMap;

use crate::domain::comment::Candidate;
use crate::rules::{Check, List, Words};

/// Its name, sentence, check and scope.
pub(super) fn parts(candidate: &Candidate) -> (String, String, Option<Check>, Option<Vec<String>>) {
    let check = vocabulary_check(&candidate.vocabulary);
    let name = match candidate.vocabulary.keys().next() {
        Some(word) => format!("vocabulary {word}"),
        None => candidate.rule.clone(),
    };
    (name, candidate.rule.clone(), check, Some(candidate.applies_to.clone()))
}

/// A mapping where any word has a replacement, and otherwise a list of banned words.
pub fn vocabulary_check(vocabulary: &BTreeMap<String, Option<String>>) -> Option<Check> {
    let mapping = vocabulary.iter().map(|(word, instead)| (word.clone(), instead.clone().unwrap_or_default()));
    let words = match vocabulary.values().any(Option::is_some) {
        true => Words::Mapped(mapping.collect()),
        false => Words::Banned(List::of(vocabulary.keys())),
    };
    (!vocabulary.is_empty()).then(|| Check { words: Some(words), ..Check::default() })
}
