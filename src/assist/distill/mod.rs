//! `distill`: a model words rules from the evidence, and each is checked before it is staged.

mod at_head;
mod background;
mod merge;
mod packet;
mod reading;
mod record;
mod reply;
pub mod requests;
mod select;
mod support;
mod unread;
mod validate;

use anyhow::Result;

pub use self::packet::{DistillInput, prepare};
use self::reading::Reader;
pub use self::record::{DistillOutcome, Distillation, Lesson};
use self::record::{DistilledRule, RejectedPart};
pub use self::select::Scope;
pub use self::unread::count_unread;
use self::unread::{RequestsRead, already_read, is_request};
use self::validate::ValidatedRule;
use super::session::{Interruption, ModelSession};
use crate::agenda::inputs::follow_ups::{Delivered, HandoffId};
use crate::agenda::{FindingStore, Labels};
use crate::domain::{Evidence, EvidenceId};
use crate::git::{Commit, Repo};
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::model::packet::{EntryCount, Packet, digest};
use crate::model::{Fault, Rejection};
use crate::propose::Proposer;
use crate::settings::ModelSettings;

/// A finished run, with all that is to be recorded of it.
pub struct DistillResult {
    pub distillation: Distillation,
    labels: Labels,
    /// The guidance from reviews that the model has now answered.
    handoffs: Vec<HandoffId>,
    /// The evidence in the packets that the model answered, with what was withheld from them.
    gone_through: Vec<EvidenceId>,
    sent_prompts: bool,
}

/// Asks the model, and hands the rules that pass validation to the proposer.
pub fn run(
    session: &mut ModelSession<'_>,
    proposer: &mut Proposer<'_>,
    head: &Commit,
    input: &DistillInput,
    settings: &ModelSettings,
) -> Result<DistillResult, Interruption> {
    let reading = Reader { session, proposer, settings }.read(input)?;
    let reply = reading.reply;
    let packets = input.packets();
    let left_out = packets.iter().flat_map(|packet| packet.left_out.clone()).chain(reading.left_out);
    let mut distillation = Distillation {
        at: proposer.backtester.repo.now(),
        head: head.id,
        packet: digest_of_all(&packets),
        packets: reading.sent.len(),
        included: EntryCount::add_up(reading.sent.iter().flat_map(|packet| packet.included())),
        excluded: EntryCount::add_up(left_out),
        outcome: DistillOutcome::Rules,
        rules: Vec::new(),
        lessons: Vec::new(),
        rejected: reply.rejected,
        ignored_evidence: reply.ignored_evidence,
        root_cause: reply.root_cause,
        usage: session.usage,
    };
    for rule in reply.rules {
        stage(proposer, rule, &mut distillation)?;
    }
    if distillation.rules.is_empty() {
        let is_rejected = !distillation.rejected.is_empty();
        distillation.outcome =
            if is_rejected { DistillOutcome::Rejected } else { DistillOutcome::InsufficientEvidence };
    }
    // Entries that were withheld are no fault of the reply's, so they are added after the outcome is decided.
    for id in packets.iter().flat_map(|packet| &packet.withheld) {
        let rejection = Rejection::new(Fault::Injection, format!("{id} gives orders to a model, so it was not sent"));
        distillation.rejected.push(RejectedPart { rule: None, rejection });
    }

    let mut gone_through = Vec::new();
    let is_first_answered = reading.answered.first().is_some_and(|&packet| std::ptr::eq(packet, packets[0]));
    // A run with nothing to send has gone through whatever it withheld.
    for packet in if reading.sent.is_empty() { &packets } else { &reading.answered } {
        let ids = packet.ids().chain(&packet.withheld);
        gone_through.extend(ids.filter_map(|id| id.as_str().parse::<EvidenceId>().ok()));
    }
    Ok(DistillResult {
        labels: Labels { at: distillation.at, ..reply.labels },
        distillation,
        handoffs: if is_first_answered { input.handoffs.clone() } else { Vec::new() },
        gone_through,
        sent_prompts: input.scope.with_prompts,
    })
}

/// Offers one rule to the proposer, and writes down what became of it.
fn stage(proposer: &mut Proposer<'_>, rule: ValidatedRule, distillation: &mut Distillation) -> Result<()> {
    let ValidatedRule { suggestion, candidate, support, banned } = rule;
    let id = suggestion.rule.id.clone();
    let evidence = suggestion.evidence.clone();
    let not_staged = proposer.suggest(suggestion)?.err();
    if let Some(reason) = &not_staged {
        let rejection = Rejection::new(Fault::Guardrail, reason);
        distillation.rejected.push(RejectedPart { rule: Some(candidate.rule.clone()), rejection });
    } else if let Some(step) = proposer.steps.last_mut() {
        at_head::note_counts(&proposer.backtester, step, &banned)?;
        distillation.rules.push(DistilledRule { id, candidate: candidate.clone(), evidence: evidence.clone() });
    }
    distillation.lessons.push(Lesson { rule: candidate.rule, support, evidence, not_staged });
    Ok(())
}

fn digest_of_all(packets: &[&Packet]) -> String {
    digest(&packets.iter().map(|packet| packet.render()).collect::<String>())
}

impl DistillResult {
    /// Records the run. If it sent prompts, the model's words may quote them, so the record stays in this clone.
    pub fn record(&self, repo: &Repo, store: &FindingStore) -> Result<()> {
        let mut shared = Vec::new();
        let mut local = Vec::new();
        let commits = [store.commits_shown_to_models(repo)?, vec![self.distillation.head]].concat();
        let run = Record::new(&self.distillation)?.derived_from(&commits)?;
        if self.sent_prompts {
            local.push(run);
        } else {
            shared.push(run);
        }
        if !self.labels.classifications.is_empty() || !self.labels.edit_types.is_empty() {
            shared.push(Record::new(&self.labels)?);
        }
        for &handoff in &self.handoffs {
            shared.push(Record::new(&Delivered { handoff })?);
        }

        let known = already_read(repo)?;
        let mut newly_read = store.evidence(&self.gone_through);
        newly_read.retain(|piece| is_request(piece) && !known.contains(&piece.id()));
        let (prompts, comments) = newly_read.into_iter().partition(|piece| matches!(piece, Evidence::Prompt(_)));
        shared.extend(self.requests_read(comments)?);
        local.extend(self.requests_read(prompts)?);

        for (scope, records) in [(LedgerScope::Shared, shared), (LedgerScope::Local, local)] {
            if !records.is_empty() {
                Ledger::append(repo, scope, "Distill", |_| Ok(records.clone()))?;
            }
        }
        Ok(())
    }

    fn requests_read(&self, requests: Vec<&Evidence>) -> Result<Option<Record>> {
        if requests.is_empty() {
            return Ok(None);
        }
        let requests = requests.into_iter().map(Evidence::id).collect();
        Record::new(&RequestsRead { packet: self.distillation.packet.clone(), requests }).map(Some)
    }
}
