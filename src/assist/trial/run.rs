//! One run of a trial: a task, with or without the sentence, and how it came out.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tasks::Task;
use crate::domain::spelled_enum;

spelled_enum! {
    /// Whether the agent's instructions have the rule's sentence.
    pub enum Arm {
        Without = "without",
        With = "with",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub arm: Arm,
    pub task: Task,
    /// `None` until the run has been made.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Outcome {
    /// The diff breaks the rule. This is the first place where it does.
    Violation {
        path: String,
        line: u32,
        text: String,
    },
    Clean,
    /// The run shows nothing either way.
    Unknown {
        reason: String,
    },
}

impl Outcome {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::Unknown { reason: reason.into() }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Violation { path, line, .. } => write!(f, "broke the rule at {path}:{line}"),
            Self::Clean => f.write_str("kept the rule"),
            Self::Unknown { reason } => write!(f, "unknown, since {reason}"),
        }
    }
}
