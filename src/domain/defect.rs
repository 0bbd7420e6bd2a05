//! What an objective finding is about: text in a file that a yes-or-no check objects to.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Oid, Text, spelled_enum};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Defect {
    /// The text at fault.
    pub text: String,
    /// Every place in the section that has it.
    pub spots: Vec<Spot>,
    pub cause: Cause,
    /// Every source that reports it.
    pub seen_by: Vec<String>,
    /// The repair, where it takes no judgement.
    pub fix: Vec<Edit>,
    /// Why `revise` leaves it to a person.
    pub manual: Option<String>,
    /// It comes from a report that is older than its file.
    pub stale: bool,
    /// The other sections and files that have the same dead name, each place as `path:line`.
    #[serde(default)]
    pub also_at: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spot {
    /// Counted from 1.
    pub line: u32,
    /// In the file as UTF-8, without a byte order mark.
    pub bytes: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub bytes: Range<usize>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Cause {
    /// What the text names was there when it was `written`, and `commit` took it away.
    Gone {
        written: Oid,
        commit: Oid,
        renamed_to: Option<String>,
        /// The files that now have its text, if it was divided among several.
        #[serde(default)]
        split_into: Vec<String>,
        /// A sentence that has the name was edited in `commit` or later, so it may have the old name on purpose.
        #[serde(default)]
        edited_since: bool,
    },
    /// The text is also at `path`, which agents load with this file.
    Repeated {
        path: String,
        line: u32,
        words: usize,
        bucket: Bucket,
    },
    /// A rule's check matches.
    Rule,
    Lint {
        tool: String,
        rule: String,
        message: String,
    },
}

spelled_enum! {
    pub enum Bucket {
        Long = "long",
        Short = "short",
        /// In a quotation or a code block, where repeating may be the point.
        Quoted = "quoted",
    }
}

impl Defect {
    pub fn new(text: impl Into<String>, spots: Vec<Spot>, cause: Cause, source: &str) -> Self {
        let seen_by = vec![source.into()];
        Self {
            text: text.into(),
            spots,
            cause,
            seen_by,
            fix: Vec::new(),
            manual: None,
            stale: false,
            also_at: Vec::new(),
        }
    }
}

impl Spot {
    pub fn at(text: &Text, bytes: Range<usize>) -> Self {
        Self { line: text.line_at(bytes.start) + 1, bytes }
    }
}

impl Edit {
    /// Returns the text with the edits made, or `None` if two of them overlap or one lies outside it.
    pub fn apply(edits: &[Self], text: &str) -> Option<String> {
        let mut edits: Vec<&Self> = edits.iter().collect();
        edits.sort_by_key(|edit| (edit.bytes.start, edit.bytes.end));
        edits.dedup();
        let mut edited = String::new();
        let mut kept_from = 0;
        for edit in edits {
            // The edit must lie in the text, and split no character.
            text.get(edit.bytes.clone())?;
            edited.extend([text.get(kept_from..edit.bytes.start)?, &edit.text]);
            kept_from = edit.bytes.end;
        }
        Some(edited + &text[kept_from..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_apply_in_any_order_or_not_at_all() {
        let edit = |bytes, text: &str| Edit { bytes, text: text.into() };
        assert_eq!(Edit::apply(&[edit(4..5, "y"), edit(0..1, "")], "abcde").as_deref(), Some("bcdy"));
        assert_eq!(Edit::apply(&[edit(0..3, ""), edit(2..4, "")], "abcde"), None);
        assert_eq!(Edit::apply(&[edit(0..1, "")], "é"), None);
    }
}
