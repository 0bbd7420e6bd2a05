//! The rules of other tools that report the constructs of the catalogue, read from `rules.toml`.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;

use crate::domain::{Construct, ConstructKind, Language, Text};
use crate::syntax::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linter {
    Ruff,
    Biome,
    Clippy,
    Eslint,
    GolangciLint,
}

impl Linter {
    /// Those whose settings can be staged come first.
    pub const ALL: [Self; 5] = [Self::Ruff, Self::Biome, Self::Clippy, Self::Eslint, Self::GolangciLint];

    pub fn title(self) -> &'static str {
        match self {
            Self::Ruff => "Ruff",
            Self::Biome => "Biome",
            Self::Clippy => "Clippy",
            Self::Eslint => "ESLint",
            Self::GolangciLint => "golangci-lint",
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::Ruff => Language::Python,
            Self::Biome | Self::Eslint => Language::TypeScript,
            Self::Clippy => Language::Rust,
            Self::GolangciLint => Language::Go,
        }
    }
}

/// One rule of a linter. The top of `rules.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinterRule {
    construct: String,
    pub linter: Linter,
    pub name: String,
    pub value: Option<String>,
    lines: String,
    #[serde(default)]
    wider: bool,
    #[serde(default)]
    pub partial: bool,
    #[serde(default)]
    pub default: bool,
    pub since: Option<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only tests read the examples"))]
    example: String,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// How the settings that apply to one file treat a rule. The text is the path of the file that has, or would take, the
/// setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Setting {
    On(String),
    Off(String),
    /// The linter does not look at the file, or its settings cannot be followed.
    NotLinted,
}

impl Setting {
    pub fn new(is_on: bool, file: &str) -> Self {
        if is_on { Self::On(file.into()) } else { Self::Off(file.into()) }
    }
}

impl LinterRule {
    pub fn all() -> &'static [Self] {
        #[derive(Deserialize)]
        struct RulesFile {
            rule: Vec<LinterRule>,
        }
        static FILE: LazyLock<RulesFile> =
            LazyLock::new(|| toml::from_str(include_str!("rules.toml")).expect("a test parses the rules"));
        &FILE.rule
    }

    pub fn is_about(&self, construct: &Construct) -> bool {
        construct.kind == ConstructKind::Catalogue
            && construct.language == self.linter.language()
            && *construct.name == self.construct
    }

    /// Whether a line looks like one that the rule reports. It takes no parsing.
    pub fn may_report(&self, line: &str) -> bool {
        self.compiled.get_or_init(|| Regex::new(&self.lines).expect("a test compiles the rules")).is_match(line)
    }

    /// The lines of a file that look like ones that the rule reports, apart from those that name it to turn it off.
    pub fn candidate_lines(&self, text: &Text) -> Vec<u32> {
        let is_excused = |line: u32| self.linter == Linter::Ruff && text.line(line).contains(&self.name);
        (0..text.line_count()).filter(|&line| self.may_report(text.line(line)) && !is_excused(line)).collect()
    }

    /// Those of the candidates that the rule would report.
    pub fn reported_lines(&self, path: &str, text: &Text, candidates: Vec<u32>) -> Vec<u32> {
        // Ruff also reads notebooks, which are not parsed here.
        if self.wider || Language::of(path) != self.linter.language() {
            return candidates;
        }
        let wanted: Vec<_> = candidates.into_iter().map(|line| line..line + 1).collect();
        let occurrences = Document::around(path, text, &wanted).constructs(&wanted);
        occurrences.into_iter().filter(|found| self.is_about(&found.construct)).map(|found| found.line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::catalogue;

    #[test]
    fn each_example_has_its_construct_and_counts_as_reported() {
        for rule in LinterRule::all() {
            let path = match rule.linter.language() {
                Language::Python => "a.py",
                Language::Rust => "a.rs",
                Language::Go => "a.go",
                _ => "a.ts",
            };
            let text = Text::decode(rule.example.clone().into_bytes()).unwrap();
            let construct = catalogue::construct(rule.linter.language(), &rule.construct);
            let whole = 0..text.line_count();
            let found = Document::parse(path, text.clone()).constructs(&[whole]);
            assert!(found.iter().any(|occurrence| occurrence.construct == construct), "{}", rule.name);
            assert_eq!(rule.reported_lines(path, &text, rule.candidate_lines(&text)).len(), 1, "{}", rule.name);
        }
    }
}
