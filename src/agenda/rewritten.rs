//! Recorded corrections whose commits were rewritten since, or never made.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::domain::{Change, Correction, Oid, Timestamp, Verdict};
use crate::history::{AgentChange, Summary};

/// A fix that was amended, or given a new date, has a new id. History's version of it counts, or else the newest.
pub fn drop_earlier_versions(recorded: &mut Vec<Correction>, derived: &[Correction]) {
    if recorded.is_empty() {
        return;
    }
    let mut newest_first = Vec::from_iter(recorded.iter());
    newest_first.sort_by_key(|one| std::cmp::Reverse(one.at));
    let (mut by_version, mut rewritten) = (FxHashMap::<Oid, Vec<&Correction>>::default(), FxHashSet::default());
    for one in derived.iter().chain(newest_first).filter(|one| one.verdict == Verdict::Correction) {
        let Some(others) = one.old_blob.map(|blob| by_version.entry(blob).or_default()) else { continue };
        match others.iter().any(|other| other.is_version_of(one)) {
            true => drop(rewritten.insert(one.id)),
            false => others.push(one),
        }
    }
    recorded.retain(|one| !rewritten.contains(&one.id));
}

/// Counts each fix that went into the agent's own commit against that work, which is known by its author date.
pub fn credit(recorded: &mut [Correction], work: &mut [AgentChange], summary: &mut Summary) {
    if recorded.is_empty() {
        return;
    }
    let changes: FxHashSet<Change> = work.iter().map(|one| one.change).collect();
    let mut by_date: FxHashMap<Timestamp, Option<usize>> = FxHashMap::default();
    for (at, one) in work.iter().enumerate().filter(|(_, one)| one.is_seen) {
        for &date in &one.dates {
            by_date.entry(date).and_modify(|other| *other = other.filter(|&other| other == at)).or_insert(Some(at));
        }
    }
    for one in recorded.iter_mut().filter(|one| one.verdict == Verdict::Correction) {
        let date = match one.agent.commit {
            Some(_) => one.written_at.filter(|_| !changes.contains(&one.change)),
            None => Some(one.at),
        };
        let Some(work) = date.and_then(|date| Some(&mut work[(*by_date.get(&date)?)?])) else { continue };
        if work.corrected_lines == 0 {
            summary.count_corrected(work);
        }
        (one.change, work.corrected_lines) = (work.change, work.corrected_lines + one.line_count());
    }
}
