//! What the detectors of history read.
//!
//! Corrections raise suspects, which is slow. Accepted work only adds to the counts that speak for or against them, so
//! new commits can be added to what is here for as long as they raise no new suspect.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::habit::Habits;
use super::process::Routines;
use crate::domain::{Change, EvidenceId};
use crate::history::{Footprint, HelperUse, Probe, Tally};

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub(super) habits: Habits,
    /// For each suspected habit, how often it was written in work that landed.
    pub(super) usage: Vec<Tally>,
    pub(super) routines: Routines,
    pub(super) agent_changes: usize,
    /// As they stand at HEAD.
    #[serde(skip)]
    pub helper_uses: Vec<HelperUse>,
}

impl Evidence {
    /// The suspects, with no accepted work counted yet.
    pub fn of(habits: Habits, footprints: &BTreeMap<Change, Footprint>) -> Self {
        let usage = vec![Tally::default(); habits.queries().count()];
        Self { habits, usage, routines: Routines::of(footprints), agent_changes: 0, helper_uses: Vec::new() }
    }

    /// The tally of accepted work for each suspected habit, and what it counts.
    pub fn tallies(&mut self) -> (&mut [Tally], Vec<&dyn Probe>) {
        (&mut self.usage, self.habits.queries().map(|query| query as _).collect())
    }

    /// Counts changes that were not counted before.
    pub fn count(&mut self, footprints: &BTreeMap<Change, Footprint>) {
        footprints.values().for_each(|footprint| self.routines.count(footprint));
        self.agent_changes += footprints.values().filter(|footprint| !footprint.by_agent.is_empty()).count();
    }

    /// Takes the habits as more episodes show them. `None` if one is new, since nothing has been counted for it.
    pub fn with_habits(self, habits: Habits) -> Option<Self> {
        let mut counted: BTreeMap<_, Tally> = self.habits.queries().map(Probe::key).zip(self.usage).collect();
        let usage = habits.queries().map(|query| counted.remove(&query.key())).collect::<Option<_>>()?;
        Some(Self { habits, usage, ..self })
    }

    /// The edits that are no corrections, and that a finding may cite all the same.
    pub fn other_edits(&self) -> impl Iterator<Item = EvidenceId> {
        self.routines.evidence()
    }
}
