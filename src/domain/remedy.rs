//! What would stop a finding.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spelled_enum;

spelled_enum! {
    pub enum RemedyKind {
        /// A setting in `.editorconfig`.
        FormatterSetting = "formatter_setting",
        /// A rule of the repository's own linter, which can be turned on as HEAD stands.
        LinterRule = "linter_rule",
        /// A sentence for agents, and a check.
        RuleWithCheck = "rule_with_check",
        /// A sentence for agents, with no check.
        Rule = "rule",
        /// A check for a sentence that the instructions already have.
        Check = "check",
        /// A hook that runs a command before each push.
        Hook = "hook",
        /// An edit to the text at fault.
        Repair = "repair",
        /// A step that a person has to take. The summary says which.
        Manual = "manual",
        /// Nothing is recommended. The summary says why.
        None = "none",
    }
}

spelled_enum! {
    /// A subcommand that stages remedies.
    pub enum RemedyCommand {
        Propose = "propose",
        Revise = "revise",
    }
}

impl RemedyKind {
    /// The subcommand that stages the remedy, when it is given the finding's id.
    pub fn command(self) -> Option<RemedyCommand> {
        match self {
            Self::FormatterSetting | Self::LinterRule | Self::RuleWithCheck | Self::Rule | Self::Check | Self::Hook => {
                Some(RemedyCommand::Propose)
            }
            Self::Repair => Some(RemedyCommand::Revise),
            Self::Manual | Self::None => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remedy {
    pub kind: RemedyKind,
    /// One short sentence, worded to follow "Remedy: ".
    pub summary: String,
}

impl Remedy {
    /// Adds the summary's full stop.
    pub fn new(kind: RemedyKind, summary: &str) -> Self {
        Self { kind, summary: format!("{}.", summary.trim_end_matches('.')) }
    }

    pub fn none(reason: &str) -> Self {
        Self::new(RemedyKind::None, &format!("none, because {reason}"))
    }
}
