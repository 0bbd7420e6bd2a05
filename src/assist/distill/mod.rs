//! `distill`: a model words rules from the evidence, and each is checked before it is staged.

mod packet;
mod record;
mod reply;
mod validate;

use anyhow::Result;

pub use self::packet::{DistillInput, prepare};
pub use self::record::{DistillOutcome, Distillation};
use self::record::{DistilledRule, RejectedPart};
use self::reply::DistillReply;
use self::validate::{ValidatedReply, Validator};
use super::session::{Interruption, ModelSession, ensure_same_packet};
use crate::agenda::Labels;
use crate::agenda::inputs::follow_ups::{Delivered, HandoffId};
use crate::domain::Oid;
use crate::git::{Commit, Repo};
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::model::packet::Packet;
use crate::model::{Fault, Rejection, Request};
use crate::propose::Proposer;

const TASK: &str = include_str!("task.md");

/// A finished run, with all that is to be recorded of it.
pub struct DistillResult {
    pub distillation: Distillation,
    labels: Labels,
    /// The guidance from reviews that the model has now answered.
    handoffs: Vec<HandoffId>,
}

/// Asks the model, and hands the rules that pass validation to the proposer.
pub fn run(
    session: &mut ModelSession<'_>,
    proposer: &mut Proposer<'_>,
    head: &Commit,
    input: &DistillInput,
) -> Result<DistillResult, Interruption> {
    let packet = &input.packet;
    let reply = ask(session, proposer, head, packet)?;
    let mut rejected = reply.rejected;
    let mut rules = Vec::new();
    for (suggestion, candidate) in reply.suggestions {
        let id = suggestion.rule.id.clone();
        let evidence = suggestion.evidence.clone();
        match proposer.suggest(suggestion)? {
            Ok(()) => rules.push(DistilledRule { id, candidate, evidence }),
            Err(reason) => {
                let rejection = Rejection::new(Fault::Guardrail, reason);
                rejected.push(RejectedPart { rule: Some(candidate.rule), rejection });
            }
        }
    }
    let outcome = if !rules.is_empty() {
        DistillOutcome::Rules
    } else if rejected.is_empty() {
        DistillOutcome::InsufficientEvidence
    } else {
        DistillOutcome::Rejected
    };
    // Entries that were withheld are no fault of the reply's, so they are added after the outcome is decided.
    for id in &packet.withheld {
        let rejection = Rejection::new(Fault::Injection, format!("{id} gives orders to a model, so it was not sent"));
        rejected.push(RejectedPart { rule: None, rejection });
    }
    let at = proposer.backtester.repo.now();
    let distillation = Distillation {
        at,
        head: head.id,
        packet: packet.digest(),
        included: packet.included(),
        excluded: packet.left_out.clone(),
        outcome,
        rules,
        rejected,
        ignored_evidence: reply.ignored_evidence,
        root_cause: reply.root_cause,
        usage: session.usage,
    };
    let handoffs = if reply.is_answer { input.handoffs.clone() } else { Vec::new() };
    Ok(DistillResult { distillation, labels: Labels { at, ..reply.labels }, handoffs })
}

/// Sends the packet, and validates the reply.
fn ask(
    session: &mut ModelSession<'_>,
    proposer: &Proposer<'_>,
    head: &Commit,
    packet: &Packet,
) -> Result<ValidatedReply, Interruption> {
    if packet.included().is_empty() {
        log::debug!("skipped the model call, since there is no evidence to send");
        return Ok(ValidatedReply::default());
    }
    let digest = packet.digest();
    let task = TASK.replace("MAX_RULES", &proposer.guardrails.max_rules.to_string());
    let request =
        Request::new::<DistillReply>(&format!("{task}\n## Evidence (packet {digest})\n\n{}", packet.render()));
    let validator = Validator { repo: proposer.backtester.repo, tree: head.tree, store: proposer.store, packet };
    let answer = session.ask_and_check("distill", &request, |reply: DistillReply| {
        ensure_same_packet(reply.packet.as_deref(), &digest)?;
        Ok(validator.reply(reply))
    })?;
    Ok(answer.unwrap_or_else(|rejection| ValidatedReply {
        rejected: vec![RejectedPart { rule: None, rejection }],
        ..ValidatedReply::default()
    }))
}

impl DistillResult {
    /// Records the run in the shared ledger. `commits` are those that the model was shown text from.
    pub fn record(&self, repo: &Repo, commits: &[Oid]) -> Result<()> {
        let commits = [commits, &[self.distillation.head]].concat();
        let mut records = vec![Record::new(&self.distillation)?.derived_from(&commits)?];
        if !self.labels.classifications.is_empty() || !self.labels.edit_types.is_empty() {
            records.push(Record::new(&self.labels)?);
        }
        for &handoff in &self.handoffs {
            records.push(Record::new(&Delivered { handoff })?);
        }
        Ledger::append(repo, LedgerScope::Shared, "Distill", |_| Ok(records.clone()))?;
        Ok(())
    }
}
