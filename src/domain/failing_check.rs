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
    /// Where the instructions already name it, as `path:line`.
    pub stated_at: Option<String>,
}

impl CheckCommand {
    /// Says what would make the agent run the command. A second sentence in the instructions would not.
    pub fn remedy(&self) -> String {
        match &self.stated_at {
            Some(place) => format!("{place} already says to run `{}`, so run it from a pre-push hook.", self.command),
            None => format!("The instructions do not name `{}`.", self.command),
        }
    }
}
