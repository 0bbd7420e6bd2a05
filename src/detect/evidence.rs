//! What the detectors of history read.
//!
//! Corrections raise suspects, which is slow. Accepted work only adds to the counts that speak for or against them, so
//! new commits that correct nothing can be added to what is here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::habit::Habits;
use super::process::Routines;
use crate::domain::{Change, Episode, EvidenceId};
use crate::history::{Footprint, HelperUse, Probe, Tally};

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub(super) habits: Habits,
    /// For each suspected habit, how often it was written in work that landed.
    pub(super) usage: Vec<Tally>,
    pub(super) routines: Routines,
    pub(super) corrected_changes: usize,
    pub(super) agent_changes: usize,
    /// As they stand at HEAD.
    #[serde(skip)]
    pub helper_uses: Vec<HelperUse>,
}

impl Evidence {
    /// The suspects, with no accepted work counted yet.
    pub fn of(episodes: &[Episode], footprints: &BTreeMap<Change, Footprint>) -> Self {
        let (habits, routines) = rayon::join(|| Habits::of(episodes), || Routines::of(footprints));
        let usage = vec![Tally::default(); habits.queries().count()];
        Self { habits, usage, routines, corrected_changes: episodes.len(), agent_changes: 0, helper_uses: Vec::new() }
    }

    /// Counts changes that were not counted before. `tally` adds their lines to a tally for each probe.
    pub fn add(&mut self, footprints: &BTreeMap<Change, Footprint>, tally: impl FnOnce(&mut [Tally], &[&dyn Probe])) {
        tally(&mut self.usage, &self.habits.queries().map(|query| query as _).collect::<Vec<_>>());
        footprints.values().for_each(|footprint| self.routines.count(footprint));
        self.agent_changes += footprints.values().filter(|footprint| !footprint.by_agent.is_empty()).count();
    }

    /// The edits that are no corrections, and that a finding may cite all the same.
    pub fn other_edits(&self) -> impl Iterator<Item = EvidenceId> {
        self.routines.evidence()
    }
}
