//! A place where a rule is broken.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cache::Key;
use crate::domain::Text;
use crate::domain::defect::Edit;
use crate::rules::file::rule::{Level, RuleId};

/// How many lines away to look for a neighbour that is more than brackets.
const NEIGHBOUR_DISTANCE: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub rule: RuleId,
    pub level: Level,
    pub path: String,
    /// Counted from 1.
    pub line: u32,
    pub message: String,
    /// The offending line; empty for a path check.
    pub text: String,
    pub replacement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub section: Option<String>,
    /// How the team fixed a hit of the same rule. Only `check` looks for this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed_before: Option<EarlierFix>,
    /// What `revise` needs. `None` where the file or the change as a whole is at fault.
    #[serde(skip)]
    pub matched: Option<Matched>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierFix {
    /// The fix's id and its change, or where an imported case came from.
    pub source: String,
    pub path: String,
    pub before: String,
    /// Empty if the lines were deleted.
    pub after: String,
}

/// The text that a check matched, and the edits that the rule's `fix` makes of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matched {
    pub text: String,
    pub bytes: Range<usize>,
    pub edits: Vec<Edit>,
    pub(in crate::rules) surroundings: Surroundings,
}

/// A line hashed with its neighbour above, and with its neighbour below. Either hash identifies the line after a move.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Surroundings([Option<u64>; 2]);

impl Surroundings {
    /// A neighbour is hashed only if `accepts` is true of its line number.
    pub(in crate::rules) fn of(text: &Text, line: u32, accepts: impl Fn(u32) -> bool) -> Self {
        let has_words = |&other: &u32| text.line(other).contains(char::is_alphanumeric);
        let above = (line.saturating_sub(NEIGHBOUR_DISTANCE)..line).rfind(has_words);
        let below = (line + 1..=line + NEIGHBOUR_DISTANCE).find(has_words);
        let hash = |side: usize, neighbour: Option<u32>| {
            let neighbour = neighbour.filter(|&neighbour| accepts(neighbour))?;
            Some(Key::of(&(side, text.line(line).trim(), text.line(neighbour).trim())).short())
        };
        Self([hash(0, above), hash(1, below)])
    }

    pub(in crate::rules) fn hashes(self) -> impl Iterator<Item = u64> {
        self.0.into_iter().flatten()
    }
}
