//! What reviews raised: one task or question for each topic, and guidance on its way to `distill`.
//!
//! Dispositions are ordered by the time of the evidence that they were made on, never by when they arrived.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Item;
use crate::domain::words::shorten;
use crate::domain::{
    Class, EventKey, EvidenceId, Finding, FindingId, Severity, Status, Subject, Timestamp, Topic, spelled_enum,
};
use crate::ledger::{Damage, Event, Ledger};

spelled_enum! {
    pub enum ActionKind {
        /// Something for a maintainer to do.
        Task = "task",
        /// Something that only the owner can decide.
        Question = "question",
        /// A lesson for `distill` to word as a rule.
        Guidance = "guidance",
        /// Takes back the open task or question on this topic, since its premise is disproved.
        Withdrawal = "withdrawal",
    }
}

/// One action of one review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub kind: ActionKind,
    pub topic: Topic,
    pub title: String,
    pub detail: String,
    /// What it cites, in words that stand without the packet.
    pub citations: Vec<String>,
    pub evidence: Vec<EvidenceId>,
    /// When the review's evidence was pinned.
    pub as_of: Timestamp,
}

impl Event for Action {
    const TYPE: &'static str = "action";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        self.finding_id().into()
    }
}

impl Action {
    pub fn finding_id(&self) -> FindingId {
        FindingId::of(&["follow-up", self.topic.as_str()])
    }

    pub fn handoff_id(&self) -> HandoffId {
        let evidence: BTreeSet<String> = self.evidence.iter().map(ToString::to_string).collect();
        HandoffId(EventKey::of(&["handoff", self.topic.as_str(), &Vec::from_iter(evidence).join(" ")]))
    }
}

/// A topic and a set of evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct HandoffId(EventKey);

spelled_enum! {
    pub enum HandoffState {
        /// The next `distill` sends it.
        Ready = "ready",
        /// Its topic's task is open.
        Pending = "pending",
        /// Its topic was resolved, dismissed or withdrawn since.
        Cancelled = "cancelled",
        Delivered = "delivered",
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Handoff {
    pub id: HandoffId,
    pub topic: Topic,
    pub title: String,
    pub detail: String,
    pub evidence: Vec<EvidenceId>,
    pub state: HandoffState,
}

#[derive(Serialize, Deserialize)]
pub struct Delivered {
    pub handoff: HandoffId,
}

impl Event for Delivered {
    const TYPE: &'static str = "delivery";
    const ONCE: bool = true;

    fn key(&self) -> EventKey {
        self.handoff.0
    }
}

pub struct FollowUps {
    /// Each topic's actions, oldest first.
    topics: BTreeMap<FindingId, Vec<Action>>,
    delivered: BTreeSet<EventKey>,
}

impl FollowUps {
    pub fn read(ledger: &Ledger<'_>, damage: &mut Damage) -> Result<Self> {
        let (mut actions, mut topics): (Vec<Action>, BTreeMap<_, Vec<Action>>) = (ledger.all(damage)?, BTreeMap::new());
        actions.sort_by(|a, b| (a.as_of, a.kind, &a.title).cmp(&(b.as_of, b.kind, &b.title)));
        actions.into_iter().for_each(|action| topics.entry(action.finding_id()).or_default().push(action));
        Ok(Self { topics, delivered: ledger.keys::<Delivered>()? })
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.topics.iter().filter_map(|(&id, actions)| {
            let raised = actions.iter().filter(|action| matches!(action.kind, ActionKind::Task | ActionKind::Question));
            let latest = raised.clone().next_back()?;
            let withdrawal =
                withdrawal(actions).map(|action| format!("Withdrawn on {}: {}", action.as_of.date(), action.detail));
            let cited = latest.citations.iter().map(|citation| format!("  {citation}"));
            let evidence: BTreeSet<EvidenceId> =
                raised.clone().flat_map(|action| action.evidence.iter().copied()).collect();
            Some(Finding {
                id,
                class: Class::FollowUp,
                severity: Severity::Medium,
                title: shorten(&latest.title, 90),
                path: None,
                section: None,
                line: None,
                occasions: raised.count(),
                evidence: evidence.into_iter().collect(),
                support: format!("a {} from the review of {}", latest.kind, latest.as_of.date()),
                detail: withdrawal
                    .into_iter()
                    .chain([latest.detail.clone()])
                    .chain(cited)
                    .collect::<Vec<_>>()
                    .join("\n"),
                example: None,
                against: None,
                subject: Subject::FollowUp { topic: latest.topic.clone() },
            })
        })
    }

    /// Closes the items that were withdrawn after anyone last decided on them, and says where each handoff stands.
    pub fn settle(&self, items: &mut [Item]) -> Vec<Handoff> {
        let mut handoffs: BTreeMap<HandoffId, Handoff> = BTreeMap::new();
        for (id, actions) in &self.topics {
            let mut item = items.iter_mut().find(|item| item.finding.id == *id);
            let decision = item.as_ref().and_then(|item| item.notes.iter().rfind(|triage| triage.status.is_some()));
            let (decided, withdrawn) =
                (decision.map(|triage| triage.at), withdrawal(actions).map(|action| action.as_of));
            if let Some(item) = item.as_mut().filter(|item| withdrawn > decided && item.status != Status::Dismissed) {
                item.status = Status::Resolved;
            }
            let is_open = item.is_some_and(|item| !matches!(item.status, Status::Resolved | Status::Dismissed));
            // The same guidance given again is as old as when it was first given.
            for action in actions.iter().rev().filter(|action| action.kind == ActionKind::Guidance) {
                let id = action.handoff_id();
                let state = match () {
                    () if self.delivered.contains(&id.0) => HandoffState::Delivered,
                    () if is_open => HandoffState::Pending,
                    () if decided.max(withdrawn) >= Some(action.as_of) => HandoffState::Cancelled,
                    () => HandoffState::Ready,
                };
                let Action { topic, title, detail, evidence, .. } = action.clone();
                handoffs.insert(id, Handoff { id, topic, title, detail, evidence, state });
            }
        }
        handoffs.into_values().collect()
    }
}

/// The topic's last word, if that takes it back.
fn withdrawal(actions: &[Action]) -> Option<&Action> {
    actions
        .iter()
        .rfind(|action| action.kind != ActionKind::Guidance)
        .filter(|action| action.kind == ActionKind::Withdrawal)
}
