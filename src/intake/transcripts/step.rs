//! The one model that every format is read into.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::shell::{ShellCommand, ShellStatement};
use crate::domain::incident::Ending;
use crate::domain::{EventKey, Timestamp, redact, words};

const EXCERPT_CHARS: usize = 240;

/// One agent's thread of work. A subagent has its own, within its parent's run.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct AgentContext {
    pub agent: String,
    pub session: String,
    pub subagent: Option<String>,
    pub run: EventKey,
}

/// One thing that happened in a transcript, such as a call with its result, or a prompt.
#[derive(Clone, Debug)]
pub struct TranscriptStep {
    /// The id is the same in every copy of the step.
    pub id: u64,
    pub at: Timestamp,
    pub context: Arc<AgentContext>,
    pub file: Arc<str>,
    pub line: u64,
    pub directory: Option<Arc<str>>,
    pub skill: Option<Arc<str>>,
    pub action: StepAction,
    /// The step's place among all those of one scan.
    pub sequence: u64,
    /// Whether this is the first message of its session, which sets the task.
    pub opens_session: bool,
}

/// Orders the steps of a run. Their times are in whole seconds, so the order of reading breaks ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepOrder(Timestamp, u64);

#[derive(Clone, Debug)]
pub enum StepAction {
    Call(Arc<ToolCall>),
    /// What the user typed, without anything that a harness injected.
    Prompt(String),
    /// The user began a turn without typing a request, as with a slash command or by accepting a plan.
    Command,
    /// The user stopped the agent, or with `declines` turned down what it asked to do.
    Interrupt {
        declines: bool,
    },
    /// A hook or a policy forbade something, which was recorded apart from any call.
    Block {
        tool: String,
        reason: String,
    },
    End(Ending),
}

#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub tool: String,
    pub role: Role,
    pub command: Option<ShellCommand>,
    /// These are hashes of the input and the output, where the format gives enough to make them.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub outcome: CallOutcome,
    /// The most informative line of an error, or the user's reason for a denial.
    pub message: String,
    /// The edits are kept only when the reader was asked for them.
    pub edits: Vec<FileEdit>,
}

/// What a tool is for, whatever an agent calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Shell,
    Read,
    Edit,
    Spawn,
    Skill,
    /// The tool polls something, or asks the user, and so is meant to be called again.
    Wait,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallOutcome {
    Ok,
    Failed,
    /// A hook or a policy forbade the call.
    Refused,
    /// The user turned the call down.
    Denied,
    /// The call never ran or was stopped midway, for a reason outside it.
    Cancelled,
    /// The agent went on after the call, and the transcript does not say whether it had worked.
    Unrecorded,
    /// The call is still running, or was never answered.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct FileEdit {
    pub path: String,
    /// The text that was replaced. It is absent where the whole file was written.
    pub old: Option<String>,
    pub new: String,
    /// Whether every match was replaced.
    #[serde(default)]
    pub all: bool,
    /// The line, counted from 1, at which the replaced text started. It decides among several matches.
    #[serde(skip)]
    pub line: Option<usize>,
}

impl CallOutcome {
    /// Whether the call did its work, as far as the transcript shows.
    pub fn took_effect(self) -> bool {
        matches!(self, Self::Ok | Self::Unrecorded)
    }
}

impl ToolCall {
    /// The tool, or for a shell the program and subcommand that the outcome is about.
    pub fn label(&self) -> &str {
        self.command.as_ref().and_then(|command| command.main(&self.message)).map_or(&self.tool, |main| &main.label)
    }

    /// Whether it changed a file, with an editing tool or from the shell.
    pub fn has_edited(&self) -> bool {
        let edits = |command: &ShellCommand| command.writes || command.work().any(ShellStatement::edits_in_place);
        self.outcome.took_effect() && (self.role == Role::Edit || self.command.as_ref().is_some_and(edits))
    }

    /// The label with its arguments.
    pub fn spelling(&self) -> String {
        self.command.as_ref().map_or_else(|| self.tool.clone(), |command| command.spelling(&self.message))
    }
}

impl TranscriptStep {
    pub fn order(&self) -> StepOrder {
        StepOrder(self.at, self.sequence)
    }

    pub fn call(&self) -> Option<&ToolCall> {
        match &self.action {
            StepAction::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The step in the documented JSON Lines form, with no more text than a detector needs.
    pub fn to_trace(&self) -> Value {
        let AgentContext { agent, session, subagent, .. } = &*self.context;
        let hex = |hash: u64| format!("{hash:016x}");
        let action = match &self.action {
            StepAction::Call(call) => json!({
                "type": "call",
                "tool": call.tool,
                "command": call.command.as_ref().map(|_| excerpt(&call.spelling())),
                "input": call.input.map(hex),
                "outcome": call.outcome,
                "output": Some(excerpt(&call.message)).filter(|message| !message.is_empty()),
            }),
            StepAction::Prompt(text) => json!({ "type": "prompt", "text": excerpt(text) }),
            StepAction::Command => json!({ "type": "command" }),
            StepAction::Interrupt { .. } => json!({ "type": "interrupt" }),
            StepAction::Block { tool, reason } => json!({ "type": "block", "tool": tool, "reason": excerpt(reason) }),
            StepAction::End(ending) => json!({ "type": "end", "reason": ending }),
        };
        let head =
            json!({ "agent": agent, "session": session, "subagent": subagent, "id": hex(self.id), "at": self.at });
        let mut fields = serde_json::Map::new();
        for part in [head, action] {
            if let Value::Object(part) = part {
                fields.extend(part.into_iter().filter(|(_, value)| !value.is_null()));
            }
        }
        Value::Object(fields)
    }
}

/// The hash that the ids of steps, and the fingerprints of calls and lines, are made with.
pub fn hash(text: &str, seed: u64) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), seed)
}

/// Returns the text as one short line with no secrets.
pub fn excerpt(text: &str) -> String {
    words::shorten(&words::one_line(&without_secrets(text)), EXCERPT_CHARS)
}

/// Redacts secrets, including the passwords that command lines spell in ways that code does not.
pub fn without_secrets(text: &str) -> String {
    static ON_A_COMMAND_LINE: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"[\w-]*(?:passw(?:or)?d|secret|token|api[_-]?key|_key|_pass|_pwd)";
        let short =
            r"mysql\w* (?:[ -~]*? )?-p|(?:sshpass|mongosh|\w+ login) (?:[ -~]*? )?-p |redis-cli (?:[ -~]*? )?-a ";
        let pattern = format!(r#"(?i-u)(--{name}[= ]|\b{name}=|(?:-u|--user) \w+:|{short})(?u:'[^']*'|"[^"]*"|\S+)"#);
        Regex::new(&pattern).expect("the pattern is valid")
    });
    redact::redact(&ON_A_COMMAND_LINE.replace_all(text, format!("${{1}}{}", redact::MARK))).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpts_lose_passwords_given_as_arguments() {
        for (command, expected) in [
            ("deploy --password hunter2 --now", "deploy --password [redacted] --now"),
            ("PGPASSWORD='a b' psql", "PGPASSWORD=[redacted] psql"),
            ("curl -u me:pw host", "curl -u me:[redacted] host"),
            ("mysql -h db -ppw app", "mysql -h db -p[redacted] app"),
            ("mysql -ppw", "mysql -p[redacted]"),
            ("docker login -u me -p pw host", "docker login -u me -p [redacted] host"),
            ("SHOP_KEY=9f8e make", "SHOP_KEY=[redacted] make"),
            ("mkdir -p  tokens\n", "mkdir -p tokens"),
        ] {
            assert_eq!(excerpt(command), expected);
            assert_eq!(excerpt(expected), expected);
        }
    }
}
