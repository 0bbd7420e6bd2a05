//! What counts as news for `review --auto`: a fix, something else that a person did about an agent's work, or a settled
//! result.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::interventions::{Intervention, InterventionOutcome};
use crate::agenda::PathFilter;
use crate::detect::is_chatter;
use crate::domain::{EventKey, Evidence, Verdict};
use crate::ledger::{Damage, Event, Ledger};
use crate::propose::Proposer;

/// The outcomes that one automatic review consumed. The watermark is the union of these, so it merges as ledgers do.
#[derive(Serialize, Deserialize)]
pub struct Watermark {
    pub paths: Vec<String>,
    pub review: EventKey,
    pub outcomes: BTreeSet<EventKey>,
}

impl Event for Watermark {
    const TYPE: &'static str = "watermark";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        key(&self.paths)
    }
}

fn key(paths: &[String]) -> EventKey {
    EventKey::of(&["watermark", &paths.join("\n")])
}

impl Watermark {
    /// Returns the outcomes that earlier automatic reviews of the same paths have consumed.
    pub fn consumed(ledger: &Ledger<'_>, paths: &[String]) -> Result<BTreeSet<EventKey>> {
        let mut damage = Damage::new();
        let watermarks = ledger.about::<Self>(key(paths), &mut damage)?;
        // The outcomes of an unreadable watermark count as new, so they are reviewed twice and never missed.
        for record in damage {
            log::debug!("skipped the watermark {record}");
        }
        Ok(watermarks.into_iter().flat_map(|watermark| watermark.outcomes).collect())
    }
}

/// Returns a key for every outcome so far: each piece of evidence, each reworked change, each triage decision, and
/// each settled intervention.
pub fn all(proposer: &Proposer<'_>, paths: &PathFilter, interventions: &[Intervention]) -> BTreeSet<EventKey> {
    let mut outcomes = BTreeSet::new();
    for evidence in proposer.store.evidence.values() {
        let is_outcome = match evidence {
            Evidence::Correction(edit) => edit.verdict == Verdict::Correction && paths.admits(&edit.path),
            Evidence::Comment(point) => !is_chatter(&point.text),
            Evidence::Prompt(_) => false,
            _ => true,
        };
        if is_outcome {
            outcomes.insert(evidence.id().into());
        }
    }
    for edit in proposer.backtester.history.rework.iter().filter(|edit| paths.admits(&edit.path)) {
        outcomes.insert(EventKey::of(&["rework", &edit.change.to_string()]));
    }
    for triage in proposer.store.items.iter().flat_map(|triaged| &triaged.notes) {
        outcomes.insert(EventKey::of(&[
            "triage",
            &triage.finding.to_string(),
            &triage.sequence.to_string(),
            &triage.author,
        ]));
    }
    for intervention in interventions {
        if intervention.outcome != InterventionOutcome::Open {
            outcomes.insert(EventKey::of(&[&intervention.id.to_string(), intervention.outcome.as_str()]));
        }
    }
    outcomes
}
