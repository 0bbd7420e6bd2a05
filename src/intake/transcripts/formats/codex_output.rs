//! Reading what Codex's tools and scripts gave back, and its reports of finished commands and patches.

use std::collections::BTreeMap;

use crate::intake::transcripts::codex_event::{CallState, CellId, CodexOutput, ProcessId};
use crate::intake::transcripts::json::{JsonFields, LazyJson};
use crate::intake::transcripts::step::{CallOutcome, FileEdit, ToolCall, hash};
use crate::intake::transcripts::tools::{ToolResult, command_line, edits_in_unified_diff};

/// A command's status is within this many lines of the start of its output.
const HEADER_LINES: usize = 6;
/// A longer line that speaks of a rejection is a command's own output.
const MAX_REJECTION_BYTES: usize = 200;
/// A tool's output starts in these ways when the call went wrong with no exit status.
const ERRORS: &[&str] =
    &["apply_patch verification failed", "failed to ", "exec_command failed", "execution error", "unsupported call"];

/// Reads a tool's output. That is JSON with an exit code, or a header followed by the command's output, or plain text.
pub fn read(output: LazyJson<'_>) -> CodexOutput {
    let text = output.get("content").or(output).text();
    let (header, body) = text.split_once("\nOutput:").unwrap_or((&text, ""));
    let first = header.lines().next().unwrap_or_default();
    if let Some(cell) = number_after(first, "Script running with cell ID ") {
        return CodexOutput::ScriptRunning(CellId(cell));
    }
    let script_result = match first {
        "Script completed" => ToolResult::ok(body),
        "Script failed" => script_error(body),
        "Script terminated" => ToolResult::with(CallOutcome::Cancelled, ""),
        _ => {
            let has_failed = output.get("success").raw() == "false";
            return CodexOutput::Call(call_state(&text, header, body, has_failed));
        }
    };
    CodexOutput::ScriptEnded { commands: body.lines().filter_map(printed_state).collect(), result: script_result }
}

fn call_state(text: &str, header: &str, body: &str, has_failed: bool) -> CallState {
    if text.starts_with('{')
        && let Some(wrapped) = JsonFields::parse(text)
        && let Some(status) = wrapped.get("metadata").get("exit_code").number()
    {
        return CallState::Ended(ToolResult::exited(status, &wrapped.get("output").text()));
    }
    for line in header.lines().take(HEADER_LINES) {
        if let Some(status) = number_after(line, "Exit code: ").or(number_after(line, "Process exited with code ")) {
            return CallState::Ended(ToolResult::exited(status, if body.is_empty() { header } else { body }));
        }
        if let Some(process) = number_after(line, "Process running with session ID ") {
            return CallState::Running(ProcessId(process));
        }
    }
    let is_unfinished = |line: &str| line.starts_with("aborted") || line.starts_with("Process running");
    CallState::Ended(if is_rejection(header) {
        ToolResult::with(CallOutcome::Denied, "")
    } else if header.lines().take(HEADER_LINES).any(is_unfinished) {
        ToolResult::default()
    } else if has_failed || ERRORS.iter().any(|error| text.starts_with(error)) {
        ToolResult::failed(text)
    } else {
        ToolResult::ok(text)
    })
}

fn script_error(body: &str) -> ToolResult {
    let error = body.rsplit_once("Script error:").map_or(body, |(_, error)| error).trim_start();
    if is_rejection(error) { ToolResult::with(CallOutcome::Denied, "") } else { ToolResult::failed(error) }
}

fn is_rejection(text: &str) -> bool {
    text.lines().next().is_some_and(|first| first.len() < MAX_REJECTION_BYTES && first.contains("rejected by user"))
}

/// Reads a line in which a script printed all that a command gave it.
fn printed_state(line: &str) -> Option<CallState> {
    if !line.starts_with('{') {
        return None;
    }
    let printed = JsonFields::parse(line)?;
    let output = printed.get("output").string()?;
    match printed.get("exit_code").number() {
        Some(status) => Some(CallState::Ended(ToolResult::exited(status, &output))),
        None => Some(CallState::Running(ProcessId(printed.get("session_id").number()?))),
    }
}

fn number_after(line: &str, start: &str) -> Option<i64> {
    line.strip_prefix(start)?.trim().parse().ok()
}

/// Reads the report of a command, unless it is one that the user ran, or is only a poll of another.
pub fn reported_command(report: &JsonFields<'_>) -> Option<ToolCall> {
    if matches!(report.get("source").word(), "user_shell" | "unified_exec_interaction") {
        return None;
    }
    let result = match (report.get("status").word(), report.get("exit_code").number()) {
        ("declined", _) => ToolResult::with(CallOutcome::Denied, ""),
        // These statuses mean that a signal stopped the command, as when the agent ends a server that it started.
        (_, Some(..0 | 130 | 137 | 143)) => ToolResult::with(CallOutcome::Cancelled, ""),
        (_, Some(status)) => ToolResult::exited(status, &report.any(&["aggregated_output", "stderr"]).text()),
        (_, None) => ToolResult::default(),
    };
    Some(result.apply_to(ToolCall::named("exec_command").running(&command_line(report.get("command")))))
}

pub fn reported_patch(report: &JsonFields<'_>, wants_edits: bool) -> ToolCall {
    let changes = report.get("changes");
    let result = match report.get("status").word() {
        "declined" => ToolResult::with(CallOutcome::Denied, ""),
        status if status == "completed" || report.get("success").is_true() => ToolResult::ok(""),
        _ => ToolResult::failed(&report.get("stderr").text()),
    };
    let edits = if wants_edits { edits_in_changes(changes) } else { Vec::new() };
    result.apply_to(ToolCall { input: Some(hash(changes.raw(), 0)), edits, ..ToolCall::named("apply_patch") })
}

fn edits_in_changes(changes: LazyJson<'_>) -> Vec<FileEdit> {
    // Changes of any other shape give no edits, which can lose a finding but cannot make a false one.
    let by_path: BTreeMap<String, LazyJson<'_>> = serde_json::from_str(changes.raw()).unwrap_or_default();
    let mut edits = Vec::new();
    for (path, change) in by_path {
        let change = change.fields();
        match change.get("type").word() {
            "add" => edits.push(FileEdit { path, new: change.get("content").text().into(), ..FileEdit::default() }),
            "update" => {
                let path = change.get("move_path").string().unwrap_or(path.into());
                edits.extend(edits_in_unified_diff(&path, &change.get("unified_diff").text()));
            }
            _ => {}
        }
    }
    edits
}
