//! agent-afk's witness traces. They hold no arguments and no results, and a parent shares its file with its subagents.

use super::{Decoded, Unread};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{Event, Events, Id, hash};
use crate::intake::transcripts::json::Fields;
use crate::intake::transcripts::step::{Action, Call, Outcome};
use crate::intake::transcripts::tools::Reply;

const OTHER_KINDS: &[&str] = &[
    "subagent_lifecycle",
    "background_agent",
    "budget",
    "abort",
    "compaction",
    "claim",
    "browser_event",
    "queued_user_message",
    "session_phase",
    "session_sealed",
];
/// Classes of failure in which the system did as it should. Refusals have a `hook_decision` of their own.
const BENIGN: &[&str] =
    &["policy-refusal", "permission-denied", "hook-block", "abort", "elicitation-declined", "no-such-target"];

pub fn recognises(record: &Fields<'_>) -> bool {
    ["ts", "seq", "kind", "payload"].iter().all(|key| record.has(key))
}

pub fn decode(record: &Fields<'_>, events: &mut Events) -> Decoded {
    let payload = Some(record.get("payload").fields()).filter(|_| recognises(record)).ok_or(Unread::Broken)?;
    events.at = Some(record.get("ts").time().ok_or(Unread::Broken)?);
    events.speaker("", "", payload.get("subagentId").word());
    let id = Id::in_session(record.get("seq").raw());
    match record.get("kind").word() {
        "tool_call" => call(&payload, events)?,
        "hook_decision" if payload.get("decision").word() == "block" => {
            let tool = match payload.get("hookEvent").word() {
                "SubagentStart" => "subagent",
                _ => payload.get("blockedTool").word(),
            };
            let reason = Reply::with(Outcome::Refused, &payload.get("reason").text()).message;
            events.push(Event::Did(id, Action::Block { tool: tool.into(), reason }));
        }
        "closure" => {
            let ending = match payload.get("reason").word() {
                "timeout" => Ending::Timeout,
                "budget_exceeded" => Ending::Budget,
                "max_turns_exceeded" | "iteration_cap" => Ending::TurnLimit,
                "hook_blocked" => Ending::Block,
                "abort" => Ending::Abort,
                "model_end_turn" | "truncated" => return Ok(()),
                _ => return Err(Unread::Unknown),
            };
            events.push(Event::Did(id, Action::End(ending)));
        }
        kind if kind == "hook_decision" || OTHER_KINDS.contains(&kind) => {}
        _ => return Err(Unread::Unknown),
    }
    Ok(())
}

fn call(payload: &Fields<'_>, events: &mut Events) -> Decoded {
    let (id, tool) = (Id::in_session(payload.get("toolUseId").word()), payload.get("name").word());
    match payload.get("phase").word() {
        _ if tool.is_empty() => return Err(Unread::Broken),
        "started" => {
            let input = payload.get("argsFingerprint").string().map(|print| hash(&print, 0));
            events.push(Event::Started(id, Box::new(Call { input, ..Call::named(tool) })));
        }
        "completed" => {
            let class = payload.get("failureClass");
            let reply = match payload.get("isError").is_true() {
                false => Reply::with(Outcome::Ok, ""),
                true if BENIGN.contains(&class.word()) || payload.get("circuitBreaker").is_true() => Reply::default(),
                true => Reply::with(Outcome::Failed, &payload.get("errorHead").or(class).text()),
            };
            events.push(Event::Completed(id, Box::new(reply.of(Call::named(tool)))));
        }
        _ => return Err(Unread::Broken),
    }
    Ok(())
}
