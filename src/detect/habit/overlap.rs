//! Reducing candidates that are about the same removed lines, or that teach the same, to one finding.
//!
//! One line has many constructs: `time.sleep(2)` is a sleep, a call to `sleep`, and a call with the argument `2`.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::candidate::{EpisodeLine, HabitCandidate};
use super::describe;
use super::lesson::Lesson;
use crate::detect::commonest;
use crate::domain::words::mentions;
use crate::domain::{ConstructKind, FindingId};

/// Drops each candidate that a better one mostly covers, and merges those that have the same id. `already_kept` are
/// better than all of them. The result is sorted by p-value.
pub fn reduce<'a>(
    mut candidates: Vec<HabitCandidate<'a>>,
    already_kept: &[HabitCandidate<'a>],
) -> Vec<HabitCandidate<'a>> {
    // The construct's kind decides first, so that a finding's id does not flip when new evidence arrives.
    candidates.sort_by_key(|candidate| {
        (candidate.construct().kind, Reverse(candidate.hits.len()), candidate.construct().name.len())
    });
    let mut claimed = ClaimedLines::default();
    for candidate in already_kept {
        claimed.add(describe::id(candidate.construct()), candidate);
    }
    let mut kept: Vec<HabitCandidate<'a>> = Vec::new();
    let mut index_of_id: FxHashMap<FindingId, usize> = FxHashMap::default();
    for candidate in candidates {
        let id = describe::id(candidate.construct());
        if let Some(&same) = index_of_id.get(&id)
            && candidate.objection().is_none()
        {
            claimed.add(id, &candidate);
            kept[same].merge(candidate);
            continue;
        }
        let is_covered = || {
            claimed.covers(&candidate)
                || kept.iter().chain(already_kept).any(|better| is_import_for(&candidate, better))
        };
        if claimed.ids.contains(&id) || (!candidate.is_catalogued() && is_covered()) {
            continue;
        }
        claimed.add(id, &candidate);
        index_of_id.insert(id, kept.len());
        kept.push(candidate);
    }
    kept.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
    kept
}

/// Merges the habits that have the same replacement, and all the needless imports of a language. The one that was a
/// finding first gives its id, which thus stays the same as others join it. The result is sorted by p-value.
pub fn merge_same_lessons(mut habits: Vec<HabitCandidate<'_>>) -> Vec<HabitCandidate<'_>> {
    habits.sort_by_cached_key(|habit| (habit.established_at(), habit.construct()));
    let mut merged: Vec<HabitCandidate<'_>> = Vec::new();
    for habit in habits {
        match merged.iter_mut().find(|earlier| teach_the_same(earlier, &habit)) {
            Some(earlier) => earlier.merge(habit),
            None => merged.push(habit),
        }
    }
    merged.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
    merged
}

fn teach_the_same(a: &HabitCandidate<'_>, b: &HabitCandidate<'_>) -> bool {
    if a.lesson != b.lesson || a.construct().language != b.construct().language {
        return false;
    }
    match a.lesson {
        Some(Lesson::Replace(_)) => true,
        Some(Lesson::LeaveOut) => a.is_for_a_formatter() && b.is_for_a_formatter(),
        None => false,
    }
}

/// Whether a candidate imports a name that half of a habit's lines use. Importing it is then part of that habit.
fn is_import_for(candidate: &HabitCandidate<'_>, habit: &HabitCandidate<'_>) -> bool {
    let import = candidate.construct();
    if import.kind != ConstructKind::Import {
        return false;
    }
    let using_lines = habit.removals.iter().filter(|weighted| mentions(&weighted.removal.text, &import.name)).count();
    using_lines * 2 >= habit.removals.len()
}

/// The findings so far, by the removed lines that each is about.
#[derive(Default)]
struct ClaimedLines {
    ids: FxHashSet<FindingId>,
    by_line: FxHashMap<EpisodeLine, Vec<FindingId>>,
}

impl ClaimedLines {
    fn add(&mut self, id: FindingId, candidate: &HabitCandidate<'_>) {
        self.ids.insert(id);
        for line in candidate.removed_lines() {
            let ids = self.by_line.entry(line).or_default();
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
    }

    /// Whether any one finding is about half of a candidate's lines.
    fn covers(&self, candidate: &HabitCandidate<'_>) -> bool {
        let ids = candidate.removed_lines().filter_map(|line| self.by_line.get(&line)).flatten();
        commonest(ids).is_some_and(|(_, shared)| shared * 2 >= candidate.removals.len())
    }
}
