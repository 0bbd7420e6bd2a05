//! Putting one question about many statements to a model, in as few packets as hold them.

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::assist::session::{CheckedReply, Interruption, ModelSession};
use crate::domain::words::count;
use crate::model::packet::{Backlog, EntryId, Packet, PacketEntry};
use crate::model::{Rejection, Request};
use crate::syntax::catalogue;

/// The id of a statement's entry, from its place in the list of all statements.
pub fn entry_id(index: usize) -> EntryId {
    EntryId::of(format!("s{}", index + 1))
}

/// The place in the list of the statement that a reply names. The error is worded for the model.
pub fn statement_index(packet: &Packet, id: &EntryId) -> Result<usize, String> {
    packet.entry(id).map_err(|rejection| rejection.reason)?;
    index_in(id).ok_or_else(|| format!("{id} is no statement"))
}

fn index_in(id: &EntryId) -> Option<usize> {
    id.as_str().strip_prefix('s')?.parse::<usize>().ok()?.checked_sub(1)
}

/// Adds to a task what a model must know to write a check.
pub fn with_forms_of_a_check(task: &str) -> String {
    let mut text =
        format!("{task}{}\nThe catalogue, in which each title says what a hit does:\n\n", include_str!("forms.md"));
    for entry in catalogue::entries() {
        text += &format!("- `{}`: {}\n", entry.id, entry.title);
    }
    text
}

pub struct Question {
    /// The name under which its replies are saved.
    pub step: &'static str,
    /// What the user is told that the model is doing.
    pub activity: &'static str,
    pub task: String,
    pub packets: Vec<Packet>,
}

/// What came of a question.
pub struct Answers<T> {
    pub answers: Vec<T>,
    /// The statements in the packets that were answered.
    pub answered: Vec<usize>,
    pub failures: Vec<FailedRequest>,
}

/// A request that got no usable reply.
pub struct FailedRequest {
    pub step: String,
    pub rejection: Rejection,
}

/// Fills copies of `start`, which must be less than half full, until every group is in one.
pub fn fill_packets(start: &Packet, groups: Vec<Vec<PacketEntry>>) -> Vec<Packet> {
    let mut backlogs = [Backlog::new("Statements", groups)];
    let mut packets = Vec::new();
    while !backlogs[0].is_empty() {
        let mut packet = start.clone();
        packet.take_from(&mut backlogs, 0);
        if packet.ids().any(|id| index_in(id).is_some()) {
            packets.push(packet);
        }
    }
    packets
}

impl Question {
    /// The requests whose replies are to be an `R`.
    pub fn requests<R: JsonSchema>(&self) -> Vec<Request> {
        self.packets.iter().map(|packet| Request::about::<R>(&self.task, packet)).collect()
    }

    /// Sends each packet. `check` takes what is usable from a reply, and a reply with problems is sent back once.
    pub fn ask<R: DeserializeOwned + JsonSchema, T>(
        &self,
        session: &mut ModelSession<'_>,
        check: impl Fn(&Packet, R) -> Result<CheckedReply<Vec<T>>>,
    ) -> Result<Answers<T>, Interruption> {
        let mut all = Answers { answers: Vec::new(), answered: Vec::new(), failures: Vec::new() };
        for ((packet, request), number) in self.packets.iter().zip(self.requests::<R>()).zip(1..) {
            let statements: Vec<usize> = packet.ids().filter_map(index_in).collect();
            let subject = count(statements.len(), "statement");
            session.announce(format!("{} {subject} (request {number} of {})", self.activity, self.packets.len()));
            let step = format!("{}-{number}", self.step);
            match session.ask_and_check(&step, &request, |reply| Ok(Ok(check(packet, reply)?)))? {
                Ok(answers) => {
                    all.answers.extend(answers);
                    all.answered.extend(statements);
                }
                Err(rejection) => all.failures.push(FailedRequest { step, rejection }),
            }
        }
        Ok(all)
    }
}
