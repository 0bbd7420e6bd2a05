//! agent-afk's witness traces. They hold no arguments and no results, and a parent shares its file with its subagents.

use super::decoder::{DecodeError, Decoded};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::JsonFields;
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::{CallOutcome, StepAction, ToolCall, hash};
use crate::intake::transcripts::tools::ToolResult;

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
/// In these classes of failure the system did as it should. A refusal has a `hook_decision` record of its own.
const BENIGN: &[&str] =
    &["policy-refusal", "permission-denied", "hook-block", "abort", "elicitation-declined", "no-such-target"];

pub fn recognises(record: &JsonFields<'_>) -> bool {
    ["ts", "seq", "kind", "payload"].iter().all(|key| record.has(key))
}

pub fn decode(record: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    if !recognises(record) {
        return Err(DecodeError::Broken);
    }
    let payload = record.get("payload").fields();
    events.at = Some(record.get("ts").time().ok_or(DecodeError::Broken)?);
    events.speaker("", "", payload.get("subagentId").word());
    let id = RecordId::in_session(record.get("seq").raw());
    match record.get("kind").word() {
        "tool_call" => call(&payload, events)?,
        "hook_decision" if payload.get("decision").word() == "block" => {
            let tool = match payload.get("hookEvent").word() {
                "SubagentStart" => "subagent",
                _ => payload.get("blockedTool").word(),
            };
            let reason = ToolResult::with(CallOutcome::Refused, &payload.get("reason").text()).message;
            events.push(TranscriptEvent::Acted(id, StepAction::Block { tool: tool.into(), reason }));
        }
        "closure" => {
            let ending = match payload.get("reason").word() {
                "timeout" => Ending::Timeout,
                "budget_exceeded" => Ending::Budget,
                "max_turns_exceeded" | "iteration_cap" => Ending::TurnLimit,
                "hook_blocked" => Ending::Block,
                "abort" => Ending::Abort,
                "model_end_turn" | "truncated" => return Ok(()),
                _ => return Err(DecodeError::Unknown),
            };
            events.push(TranscriptEvent::Acted(id, StepAction::End(ending)));
        }
        kind if kind == "hook_decision" || OTHER_KINDS.contains(&kind) => {}
        _ => return Err(DecodeError::Unknown),
    }
    Ok(())
}

fn call(payload: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    let id = RecordId::in_session(payload.get("toolUseId").word());
    let tool = payload.get("name").word();
    if tool.is_empty() {
        return Err(DecodeError::Broken);
    }
    match payload.get("phase").word() {
        "started" => {
            let input = payload.get("argsFingerprint").string().map(|fingerprint| hash(&fingerprint, 0));
            events.push(TranscriptEvent::Started(id, Box::new(ToolCall { input, ..ToolCall::named(tool) })));
        }
        "completed" => {
            let class = payload.get("failureClass");
            let reply = if !payload.get("isError").is_true() {
                ToolResult::with(CallOutcome::Ok, "")
            } else if BENIGN.contains(&class.word()) || payload.get("circuitBreaker").is_true() {
                ToolResult::default()
            } else {
                ToolResult::with(CallOutcome::Failed, &payload.get("errorHead").or(class).text())
            };
            events.push(TranscriptEvent::Completed(id, Box::new(reply.apply_to(ToolCall::named(tool)))));
        }
        _ => return Err(DecodeError::Broken),
    }
    Ok(())
}
