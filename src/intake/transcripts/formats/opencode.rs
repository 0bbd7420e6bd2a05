//! opencode's sessions, messages and parts, as `opencode export` prints them and as its stores hold them.

use super::{Decoded, Lines, Unread};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{Event, Events, Id};
use crate::intake::transcripts::json::{Fields, Json};
use crate::intake::transcripts::step::Action;
use crate::intake::transcripts::tools::Reply;

pub fn recognises(record: &Fields<'_>) -> bool {
    record.has("messages") && record.get("info").get("id").is_present()
}

pub fn decode<'a>(text: &'a str, export: &Fields<'a>, events: &mut Events) -> Decoded {
    if !recognises(export) {
        return Err(Unread::Unknown);
    }
    let (info, mut lines) = (export.get("info").fields(), Lines { rest: text });
    session(info.get("id").word(), info.get("parentID").word(), &info.get("directory").text(), events);
    for one in export.get("messages").items() {
        let info = one.get("info").or(one).fields();
        let message = Message::start(info.any(&["role", "type"]).word(), &info, events);
        for part in one.get("parts").items() {
            lines.advance_to(part.raw(), events);
            message.part(&part.fields(), events);
        }
        message.end(events);
    }
    Ok(())
}

pub fn session(id: &str, parent: &str, directory: &str, events: &mut Events) {
    if parent.is_empty() {
        events.speaker("", id, "")
    } else {
        events.speaker("", parent, id)
    }
    events.directory(directory);
}

pub struct Message {
    is_users: bool,
    /// What cut it short.
    cut: Option<Action>,
}

impl Message {
    /// The newest layout has the text and the tools in the message itself.
    pub fn start(role: &str, info: &Fields<'_>, events: &mut Events) -> Self {
        events.at = info.get("time").get("created").time();
        let error = info.get("error").fields();
        let cut = match error.any(&["name", "type"]).word() {
            "MessageAbortedError" | "aborted" => Some(Action::Interrupt { declines: false }),
            "MessageOutputLengthError" => Some(Action::End(Ending::Budget)),
            _ => None,
        };
        let message = Self { is_users: role == "user", cut };
        match role {
            "user" => events.prompt(Id::None, &info.get("text").text()),
            "skill" => events.skill(info.get("name").word()),
            _ => info.get("content").items().into_iter().map(Json::fields).for_each(|part| message.part(&part, events)),
        }
        message
    }

    pub fn part(&self, part: &Fields<'_>, events: &mut Events) {
        match part.get("type").word() {
            "text" if self.is_users && !part.get("synthetic").is_true() => {
                events.prompt(Id::None, &part.get("text").text())
            }
            "tool" => call(part, events),
            _ => {}
        }
    }

    pub fn end(self, events: &mut Events) {
        self.cut.into_iter().for_each(|action| events.push(Event::Did(Id::Momentary(0), action)));
    }
}

fn call(part: &Fields<'_>, events: &mut Events) {
    let (id, state) = (Id::of(part.any(&["callID", "id"]).word()), part.get("state").fields());
    let (output, error) = (state.any(&["output", "content"]), state.get("error"));
    let reply = match state.get("status").word() {
        "error" => Reply::error(&error.get("message").or(error).text()),
        "completed" | "success" => match state.get("metadata").get("exit").number() {
            None | Some(0) => Reply::ok(output.raw()),
            Some(_) => Reply::failed(&output.text()),
        },
        _ => return,
    };
    events.at = state.get("time").get("start").or(part.get("time").get("created")).time().or(events.at);
    events.call(id, part.any(&["tool", "name"]).word(), state.get("input"));
    events.push(Event::Finished(id, reply));
}
