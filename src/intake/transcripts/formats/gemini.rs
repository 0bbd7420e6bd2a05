//! Gemini CLI, as a log of records or as one document.
//!
//! A message is written again whenever it changes, so only finished calls are taken, and their ids tell the copies.
//! What a rewind takes out of the conversation still happened, and stays.

use super::{Decoded, Lines, Unread};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{Event, Events, Id};
use crate::intake::transcripts::json::Fields;
use crate::intake::transcripts::step::{Action, Outcome, Role};
use crate::intake::transcripts::tools::Reply;

pub fn recognises(record: &Fields<'_>) -> bool {
    (record.has("sessionId") && (record.has("projectHash") || (record.has("startTime") && record.has("messages"))))
        || (record.get("type").word() == "gemini" && record.has("id"))
}

pub fn decode<'a>(text: &'a str, record: &Fields<'a>, events: &mut Events) -> Decoded {
    let session = record.get("sessionId").word();
    if record.has("type") {
        return message(record, events);
    } else if !session.is_empty() {
        events.speaker("", session, if record.get("kind").word() == "subagent" { session } else { "" });
    } else if !record.any(&["$set", "$rewindTo", "$patch"]).is_present() {
        return Err(Unread::Unknown);
    }
    let mut lines = Lines { rest: text };
    for one in record.get("messages").or(record.get("$set").get("messages")).items() {
        lines.advance_to(one.raw(), events);
        events.skipped.unknown += usize::from(message(&one.fields(), events).is_err());
    }
    Ok(())
}

fn message(message: &Fields<'_>, events: &mut Events) -> Decoded {
    events.at = message.get("timestamp").time();
    let (id, text) =
        (Id::of(message.get("id").word()), || message.get("displayContent").or(message.get("content")).text());
    match message.get("type").word() {
        "user" => events.prompt(id, &text()),
        "gemini" | "model" => message.get("toolCalls").items().iter().for_each(|one| call(&one.fields(), events)),
        "info" | "warning" | "error" => match &*text() {
            "Request cancelled." | "User cancelled the request." => {
                events.push(Event::Did(id, Action::Interrupt { declines: false }))
            }
            text if text.contains("maximum number of turns") || text.contains("max session turns") => {
                events.push(Event::Did(id, Action::End(Ending::TurnLimit)));
            }
            _ => {}
        },
        _ => return Err(Unread::Unknown),
    }
    Ok(())
}

fn call(call: &Fields<'_>, events: &mut Events) {
    let (id, tool, result) = (Id::of(call.get("id").word()), call.get("name").word(), call.get("result"));
    let response = result.items().first().copied().unwrap_or(result).get("functionResponse").get("response").fields();
    let text = response.any(&["error", "output"]).or(call.get("resultDisplay")).text();
    let reply = match call.get("status").word() {
        "cancelled" if text.contains("User denied") || text.contains("User did not allow") => {
            Reply::with(Outcome::Denied, "")
        }
        "cancelled" => Reply::with(Outcome::Cancelled, ""),
        "error" => Reply::error(&text),
        "success" if Role::of(tool) == Role::Shell => shell_reply(&text),
        "success" => Reply::ok(&text),
        _ => return,
    };
    events.at = call.get("timestamp").time().or(events.at);
    events.call(id, tool, call.get("args"));
    events.push(Event::Finished(id, reply));
}

/// A command that ran is a success to the tool, whatever its exit status.
fn shell_reply(text: &str) -> Reply {
    let output = text.split_once("Output: ").map_or(text, |(_, output)| output);
    match output.rsplit_once("\nExit Code: ") {
        Some((output, status)) if status.starts_with(|c| matches!(c, '1'..='9')) => {
            Reply::failed(output.trim_end_matches("Error: (none)"))
        }
        _ => Reply::ok(output),
    }
}
