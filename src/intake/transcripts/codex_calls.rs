//! Following Codex's calls through its scripts, and through the later calls that wait for them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::codex_event::{CallKind, CallState, CellId, CodexEvent, CodexOutput, ProcessId};
use super::event::TranscriptEvent;
use super::record_id::RecordId;
use super::step::{CallOutcome, Role, StepAction, ToolCall};
use super::tools::ToolResult;

/// The calls of one transcript that have no result yet.
#[derive(Default)]
pub struct CodexCalls {
    /// For each call that the model made, this has the call itself, or the calls in its script.
    open: FxHashMap<RecordId, Vec<OpenCall>>,
    running_scripts: FxHashMap<CellId, Vec<OpenCall>>,
    running_commands: FxHashMap<ProcessId, RecordId>,
    /// The calls that the model made itself. A report on one of them says nothing that its output does not.
    direct: FxHashSet<RecordId>,
    reports_commands: bool,
}

struct OpenCall {
    id: RecordId,
    kind: CallKind,
    input: Option<u64>,
}

impl CodexCalls {
    /// Returns the calls that an event starts and finishes.
    pub fn apply(&mut self, event: CodexEvent) -> Vec<TranscriptEvent> {
        let mut events = Vec::new();
        match event {
            CodexEvent::ReportsCommands => self.reports_commands = true,
            CodexEvent::Called(id, kind, call) => {
                self.direct.insert(id);
                self.open.insert(id, vec![OpenCall { id, kind, input: call.input }]);
                events.push(TranscriptEvent::Started(id, call.into()));
            }
            CodexEvent::Scripted(script, calls) => {
                let mut open = Vec::new();
                for (position, (kind, call)) in calls.into_iter().enumerate() {
                    let id = script.part(position);
                    open.push(OpenCall { id, kind, input: call.input });
                    let will_be_reported =
                        kind == CallKind::Patch || (kind == CallKind::Command && self.reports_commands);
                    if !will_be_reported {
                        events.push(TranscriptEvent::Started(id, call.into()));
                    }
                }
                self.open.insert(script, open);
            }
            CodexEvent::Returned(id, output) => self.returned(id, output, &mut events),
            CodexEvent::Reported(id, _) if self.direct.contains(&id) => {}
            CodexEvent::Reported(id, call) => events.push(self.reported(id, call)),
        }
        events
    }

    fn reported(&mut self, mut id: RecordId, call: ToolCall) -> TranscriptEvent {
        // The session did not say that it reports commands, so this one may have been started from its script's text.
        if call.role == Role::Shell && !std::mem::replace(&mut self.reports_commands, true) {
            let started = self.open.values().chain(self.running_scripts.values()).flatten();
            let same = started.filter(|open| open.kind == CallKind::Command && open.input == call.input);
            id = same.map(|open| open.id).min().unwrap_or(id);
        }
        TranscriptEvent::Completed(id, call.into())
    }

    fn returned(&mut self, id: RecordId, output: CodexOutput, events: &mut Vec<TranscriptEvent>) {
        let Some(mut calls) = self.open.remove(&id) else { return };
        if let [OpenCall { kind: CallKind::Wait(cell), .. }] = calls[..] {
            events.push(TranscriptEvent::Finished(id, ToolResult::ok("")));
            if matches!(output, CodexOutput::Call(_)) {
                return;
            }
            calls = self.running_scripts.remove(&cell).unwrap_or_default();
        }
        match output {
            CodexOutput::ScriptRunning(cell) => {
                self.running_scripts.insert(cell, calls);
            }
            CodexOutput::Call(state) if self.direct.contains(&id) => {
                if let Some(call) = calls.first() {
                    self.advance(call, state, events);
                }
            }
            CodexOutput::Call(CallState::Running(_)) => {}
            CodexOutput::Call(CallState::Ended(result)) => self.end_script(&calls, Vec::new(), &result, events),
            CodexOutput::ScriptEnded { commands, result } => self.end_script(&calls, commands, &result, events),
        }
    }

    /// A script prints what it likes. Its commands get their results only if it printed one whole result for each.
    fn end_script(
        &mut self,
        calls: &[OpenCall],
        mut commands: Vec<CallState>,
        result: &ToolResult,
        events: &mut Vec<TranscriptEvent>,
    ) {
        let is_command = |call: &OpenCall| matches!(call.kind, CallKind::Command | CallKind::Poll { .. });
        if calls.iter().filter(|call| is_command(call)).count() != commands.len() {
            commands.clear();
        }
        // An error in a script is no failure of the commands in it.
        let unexplained = match result.outcome {
            CallOutcome::Ok | CallOutcome::Failed => ToolResult { output: result.output, ..ToolResult::unrecorded("") },
            _ => result.clone(),
        };
        let mut commands = commands.into_iter();
        for call in calls {
            if is_command(call)
                && let Some(state) = commands.next()
            {
                self.advance(call, state, events);
            } else {
                events.push(TranscriptEvent::Finished(call.id, unexplained.clone()));
            }
        }
        // Codex does not report a patch that did not fit its file.
        if result.message.starts_with("apply_patch")
            && let Some(patch) = calls.iter().find(|call| call.kind == CallKind::Patch)
        {
            let call = result.clone().apply_to(ToolCall { input: patch.input, ..ToolCall::named("apply_patch") });
            events.push(TranscriptEvent::Acted(patch.id, StepAction::Call(call.into())));
        }
    }

    /// Finishes a call, or notes that its command is still running. What a poll brings belongs to that command.
    fn advance(&mut self, call: &OpenCall, state: CallState, events: &mut Vec<TranscriptEvent>) {
        match (call.kind, state) {
            (CallKind::Poll { process, interrupts }, state) => {
                events.push(TranscriptEvent::Finished(call.id, ToolResult::ok("")));
                let CallState::Ended(result) = state else { return };
                if (interrupts || result.has_exit_status)
                    && let Some(command) = process.and_then(|process| self.running_commands.remove(&process))
                {
                    let result = if interrupts { ToolResult::with(CallOutcome::Cancelled, "") } else { result };
                    events.push(TranscriptEvent::Finished(command, result));
                }
            }
            (_, CallState::Running(process)) => {
                self.running_commands.insert(process, call.id);
            }
            (_, CallState::Ended(result)) => events.push(TranscriptEvent::Finished(call.id, result)),
        }
    }
}
