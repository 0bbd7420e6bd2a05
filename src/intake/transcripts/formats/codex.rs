//! Codex rollouts. Calls are read from `response_item` records, which both of its history modes keep.

use super::decoder::{DecodeError, Decoded};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{EventBatch, RecordId, TranscriptEvent};
use crate::intake::transcripts::json::{JsonFields, LazyJson};
use crate::intake::transcripts::step::{CallOutcome, StepAction};
use crate::intake::transcripts::tools::ToolResult;

/// A command's status is within this many lines of the start of its output.
const HEADER_LINES: usize = 6;
/// A longer line that speaks of a rejection is a command's own output.
const MAX_REJECTION_BYTES: usize = 200;
/// A tool's output starts in these ways when the call went wrong with no exit status.
const ERRORS: &[&str] =
    &["apply_patch verification failed", "failed to ", "exec_command failed", "execution error", "unsupported call"];

pub fn recognises(record: &JsonFields<'_>) -> bool {
    record.has("payload")
        && matches!(record.get("type").word(), "session_meta" | "turn_context" | "response_item" | "event_msg")
}

pub fn decode(record: &JsonFields<'_>, events: &mut EventBatch) -> Decoded {
    events.at = record.get("timestamp").time();
    let payload = || record.get("payload").fields();
    match record.get("type").word() {
        "session_meta" => session(&payload(), events),
        "turn_context" => events.directory(&payload().get("cwd").text()),
        "response_item" => item(&payload(), events),
        "event_msg" => notice(&payload(), events),
        "compacted" | "world_state" | "inter_agent_communication_metadata" => {}
        _ => return Err(DecodeError::Unknown),
    }
    Ok(())
}

fn session(meta: &JsonFields<'_>, events: &mut EventBatch) {
    let id = meta.get("id").word();
    let subagent = meta.get("source").get("subagent");
    let parent = meta.get("parent_thread_id").or(subagent.get("thread_spawn").get("parent_thread_id")).word();
    if !parent.is_empty() {
        events.speaker("", parent, id);
    } else if subagent.is_present() {
        events.speaker("", id, id);
    } else {
        events.speaker("", id, "");
    }
    events.directory(&meta.get("cwd").text());
}

fn item(item: &JsonFields<'_>, events: &mut EventBatch) {
    let id = RecordId::of(item.get("call_id").word());
    match item.get("type").word() {
        "function_call" | "custom_tool_call" => {
            // Arguments are JSON inside a string, and a patch is only a string.
            let given = item.any(&["arguments", "input"]);
            let text = given.string().filter(|text| text.starts_with('{'));
            events.call(id, item.get("name").word(), text.as_deref().and_then(LazyJson::parse).unwrap_or(given));
        }
        "local_shell_call" => events.call(id, "local_shell", item.get("action")),
        "function_call_output" | "custom_tool_call_output" => {
            events.push(TranscriptEvent::Finished(id, reply(item.get("output"))))
        }
        "message" if item.get("role").word() == "user" => {
            for text in item.get("content").items().into_iter().map(LazyJson::text) {
                if let Some(name) = text.strip_prefix("<skill>\n<name>") {
                    events.skill(name.split('<').next().unwrap_or_default());
                } else if !text.starts_with("# AGENTS.md instructions") {
                    events.prompt(RecordId::None, &text);
                }
            }
        }
        _ => {}
    }
}

fn notice(notice: &JsonFields<'_>, events: &mut EventBatch) {
    let action = match (notice.get("type").word(), notice.any(&["reason", "codex_error_info"]).word()) {
        ("user_message", _) => return events.prompt(RecordId::None, &notice.get("message").text()),
        ("turn_aborted", "interrupted") => StepAction::Interrupt { declines: false },
        ("turn_aborted", "budget_limited") | ("error", "usage_limit_exceeded") => StepAction::End(Ending::Budget),
        _ => return,
    };
    events.push(TranscriptEvent::Acted(RecordId::of(notice.get("turn_id").word()), action));
}

/// Reads a tool's output. That is JSON with an exit code, or a header followed by the command's output, or plain text.
fn reply(output: LazyJson<'_>) -> ToolResult {
    let text = output.get("content").or(output).text();
    let ended =
        |status: i64, output: &str| if status == 0 { ToolResult::ok(output) } else { ToolResult::failed(output) };
    if text.starts_with('{')
        && let Some(wrapped) = JsonFields::parse(&text)
        && let Some(status) = wrapped.get("metadata").get("exit_code").number()
    {
        return ended(status, &wrapped.get("output").text());
    }
    let (header, body) = text.split_once("\nOutput:").unwrap_or((&text, ""));
    if let Some(status) = header.lines().take(HEADER_LINES).find_map(exit_status) {
        return ended(status, if body.is_empty() { header } else { body });
    }
    let first = header.lines().next().unwrap_or_default();
    let is_unfinished = |line: &str| line.starts_with("aborted") || line.starts_with("Process running");
    if first.len() < MAX_REJECTION_BYTES && first.contains("rejected by user") {
        ToolResult::with(CallOutcome::Denied, "")
    } else if header.lines().take(HEADER_LINES).any(is_unfinished) {
        ToolResult::default()
    } else if ERRORS.iter().any(|error| first.starts_with(error)) || output.get("success").raw() == "false" {
        ToolResult::failed(&text)
    } else {
        ToolResult::ok(&text)
    }
}

fn exit_status(line: &str) -> Option<i64> {
    let status = line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))?;
    status.trim().parse().ok()
}
