//! The one model that every format is read into.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::shell::{Command, Statement};
use crate::domain::incident::Ending;
use crate::domain::{EventKey, Timestamp, redact, words};

const EXCERPT_CHARS: usize = 240;

/// One agent's thread of work. A subagent has its own, within its parent's run.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Context {
    pub agent: String,
    pub session: String,
    pub subagent: Option<String>,
    pub run: EventKey,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// The same in every copy of the step.
    pub id: u64,
    pub at: Timestamp,
    pub context: Arc<Context>,
    pub file: Arc<str>,
    pub line: u64,
    pub directory: Option<Arc<str>>,
    pub skill: Option<Arc<str>>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Call(Arc<Call>),
    /// What the user typed; never what a harness injected.
    Prompt(String),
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
pub struct Call {
    pub tool: String,
    pub role: Role,
    pub command: Option<Command>,
    /// Fingerprints, where the format gives enough to make them.
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub outcome: Outcome,
    /// The telling line of an error, or the user's reason for a denial.
    pub message: String,
    /// Only when they were asked for.
    pub edits: Vec<Edit>,
}

/// What a tool is for, whatever an agent calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Shell,
    Read,
    Edit,
    Spawn,
    Skill,
    /// Polls something, or asks the user, and so is meant to be called again.
    Wait,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Failed,
    /// By a hook or a policy.
    Refused,
    /// By the user.
    Denied,
    /// Never run or stopped midway, for a reason outside it.
    Cancelled,
    /// Still running, or never answered.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Edit {
    pub path: String,
    /// Absent where the whole file was written.
    pub old: Option<String>,
    pub new: String,
    /// Every match was replaced.
    #[serde(default)]
    pub all: bool,
}

impl Call {
    /// The tool, or for a shell the program and subcommand that the outcome is about.
    pub fn label(&self) -> &str {
        self.command.as_ref().and_then(|command| command.main(&self.message)).map_or(&self.tool, |main| &main.label)
    }

    /// Whether it changed a file, with an editing tool or from the shell.
    pub fn has_edited(&self) -> bool {
        let edits = |command: &Command| command.writes || command.work().any(Statement::edits_in_place);
        self.outcome == Outcome::Ok && (self.role == Role::Edit || self.command.as_ref().is_some_and(edits))
    }

    /// The label with its arguments.
    pub fn spelling(&self) -> String {
        self.command.as_ref().map_or_else(|| self.tool.clone(), |command| command.spelling(&self.message))
    }
}

impl Step {
    pub fn call(&self) -> Option<&Call> {
        match &self.action {
            Action::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The step in the documented JSON Lines form, with no more text than a detector needs.
    pub fn to_trace(&self) -> Value {
        let Context { agent, session, subagent, .. } = &*self.context;
        let print = |hash: Option<u64>| hash.map(|hash| format!("{hash:016x}"));
        let action = match &self.action {
            Action::Call(call) => json!({
                "type": "call",
                "tool": call.tool,
                "command": call.command.as_ref().map(|_| excerpt(&call.spelling())),
                "input": print(call.input),
                "outcome": call.outcome,
                "output": Some(excerpt(&call.message)).filter(|message| !message.is_empty()),
            }),
            Action::Prompt(text) => json!({ "type": "prompt", "text": excerpt(text) }),
            Action::Interrupt { .. } => json!({ "type": "interrupt" }),
            Action::Block { tool, reason } => json!({ "type": "block", "tool": tool, "reason": excerpt(reason) }),
            Action::End(ending) => json!({ "type": "end", "reason": ending }),
        };
        let head = json!({ "agent": agent, "session": session, "subagent": subagent, "id": print(Some(self.id)), "at": self.at });
        let fields = [head, action].into_iter().filter_map(|part| part.as_object().cloned()).flatten();
        Value::Object(fields.filter(|(_, value)| !value.is_null()).collect())
    }
}

/// One short line with no secrets.
pub fn excerpt(text: &str) -> String {
    words::shorten(&words::one_line(&without_secrets(text)), EXCERPT_CHARS)
}

/// Command lines spell passwords in ways that code does not.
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
