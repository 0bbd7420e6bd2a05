//! The documented JSON Lines form, for any other agent and for cases.

use super::{Decoded, Unread};
use crate::intake::transcripts::event::{Event, Events, Id, hash};
use crate::intake::transcripts::json::Fields;
use crate::intake::transcripts::step::{Action, Call, Outcome, Role};
use crate::intake::transcripts::tools::Reply;

pub fn recognises(record: &Fields<'_>) -> bool {
    record.has("agent")
        && record.has("session")
        && matches!(record.get("type").word(), "call" | "prompt" | "interrupt" | "block" | "end")
}

pub fn decode(record: &Fields<'_>, events: &mut Events) -> Decoded {
    let text = |key: &str| record.get(key).text();
    events.at = record.get("at").time();
    events.speaker(&text("agent"), &text("session"), &text("subagent"));
    events.directory(&text("cwd"));
    events.skill(&text("skill"));
    let id = Id::in_session(record.get("id").raw());
    let action = match record.get("type").word() {
        "call" => Action::Call(call(record, events.wants_edits).ok_or(Unread::Broken)?.into()),
        "prompt" => {
            events.prompt(id, &text("text"));
            return Ok(());
        }
        "interrupt" => Action::Interrupt { declines: false },
        "block" => {
            Action::Block { tool: text("tool").into(), reason: Reply::with(Outcome::Refused, &text("reason")).message }
        }
        "end" if text("reason") == "done" => return Ok(()),
        "end" => Action::End(serde_json::from_str(record.get("reason").raw()).map_err(|_| Unread::Broken)?),
        _ => return Err(Unread::Unknown),
    };
    events.push(Event::Did(id, action));
    Ok(())
}

fn call(record: &Fields<'_>, wants_edits: bool) -> Option<Call> {
    let mut call = Call::named(&record.get("tool").string()?);
    if let Some(command) = record.get("command").string() {
        call = call.running(&command);
    }
    let input = record.get("input");
    if input.is_present() {
        call.input =
            Some(if input.raw().starts_with('{') { input.fields().fingerprint() } else { hash(input.raw(), 0) });
    }
    if record.has("edits") {
        call.role = Role::Edit;
        call.edits = if wants_edits { serde_json::from_str(record.get("edits").raw()).ok()? } else { Vec::new() };
    }
    let output = record.get("output").text();
    let outcome =
        if record.has("outcome") { serde_json::from_str(record.get("outcome").raw()).ok()? } else { Outcome::Ok };
    let reply = match outcome {
        Outcome::Ok => Reply::ok(&output),
        Outcome::Failed => Reply::failed(&output),
        _ => Reply::with(outcome, &output),
    };
    Some(reply.of(call))
}
