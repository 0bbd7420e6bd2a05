//! The catalogue of checks that a push can fail, and reading from a commit message which of them it repairs.

use std::sync::{Arc, LazyLock};

use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, Serialize};

use crate::domain::paths;

/// How far before a tool's name a repair verb may stand, and how far after it a failure noun, in bytes.
const VERB_REACH: usize = 60;
const NOUN_REACH: usize = 30;
/// Later lines of a body go into detail, and name many things that the commit does not repair.
const BODY_LINES: usize = 3;

static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| toml::from_str(include_str!("checks.toml")).expect("the catalogue of checks is valid"));

#[derive(Deserialize)]
struct Catalogue {
    repair_verbs: WordPattern,
    failure_nouns: WordPattern,
    blames_other_work: Phrase,
    check: Vec<KnownCheck>,
}

/// One entry of `checks.toml`, which describes the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownCheck {
    pub id: String,
    part_of: Option<String>,
    pub fails: String,
    pub advice: String,
    tools: Option<WordPattern>,
    phrases: Option<Phrase>,
    pub(super) files: Option<DerivedFiles>,
    #[serde(default)]
    pub tasks: Vec<String>,
    #[serde(default)]
    pub one_of_many: bool,
    programs: Option<Phrase>,
}

/// The names of files that must be kept up to date, and of those that they are made from.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DerivedFiles {
    sources: Phrase,
    outputs: Phrase,
}

impl DerivedFiles {
    /// Whether a source was pushed, and an output then repaired.
    pub fn are_among(&self, pushed: &[Arc<str>], repaired: &[Arc<str>]) -> bool {
        pushed.iter().any(|path| self.sources.is_match(paths::file_name(path)))
            && repaired.iter().any(|path| self.outputs.is_match(paths::file_name(path)))
    }
}

/// A check that a message says it repairs.
#[derive(Clone, Serialize, Deserialize)]
pub struct NamedCheck {
    pub check: String,
    /// The tool that the message names, in lower case.
    pub tool: Option<String>,
}

impl KnownCheck {
    pub fn with_id(id: &str) -> Option<&'static Self> {
        CATALOGUE.check.iter().find(|check| check.id == id)
    }

    /// The id of the check whose finding this one is counted in.
    pub fn family(&self) -> &str {
        self.part_of.as_deref().unwrap_or(&self.id)
    }

    /// Whether a text, such as a pull request's title, names this check at all.
    pub fn is_named_in(&self, text: &str) -> bool {
        self.tools.as_ref().is_some_and(|tools| tools.0.is_match(text.as_bytes()))
            || self.phrases.as_ref().is_some_and(|phrases| phrases.is_match(text))
    }

    /// The part of a command that runs this check, if it does.
    pub fn program_in<'t>(&self, command: &'t str) -> Option<&'t str> {
        // A longer name, such as `eslint.config.js` or `tsconfig`, is no run of the program.
        let continues = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-/".contains(byte);
        let mut matches = self.programs.as_ref()?.0.find_iter(command.as_bytes());
        let found = matches.find(|found| !command.as_bytes().get(found.end()).is_some_and(continues))?;
        command.get(found.range())
    }

    /// The tool that a line says is being satisfied.
    fn repaired_tool(&self, line: &str) -> Option<String> {
        let line = line.as_bytes();
        for tool in self.tools.as_ref()?.0.find_iter(line) {
            // "Ruff format" names the formatter, although "ruff" alone names the linter.
            let mut every_tool =
                CATALOGUE.check.iter().filter_map(|other| other.tools.as_ref()?.0.find_at(line, tool.start()));
            if every_tool.any(|longer| longer.start() == tool.start() && longer.end() > tool.end()) {
                continue;
            }
            let follows_verb = CATALOGUE
                .repair_verbs
                .0
                .find_iter(&line[..tool.start()])
                .any(|verb| tool.start() - verb.end() <= VERB_REACH);
            let precedes_noun =
                CATALOGUE.failure_nouns.0.find(&line[tool.end()..]).is_some_and(|noun| noun.start() <= NOUN_REACH);
            if follows_verb || precedes_noun {
                return Some(String::from_utf8_lossy(tool.as_bytes()).to_lowercase());
            }
        }
        None
    }
}

/// The checks that a commit's message says it repairs.
pub fn repaired_by(message: &str) -> Vec<NamedCheck> {
    let mut lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
    let Some(subject) = lines.next() else { return Vec::new() };
    if blames_other_work(subject) {
        return Vec::new();
    }
    let mut own_lines = vec![subject];
    own_lines.extend(lines.take(BODY_LINES).filter(|line| !blames_other_work(line)));
    let mut named = Vec::new();
    for check in &CATALOGUE.check {
        let tool = own_lines.iter().find_map(|line| check.repaired_tool(line));
        if tool.is_some() || check.phrases.as_ref().is_some_and(|phrases| phrases.is_match(subject)) {
            named.push(NamedCheck { check: check.id.clone(), tool });
        }
    }
    named
}

/// A pattern that matches whole words.
struct WordPattern(Regex);

/// A pattern that matches anywhere.
struct Phrase(Regex);

impl Phrase {
    fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text.as_bytes())
    }
}

/// Whether a line of a commit message puts a failure down to a merge, a rebase or earlier work.
pub fn blames_other_work(line: &str) -> bool {
    CATALOGUE.blames_other_work.is_match(line)
}

/// Unicode classes would take longer to compile than all the messages take to read.
fn compile<E: serde::de::Error>(pattern: &str) -> Result<Regex, E> {
    RegexBuilder::new(pattern).case_insensitive(true).unicode(false).build().map_err(E::custom)
}

impl<'de> Deserialize<'de> for WordPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        compile(&format!(r"\b(?:{})\b", String::deserialize(deserializer)?)).map(Self)
    }
}

impl<'de> Deserialize<'de> for Phrase {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        compile(&String::deserialize(deserializer)?).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_names_the_checks_that_it_repairs() {
        for (message, expected) in [
            ("Fix clippy warnings", &["lint"][..]),
            ("ESLint errors in the cart", &["lint"]),
            ("Tidy the cart\n\n- Resolve mypy complaints", &["types"]),
            ("style: cargo fmt", &["format"]),
            ("Apply ruff formatting", &["format"]),
            ("Fix ruff format and ruff errors", &["lint", "format"]),
            ("Update the help snapshots", &["snapshots"]),
            ("Skip the socket tests on Windows", &["windows"]),
            ("Fix the net472 build", &["net-framework"]),
            ("Add eslint to the project", &[]),
            ("Fix lint errors after merging main", &[]),
            ("Fix a pre-existing lint error", &[]),
            ("Show prices\n\nUpdate the snapshots to match.", &[]),
            ("Fix the date format of invoices", &[]),
            ("Fix the title\n\none\ntwo\nthree\nFix lint errors", &[]),
            ("", &[]),
        ] {
            assert_eq!(Vec::from_iter(repaired_by(message).iter().map(|named| &*named.check)), expected, "{message}");
        }
    }

    #[test]
    fn every_family_is_a_check() {
        for check in &CATALOGUE.check {
            assert!(KnownCheck::with_id(check.family()).is_some(), "{}", check.id);
        }
    }
}
