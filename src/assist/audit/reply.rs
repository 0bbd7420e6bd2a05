//! The replies that the audit asks for. The comments on their fields are the model's instructions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::packet::{Citation, EntryId};
use crate::rules::List;

#[derive(Deserialize, JsonSchema)]
pub struct DraftReply {
    /// The packet's digest, from the heading of the evidence.
    pub packet: Option<String>,
    pub checks: Vec<StatementCheck>,
    #[serde(default)]
    pub enforced: Vec<EnforcedStatement>,
}

#[derive(Deserialize, JsonSchema)]
pub struct StatementCheck {
    /// The id of the statement.
    pub statement: EntryId,
    /// Two to five words joined by hyphens, such as `no-default-exports`.
    #[serde(default)]
    pub name: String,
    pub check: DraftedCheck,
}

/// Fill in one kind of check, and leave the fields of the other kinds null or empty.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DraftedCheck {
    /// Globs for the files that the statement is about. One that starts with `!` excludes.
    pub paths: List,
    pub regex: Option<String>,
    pub pattern: Option<String>,
    /// An ast-grep rule object, written as YAML or JSON in a string.
    #[schemars(with = "Option<String>")]
    pub rule: Option<serde_json::Value>,
    /// The language of a `pattern` or a `rule`.
    pub language: Option<String>,
    /// Ids from the catalogue.
    pub construct: List,
    pub message: Option<String>,
    pub not_message: Option<String>,
    /// Globs.
    pub new_file: List,
    /// Globs.
    pub existing: List,
    /// Globs.
    pub changed: List,
    /// Globs.
    pub without: List,
    pub unless: Option<String>,
    pub when: Option<String>,
    /// The path of a file, real or not, in which the example would break the statement.
    pub example_path: Option<String>,
    /// A few lines that parse by themselves, or a commit message, that break the statement. The check must hit it.
    pub example: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EnforcedStatement {
    /// The id of the statement.
    pub statement: EntryId,
    /// The entry of the linter's or hook's settings, and the setting that does it.
    pub by: Citation,
}

#[derive(Deserialize, JsonSchema)]
pub struct MendReply {
    /// The packet's digest, from the heading of the evidence.
    pub packet: Option<String>,
    pub statements: Vec<MendedStatement>,
}

#[derive(Deserialize, JsonSchema)]
pub struct MendedStatement {
    /// The id of the entry.
    pub statement: EntryId,
    pub hits: Vec<HitJudgement>,
    /// The whole check again, mended. It is null if the check is right as it is, or cannot be mended.
    pub mended: Option<DraftedCheck>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ConfirmReply {
    /// The packet's digest, from the heading of the evidence.
    pub packet: Option<String>,
    pub statements: Vec<JudgedStatement>,
}

#[derive(Deserialize, JsonSchema)]
pub struct JudgedStatement {
    /// The id of the entry.
    pub statement: EntryId,
    pub hits: Vec<HitJudgement>,
}

#[derive(Deserialize, JsonSchema)]
pub struct HitJudgement {
    /// The number of the hit within its entry.
    pub hit: usize,
    /// Whether the marked line, message or file plainly breaks the statement.
    pub breaks: bool,
}
