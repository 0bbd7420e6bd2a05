//! A rule as it is written in its file.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{FindingId, serde_as_string, spelled_enum};
use crate::rules::file::problem::RuleFlaw;

/// A rule's name. It ends up in paths, branch names and markers, so it is kept plain.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(String);

impl RuleId {
    /// An id made of the first few ASCII words of a phrase. `None` if it has none.
    pub fn from_words(phrase: &str) -> Option<Self> {
        let words = phrase.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.take(7).collect::<Vec<_>>().join("-").to_lowercase();
        name[..name.len().min(60)].trim_end_matches('-').parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RuleId {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_plain =
            name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if !is_plain || name.len() > 100 || name.contains("..") || name.contains("--") {
            return Err(format!(
                "the id {name:?} must be a short name of letters, digits, underscores, and single hyphens or dots"
            ));
        }
        Ok(Self(name.into()))
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
serde_as_string!(RuleId);

spelled_enum! {
    #[derive(Default)]
    pub enum Level {
        #[default]
        Warn = "warn",
        Error = "error",
    }
}

/// Takes any case, and "warning", which is how `check` prints that level.
fn level_as_typed<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Level, D::Error> {
    let typed = String::deserialize(deserializer)?;
    match typed.trim().to_lowercase().as_str() {
        "warn" | "warning" => Ok(Level::Warn),
        "error" => Ok(Level::Error),
        _ => Err(serde::de::Error::custom(format!("the level is warn or error, not {typed:?}"))),
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: RuleId,
    pub text: String,
    #[serde(default, deserialize_with = "level_as_typed")]
    pub level: Level,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub paths: List,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// A regex for the lines on which the rule could have been broken. Rates count only the changes that add one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// What to write in place of a match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
    /// What a reviewer must look at, where there is no check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    /// The changes that it was learned from.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub source: List,
    /// The finding that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<FindingId>,
    /// The instruction files that tell agents of it.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub stated_in: List,
    /// The commit from which it applied, if that is older than its file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
}

impl Rule {
    pub fn new(id: RuleId, text: String) -> Self {
        Self {
            id,
            text,
            level: Level::default(),
            paths: List::default(),
            check: None,
            when: None,
            fix: None,
            verify: None,
            source: List::default(),
            finding: None,
            stated_in: List::default(),
            since: None,
        }
    }

    /// The files in `stated_in`, without any path that could lead out of the repository.
    pub fn instruction_files(&self) -> impl Iterator<Item = &str> {
        self.stated_in.0.iter().map(String::as_str).filter(|path| !path.starts_with('/') && !path.contains(".."))
    }

    /// Refuses typos that are valid YAML, and that would leave a check which silently never matches.
    pub fn ensure_no_typos(&self) -> Result<(), RuleFlaw> {
        let no_check = Check::default();
        let check = self.check.as_ref().unwrap_or(&no_check);
        let mut globs = Vec::new();
        for (key, list) in [
            ("paths", &self.paths),
            ("existing", &check.existing),
            ("new_file", &check.new_file),
            ("changed", &check.changed),
            ("without", &check.without),
        ] {
            globs.extend(list.0.iter().map(|glob| (key, glob)));
        }
        let mut values = globs.clone();
        for (key, text) in [
            ("regex", &check.regex),
            ("pattern", &check.pattern),
            ("message", &check.message),
            ("not_message", &check.not_message),
            ("unless", &check.unless),
            ("when", &self.when),
        ] {
            if let Some(text) = text {
                values.push((key, text));
            }
        }
        for (key, text) in values {
            if text.chars().count() > 2 && text.starts_with(['“', '‘']) && text.ends_with(['”', '’']) {
                return Err(RuleFlaw::new(key, format!("{text} is in curly quotes; use straight ones")));
            }
        }
        for (key, glob) in globs {
            // A backslash before a bracket is an escape. Any other was meant to divide folders.
            if glob.split('\\').skip(1).any(|rest| !rest.starts_with(['[', ']', '{', '}', '(', ')'])) {
                return Err(RuleFlaw::new(
                    key,
                    format!("{glob} has a backslash; folders are divided by / on every system"),
                ));
            }
            if glob.contains(',') && glob.contains([' ', '*']) && !glob.contains(['{', '[']) {
                return Err(RuleFlaw::new(key, format!("{glob} is one glob; write a list as [a, b]")));
            }
        }
        Ok(())
    }
}

/// Exactly one kind of check is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regex: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// An ast-grep rule object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(skip_serializing_if = "List::is_empty")]
    pub construct: List,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<Words>,
    /// An existing file under these globs was changed.
    #[serde(skip_serializing_if = "List::is_empty")]
    pub existing: List,
    /// A file under these globs was changed, and none under `without`.
    #[serde(skip_serializing_if = "List::is_empty")]
    pub changed: List,
    #[serde(skip_serializing_if = "List::is_empty")]
    pub without: List,
    /// A file was created under these globs.
    #[serde(skip_serializing_if = "List::is_empty")]
    pub new_file: List,
    /// A regex that no commit message may match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A regex that every commit message must match. Beside `message`, only those that match that must.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_message: Option<String>,
    /// A regex that excuses a line or a message which the check matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unless: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Words {
    /// Each word with what to write instead.
    Mapped(BTreeMap<String, String>),
    Banned(List),
}

/// A list of strings. A single one may be written without brackets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "ListAsWritten")]
#[schemars(!from)]
pub struct List(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text, or a list of texts")]
enum ListAsWritten {
    One(Option<Scalar>),
    Many(Vec<Scalar>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Number(u64),
}

impl From<ListAsWritten> for List {
    fn from(written: ListAsWritten) -> Self {
        let scalars = match written {
            ListAsWritten::One(scalar) => Vec::from_iter(scalar),
            ListAsWritten::Many(scalars) => scalars,
        };
        let text = |scalar| match scalar {
            Scalar::Text(text) => text,
            Scalar::Number(number) => number.to_string(),
        };
        Self(scalars.into_iter().map(text).collect())
    }
}

impl List {
    pub fn of<T: ToString>(items: impl IntoIterator<Item = T>) -> Self {
        Self(items.into_iter().map(|item| item.to_string()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
