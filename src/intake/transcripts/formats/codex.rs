//! Codex rollouts. Calls are read from `response_item` records, which both of its history modes keep.

use super::{Decoded, Unread};
use crate::domain::incident::Ending;
use crate::intake::transcripts::event::{Event, Events, Id};
use crate::intake::transcripts::json::{Fields, Json};
use crate::intake::transcripts::step::{Action, Outcome};
use crate::intake::transcripts::tools::Reply;

/// How a tool's output starts when the call went wrong with no exit status.
const ERRORS: &[&str] =
    &["apply_patch verification failed", "failed to ", "exec_command failed", "execution error", "unsupported call"];

pub fn recognises(record: &Fields<'_>) -> bool {
    record.has("payload")
        && matches!(record.get("type").word(), "session_meta" | "turn_context" | "response_item" | "event_msg")
}

pub fn decode(record: &Fields<'_>, events: &mut Events) -> Decoded {
    events.at = record.get("timestamp").time();
    let payload = || record.get("payload").fields();
    match record.get("type").word() {
        "session_meta" => session(&payload(), events),
        "turn_context" => events.directory(&payload().get("cwd").text()),
        "response_item" => item(&payload(), events),
        "event_msg" => notice(&payload(), events),
        "compacted" | "world_state" | "inter_agent_communication_metadata" => {}
        _ => return Err(Unread::Unknown),
    }
    Ok(())
}

fn session(meta: &Fields<'_>, events: &mut Events) {
    let (id, subagent) = (meta.get("id").word(), meta.get("source").get("subagent"));
    match meta.get("parent_thread_id").or(subagent.get("thread_spawn").get("parent_thread_id")).word() {
        "" => events.speaker("", id, if subagent.is_present() { id } else { "" }),
        parent => events.speaker("", parent, id),
    }
    events.directory(&meta.get("cwd").text());
}

fn item(item: &Fields<'_>, events: &mut Events) {
    let id = Id::of(item.get("call_id").word());
    match item.get("type").word() {
        "function_call" | "custom_tool_call" => {
            // Arguments are JSON inside a string, and a patch is only a string.
            let given = item.any(&["arguments", "input"]);
            let text = given.string().filter(|text| text.starts_with('{'));
            events.call(id, item.get("name").word(), text.as_deref().and_then(Json::parse).unwrap_or(given));
        }
        "local_shell_call" => events.call(id, "local_shell", item.get("action")),
        "function_call_output" | "custom_tool_call_output" => {
            events.push(Event::Finished(id, reply(item.get("output"))))
        }
        "message" if item.get("role").word() == "user" => {
            for text in item.get("content").items().into_iter().map(Json::text) {
                if let Some(name) = text.strip_prefix("<skill>\n<name>") {
                    events.skill(name.split('<').next().unwrap_or_default());
                } else if !text.starts_with("# AGENTS.md instructions") {
                    events.prompt(Id::None, &text);
                }
            }
        }
        _ => {}
    }
}

fn notice(notice: &Fields<'_>, events: &mut Events) {
    let action = match (notice.get("type").word(), notice.any(&["reason", "codex_error_info"]).word()) {
        ("user_message", _) => return events.prompt(Id::None, &notice.get("message").text()),
        ("turn_aborted", "interrupted") => Action::Interrupt { declines: false },
        ("turn_aborted", "budget_limited") | ("error", "usage_limit_exceeded") => Action::End(Ending::Budget),
        _ => return,
    };
    events.push(Event::Did(Id::of(notice.get("turn_id").word()), action));
}

fn reply(output: Json<'_>) -> Reply {
    let text = output.get("content").or(output).text();
    let ended = |status: i64, output: &str| if status == 0 { Reply::ok(output) } else { Reply::failed(output) };
    if let Some(wrapped) = Some(&*text).filter(|text| text.starts_with('{')).and_then(Fields::parse)
        && let Some(status) = wrapped.get("metadata").get("exit_code").number()
    {
        return ended(status, &wrapped.get("output").text());
    }
    let (header, body) = text.split_once("\nOutput:").unwrap_or((&text, ""));
    let status = |line: &str| {
        line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code "))?.trim().parse().ok()
    };
    let first = header.lines().next().unwrap_or_default();
    match header.lines().take(6).find_map(status) {
        Some(status) => ended(status, if body.is_empty() { header } else { body }),
        None if first.len() < 200 && first.contains("rejected by user") => Reply::with(Outcome::Denied, ""),
        None if header
            .lines()
            .take(6)
            .any(|line| line.starts_with("aborted") || line.starts_with("Process running")) =>
        {
            Reply::default()
        }
        None if ERRORS.iter().any(|error| first.starts_with(error)) || output.get("success").raw() == "false" => {
            Reply::failed(&text)
        }
        None => Reply::ok(&text),
    }
}
