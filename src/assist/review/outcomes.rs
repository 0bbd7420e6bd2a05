//! What counts as news for `review --auto`: something that a person did about an agent's work, or a settled result.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::interventions::{Intervention, Outcome};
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
    pub fn consumed(ledger: &Ledger<'_>, paths: &[String]) -> Result<BTreeSet<EventKey>> {
        Ok(ledger.about::<Self>(key(paths), &mut Damage::new())?.into_iter().flat_map(|one| one.outcomes).collect())
    }
}

pub fn all(known: &Proposer<'_>, paths: &PathFilter, interventions: &[Intervention]) -> BTreeSet<EventKey> {
    let is_outcome = |one: &&Evidence| match one {
        Evidence::Correction(edit) => edit.verdict == Verdict::Correction && paths.admits(&edit.path),
        Evidence::Comment(point) => !is_chatter(&point.text),
        _ => true,
    };
    let evidence = known.store.evidence.values().filter(is_outcome).map(|one| one.id().into());
    let decisions = known.store.items.iter().flat_map(|item| &item.notes);
    let decisions = decisions
        .map(|one| EventKey::of(&["triage", &one.finding.to_string(), &one.sequence.to_string(), &one.author]));
    let settled = interventions.iter().filter(|one| one.outcome != Outcome::Open);
    let results = settled.map(|one| EventKey::of(&[&one.id.to_string(), one.outcome.as_str()]));
    evidence.chain(decisions).chain(results).collect()
}
