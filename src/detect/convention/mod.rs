//! `convention`: someone asked for a lasting rule. One note or one trusted comment is enough.

mod candidate;
mod classify;
mod id;
mod points;
mod prose;
mod repeats;
mod vocabulary;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use self::candidate::TITLE_CHARS;
pub use self::classify::is_chatter;
pub use self::id::convention_id;
pub use self::points::points;
pub use self::vocabulary::terms;
use crate::domain::comment::Point;
use crate::domain::words::{list_some, shorten};
use crate::domain::{Class, Finding, FindingId, Note, Severity, Subject};

/// Returns a finding for each rule that was asked for, with the best supported first. A note and a comment that have
/// the same words make one finding.
pub fn conventions(notes: &[Note], points: &[Point]) -> Vec<Finding> {
    let mut findings = findings_from_notes(notes);
    let mut index_by_id: BTreeMap<FindingId, usize> =
        findings.iter().enumerate().map(|(index, finding)| (finding.id, index)).collect();
    for group in repeats::groups(points) {
        let finding = candidate::finding(&group);
        match index_by_id.get(&finding.id) {
            Some(&index) => {
                let same = &mut findings[index];
                same.occasions += finding.occasions;
                same.severity = Severity::of_occasions(same.occasions);
                same.evidence.extend(finding.evidence);
            }
            None => {
                index_by_id.insert(finding.id, findings.len());
                findings.push(finding);
            }
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.occasions));
    findings
}

fn findings_from_notes(notes: &[Note]) -> Vec<Finding> {
    let mut notes_by_id: BTreeMap<FindingId, Vec<&Note>> = BTreeMap::new();
    for note in notes {
        notes_by_id.entry(convention_id(&note.text)).or_default().push(note);
    }
    let mut groups: Vec<(FindingId, Vec<&Note>)> = notes_by_id.into_iter().collect();
    for (_, notes) in &mut groups {
        notes.sort_by_key(|note| Reverse(note.at));
    }
    groups.sort_by_key(|(_, notes)| Reverse((notes.len(), notes[0].at)));
    groups.iter().map(|(id, notes)| finding_from_notes(*id, notes)).collect()
}

/// The notes have the same words, and the newest comes first.
fn finding_from_notes(id: FindingId, notes: &[&Note]) -> Finding {
    let text = &notes[0].text;
    let authors: BTreeSet<&String> = notes.iter().map(|note| &note.author).collect();
    Finding {
        id,
        class: Class::Convention,
        severity: Severity::of_occasions(notes.len()),
        title: shorten(text.lines().next().unwrap_or_default(), TITLE_CHARS),
        path: None,
        section: None,
        line: None,
        occasions: notes.len(),
        evidence: notes.iter().map(|note| note.id).collect(),
        support: format!("noted by {}", list_some(authors, 3)),
        detail: text.clone(),
        example: None,
        against: None,
        subject: Subject::Convention { text: text.clone() },
    }
}
