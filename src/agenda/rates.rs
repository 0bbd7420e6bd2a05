//! How many of the agents' changes needed fixing. The headline, `review` and the report all count from here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::store::FindingStore;
use crate::domain::Timestamp;
use crate::history::AgentChange;
use crate::rules::outcome::effect::{Opportunity, Rate};

/// A rate from fewer changes than this is not compared with others.
const MIN_CHANGES_TO_COMPARE: usize = 10;

/// Which fixes a rate counts.
#[derive(Clone, Copy)]
pub enum CountedFixes {
    All,
    ByHand,
    Rework,
    /// Those that a person made or asked for.
    Corrections,
}

impl CountedFixes {
    pub fn outcome(self, work: &AgentChange) -> Opportunity {
        let is_hit = match self {
            Self::All => work.fixes.has_any(),
            Self::ByHand => work.fixes.by_hand,
            Self::Rework => work.fixes.rework,
            Self::Corrections => work.fixes.has_correction(),
        };
        Opportunity { change: work.change, at: work.at, is_hit }
    }

    pub fn rate(self, changes: &[&AgentChange]) -> Rate {
        let outcomes: Vec<Opportunity> = changes.iter().map(|work| self.outcome(work)).collect();
        Rate::of(&outcomes)
    }
}

/// The changes of one agent, or of one model, and how many of them were fixed.
#[derive(Serialize, JsonSchema)]
pub struct WriterRates {
    pub name: String,
    pub needed_fixing: Rate,
    pub fixed_by_hand: Rate,
    pub reworked: Rate,
}

/// Every agent and every model that a commit names, the busiest first.
#[derive(Serialize, JsonSchema)]
pub struct Writers {
    pub agents: Vec<WriterRates>,
    pub models: Vec<WriterRates>,
}

impl FindingStore {
    /// The agent changes from `since` on of which it is known whether they were fixed.
    pub fn seen_changes(&self, since: Timestamp) -> Vec<&AgentChange> {
        self.agent_changes.iter().filter(|work| work.is_seen && work.at >= since).collect()
    }
}

impl Writers {
    pub fn of(changes: &[&AgentChange]) -> Self {
        Self {
            agents: rates_by(changes, |work| Some(&work.agent)),
            models: rates_by(changes, |work| work.model.as_ref()),
        }
    }
}

fn rates_by(changes: &[&AgentChange], name_of: fn(&AgentChange) -> Option<&String>) -> Vec<WriterRates> {
    let mut groups: BTreeMap<&String, Vec<&AgentChange>> = BTreeMap::new();
    for &work in changes {
        if let Some(name) = name_of(work) {
            groups.entry(name).or_default().push(work);
        }
    }
    let mut rates = Vec::new();
    for (name, changes) in groups {
        rates.push(WriterRates {
            name: name.clone(),
            needed_fixing: CountedFixes::All.rate(&changes),
            fixed_by_hand: CountedFixes::ByHand.rate(&changes),
            reworked: CountedFixes::Rework.rate(&changes),
        });
    }
    rates.sort_by_key(|writer| Reverse(writer.needed_fixing.opportunities));
    rates
}

/// Says which writer had to redo its work least often, and whether chance could explain that. It is `None` unless two
/// of them have enough changes to compare.
pub fn least_reworked(writers: &[WriterRates]) -> Option<String> {
    let share = |writer: &WriterRates| writer.reworked.hits as f64 / writer.reworked.opportunities as f64;
    let mut compared: Vec<&WriterRates> =
        writers.iter().filter(|writer| writer.reworked.opportunities >= MIN_CHANGES_TO_COMPARE).collect();
    compared.sort_by(|a, b| share(a).total_cmp(&share(b)));
    let [least, others @ ..] = compared.as_slice() else { return None };
    if others.is_empty() {
        return None;
    }
    let lead = format!("{} needs the least rework of those with {MIN_CHANGES_TO_COMPARE} changes or more", least.name);
    Some(match others.iter().find(|other| other.reworked.interval[0] <= least.reworked.interval[1]) {
        Some(close) => format!("{lead}, but its lead over {} could be chance.", close.name),
        None => format!("{lead}, by more than chance."),
    })
}
