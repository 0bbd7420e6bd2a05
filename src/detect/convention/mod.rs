//! `convention`: someone asked for a lasting rule. One note or one trusted comment is enough.

mod candidate;
mod classify;
mod points;
mod repeats;
mod vocabulary;

use std::collections::{BTreeMap, BTreeSet};

pub use self::classify::is_chatter;
pub use self::points::points;
pub use self::vocabulary::terms;
use crate::domain::comment::Point;
use crate::domain::words::{is_word, list_some, shorten, tokens};
use crate::domain::{Class, Finding, FindingId, Note, Severity, Subject};

/// The same words are the same lesson, however they are cased and punctuated.
pub fn convention_id(text: &str) -> FindingId {
    let text = text.to_lowercase();
    let words: Vec<&str> = tokens(&text).filter(|token| is_word(token)).collect();
    FindingId::of(&["convention", &words.join(" ")])
}

pub fn conventions(notes: &[Note], points: &[Point]) -> Vec<Finding> {
    let mut findings = noted(notes);
    let mut places: BTreeMap<FindingId, usize> = findings.iter().map(|finding| finding.id).zip(0..).collect();
    for finding in repeats::groups(points).iter().map(|group| candidate::finding(group)) {
        match places.get(&finding.id) {
            Some(&place) => {
                let same = &mut findings[place];
                same.occasions += finding.occasions;
                same.severity = Severity::of_occasions(same.occasions);
                same.evidence.extend(finding.evidence);
            }
            None => {
                places.insert(finding.id, findings.len());
                findings.push(finding);
            }
        }
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.occasions));
    findings
}

fn noted(notes: &[Note]) -> Vec<Finding> {
    let mut lessons: BTreeMap<FindingId, Vec<&Note>> = BTreeMap::new();
    notes.iter().for_each(|note| lessons.entry(convention_id(&note.text)).or_default().push(note));
    let mut lessons: Vec<(FindingId, Vec<&Note>)> = lessons.into_iter().collect();
    lessons.iter_mut().for_each(|(_, notes)| notes.sort_by_key(|note| std::cmp::Reverse(note.at)));
    lessons.sort_by_key(|(_, notes)| std::cmp::Reverse((notes.len(), notes[0].at)));
    let finding = |(id, notes): (FindingId, Vec<&Note>)| Finding {
        id,
        class: Class::Convention,
        severity: Severity::of_occasions(notes.len()),
        title: shorten(notes[0].text.lines().next().unwrap_or_default(), 90),
        path: None,
        section: None,
        line: None,
        occasions: notes.len(),
        evidence: notes.iter().map(|note| note.id).collect(),
        support: format!("noted by {}", list_some(BTreeSet::from_iter(notes.iter().map(|note| &note.author)), 3)),
        detail: notes[0].text.clone(),
        example: None,
        against: None,
        subject: Subject::Convention { text: notes[0].text.clone() },
    };
    lessons.into_iter().map(finding).collect()
}
