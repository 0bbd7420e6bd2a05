//! What the fixes say to do about a construct that is not in the catalogue: write something else, or leave it out.
//!
//! That a call is often removed tells nobody what to do. There is a lesson only if most fixes agree on what to do.

use std::collections::BTreeSet;

use super::occasions::{HIT_WEIGHT, WeightedRemoval, independent_hits};
use super::spelling;
use crate::detect::{MIN_OCCASIONS, commonest};
use crate::domain::words::{is_word, mentions, tokens};
use crate::domain::{Construct, ConstructKind, Removal};

/// The share of the occasions, in percent, that must agree on a lesson.
const MIN_AGREEMENT: usize = 60;
const MAX_PHRASE_WORDS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lesson {
    /// Write this construct instead.
    Replace(Construct),
    LeaveOut,
}

impl Lesson {
    /// The lesson that most of the occasions agree on, with the removals that show it. `removals` are sorted by episode.
    pub fn agreed<'a>(
        construct: &Construct,
        removals: &[WeightedRemoval<'a>],
    ) -> Option<(Self, Vec<WeightedRemoval<'a>>)> {
        let hits = independent_hits(removals);
        let mut votes = BTreeSet::new();
        for weighted in removals {
            if weighted.weight >= HIT_WEIGHT && hits.binary_search(&weighted.episode).is_ok() {
                let lessons = Self::shown_by(construct, weighted.removal);
                votes.extend(lessons.into_iter().map(|lesson| (weighted.episode, lesson)));
            }
        }
        let (lesson, agreeing) = commonest(votes.into_iter().map(|(_, lesson)| lesson))?;
        if agreeing < MIN_OCCASIONS.min(hits.len()) || agreeing * 100 < hits.len() * MIN_AGREEMENT {
            return None;
        }
        let mut showing = removals.to_vec();
        showing.retain(|weighted| Self::shown_by(construct, weighted.removal).contains(&lesson));
        Some((lesson, showing))
    }

    /// What one removal could be taken to teach. A line that starts to call two things could teach either.
    pub fn shown_by(construct: &Construct, removal: &Removal) -> Vec<Self> {
        if construct.kind == ConstructKind::Phrase {
            return Vec::from_iter(Self::about_phrase(construct, removal));
        }
        let mut lessons = Vec::new();
        if let Some(became) = &removal.became {
            // A type that only gained an argument, for one, parses as something else and is still there.
            if construct.kind == ConstructKind::Type && mentions(became, &construct.name) {
                return lessons;
            }
            for new in &removal.introduced {
                if can_stand_in(construct, new) && spelling::in_line(new, became).is_some() {
                    lessons.push(Self::Replace(new.clone()));
                }
            }
        }
        if lessons.is_empty() && is_simply_deleted(construct, removal) {
            lessons.push(Self::LeaveOut);
        }
        lessons
    }

    /// A phrase teaches only where it is all that left its sentence.
    fn about_phrase(phrase: &Construct, removal: &Removal) -> Option<Self> {
        let old = removal.text.to_lowercase();
        let new = removal.became.as_ref()?.to_lowercase();
        if words_only_in(&old, &new) != words_only_in(&phrase.name, "") {
            return None;
        }
        let added = words_only_in(&new, &old);
        if added.is_empty() {
            return Some(Self::LeaveOut);
        }
        let replacement = Construct::new(phrase.language, phrase.kind, &added.join(" "));
        (added.len() <= MAX_PHRASE_WORDS && mentions(&new, &replacement.name)).then_some(Self::Replace(replacement))
    }
}

/// Whether one construct is the sort of thing that could be written in another's place.
fn can_stand_in(old: &Construct, new: &Construct) -> bool {
    if old.kind != new.kind {
        return false;
    }
    match old.kind {
        ConstructKind::Call => old.name.starts_with('<') == new.name.starts_with('<'),
        ConstructKind::CallWith => old.name.split('(').next() == new.name.split('(').next(),
        ConstructKind::Argument => match (old.name.split_once('='), new.name.split_once('=')) {
            (Some((old_key, old_value)), Some((new_key, new_value))) => old_key == new_key || old_value == new_value,
            _ => false,
        },
        ConstructKind::Type | ConstructKind::Import | ConstructKind::Decorator => true,
        ConstructKind::Catalogue | ConstructKind::Phrase => false,
    }
}

/// Whether a fix took the construct away, and left all that was around it.
fn is_simply_deleted(construct: &Construct, removal: &Removal) -> bool {
    // A type goes with whatever it was the type of.
    if construct.kind == ConstructKind::Type {
        return false;
    }
    let Some(written) = spelling::in_line(construct, &removal.text) else { return false };
    match &removal.became {
        Some(became) => {
            let deleted = words_only_in(&removal.text, became);
            words_only_in(became, &removal.text).is_empty() && deleted.iter().all(|word| mentions(written, word))
        }
        None if construct.kind == ConstructKind::Import => true,
        // The whole line went, so the construct must be what the line was for.
        None => {
            removal.alone
                && removal.text.trim_start_matches("await ").trim_start_matches(['@', '#', '[']).starts_with(written)
        }
    }
}

/// The words of one line that another lacks, in order. A word that it has less often counts too.
fn words_only_in<'a>(line: &'a str, other: &str) -> Vec<&'a str> {
    let mut words: Vec<&str> = tokens(line).filter(|token| is_word(token)).collect();
    for word in tokens(other) {
        if let Some(position) = words.iter().position(|&own| own == word) {
            words.remove(position);
        }
    }
    words
}
