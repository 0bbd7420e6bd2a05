//! `habit`: a construct that the agent writes and that fixes keep removing.
//!
//! Plenty of agent lines are rewritten, so being removed proves little. A construct is a habit only if its lines are
//! removed more than chance would have it, on purpose, and in several independent changes; if there is a lesson to
//! state; and if accepted work is not full of it.

mod candidate;
mod describe;
mod example;
mod lesson;
mod occasions;
mod overlap;
#[cfg(test)]
#[path = "../../../tests/bench/shuffle.rs"]
mod shuffle;
mod significance;
mod spelling;

use rayon::prelude::*;

use self::candidate::{Corrections, HabitCandidate};
use self::describe::Describer;
use self::lesson::Lesson;
use super::{Detected, MIN_OCCASIONS};
use crate::domain::{Episode, Finding, NearMiss};
use crate::history::{AcceptedUse, ConstructProbe, Probe};
use crate::syntax::catalogue;

const MAX_NEAR_MISSES: usize = 20;
/// How many of the strongest candidates that failed are considered as near misses.
const MAX_FAILED_CONSIDERED: usize = 400;
const MAX_CITED_BY_NEAR_MISS: usize = 40;
/// The percentage of the agent's uses of a construct that fixes must have removed.
const DEFAULT_MIN_REMOVED: usize = 10;
const MIN_REMOVED_TO_LEAVE_OUT: usize = 25;
/// A catalogued habit needs this many points less if people's own fixes show it.
const CREDIT_FOR_CORRECTIONS: usize = 25;

/// The constructs that passed the test, and those that came near. Accepted work has yet to be counted against them.
pub struct Habits {
    suspects: Vec<SuspectedHabit>,
    near_misses: Vec<NearMiss>,
    /// How many episodes they were tested in.
    pub(super) corrected_changes: usize,
}

struct SuspectedHabit {
    /// The finding, without the evidence against it.
    finding: Finding,
    probe: ConstructProbe,
    removed_lines: usize,
    /// The percentage of the agent's uses that fixes must have removed.
    min_percent_removed: usize,
    is_burst: bool,
}

impl Habits {
    /// `corrected` are the episodes of the fixes that people made or asked for, and `episodes` those of all fixes.
    pub fn of(corrected: &[Episode], episodes: &[Episode]) -> Self {
        let exposures = candidate::exposures(episodes);
        let corrections = Corrections::test(corrected);
        let mut candidates = candidate::test_all(episodes, &exposures);
        candidates.par_iter_mut().for_each(|candidate| candidate.learn_lesson(&corrections));
        candidate::drop_two_way_swaps(&mut candidates);
        candidates.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
        let (passed, mut failed): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| candidate.objection().is_none());
        let passed = overlap::merge_same_lessons(overlap::reduce(passed, &[]));

        let describer = Describer { episodes, exposures: &exposures, corrections: &corrections };
        failed
            .retain(|candidate| candidate.hits.len() >= 2 || (candidate.is_catalogued() && !candidate.hits.is_empty()));
        failed.truncate(MAX_FAILED_CONSIDERED);
        let mut rejected = Detected::default();
        let mut failed = overlap::reduce(failed, &passed);
        // What has a lesson and could be a finding one day is of more interest than what is only often removed.
        failed.sort_by_key(|candidate| candidate.hits.len() < MIN_OCCASIONS || !candidate.has_lesson());
        for candidate in failed.iter().take(MAX_NEAR_MISSES) {
            let mut finding = describer.finding(candidate);
            finding.evidence.truncate(MAX_CITED_BY_NEAR_MISS);
            rejected.push(finding, candidate.objection());
        }
        let suspect = |candidate: &HabitCandidate<'_>| SuspectedHabit {
            finding: describer.finding(candidate),
            probe: ConstructProbe::new(
                candidate.constructs.iter().copied().cloned().collect(),
                describe::area(candidate),
            ),
            removed_lines: candidate.removals.len(),
            min_percent_removed: min_percent_removed(candidate),
            is_burst: candidate.is_burst(),
        };
        Self {
            suspects: passed.par_iter().map(suspect).collect(),
            near_misses: rejected.near_misses,
            corrected_changes: episodes.len(),
        }
    }

    /// For each suspected habit, what to count in accepted work.
    pub fn probes(&self) -> Vec<&dyn Probe> {
        self.suspects.iter().map(|suspect| &suspect.probe as &dyn Probe).collect()
    }
}

/// The less else speaks for a lesson, the more of the construct's uses must have been removed.
fn min_percent_removed(candidate: &HabitCandidate<'_>) -> usize {
    match &candidate.lesson {
        None => {
            let entry = catalogue::entry(candidate.construct());
            let mut percent = entry.and_then(|entry| entry.min_removed).unwrap_or(DEFAULT_MIN_REMOVED);
            if entry.is_some_and(|entry| entry.needed_in.contains(&candidate.construct().language)) {
                percent *= 2;
            }
            if candidate.stands_on_corrections { percent.saturating_sub(CREDIT_FOR_CORRECTIONS) } else { percent }
        }
        // Code is full of the old way for as long as only some reviewers ask for the new one.
        Some(Lesson::Replace(_)) if candidate.hits.len() >= 2 * MIN_OCCASIONS => 0,
        Some(Lesson::Replace(_)) => DEFAULT_MIN_REMOVED,
        Some(Lesson::LeaveOut) if candidate.is_for_a_formatter() => 0,
        Some(Lesson::LeaveOut) => MIN_REMOVED_TO_LEAVE_OUT,
    }
}

impl SuspectedHabit {
    /// Why accepted work speaks against the habit, if it does.
    fn objection(&self, usage: AcceptedUse) -> Option<String> {
        let agent_uses = self.removed_lines + usage.merged.count;
        // People avoid a construct if they wrote it at most twice, or a tenth as often as the agent did.
        let people_avoid_it = usage.people.count <= 2.max(agent_uses / 10);
        if self.is_burst && !people_avoid_it {
            Some("all within 14 days, and people write it too: it may be one clean-up".into())
        } else if self.removed_lines * 100 < agent_uses * self.min_percent_removed {
            Some(format!("it is usual here, and only now and then rewritten: {}", describe::against(usage).summary))
        } else {
            None
        }
    }
}

/// `usage` has the counts for each of [`Habits::probes`].
pub fn detect(habits: &Habits, usage: &[AcceptedUse]) -> Detected {
    let mut detected = Detected::default();
    for (suspect, &usage) in habits.suspects.iter().zip(usage) {
        let against = describe::against(usage);
        log::debug!("{}: {} lines were removed; {}", suspect.finding.title, suspect.removed_lines, against.summary);
        detected.push(Finding { against: Some(against), ..suspect.finding.clone() }, suspect.objection(usage));
    }
    detected.near_misses.extend(habits.near_misses.iter().cloned());
    detected
}
