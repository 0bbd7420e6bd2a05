//! What one record says, before it is joined with the records around it.

use super::codex_event::CodexEvent;
use super::coverage::SkippedRecords;
use super::json::LazyJson;
use super::record_id::RecordId;
use super::step::{Role, StepAction, ToolCall, hash};
use super::tools::{ToolResult, command_line, edits_in_arguments, edits_in_patch};
use super::work_trees::Origin;
use crate::domain::Timestamp;

/// This much of a prompt is enough to find an instruction at its start.
const PROMPT_BYTES: usize = 1_000;
/// The name of an agent or a session is cut to this length, and a longer name of a skill is ignored.
const MAX_NAME_BYTES: usize = 100;

pub enum TranscriptEvent {
    /// Says whose records follow.
    Speaker(Box<Speaker>),
    /// Says which repository the next working directory is in.
    Origin(Box<Origin>),
    /// Gives the agent's working directory from here on.
    Directory(String),
    /// Names the skill that is in use from here on.
    Skill(String),
    /// A tool was called, and its result comes later.
    Started(RecordId, Box<ToolCall>),
    /// The result of a call that was started earlier.
    Finished(RecordId, ToolResult),
    /// A result that names its tool, and so counts even if its start was lost.
    Completed(RecordId, Box<ToolCall>),
    /// An action that is complete in one record.
    Acted(RecordId, StepAction),
    /// Something that becomes the events above once it is joined with Codex's earlier records.
    Codex(Box<CodexEvent>),
}

#[derive(Clone, Default, PartialEq)]
pub struct Speaker {
    /// This is given only where the format does not imply it.
    pub agent: Option<String>,
    pub session: Option<String>,
    pub subagent: Option<String>,
}

/// An event, with the line and the time of its record.
pub struct TimedEvent {
    /// The block's first line is 0.
    pub line: u64,
    pub at: Option<Timestamp>,
    pub event: TranscriptEvent,
}

/// The events of one block, and the position of the record being decoded.
#[derive(Default)]
pub struct EventBatch {
    pub entries: Vec<TimedEvent>,
    pub skipped: SkippedRecords,
    pub line: u64,
    pub at: Option<Timestamp>,
    pub wants_edits: bool,
    speaker: Option<Speaker>,
    directory: String,
}

impl EventBatch {
    pub fn new(wants_edits: bool) -> Self {
        Self { wants_edits, ..Self::default() }
    }

    pub fn push(&mut self, event: TranscriptEvent) {
        self.entries.push(TimedEvent { line: self.line, at: self.at, event });
    }

    /// Records who is speaking, if that has changed. An empty name is one that the record does not give.
    pub fn speaker(&mut self, agent: &str, session: &str, subagent: &str) {
        let names = [agent, session, subagent].map(given_name);
        let is_same = |old: &Speaker| [&old.agent, &old.session, &old.subagent].map(Option::as_deref) == names;
        if self.speaker.as_ref().is_some_and(is_same) {
            return;
        }
        let [agent, session, subagent] = names.map(|name| name.map(str::to_owned));
        let speaker = Speaker { agent, session, subagent };
        self.speaker = Some(speaker.clone());
        self.push(TranscriptEvent::Speaker(Box::new(speaker)));
    }

    /// Starts a call whose input is an object, or a patch.
    pub fn call(&mut self, id: RecordId, tool: &str, input: LazyJson<'_>) {
        let call = self.read_call(tool, input);
        self.push(TranscriptEvent::Started(id, Box::new(call)));
    }

    /// Reads a call without starting it. If it loads a skill, that skill is in use from here on.
    pub fn read_call(&mut self, tool: &str, input: LazyJson<'_>) -> ToolCall {
        let mut call = ToolCall::named(tool);
        let fields = input.fields();
        call.input = Some(if fields.is_empty() { hash(input.raw(), 0) } else { fields.fingerprint() });
        match call.role {
            Role::Shell => {
                let command = command_line(fields.any(&["command", "cmd"]));
                if command.starts_with("apply_patch") {
                    call.role = Role::Edit;
                    call.edits = if self.wants_edits { edits_in_patch(&command) } else { Vec::new() };
                } else if !command.is_empty() {
                    call = call.running(&command);
                }
            }
            Role::Edit if self.wants_edits => {
                call.edits = match fields.any(&["input", "patch", "patchText"]).or(input).string() {
                    Some(patch) => edits_in_patch(&patch),
                    None => edits_in_arguments(&fields),
                };
            }
            Role::Skill => self.skill(fields.any(&["skill", "name", "command"]).word()),
            _ => {}
        }
        call
    }

    /// Records what a session says of its repository. A commit that is not a whole id is left out.
    pub fn origin(&mut self, url: Option<String>, commit: &str) {
        self.push(TranscriptEvent::Origin(Box::new(Origin { url, commit: commit.parse().ok() })));
    }

    pub fn directory(&mut self, directory: &str) {
        if !directory.is_empty() && directory != self.directory {
            self.directory = directory.into();
            self.push(TranscriptEvent::Directory(directory.into()));
        }
    }

    pub fn skill(&mut self, name: &str) {
        if !name.is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_whitespace) {
            self.push(TranscriptEvent::Skill(name.into()));
        }
    }

    /// Records what the user typed. Harnesses wrap what they inject in tags, and put it before or after that.
    pub fn prompt(&mut self, id: RecordId, text: &str) {
        let mut text = text.trim();
        while let Some((tag, _)) = text.strip_prefix('<').and_then(|rest| rest.split_once(['>', ' '])) {
            text = text.split_once(&format!("</{tag}>")).map_or("", |(_, rest)| rest.trim_start());
        }
        if text.len() > PROMPT_BYTES {
            // The cut is made between words, since half of a secret would not be recognised as one.
            let start = &text[..text.floor_char_boundary(PROMPT_BYTES)];
            text = start.trim_end_matches(|c: char| c.is_ascii_graphic());
        }
        let text = text.split("<system-reminder>").next().unwrap_or_default().trim_end();
        let id = if id == RecordId::None { RecordId::Momentary(hash(text, 0)) } else { id };
        if !text.is_empty() {
            self.push(TranscriptEvent::Acted(id, StepAction::Prompt(text.into())));
        }
    }
}

fn given_name(name: &str) -> Option<&str> {
    if name.is_empty() { None } else { Some(&name[..name.floor_char_boundary(MAX_NAME_BYTES)]) }
}
