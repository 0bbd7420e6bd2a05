//! The documented JSON Lines form, for any other agent and for cases.

use super::decoder::{DecodeError, Decoded};
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::JsonFields;
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::{CallOutcome, Role, StepAction, ToolCall, hash};
use crate::intake::transcripts::tools::ToolResult;

pub fn recognises(record: &JsonFields<'_>) -> bool {
    record.has("agent")
        && record.has("session")
        && matches!(record.get("type").word(), "call" | "prompt" | "command" | "interrupt" | "block" | "end")
}

pub fn decode(record: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    let text = |key: &str| record.get(key).text();
    events.at = record.get("at").time();
    events.speaker(&text("agent"), &text("session"), &text("subagent"));
    events.directory(&text("cwd"));
    events.skill(&text("skill"));
    let id = RecordId::in_session(record.get("id").raw());
    let action = match record.get("type").word() {
        "call" => StepAction::Call(call(record, events.wants_edits).ok_or(DecodeError::Broken)?.into()),
        "prompt" => {
            events.prompt(id, &text("text"));
            return Ok(());
        }
        "command" => StepAction::Command,
        "interrupt" => StepAction::Interrupt { declines: false },
        "block" => StepAction::Block {
            tool: text("tool").into(),
            reason: ToolResult::with(CallOutcome::Refused, &text("reason")).message,
        },
        "end" if text("reason") == "done" => return Ok(()),
        "end" => StepAction::End(serde_json::from_str(record.get("reason").raw()).map_err(|_| DecodeError::Broken)?),
        _ => return Err(DecodeError::Unknown),
    };
    events.push(TranscriptEvent::Acted(id, action));
    Ok(())
}

/// Returns `None` if the record is malformed, which the caller counts as broken.
fn call(record: &JsonFields<'_>, wants_edits: bool) -> Option<ToolCall> {
    let mut call = ToolCall::named(&record.get("tool").string()?);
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
        if record.has("outcome") { serde_json::from_str(record.get("outcome").raw()).ok()? } else { CallOutcome::Ok };
    let reply = match outcome {
        CallOutcome::Ok => ToolResult::ok(&output),
        CallOutcome::Unrecorded => ToolResult::unrecorded(&output),
        CallOutcome::Failed => ToolResult::failed(&output),
        _ => ToolResult::with(outcome, &output),
    };
    Some(reply.apply_to(call))
}
