//! What a record of Codex says about calls. One call may be a script that makes several, and a later call may bring
//! the result of an earlier one, so these are joined by [`super::codex_calls`] before they become steps.

use super::record_id::RecordId;
use super::step::ToolCall;
use super::tools::ToolResult;

pub enum CodexEvent {
    /// The model called a tool itself.
    Called(RecordId, CallKind, ToolCall),
    /// The model ran a script, whose text has these calls.
    Scripted(RecordId, Vec<(CallKind, ToolCall)>),
    /// A call or a script gave its output.
    Returned(RecordId, CodexOutput),
    /// Codex reported a finished command or patch, which either the model or a script had asked for.
    Reported(RecordId, ToolCall),
    /// Codex reports every command of this session, so the text of its scripts need not be relied on.
    ReportsCommands,
}

/// The number by which Codex knows a command that is still running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProcessId(pub i64);

/// The number by which Codex knows a script that is still running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CellId(pub i64);

#[derive(Clone, Copy, PartialEq)]
pub enum CallKind {
    Command,
    Patch,
    /// The call reads more of a running command's output. With `interrupts` it sends Ctrl-C first.
    Poll {
        process: Option<ProcessId>,
        interrupts: bool,
    },
    /// The call waits for a running script.
    Wait(CellId),
    Other,
}

pub enum CodexOutput {
    Call(CallState),
    ScriptRunning(CellId),
    ScriptEnded {
        /// The states of commands that the script printed whole, in order.
        commands: Vec<CallState>,
        /// How the script itself ended.
        result: ToolResult,
    },
}

pub enum CallState {
    Running(ProcessId),
    Ended(ToolResult),
}
