//! What a rule covers and `check` did not read. Each is named, so that it is never taken for a pass.

use std::fmt;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::domain::words::list_some;
use crate::domain::{Language, Unreadable, paths};
use crate::rules::check::checker::Checker;
use crate::rules::check::compile::CompiledCheck;
use crate::rules::file::rule::RuleId;

#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub enum UnreadInput {
    File {
        path: String,
        reason: SkipReason,
    },
    /// A commit message, or a pull request's title or body.
    Message {
        name: String,
    },
    /// No main line shares this branch's history, so its own commits cannot be told from the rest.
    Commits,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SkipReason {
    Generated,
    Unreadable(Unreadable),
    /// The file is in the work tree, and the system would not give its content.
    CannotOpen,
    /// Without the earlier version, the added lines are unknown.
    EarlierVersion(Unreadable),
    /// These rules need a syntax tree, and have no parser for the file.
    NoParser(Vec<RuleId>),
}

impl UnreadInput {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Message { .. } | Self::Commits => None,
        }
    }
}

impl fmt::Display for UnreadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, reason } => write!(f, "{path} ({reason})"),
            Self::Message { name } => write!(f, "{name} (too large, or not text)"),
            Self::Commits => f.write_str("this branch's commits (no main branch here shares its history)"),
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generated => f.write_str("generated or vendored"),
            Self::Unreadable(why) => write!(f, "{why}"),
            Self::CannotOpen => f.write_str("cannot be opened"),
            Self::EarlierVersion(why) => write!(f, "its earlier version is {why}"),
            Self::NoParser(rules) => write!(f, "{} cannot parse this kind of file", list_some(rules, 5)),
        }
    }
}

impl Serialize for UnreadInput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Whether a rule that needs a syntax tree is meant for a file of which it cannot get one.
pub(in crate::rules) fn lacks_parser(checker: &Checker, path: &str) -> bool {
    if let CompiledCheck::Object(object) = &checker.compiled
        && checker.covers(path)
    {
        return object.cannot_judge(path);
    }
    let languages = checker.parsed_languages();
    let language = Language::of(path);
    if languages.is_empty()
        || !checker.is_in_scope(path)
        || (language != Language::Other && languages.contains(&language))
    {
        return false;
    }
    let extension = paths::extension(path).to_lowercase();
    let is_for_every_language = languages.contains(&Language::Other);
    checker.names(path)
        || embedded_language(&extension).is_some_and(|embedded| languages.contains(&embedded))
        || (is_for_every_language && LANGUAGES_WITHOUT_GRAMMAR.contains(&extension.as_str()))
}

/// The language of the code that a template, a component or a notebook holds.
fn embedded_language(extension: &str) -> Option<Language> {
    match extension {
        "marko" | "gjs" | "gts" | "ejs" => Some(Language::TypeScript),
        "ipynb" | "pyx" | "pyw" => Some(Language::Python),
        "erb" | "haml" | "slim" | "gemspec" | "jbuilder" => Some(Language::Ruby),
        "razor" | "cshtml" | "csx" => Some(Language::CSharp),
        "jsp" => Some(Language::Java),
        "php" | "twig" => Some(Language::Php),
        "templ" => Some(Language::Go),
        "cu" | "cuh" | "ino" | "m" | "mm" => Some(Language::C),
        _ => None,
    }
}

/// The extensions of common programming languages for which no grammar is built in.
const LANGUAGES_WITHOUT_GRAMMAR: [&str; 21] = [
    "bash", "clj", "dart", "erl", "ex", "exs", "fs", "groovy", "hs", "jl", "lua", "ml", "nim", "pl", "ps1", "r",
    "scala", "sh", "sol", "vb", "zig",
];
