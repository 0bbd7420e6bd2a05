//! The replies that `distill` asks for. The comments on their fields are the model's instructions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::record::IgnoredEvidence;
use crate::domain::EditType;
use crate::domain::comment::Classification;
use crate::model::packet::{Citation, EntryId};

#[derive(Deserialize, JsonSchema)]
pub struct DistillReply {
    /// The packet's digest, from the heading of the evidence.
    pub packet: Option<String>,
    pub outcome: ReplyOutcome,
    #[serde(default)]
    pub rules: Vec<SuggestedRule>,
    /// For the review comments that you cite, and those that only sound like rules.
    #[serde(default)]
    pub classifications: Vec<CommentLabel>,
    /// For the hunks marked "(untyped)" that you cite.
    #[serde(default)]
    pub edit_types: Vec<EditTypeLabel>,
    #[serde(default)]
    pub ignored_evidence: Vec<IgnoredEvidence>,
    /// Why the agent keeps doing this, in a sentence, if the evidence shows it.
    pub root_cause: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct MergeReply {
    /// The packet's digest, from the heading of the evidence.
    pub packet: Option<String>,
    pub outcome: ReplyOutcome,
    #[serde(default)]
    pub rules: Vec<SuggestedRule>,
    /// Why the agent keeps doing this, in a sentence, if the lessons show it.
    pub root_cause: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReplyOutcome {
    Rules,
    #[serde(alias = "insufficient evidence", alias = "insufficient-evidence")]
    InsufficientEvidence,
}

#[derive(Deserialize, JsonSchema)]
pub struct SuggestedRule {
    /// Two to five words joined by hyphens.
    #[serde(default)]
    pub name: String,
    pub rule: String,
    pub classification: Classification,
    pub evidence: Vec<Citation>,
    /// Exactly what a reviewer must look at to tell whether a change keeps the rule.
    pub verification_predicate: String,
    /// Globs such as `*.py` or `web/**`; empty for every file.
    #[serde(default)]
    pub applies_to: Vec<String>,
    /// The existing functions, classes or components that the rule says to use.
    #[serde(default)]
    pub helpers: Vec<String>,
    /// The pieces of code that the rule says not to write, each spelled as in the rule. They will be counted at HEAD.
    pub bans: Option<Vec<String>>,
    pub check: Option<SuggestedCheck>,
    #[serde(default)]
    pub vocabulary: Vec<WordChoice>,
    /// For a skill rule, the skill that it belongs in, if the evidence names one.
    pub skill: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct SuggestedCheck {
    /// For one line, in the syntax of Rust's regex crate: no look-around.
    pub regex: Option<String>,
    /// Or else an ast-grep pattern, with its language.
    pub pattern: Option<String>,
    pub language: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WordChoice {
    /// The word to stop using.
    pub internal: String,
    /// The word to use instead, if there is one.
    pub product: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CommentLabel {
    pub id: EntryId,
    pub classification: Classification,
}

#[derive(Deserialize, JsonSchema)]
pub struct EditTypeLabel {
    pub id: EntryId,
    pub edit_type: EditType,
}
