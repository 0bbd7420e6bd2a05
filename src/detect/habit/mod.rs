//! `habit`: a construct that the agent writes and people keep removing.
//!
//! People rewrite plenty of agent lines, so being removed proves little. A construct is a habit only if its lines
//! are removed more than chance would have it, on purpose, and in several independent changes.

mod candidate;
mod describe;
mod overlap;
#[cfg(test)]
#[path = "../../../tests/bench/shuffle.rs"]
mod shuffle;
mod significance;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use self::candidate::HabitCandidate;
use super::{Detected, DetectorInput};
use crate::domain::{Episode, EvidenceId, Finding, NearMiss};
use crate::history::{ConstructProbe, Probe};

const MAX_NEAR_MISSES: usize = 20;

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
    is_burst: bool,
}

impl Habits {
    /// `corrected` are the episodes of the fixes that people made or asked for, and `episodes` those of all fixes.
    pub fn of(corrected: &[Episode], episodes: &[Episode]) -> Self {
        let exposures = candidate::exposures(episodes);
        let mut candidates = candidate::test_all(episodes, &exposures);
        candidate::retest_on_corrections(&mut candidates, corrected);
        let by_people: FxHashSet<EvidenceId> =
            corrected.iter().flat_map(|episode| &episode.removals).map(|removal| removal.evidence).collect();
        let (passed, mut failed): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| candidate.objection().is_none());
        let passed = overlap::reduce(passed, &[]);
        failed
            .retain(|candidate| candidate.hits.len() >= 2 || (candidate.is_catalogued() && !candidate.hits.is_empty()));
        let mut rejected = Detected::default();
        for candidate in overlap::reduce(failed, &passed).iter().take(MAX_NEAR_MISSES) {
            rejected.push(describe::finding(candidate, episodes, &exposures, &by_people), candidate.objection());
        }
        let suspect = |candidate: &HabitCandidate<'_>| SuspectedHabit {
            finding: describe::finding(candidate, episodes, &exposures, &by_people),
            probe: ConstructProbe::new(
                candidate.constructs.iter().copied().cloned().collect(),
                describe::area(candidate),
            ),
            removed_lines: candidate.removals.len(),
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

pub fn detect(input: &DetectorInput<'_>) -> Detected {
    let mut detected = Detected::default();
    for (suspect, &usage) in input.habits.suspects.iter().zip(input.habit_usage) {
        // People avoid a construct if they wrote it at most twice, or a tenth as often as the agent did.
        let people_avoid_it = usage.people.count <= 2.max((suspect.removed_lines + usage.merged.count) / 10);
        let objection = (suspect.is_burst && !people_avoid_it)
            .then(|| "all within 14 days, and people write it too: it may be one clean-up".into());
        detected.push(Finding { against: Some(describe::against(usage)), ..suspect.finding.clone() }, objection);
    }
    detected.near_misses.extend(input.habits.near_misses.iter().cloned());
    detected
}
