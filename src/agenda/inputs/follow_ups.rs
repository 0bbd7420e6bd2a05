//! What reviews raised: one task or question for each topic, and guidance on its way to `distill`.
//!
//! Actions are ordered by the time of the evidence that they were made on, never by when they arrived.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::source::{Collected, EvidenceSource};
use crate::domain::words::shorten;
use crate::domain::{
    Class, EventKey, EvidenceId, Finding, FindingId, Severity, Subject, Timestamp, Topic, spelled_enum,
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
    /// Each topic's actions, oldest first, by the id of its finding.
    pub topics: BTreeMap<FindingId, Vec<Action>>,
    delivered: BTreeSet<EventKey>,
}

impl FollowUps {
    pub fn read(ledger: &Ledger<'_>, damage: &mut Damage) -> Result<Self> {
        let mut actions: Vec<Action> = ledger.all(damage)?;
        actions.sort_by(|a, b| (a.as_of, a.kind, &a.title).cmp(&(b.as_of, b.kind, &b.title)));
        let mut topics: BTreeMap<FindingId, Vec<Action>> = BTreeMap::new();
        for action in actions {
            topics.entry(action.finding_id()).or_default().push(action);
        }
        Ok(Self { topics, delivered: ledger.keys::<Delivered>()? })
    }

    pub fn was_delivered(&self, handoff: HandoffId) -> bool {
        self.delivered.contains(&handoff.0)
    }
}

impl EvidenceSource for FollowUps {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        for actions in self.topics.values() {
            collected.findings.extend(finding_for(actions));
        }
        Ok(())
    }
}

/// The finding for one topic, if a review has raised a task or a question on it.
fn finding_for(actions: &[Action]) -> Option<Finding> {
    let raised: Vec<&Action> =
        actions.iter().filter(|action| matches!(action.kind, ActionKind::Task | ActionKind::Question)).collect();
    let latest = raised.last()?;
    let mut detail = Vec::new();
    if let Some(withdrawal) = withdrawal(actions) {
        detail.push(format!("Withdrawn on {}: {}", withdrawal.as_of.date(), withdrawal.detail));
    }
    detail.push(latest.detail.clone());
    detail.extend(latest.citations.iter().map(|citation| format!("  {citation}")));
    let evidence: BTreeSet<EvidenceId> = raised.iter().flat_map(|action| action.evidence.iter().copied()).collect();
    Some(Finding {
        id: latest.finding_id(),
        class: Class::FollowUp,
        severity: Severity::Medium,
        title: shorten(&latest.title, 90),
        path: None,
        section: None,
        line: None,
        occasions: raised.len(),
        evidence: evidence.into_iter().collect(),
        support: format!("a {} from the review of {}", latest.kind, latest.as_of.date()),
        detail: detail.join("\n"),
        example: None,
        against: None,
        subject: Subject::FollowUp { topic: latest.topic.clone() },
    })
}

/// The withdrawal of a topic's task or question, unless a later review raised it again.
pub fn withdrawal(actions: &[Action]) -> Option<&Action> {
    actions
        .iter()
        .rfind(|action| action.kind != ActionKind::Guidance)
        .filter(|action| action.kind == ActionKind::Withdrawal)
}
