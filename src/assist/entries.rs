//! Evidence as entries of a packet.

use std::collections::BTreeMap;

use crate::domain::comment::Point;
use crate::domain::words::{count, list_some, shorten};
use crate::domain::{Change, Correction, EditType, Evidence, Finding, Subject};
use crate::model::packet::{Packet, PacketEntry};

const LINES_PER_SIDE: usize = 5;
const LINE_CHARS: usize = 130;
const COMMENT_CHARS: usize = 2_000;
/// A larger hunk is a rewrite, from which no one lesson can be read.
const MAX_HUNK_LINES: usize = 40;

pub fn of(evidence: &Evidence) -> PacketEntry {
    match evidence {
        Evidence::Correction(one) => placed(one),
        Evidence::Comment(point) => comment(point),
        Evidence::Note(note) => PacketEntry::new(note.id, "a maintainer's note", &shorten(&note.text, COMMENT_CHARS)),
        Evidence::Incident(incident) => PacketEntry::new(incident.id, "from a transcript", &incident.excerpt),
    }
}

/// A correction that stands without the header of its change.
pub fn placed(one: &Correction) -> PacketEntry {
    let entry = hunk(one, 1);
    PacketEntry { heading: format!("{} {}", one.change, entry.heading), ..entry }
}

pub fn summary(finding: &Finding) -> String {
    let mut lines = vec![finding.support.clone()];
    if let Subject::Helpers { helpers } = &finding.subject {
        lines.push(list_some(helpers.iter().map(|helper| format!("{} ({})", helper.name, helper.path)), 12));
    }
    lines.extend(finding.against.iter().map(|against| format!("Against: {}", against.summary)));
    lines.join("\n")
}

fn comment(point: &Point) -> PacketEntry {
    let comment = &point.comment;
    let mut heading =
        format!("{} on {}", comment.author, comment.pr.map_or("a pull request".into(), |pr| pr.to_string()));
    heading.extend(point.number.map(|number| format!(", point {number}")));
    heading.extend(point.files().first().map(|file| format!(", about {file}")));
    let code = comment.anchor.iter().flat_map(|anchor| side('|', &anchor.excerpt));
    PacketEntry::new(
        point.id,
        &heading,
        &code.chain([shorten(&point.text, COMMENT_CHARS)]).collect::<Vec<_>>().join("\n"),
    )
}

fn hunk(one: &Correction, repeats: usize) -> PacketEntry {
    let mut heading = one.path.clone();
    heading.extend((repeats > 1).then(|| format!(" ({repeats} times)")));
    heading += if one.edit_type == EditType::Unclassified { " (untyped)" } else { "" };
    PacketEntry::new(one.id, &heading, &[side('-', &one.before), side('+', &one.after)].concat().join("\n"))
}

fn side(sign: char, text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let more = lines
        .len()
        .checked_sub(LINES_PER_SIDE)
        .filter(|&more| more > 0)
        .map(|more| format!("{sign} ({})", count(more, "more line")));
    lines.iter().take(LINES_PER_SIDE).map(|line| format!("{sign} {}", shorten(line, LINE_CHARS))).chain(more).collect()
}

/// Adds corrections, grouped by change, the newest change first.
pub fn deal_corrections(packet: &mut Packet, title: &str, percent: usize, corrections: &[&Correction]) {
    let mut changes: BTreeMap<Change, Vec<&Correction>> = BTreeMap::new();
    for &one in corrections {
        match () {
            () if only_imports(one) => packet.leave_out("hunks that only change imports", 1),
            () if one.before.lines().count().max(one.after.lines().count()) > MAX_HUNK_LINES => {
                packet.leave_out("hunks that rewrite a whole block", 1);
            }
            () => changes.entry(one.change).or_default().push(one),
        }
    }
    let mut changes: Vec<Vec<&Correction>> = changes.into_values().collect();
    changes.sort_by_key(|hunks| std::cmp::Reverse(hunks.iter().map(|one| one.at).max()));
    packet.deal(title, percent, changes.iter().map(|hunks| of_change(hunks)).collect());
}

/// A header, then the hunks: repeated and small ones first, since those say one thing clearly, and each file in turn.
fn of_change(hunks: &[&Correction]) -> Vec<PacketEntry> {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let mut same: BTreeMap<(String, String), Vec<&Correction>> = BTreeMap::new();
    hunks.iter().for_each(|one| same.entry((squeezed(&one.before), squeezed(&one.after))).or_default().push(one));
    let mut distinct: Vec<(&Correction, usize)> = same.into_values().map(|same| (same[0], same.len())).collect();
    let size = |one: &Correction| one.before.lines().count() + one.after.lines().count();
    distinct.sort_by_key(|&(one, repeats)| {
        (one.before.is_empty(), repeats == 1, size(one).div_ceil(2 * LINES_PER_SIDE), one.id)
    });
    let mut in_file: BTreeMap<&str, usize> = BTreeMap::new();
    let turn = |&(one, repeats): &(_, usize)| {
        let one: &Correction = one;
        (*in_file.entry(&one.path).and_modify(|earlier| *earlier += 1).or_default(), hunk(one, repeats))
    };
    let mut entries: Vec<(usize, PacketEntry)> = distinct.iter().map(turn).collect();
    entries.sort_by_key(|(turn, _)| *turn);
    let first = distinct[0].0;
    let (wrote, fixed) = (shorten(&first.agent.subject, 90), shorten(&first.human.subject, 60));
    let header = PacketEntry::background(
        &format!("{}, {}: {} wrote {wrote:?}; the fix says {fixed:?}", first.change, first.at.date(), first.agent.name),
        "",
    );
    [header].into_iter().chain(entries.into_iter().map(|(_, entry)| entry)).collect()
}

/// An import that was moved out of a function is indented, and does teach something.
fn only_imports(one: &Correction) -> bool {
    let is_import = |line: &str| {
        ["import ", "from ", "use ", "using ", "require ", "#include"].iter().any(|start| line.starts_with(start))
    };
    let mut lines = one.before.lines().chain(one.after.lines()).filter(|line| !line.trim().is_empty());
    lines.all(is_import)
}

/// Where a reader finds a piece of evidence.
pub fn place(evidence: &Evidence) -> String {
    match evidence {
        Evidence::Comment(point) => point.comment.source_ref(),
        other => other.correction().map_or_else(|| format!("evidence {}", other.id()), |edit| edit.place().to_string()),
    }
}
