//! What the constructs that an edit took out say about its type.

use std::sync::LazyLock;

use regex::Regex;

use super::Document;
use super::catalogue::{self, CatalogueEntry};
use crate::domain::{EditType, Language, Text};

/// The type that the catalogue gives to a construct of which `after` has fewer than `before`. Both are a few lines from
/// the file at `path`. `None` if there is no such construct, or if several disagree.
pub fn type_of_removal(path: &str, before: &str, after: &str) -> Option<EditType> {
    static TYPED: LazyLock<Vec<(&CatalogueEntry, Regex)>> = LazyLock::new(|| {
        let typed = catalogue::entries().iter().filter(|entry| entry.edit_type.is_some());
        let hint = |entry: &CatalogueEntry| Regex::new(entry.hint.as_deref().unwrap_or_default());
        typed.map(|entry| (entry, hint(entry).expect("a test compiles the hints"))).collect()
    });
    if !Language::of(path).is_code() {
        return None;
    }
    // The hints spare nearly all parsing. They also keep a construct from seeming gone because an excerpt parses badly.
    let mut candidates = Vec::new();
    for (entry, hint) in TYPED.iter() {
        if hint.find_iter(after).count() < hint.find_iter(before).count() {
            candidates.push(*entry);
        }
    }
    if candidates.is_empty() {
        return None;
    }
    let old_ids = catalogue_ids(path, before)?;
    candidates.retain(|entry| old_ids.contains(&entry.id.as_str()));
    let edit_type = candidates.first()?.edit_type;
    let new_ids = catalogue_ids(path, after)?;
    let count = |ids: &[&str], entry: &CatalogueEntry| ids.iter().filter(|id| **id == entry.id).count();
    let is_gone = candidates.iter().any(|entry| count(&new_ids, entry) < count(&old_ids, entry));
    if is_gone && candidates.iter().all(|entry| entry.edit_type == edit_type) { edit_type } else { None }
}

/// The id of each catalogue construct in an excerpt, once for each line that has it.
fn catalogue_ids(path: &str, excerpt: &str) -> Option<Vec<&'static str>> {
    let text = Text::decode(excerpt.into()).ok()?;
    let all_lines = 0..text.line_count();
    let occurrences = Document::parse(path, text).constructs(std::slice::from_ref(&all_lines));
    Some(occurrences.iter().filter_map(|found| Some(catalogue::entry(&found.construct)?.id.as_str())).collect())
}
