//! The catalogue of well-known constructs, read from `catalogue.toml`.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;

use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, EditType, Language};

/// One well-known construct.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CatalogueEntry {
    pub id: String,
    pub title: String,
    pub advice: String,
    /// Whether there can be a good reason to write it.
    #[serde(default)]
    pub excusable: bool,
    /// A regex that every line with the construct matches.
    pub hint: Option<String>,
    /// A regex for how people name the construct in their instructions.
    pub topic: Option<String>,
    /// Whether a formatter or a linter would stop it better than a rule.
    #[serde(default)]
    pub formatter: bool,
    /// The percentage of the agent's uses that must have been removed.
    pub min_removed: Option<usize>,
    /// The languages that cannot do without the construct. In these, twice that percentage is needed.
    #[serde(default)]
    pub needed_in: Vec<Language>,
    /// For the languages in which only the fix can show that a match was a mistake, a regex for that fix.
    #[serde(default)]
    shown_by: BTreeMap<Language, FixPattern>,
    /// The type of an edit that takes the construct out, where that alone says so.
    pub edit_type: Option<EditType>,
    #[serde(default, rename = "match")]
    pub(super) matchers: Vec<CatalogueMatcher>,
}

/// One way to write a construct: a regex, and the part of the source that it is tried on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CatalogueMatcher {
    pub on: MatchTarget,
    #[serde(default, rename = "in")]
    pub languages: Vec<Language>,
    #[serde(default)]
    pub kinds: Vec<String>,
    pub regex: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct FixPattern {
    regex: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum MatchTarget {
    Comment,
    Call,
    Type,
    Line,
    /// The first line of a node.
    Node,
    /// The whole text of a short node.
    Block,
    /// The path of a new file.
    Path,
}

impl CatalogueEntry {
    pub(super) fn is_made_by(&self, language: Language, target: MatchTarget, text: &str) -> bool {
        self.offset_in(language, target, text).is_some()
    }

    /// The offset at which a text has this construct.
    pub(super) fn offset_in(&self, language: Language, target: MatchTarget, text: &str) -> Option<usize> {
        let mut matchers = self.matchers.iter().filter(|matcher| matcher.on == target && matcher.applies_to(language));
        matchers.find_map(|matcher| Some(matcher.regex().find(text)?.start()))
    }
}

impl CatalogueMatcher {
    pub fn applies_to(&self, language: Language) -> bool {
        self.languages.is_empty() || self.languages.contains(&language)
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text)
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(&self.regex).expect("a test compiles the catalogue"))
    }
}

pub fn entries() -> &'static [CatalogueEntry] {
    #[derive(Deserialize)]
    struct CatalogueFile {
        construct: Vec<CatalogueEntry>,
    }
    static FILE: LazyLock<CatalogueFile> =
        LazyLock::new(|| toml::from_str(include_str!("catalogue.toml")).expect("a test parses the catalogue"));
    &FILE.construct
}

/// The entry for a construct. `None` for one that is only a name from the code, such as a call or a type.
pub fn entry(construct: &Construct) -> Option<&'static CatalogueEntry> {
    entries().iter().find(|entry| construct.kind == ConstructKind::Catalogue && entry.id == *construct.name)
}

/// Whether an edit that wrote `new_code` in place of a construct may have been about it.
pub fn may_be_fixed_by(construct: &Construct, new_code: &str) -> bool {
    let Some(fix) = entry(construct).and_then(|entry| entry.shown_by.get(&construct.language)) else { return true };
    fix.compiled.get_or_init(|| Regex::new(&fix.regex).expect("a test compiles the catalogue")).is_match(new_code)
}

pub fn construct(language: Language, id: &str) -> Construct {
    Construct::new(language, ConstructKind::Catalogue, id)
}

/// The ids of the entries that a piece of text is an instance of.
pub(super) fn matching(language: Language, target: MatchTarget, text: &str) -> impl Iterator<Item = &'static str> {
    entries().iter().filter(move |entry| entry.is_made_by(language, target, text)).map(|entry| entry.id.as_str())
}

/// The directive or callee that makes a line an instance of a catalogue construct.
pub fn spelling<'a>(construct: &Construct, line: &'a str) -> Option<&'a str> {
    let mut matchers = entry(construct)?.matchers.iter().filter(|matcher| matcher.applies_to(construct.language));
    matchers.find_map(|matcher| match matcher.on {
        MatchTarget::Comment if construct.name.starts_with("suppress-") => Some(matcher.regex().find(line)?.as_str()),
        MatchTarget::Call | MatchTarget::Type => {
            let mut names = line.split(|c| !is_word_char(c) && !matches!(c, '.' | '!' | '?'));
            let name = names.find(|name| matcher.is_match(name))?;
            Some(matcher.regex().find(name)?.as_str().trim_start_matches('.'))
        }
        _ => None,
    })
}
