//! Codex rollouts. Calls are read from `response_item` records, which both of its history modes keep.
//!
//! In code mode the model calls one tool, `exec`, with a script. What the script did is read from Codex's own reports
//! of patches and commands. The legacy history mode reports no commands, so there they are read from the script.

use super::decoder::{DecodeError, Decoded};
use super::{codex_output, codex_script};
use crate::domain::incident::Ending;
use crate::intake::transcripts::codex_event::{CallKind, CellId, CodexEvent, ProcessId};
use crate::intake::transcripts::event::{EventBatch, TranscriptEvent};
use crate::intake::transcripts::json::{JsonFields, LazyJson};
use crate::intake::transcripts::record_id::RecordId;
use crate::intake::transcripts::step::StepAction;

/// The app starts in these ways the messages with which it begins a turn for the user.
const UNTYPED_TURNS: &[&str] = &["PLEASE IMPLEMENT THIS PLAN", "<heartbeat>"];
/// The app puts this between what it says of open and attached files, and what the user typed.
const REQUEST_HEADING: &str = "## My request for Codex:";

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
        "compacted" => {}
        "" => return Err(DecodeError::Unknown),
        // Any other record is bookkeeping, unless it has the form of a call or a message.
        _ if payload().any(&["call_id", "role"]).is_present() => return Err(DecodeError::Unknown),
        _ => {}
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
    let git = meta.get("git").fields();
    events.origin(git.get("repository_url").string().map(Into::into), git.get("commit_hash").word());
    events.directory(&meta.get("cwd").text());
    if meta.get("history_mode").word() == "paginated" {
        push(CodexEvent::ReportsCommands, events);
    }
}

fn push(event: CodexEvent, events: &mut EventBatch) {
    events.push(TranscriptEvent::Codex(Box::new(event)));
}

fn item(item: &JsonFields<'_>, events: &mut EventBatch) {
    let id = RecordId::of(item.get("call_id").word());
    let tool = item.get("name").word();
    match item.get("type").word() {
        "custom_tool_call" if tool == "exec" => {
            push(CodexEvent::Scripted(id, codex_script::calls(&item.get("input").text())), events);
        }
        "function_call" | "custom_tool_call" => {
            // Arguments are JSON inside a string, and a patch is only a string.
            let given = item.any(&["arguments", "input"]);
            let text = given.string().filter(|text| text.starts_with('{'));
            call(id, tool, text.as_deref().and_then(LazyJson::parse).unwrap_or(given), events);
        }
        "local_shell_call" => call(id, "local_shell", item.get("action"), events),
        "function_call_output" | "custom_tool_call_output" => {
            push(CodexEvent::Returned(id, codex_output::read(item.get("output"))), events);
        }
        "message" if item.get("role").word() == "user" => {
            for text in item.get("content").items().into_iter().map(LazyJson::text) {
                user_message(&text, events);
            }
        }
        _ => {}
    }
}

fn call(id: RecordId, tool: &str, arguments: LazyJson<'_>, events: &mut EventBatch) {
    let kind = match tool {
        "write_stdin" => CallKind::Poll {
            process: arguments.get("session_id").number().map(ProcessId),
            interrupts: arguments.get("chars").text().contains('\x03'),
        },
        "wait" => arguments.get("cell_id").word().parse().map_or(CallKind::Other, |cell| CallKind::Wait(CellId(cell))),
        _ => CallKind::Other,
    };
    let call = events.read_call(tool, arguments);
    push(CodexEvent::Called(id, kind, call), events);
}

fn user_message(text: &str, events: &mut EventBatch) {
    if let Some(name) = text.strip_prefix("<skill>\n<name>") {
        events.skill(name.split('<').next().unwrap_or_default());
    } else if UNTYPED_TURNS.iter().any(|start| text.starts_with(start)) {
        events.push(TranscriptEvent::Acted(RecordId::None, StepAction::Command));
    } else if !text.starts_with("# AGENTS.md instructions") {
        events.prompt(RecordId::None, text.split_once(REQUEST_HEADING).map_or(text, |(_, typed)| typed));
    }
}

fn notice(notice: &JsonFields<'_>, events: &mut EventBatch) {
    let action = match (notice.get("type").word(), notice.any(&["reason", "codex_error_info"]).word()) {
        ("user_message", _) => return user_message(&notice.get("message").text(), events),
        ("item_completed", _) => return report(&notice.get("item").fields(), events),
        ("turn_aborted", "interrupted") => StepAction::Interrupt { declines: false },
        ("turn_aborted", "budget_limited") | ("error", "usage_limit_exceeded") => StepAction::End(Ending::Budget),
        _ => return report(notice, events),
    };
    events.push(TranscriptEvent::Acted(RecordId::of(notice.get("turn_id").word()), action));
}

/// Reads the report of a finished patch or command, which each history mode names in its own way.
fn report(report: &JsonFields<'_>, events: &mut EventBatch) {
    let call = match report.get("type").word() {
        "patch_apply_end" | "FileChange" => Some(codex_output::reported_patch(report, events.wants_edits)),
        "exec_command_end" | "CommandExecution" => codex_output::reported_command(report),
        _ => None,
    };
    if let Some(call) = call {
        push(CodexEvent::Reported(RecordId::of(report.any(&["call_id", "id"]).word()), call), events);
    }
}
