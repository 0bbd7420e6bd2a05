//! What can be wrong with a rule, or with the block that states it.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// Why a rule cannot be used.
pub struct RuleFlaw {
    /// The key in the rule's file that is at fault.
    pub key: &'static str,
    pub cause: String,
}

impl RuleFlaw {
    pub fn new(key: &'static str, cause: impl Into<String>) -> Self {
        Self { key, cause: cause.into() }
    }
}

/// A fault at a line of a rule file or an instruction file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RuleProblem {
    pub path: String,
    pub line: u32,
    pub message: String,
}

impl fmt::Display for RuleProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path, self.line, self.message)
    }
}
