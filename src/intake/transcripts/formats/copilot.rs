//! Copilot CLI, whose transcript is a log of events. Most kinds of event are bookkeeping.

use super::decoder::{DecodeError, Decoded};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::{JsonFields, LazyJson};
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::{CallOutcome, StepAction};
use crate::intake::transcripts::tools::ToolResult;

pub fn recognises(record: &JsonFields<'_>) -> bool {
    record.has("data") && matches!(record.get("type").word(), "session.start" | "user.message" | "tool.execution_start")
}

pub fn decode(record: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    let kind = record.get("type").word();
    if kind.is_empty() {
        return Err(DecodeError::Broken);
    }
    let data = record.get("data").fields();
    let id = RecordId::of(record.get("id").word());
    let call_id = RecordId::of(data.get("toolCallId").word());
    let session = if kind == "session.start" { data.get("sessionId").word() } else { "" };
    events.at = record.get("timestamp").time();
    events.speaker("", session, record.get("agentId").or(data.get("parentToolCallId")).word());
    let mut act = |action| events.push(TranscriptEvent::Acted(id, action));
    match kind {
        "session.start" | "session.resume" => context(&data.get("context").fields(), events),
        "session.context_changed" => context(&data, events),
        // A message with a source was written by a skill, by another agent or by the harness.
        "user.message" if !matches!(data.get("source").word(), "" | "user") => {}
        "user.message" if data.get("isAutopilotContinuation").is_true() => {}
        "user.message" => events.prompt(id, &data.get("content").text()),
        "skill.invoked" => events.skill(data.get("name").word()),
        "tool.execution_start" => start(call_id, &data, events),
        "tool.execution_complete" => events.push(TranscriptEvent::Finished(call_id, result(&data))),
        "abort" if data.get("reason").word() == "autopilot_credit_limit" => act(StepAction::End(Ending::Budget)),
        "abort" => act(StepAction::Interrupt { declines: false }),
        "session.error" if data.get("errorType").word() == "quota" => act(StepAction::End(Ending::Budget)),
        _ => {}
    }
    Ok(())
}

fn context(context: &JsonFields<'_>, events: &mut EventBatch) {
    let url = context.get("repository").string().map(|project| {
        let host = context.get("repositoryHost").string();
        format!("https://{}/{project}", host.as_deref().unwrap_or("github.com"))
    });
    events.origin(url, context.get("headCommit").word());
    events.directory(&context.get("cwd").text());
}

fn start(id: RecordId, data: &JsonFields<'_>, events: &mut EventBatch) {
    let given = data.get("arguments");
    let text = given.string().filter(|text| text.starts_with('{'));
    let arguments = text.as_deref().and_then(LazyJson::parse).unwrap_or(given);
    // Older versions have one tool for viewing, creating and editing files.
    let tool = match data.get("toolName").word() {
        "str_replace_editor" => arguments.get("command").word(),
        tool => tool,
    };
    events.call(id, tool, arguments);
}

/// The tool reports success for any command that ran, and gives the exit status in the last line of the output.
fn result(data: &JsonFields<'_>) -> ToolResult {
    let output = data.get("result").get("content").text();
    if data.get("success").raw() == "false" {
        let error = data.get("error").fields();
        let message = error.get("message").string().unwrap_or(output);
        return match error.get("code").word() {
            "denied" => ToolResult::with(CallOutcome::Refused, &message),
            "rejected" if !message.starts_with("The user rejected") => ToolResult::with(CallOutcome::Denied, ""),
            _ => ToolResult::error(&message),
        };
    }
    let output = output.trim_end();
    let (before, last) = output.rsplit_once('\n').unwrap_or(("", output));
    let Some(notice) = last.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else {
        return ToolResult::ok(output);
    };
    match notice.rsplit_once(" with exit code ").and_then(|(_, status)| status.parse().ok()) {
        Some(status) => ToolResult::exited(status, before),
        // The command was left running.
        None if notice.starts_with("command ") => ToolResult::unrecorded(before),
        None => ToolResult::ok(output),
    }
}
