//! `distill`: a model words rules from the evidence, and each is checked before it is staged.

mod packet;
mod reply;
mod validate;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::packet::{Brief, brief};
use self::reply::Reply;
use self::validate::{Accepted, Validator};
use super::session::ensure_same_packet;
use super::{Halt, Session};
use crate::agenda::Labels;
use crate::agenda::inputs::follow_ups::HandoffId;
use crate::domain::comment::Candidate;
use crate::domain::{EventKey, EvidenceId, Oid, Timestamp, spelled_enum};
use crate::git::{Commit, Repo};
use crate::ledger::{Event, Ledger, LedgerScope, Record};
use crate::model::packet::{EntryCount, EntryId};
use crate::model::{Fault, Rejection, Request, Usage};
use crate::propose::Proposer;
use crate::rules::RuleId;

const TASK: &str = include_str!("task.md");

spelled_enum! {
    pub enum Outcome {
        Rules = "rules",
        InsufficientEvidence = "insufficient_evidence",
        /// The reply could not be used, or none of its rules could.
        Rejected = "rejected",
    }
}

/// What one run sent, what came back, and what became of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Distillation {
    pub at: Timestamp,
    pub head: Oid,
    pub packet: String,
    pub included: Vec<EntryCount>,
    pub excluded: Vec<EntryCount>,
    pub outcome: Outcome,
    pub rules: Vec<Distilled>,
    pub rejected: Vec<Rejected>,
    pub ignored_evidence: Vec<Ignored>,
    pub root_cause: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Distilled {
    pub id: RuleId,
    #[serde(flatten)]
    pub candidate: Candidate,
    pub evidence: Vec<EvidenceId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rejected {
    /// Absent if it is about the whole reply, or about evidence.
    pub rule: Option<String>,
    #[serde(flatten)]
    pub rejection: Rejection,
}

/// A detail of the evidence that no rule should be made of.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Ignored {
    pub id: EntryId,
    /// Copied exactly from that entry.
    pub quote: String,
    #[serde(default)]
    pub reason: String,
}

impl Event for Distillation {
    const TYPE: &'static str = "distill";
    const ONCE: bool = false;

    fn key(&self) -> EventKey {
        EventKey::of(&["distill", &self.packet])
    }
}

pub struct Finished {
    pub distillation: Distillation,
    labels: Labels,
    handoffs: Vec<HandoffId>,
}

/// Asks, and hands what survives to the proposer.
pub fn run(
    session: &mut Session<'_>,
    proposer: &mut Proposer<'_>,
    head: &Commit,
    brief: &Brief,
) -> Result<Finished, Halt> {
    let (repo, packet, digest) = (proposer.trial.repo, &brief.packet, brief.packet.digest());
    let mut accepted = Accepted::default();
    if !packet.included().is_empty() {
        let task = TASK.replace("MAX_RULES", &proposer.guardrails.max_rules.to_string());
        let request = Request::new::<Reply>(&format!("{task}\n## Evidence (packet {digest})\n\n{}", packet.render()));
        let validator = Validator { repo, tree: head.tree, store: proposer.store, packet };
        let answer = session.ask_and_check("distill", &request, |reply: Reply| {
            ensure_same_packet(reply.packet.as_deref(), &digest)?;
            Ok(validator.reply(reply))
        })?;
        accepted = answer.unwrap_or_else(|rejection| Accepted {
            rejected: vec![Rejected { rule: None, rejection }],
            ..Accepted::default()
        });
    }
    let Accepted { suggestions, mut rejected, ignored_evidence, root_cause, labels, is_answer } = accepted;
    let mut rules = Vec::new();
    for (suggestion, candidate) in suggestions {
        let (id, evidence) = (suggestion.rule.id.clone(), suggestion.evidence.clone());
        match proposer.suggest(suggestion)? {
            Ok(()) => rules.push(Distilled { id, candidate, evidence }),
            Err(reason) => rejected
                .push(Rejected { rule: Some(candidate.rule), rejection: Rejection::new(Fault::Guardrail, reason) }),
        }
    }
    let outcome = match (rules.is_empty(), rejected.is_empty()) {
        (false, _) => Outcome::Rules,
        (true, true) => Outcome::InsufficientEvidence,
        (true, false) => Outcome::Rejected,
    };
    // These are no fault of the reply's, so they have no part in the outcome.
    let orders = |id| Rejection::new(Fault::Injection, format!("{id} gives orders to a model, so it was not sent"));
    rejected.extend(packet.withheld.iter().map(|id| Rejected { rule: None, rejection: orders(id) }));
    let (at, included, excluded) = (repo.now(), packet.included(), packet.left_out.clone());
    let usage = session.usage;
    Ok(Finished {
        distillation: Distillation {
            at,
            head: head.id,
            packet: digest,
            included,
            excluded,
            outcome,
            rules,
            rejected,
            ignored_evidence,
            root_cause,
            usage,
        },
        labels: Labels { at, ..labels },
        handoffs: brief.handoffs.iter().copied().filter(|_| is_answer).collect(),
    })
}

impl Finished {
    /// `commits` are those that the model was shown text from.
    pub fn record(&self, repo: &Repo, commits: &[Oid]) -> Result<()> {
        let commits = [commits, &[self.distillation.head]].concat();
        let mut records = vec![Record::new(&self.distillation)?.derived_from(&commits)?];
        if !self.labels.classifications.is_empty() || !self.labels.edit_types.is_empty() {
            records.push(Record::new(&self.labels)?);
        }
        for &handoff in &self.handoffs {
            records.push(Record::new(&crate::agenda::inputs::follow_ups::Delivered { handoff })?);
        }
        Ledger::append(repo, LedgerScope::Shared, "Distill", |_| Ok(records.clone())).map(drop)
    }
}
