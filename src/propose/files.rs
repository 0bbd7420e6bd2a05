//! Helpers for the tracked files of a rule, shared by every command that stages one.

use crate::domain::{Refusal, Text};
use crate::instructions::block_markers;
use crate::rules::{RULES_FOLDER, RuleId, RuleProblem};

pub fn rule_path(id: &RuleId) -> String {
    format!("{RULES_FOLDER}/{id}.yml")
}

/// The size of a file's block, which is what counts against `improve.ruleBudget`.
pub fn block_bytes(text: &Text) -> usize {
    text.span(block_markers::lines_of(text)).len()
}

pub fn damaged_block(problem: RuleProblem) -> Refusal {
    Refusal::new(problem.to_string(), "correct the markers in that file, and commit it")
}
