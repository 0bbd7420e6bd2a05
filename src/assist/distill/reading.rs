//! Asking the model about each packet, and then, if there were several, to merge what it found.

use super::merge::LessonsToMerge;
use super::packet::DistillInput;
use super::record::RejectedPart;
use super::reply::{DistillReply, MergeReply};
use super::requests;
use super::validate::{ValidatedReply, ValidatedRule, Validator};
use crate::assist::session::{Interruption, ModelSession, ensure_same_packet};
use crate::domain::Refusal;
use crate::model::packet::{EntryCount, Packet};
use crate::model::{Rejection, Request};
use crate::propose::Proposer;
use crate::settings::ModelSettings;

const FIRST_STEP: &str = "distill";
const MERGE_STEP: &str = "merge";

/// What the model made of a run's packets.
#[derive(Default)]
pub struct Reading<'i> {
    pub reply: ValidatedReply<ValidatedRule>,
    /// The packets that were sent.
    pub sent: Vec<&'i Packet>,
    /// Those of them that got an answer which holds.
    pub answered: Vec<&'i Packet>,
    /// What the request to merge had no room for.
    pub left_out: Vec<EntryCount>,
}

pub struct Reader<'a, 's, 'p> {
    pub session: &'a mut ModelSession<'s>,
    pub proposer: &'a Proposer<'p>,
    pub settings: &'a ModelSettings,
}

impl<'p> Reader<'_, '_, 'p> {
    pub fn read<'i>(&mut self, input: &'i DistillInput) -> Result<Reading<'i>, Interruption> {
        let packets = input.packets();
        if packets.iter().all(|packet| packet.included().is_empty()) {
            log::debug!("skipped the model call, since there is no evidence to send");
            return Ok(Reading::default());
        }
        let requests = requests::for_packets(input, self.proposer.guardrails.max_rules);
        match packets[..] {
            [packet] => self.read_one(packet, &requests[0]),
            _ => self.read_several(input, &requests),
        }
    }

    fn validator(&self) -> Validator<'p> {
        let backtester = &self.proposer.backtester;
        Validator { repo: backtester.repo, tree: backtester.head_tree, store: self.proposer.store }
    }

    fn read_one<'i>(&mut self, packet: &'i Packet, request: &Request) -> Result<Reading<'i>, Interruption> {
        let validator = self.validator();
        let answer = self.session.ask_and_check(FIRST_STEP, request, |reply: DistillReply| {
            ensure_same_packet(reply.packet.as_deref(), &packet.digest())?;
            Ok(validator.rules(packet, reply))
        })?;
        let reply = answer.unwrap_or_else(ValidatedReply::rejected);
        let answered = if reply.is_answer { vec![packet] } else { Vec::new() };
        Ok(Reading { reply, sent: vec![packet], answered, left_out: Vec::new() })
    }

    fn read_several<'i>(&mut self, input: &'i DistillInput, requests: &[Request]) -> Result<Reading<'i>, Interruption> {
        let validator = self.validator();
        let mut reading = Reading::default();
        let mut lessons = Vec::new();
        for (index, (packet, request)) in input.packets().into_iter().zip(requests).enumerate() {
            let name = format!("packet {} of {}", index + 1, requests.len());
            let step = if index == 0 { FIRST_STEP.into() } else { format!("{FIRST_STEP}-{}", index + 1) };
            self.session.announce(format!("Asking the model about {name}."));
            let answer = self.session.ask_and_check(&step, request, |reply: DistillReply| {
                ensure_same_packet(reply.packet.as_deref(), &packet.digest())?;
                Ok(validator.lessons(packet, reply))
            })?;
            reading.sent.push(packet);
            match answer {
                Ok(reply) => {
                    if reply.is_answer {
                        reading.answered.push(packet);
                    }
                    lessons.push(reading.reply.absorb(reply));
                }
                // A model that cannot answer the first packet is not paid to fail at all the others.
                Err(rejection) if index == 0 => {
                    reading.reply = ValidatedReply::rejected(rejection);
                    return Ok(reading);
                }
                Err(rejection) if rejection.is_silence() => return Err(cut_short(&name, &rejection)),
                Err(rejection) => {
                    let rejection =
                        Rejection::new(rejection.kind, format!("{name} was not read: {}", rejection.reason));
                    reading.reply.rejected.push(RejectedPart { rule: None, rejection });
                }
            }
        }
        if lessons.iter().any(|lessons| !lessons.is_empty()) {
            let lessons = LessonsToMerge::new(self.proposer, input, self.settings, lessons)?;
            self.merge(&lessons, &mut reading)?;
        }
        Ok(reading)
    }

    fn merge(&mut self, lessons: &LessonsToMerge<'p>, reading: &mut Reading<'_>) -> Result<(), Interruption> {
        let validator = self.validator();
        let request = requests::for_merge(&lessons.packet, self.proposer.guardrails.max_rules);
        self.session.announce("Asking the model to merge the lessons, which is the last step.".into());
        let answer = self.session.ask_and_check(MERGE_STEP, &request, |reply: MergeReply| {
            ensure_same_packet(reply.packet.as_deref(), &lessons.packet.digest())?;
            Ok(validator.merged_rules(reply, &reading.reply.labels, |citation| lessons.cited(citation)))
        })?;
        match answer {
            Ok(merged) => {
                reading.reply.root_cause.clone_from(&merged.root_cause);
                reading.reply.rules = reading.reply.absorb(merged);
                reading.left_out.clone_from(&lessons.packet.left_out);
                Ok(())
            }
            Err(rejection) => {
                self.session.forget_replies(MERGE_STEP)?;
                Err(cut_short("the request to merge the lessons", &rejection))
            }
        }
    }
}

/// Stops a run that has paid for some replies, and leaves it to be resumed.
fn cut_short(request: &str, rejection: &Rejection) -> Interruption {
    let hint = "the replies so far are kept; run the same command again to go on from there";
    Refusal::new(format!("the model did not answer {request}: {rejection}"), hint).into()
}
