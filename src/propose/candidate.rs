//! The check for words that reviewers asked not to see.

use std::collections::BTreeMap;

use crate::rules::{Check, List, Words};

/// Takes each word with its replacement, if it has one. The check is a mapping if any word has, and otherwise a list.
pub fn vocabulary_check(vocabulary: &BTreeMap<String, Option<String>>) -> Option<Check> {
    if vocabulary.is_empty() {
        return None;
    }
    let words = if vocabulary.values().any(Option::is_some) {
        let mapping = vocabulary.iter().map(|(word, instead)| (word.clone(), instead.clone().unwrap_or_default()));
        Words::Mapped(mapping.collect())
    } else {
        Words::Banned(List::of(vocabulary.keys()))
    };
    Some(Check { words: Some(words), ..Check::default() })
}
