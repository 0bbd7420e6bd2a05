//! What a finding about a failing check is about.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::Change;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailingCheck {
    /// The check's id in the catalogue, such as `lint` or `snapshots`.
    pub check: String,
    /// The repository's own command for the check, if one was found.
    pub command: Option<CheckCommand>,
    /// The commands for the linters, formatters and type checkers that also failed, and that `command` does not run.
    #[serde(default)]
    pub other_commands: Vec<String>,
    /// One pull request that needed a follow-up commit, and that commit's subject.
    pub example_change: Change,
    pub example_subject: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckCommand {
    pub command: String,
    /// The manifest, hook or workflow that has it.
    pub defined_in: String,
    /// Where the instructions already name it, or another command that makes the same check, as `path:line`.
    pub stated_at: Option<String>,
    /// The command that the instructions name there, if it is not `command`.
    #[serde(default)]
    pub stated_as: Option<String>,
}

impl CheckCommand {
    /// Says where the agent is already told to run the check, in words that follow a mention of the command.
    pub fn instruction(&self) -> Option<String> {
        let place = self.stated_at.as_ref()?;
        Some(match &self.stated_as {
            Some(other) => format!("{place} already says to run `{other}`, which makes the same check"),
            None => format!("{place} already says to run it"),
        })
    }

    /// Says what would make the agent run the command. A second sentence in the instructions would not.
    pub fn remedy(&self) -> String {
        match self.instruction() {
            Some(instruction) => format!("{instruction}, so another sentence would not help."),
            None => format!("The instructions do not name `{}`.", self.command),
        }
    }
}
