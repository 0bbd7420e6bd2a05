//! Evidence as entries of a packet.

use std::collections::BTreeMap;

use super::excerpt::{self, LINE_CHARS};
use crate::domain::comment::Point;
use crate::domain::incident::Detector;
use crate::domain::redact::redact;
use crate::domain::words::{list_some, shorten};
use crate::domain::{Change, Correction, EditType, Evidence, Finding, Oid, Subject};
use crate::model::packet::{Packet, PacketEntry};

/// A hunk of at most this many lines in all says one thing clearly.
const SMALL_HUNK_LINES: usize = 10;
const COMMENT_CHARS: usize = 2_000;
/// A larger hunk is a rewrite, from which no one lesson can be read.
const MAX_HUNK_LINES: usize = 40;
/// A hunk of rework is shown only if it has at most this many lines in all.
const MAX_REWORK_LINES: usize = 4;
/// Rework takes at most this share of the room that it has to split with corrections.
const REWORK_PERCENT: usize = 40;
const HELPERS_NAMED: usize = 12;
const AGENT_SUBJECT_CHARS: usize = 90;
const FIX_SUBJECT_CHARS: usize = 60;

/// Makes the entry for any piece of evidence. It never holds what a user typed to an agent.
pub fn of(evidence: &Evidence) -> PacketEntry {
    match evidence {
        Evidence::Correction(correction) => with_change(correction),
        Evidence::Comment(point) => comment(point),
        Evidence::Note(note) => PacketEntry::new(note.id, "a maintainer's note", &shorten(&note.text, COMMENT_CHARS)),
        Evidence::Incident(incident) if incident.detector != Detector::UserCorrection => {
            PacketEntry::new(incident.id, "from a transcript", &incident.excerpt)
        }
        Evidence::Incident(_) | Evidence::Prompt(_) => {
            PacketEntry::new(evidence.id(), "the user asked for this in a session, in words that are not sent", "")
        }
    }
}

/// Makes an entry for a correction that is not listed under a header, so the entry names the change itself.
pub fn with_change(correction: &Correction) -> PacketEntry {
    if !correction.quotes_code() {
        return rework_commit(correction);
    }
    let entry = hunk(correction, 1);
    PacketEntry { heading: format!("{} {}", correction.change, entry.heading), ..entry }
}

pub fn finding_header(finding: &Finding) -> PacketEntry {
    PacketEntry::background(&finding.title, &summary(finding))
}

/// Sums up a finding: its support, its helpers, and the evidence against it.
pub fn summary(finding: &Finding) -> String {
    let mut lines = vec![finding.support.clone()];
    if let Subject::Helpers { helpers } = &finding.subject {
        lines.push(list_some(helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.path)), HELPERS_NAMED));
    }
    if let Some(against) = &finding.against {
        lines.push(format!("Against: {}", against.summary));
    }
    lines.join("\n")
}

fn comment(point: &Point) -> PacketEntry {
    let comment = &point.comment;
    let mut heading =
        format!("{} on {}", comment.author, comment.pr.map_or("a pull request".into(), |pr| pr.to_string()));
    if let Some(number) = point.number {
        heading += &format!(", point {number}");
    }
    if let Some(file) = point.files().first() {
        heading += &format!(", about {file}");
    }
    let mut lines = Vec::new();
    if let Some(anchor) = &comment.anchor {
        lines.extend(excerpt::quoted(&anchor.excerpt));
    }
    lines.push(shorten(&point.text, COMMENT_CHARS));
    PacketEntry::new(point.id, &heading, &lines.join("\n"))
}

fn hunk(correction: &Correction, repeats: usize) -> PacketEntry {
    let mut heading = correction.path.clone();
    if repeats > 1 {
        heading += &format!(" ({repeats} times)");
    }
    if correction.edit_type == EditType::Unclassified {
        heading += " (untyped)";
    }
    PacketEntry::new(correction.id, &heading, &excerpt::edit(&correction.before, &correction.after).join("\n"))
}

/// Fills the rest of the packet with fixes, in one section for corrections and one for rework.
pub fn add_fixes(packet: &mut Packet, corrections_title: &str, rework_title: &str, fixes: &[&Correction]) {
    let (rework, corrections): (Vec<&Correction>, Vec<&Correction>) = fixes.iter().partition(|fix| fix.rework);
    let rework_percent = if corrections.is_empty() { 100 } else { REWORK_PERCENT };
    packet.deal(rework_title, rework_percent, rework_by_change(&rework));
    add_corrections(packet, corrections_title, 100, &corrections);
}

/// Lists rework by change, the newest change first. A commit's subject says most about why it was needed, so each commit
/// is one entry, with its smallest hunk.
pub fn rework_by_change(rework: &[&Correction]) -> Vec<Vec<PacketEntry>> {
    let size = |edit: &Correction| {
        (only_imports(edit) || only_formats(edit), edit.after.is_empty(), edit.before.len() + edit.after.len())
    };
    let mut smallest_by_commit: BTreeMap<(Change, Option<Oid>), &Correction> = BTreeMap::new();
    for &edit in rework {
        let smallest = smallest_by_commit.entry((edit.change, edit.human.commit)).or_insert(edit);
        if size(edit) < size(smallest) {
            *smallest = edit;
        }
    }
    let commits: Vec<&Correction> = smallest_by_commit.into_values().collect();
    let mut changes: Vec<&[&Correction]> = commits.chunk_by(|a, b| a.change == b.change).collect();
    changes.sort_by_key(|commits| std::cmp::Reverse(commits.iter().map(|edit| edit.at).max()));
    changes.into_iter().map(|commits| commits.iter().copied().map(rework_commit).collect()).collect()
}

fn rework_commit(edit: &Correction) -> PacketEntry {
    let mut lines = vec![shorten(&redact(&edit.human.subject), LINE_CHARS)];
    if edit.before.lines().count() + edit.after.lines().count() <= MAX_REWORK_LINES && !only_formats(edit) {
        lines.extend(excerpt::edit(&edit.before, &edit.after));
    }
    PacketEntry::new(edit.id, format!("{} {}", edit.change, edit.path).trim_end(), &lines.join("\n"))
}

/// Adds corrections, grouped by change, the newest change first.
pub fn add_corrections(packet: &mut Packet, title: &str, percent: usize, corrections: &[&Correction]) {
    let changes = corrections_by_change(packet, corrections);
    packet.deal(title, percent, changes);
}

/// Lists corrections by change, the newest change first. Those that teach nothing are counted as left out of `packet`.
pub fn corrections_by_change(packet: &mut Packet, corrections: &[&Correction]) -> Vec<Vec<PacketEntry>> {
    let mut changes: BTreeMap<Change, Vec<&Correction>> = BTreeMap::new();
    for &correction in corrections {
        let longer_side = correction.before.lines().count().max(correction.after.lines().count());
        if only_formats(correction) {
            packet.leave_out("hunks that only change formatting", 1);
        } else if only_imports(correction) {
            packet.leave_out("hunks that only change imports", 1);
        } else if longer_side > MAX_HUNK_LINES {
            packet.leave_out("hunks that rewrite a whole block", 1);
        } else {
            changes.entry(correction.change).or_default().push(correction);
        }
    }
    let mut changes: Vec<Vec<&Correction>> = changes.into_values().collect();
    changes.sort_by_key(|hunks| std::cmp::Reverse(hunks.iter().map(|correction| correction.at).max()));
    changes.iter().map(|hunks| of_change(hunks)).collect()
}

/// Lists one change: a header, and then its hunks. The files take turns, so that one file cannot fill the packet.
fn of_change(hunks: &[&Correction]) -> Vec<PacketEntry> {
    let distinct = distinct_hunks(hunks);
    let mut turns_taken: BTreeMap<&str, usize> = BTreeMap::new();
    let mut by_turn = Vec::new();
    for &(correction, repeats) in &distinct {
        let turn = turns_taken.entry(&correction.path).or_default();
        by_turn.push((*turn, hunk(correction, repeats)));
        *turn += 1;
    }
    by_turn.sort_by_key(|(turn, _)| *turn);
    let mut entries = vec![change_header(distinct[0].0)];
    entries.extend(by_turn.into_iter().map(|(_, entry)| entry));
    entries
}

/// Merges the hunks that differ only in whitespace, and returns each with the number of its repeats. Repeated and small
/// hunks come first, since they say one thing clearly. Those that only add lines come last.
fn distinct_hunks<'a>(hunks: &[&'a Correction]) -> Vec<(&'a Correction, usize)> {
    let without_whitespace = |text: &str| text.split_whitespace().collect::<String>();
    let mut groups: BTreeMap<(String, String), Vec<&Correction>> = BTreeMap::new();
    for &correction in hunks {
        let key = (without_whitespace(&correction.before), without_whitespace(&correction.after));
        groups.entry(key).or_default().push(correction);
    }
    let mut distinct: Vec<_> = groups.into_values().map(|group| (group[0], group.len())).collect();
    distinct.sort_by_key(|&(correction, repeats)| {
        let size = correction.before.lines().count() + correction.after.lines().count();
        (correction.before.is_empty(), repeats == 1, size.div_ceil(SMALL_HUNK_LINES), correction.id)
    });
    distinct
}

fn change_header(first: &Correction) -> PacketEntry {
    let wrote = shorten(&first.agent.subject, AGENT_SUBJECT_CHARS);
    let fixed = shorten(&first.human.subject, FIX_SUBJECT_CHARS);
    let heading =
        format!("{}, {}: {} wrote {wrote:?}; the fix says {fixed:?}", first.change, first.at.date(), first.agent.name);
    PacketEntry::background(&heading, "")
}

fn only_formats(correction: &Correction) -> bool {
    excerpt::is_formatting(&correction.before, &correction.after)
}

/// Whether a hunk changes nothing but imports at the top level. An import that was moved out of a function is indented,
/// and does teach something.
fn only_imports(correction: &Correction) -> bool {
    let is_import = |line: &str| {
        ["import ", "from ", "use ", "using ", "require ", "#include"].iter().any(|start| line.starts_with(start))
    };
    let mut lines = correction.before.lines().chain(correction.after.lines()).filter(|line| !line.trim().is_empty());
    lines.all(is_import)
}

/// Says where a reader finds a piece of evidence.
pub fn location(evidence: &Evidence) -> String {
    match evidence {
        Evidence::Comment(point) => point.comment.source_ref(),
        Evidence::Correction(correction) => correction.place().to_string(),
        Evidence::Note(_) | Evidence::Incident(_) | Evidence::Prompt(_) => format!("evidence {}", evidence.id()),
    }
}
