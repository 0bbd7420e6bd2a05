//! Gemini CLI, as a log of records or as one document.
//!
//! A message is written again whenever it changes, so only finished calls are taken, and copies are known by their ids.
//! What a rewind takes out of the conversation still happened, and so it is kept.

use super::decoder::{DecodeError, Decoded, LineTracker};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::JsonFields;
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::{CallOutcome, Role, StepAction};
use crate::intake::transcripts::tools::ToolResult;

pub fn recognises(record: &JsonFields<'_>) -> bool {
    (record.has("sessionId") && (record.has("projectHash") || (record.has("startTime") && record.has("messages"))))
        || (record.get("type").word() == "gemini" && record.has("id"))
}

pub fn decode<'a>(text: &'a str, record: &JsonFields<'a>, events: &mut EventBatch) -> Decoded {
    let session = record.get("sessionId").word();
    if record.has("type") {
        return message(record, events);
    } else if !session.is_empty() {
        events.speaker("", session, if record.get("kind").word() == "subagent" { session } else { "" });
    } else if record.any(&["content", "toolCalls"]).is_present() {
        return Err(DecodeError::Unknown);
    }
    let mut lines = LineTracker::new(text);
    for listed in record.get("messages").or(record.get("$set").get("messages")).items() {
        lines.advance_to(listed.raw(), events);
        if message(&listed.fields(), events).is_err() {
            events.skipped.unknown += 1;
        }
    }
    Ok(())
}

fn message(message: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    events.at = message.get("timestamp").time();
    let id = RecordId::of(message.get("id").word());
    let text = || message.get("displayContent").or(message.get("content")).text();
    match message.get("type").word() {
        "user" => events.prompt(id, &text()),
        "gemini" | "model" => {
            for tool_call in message.get("toolCalls").items() {
                call(&tool_call.fields(), events);
            }
        }
        "info" | "warning" | "error" => match &*text() {
            "Request cancelled." | "User cancelled the request." => {
                events.push(TranscriptEvent::Acted(id, StepAction::Interrupt { declines: false }))
            }
            text if text.contains("maximum number of turns") || text.contains("max session turns") => {
                events.push(TranscriptEvent::Acted(id, StepAction::End(Ending::TurnLimit)));
            }
            _ => {}
        },
        _ if message.any(&["content", "toolCalls"]).is_present() => return Err(DecodeError::Unknown),
        // A record that holds neither words nor calls is bookkeeping.
        _ => {}
    }
    Ok(())
}

fn call(call: &JsonFields<'_>, events: &mut EventBatch) {
    let id = RecordId::of(call.get("id").word());
    let tool = call.get("name").word();
    let result = call.get("result");
    let response = result.items().first().copied().unwrap_or(result).get("functionResponse").get("response").fields();
    let text = response.any(&["error", "output"]).or(call.get("resultDisplay")).text();
    let reply = match call.get("status").word() {
        "cancelled" if text.contains("User denied") || text.contains("User did not allow") => {
            ToolResult::with(CallOutcome::Denied, "")
        }
        "cancelled" => ToolResult::with(CallOutcome::Cancelled, ""),
        "error" => ToolResult::error(&text),
        "success" if Role::of(tool) == Role::Shell => shell_reply(&text),
        "success" => ToolResult::ok(&text),
        _ => return,
    };
    events.at = call.get("timestamp").time().or(events.at);
    events.call(id, tool, call.get("args"));
    events.push(TranscriptEvent::Finished(id, reply));
}

/// Reads the exit status from the output, since the tool reports success for any command that ran.
fn shell_reply(text: &str) -> ToolResult {
    let output = text.split_once("Output: ").map_or(text, |(_, output)| output);
    match output.rsplit_once("\nExit Code: ") {
        Some((output, status)) if status.starts_with(|c| matches!(c, '1'..='9')) => {
            ToolResult::failed(output.trim_end_matches("Error: (none)"))
        }
        _ => ToolResult::ok(output),
    }
}
