//! A review, as it is printed and as it is stored in the ledger.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interventions::Intervention;
use super::period::Period;
use crate::agenda::inputs::follow_ups::Action;
use crate::domain::{EventKey, Oid, Timestamp, spelled_enum};
use crate::ledger::Event;
use crate::model::packet::EntryCount;
use crate::model::{Rejection, Usage};

spelled_enum! {
    pub enum ReviewVerdict {
        OnTrack = "on-track",
        NeedsSteering = "needs-steering",
        Blocked = "blocked",
        InsufficientEvidence = "insufficient-evidence",
    }
}

spelled_enum! {
    pub enum TriggerKind {
        Explicit = "explicit",
        Auto = "auto",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewTrigger {
    pub kind: TriggerKind,
    /// Those that no automatic review had consumed.
    pub new_outcomes: usize,
    /// Names the whole set of outcomes that was seen.
    pub revision: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewScope {
    /// None for the whole repository.
    pub paths: Vec<String>,
    pub head: Oid,
    pub ledger: Option<Oid>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub id: EventKey,
    pub at: Timestamp,
    pub scope: ReviewScope,
    pub trigger: ReviewTrigger,
    pub window: Period,
    pub baseline: Period,
    pub interventions: Vec<Intervention>,
    pub included: Vec<EntryCount>,
    pub excluded: Vec<EntryCount>,
    pub packet: String,
    /// Absent unless a model judged.
    pub verdict: Option<ReviewVerdict>,
    pub summary: Option<String>,
    pub actions: Vec<Action>,
    /// What the model raised that had been raised, or settled, before.
    pub repeats: Vec<String>,
    pub rejection: Option<Rejection>,
    pub usage: Usage,
}

impl Event for Review {
    const TYPE: &'static str = "review";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.id
    }
}
