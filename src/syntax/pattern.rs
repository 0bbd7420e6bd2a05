//! Structural patterns in ast-grep's syntax.

use std::ops::Range;
use std::sync::OnceLock;

use ast_grep_core::AstGrep;
use ast_grep_core::matcher::MatcherExt;
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_language::{LanguageExt, SupportLang};

use super::grammar::{self, ENABLED};
use crate::domain::{Language, Text};

/// A pattern for one language, which applies to all of its dialects.
pub struct Pattern {
    source: String,
    pub language: Language,
    /// A piece of text that every match holds.
    pub literal: String,
    dialects: [OnceLock<Option<ast_grep_core::Pattern>>; ENABLED.len()],
}

/// A file parsed for matching.
pub struct Searchable {
    dialect: usize,
    root: AstGrep<StrDoc<SupportLang>>,
}

pub struct Match {
    pub line: u32,
    pub bytes: Range<usize>,
    pub replacement: Option<String>,
}

/// Which of its two parts a pattern is refused for, and why.
pub enum Flaw {
    Language(String),
    Source(String),
}

/// A pattern is compiled recursively, so a long one could nest deeper than the stack.
const MAX_BYTES: usize = 1_000;

impl Pattern {
    pub fn new(source: &str, language: &str) -> Result<Self, Flaw> {
        let named = language.parse::<SupportLang>().ok();
        let Some(index) = ENABLED.iter().position(|entry| Some(entry.0) == named) else {
            let known: Vec<String> = ENABLED.iter().map(|entry| entry.0.to_string().to_lowercase()).collect();
            return Err(Flaw::Language(format!("unknown language {language:?}; use one of {}", known.join(", "))));
        };
        if source.len() > MAX_BYTES {
            return Err(Flaw::Source(format!("bad pattern: it has over {MAX_BYTES} bytes")));
        }
        let compiled = ast_grep_core::Pattern::try_new(source, ENABLED[index].0)
            .map_err(|error| Flaw::Source(format!("bad pattern: {error}")))?;
        if compiled.has_error() {
            return Err(Flaw::Source(format!("bad pattern: it is not valid {language}")));
        }
        // Quotes and other marks may be spelled differently in a match, so only a word is relied on.
        let literal = compiled
            .fixed_string()
            .split(|c: char| !c.is_alphanumeric())
            .max_by_key(|word| word.len())
            .unwrap_or_default()
            .to_owned();
        let pattern = Self { source: source.into(), language: ENABLED[index].1, literal, dialects: Default::default() };
        pattern.dialects[index].get_or_init(|| Some(compiled));
        Ok(pattern)
    }

    fn in_dialect(&self, dialect: usize) -> Option<&ast_grep_core::Pattern> {
        let compile = || {
            ast_grep_core::Pattern::try_new(&self.source, ENABLED[dialect].0)
                .ok()
                .filter(|pattern| !pattern.has_error())
        };
        self.dialects[dialect].get_or_init(compile).as_ref()
    }

    /// The names that ast-grep has for the dialects in which the pattern is valid.
    pub fn dialect_names(&self) -> Vec<String> {
        let valid =
            (0..ENABLED.len()).filter(|&index| ENABLED[index].1 == self.language && self.in_dialect(index).is_some());
        valid.map(|index| ENABLED[index].0.to_string()).collect()
    }

    /// The matches whose literal part is on one of the lines. `fix` may use the pattern's variables.
    pub fn find(&self, file: &Searchable, text: &Text, lines: &[Range<u32>], fix: Option<&str>) -> Vec<Match> {
        let Some(pattern) = self.in_dialect(file.dialect) else { return Vec::new() };
        let telling: Vec<u32> =
            lines.iter().cloned().flatten().filter(|&line| text.line(line).contains(&self.literal)).collect();
        let (mut stack, mut found) = (vec![file.root.root()], Vec::new());
        while let Some(node) = stack.pop() {
            let (first, last) = (node.start_pos().line() as u32, node.end_pos().line() as u32);
            let Some(&line) = telling.get(telling.partition_point(|&line| line < first)).filter(|&&line| line <= last)
            else {
                continue;
            };
            if let Some(matched) = pattern.match_node(node.clone()) {
                let replacement =
                    fix.map(|fix| String::from_utf8_lossy(&matched.replace_by(fix).inserted_text).into_owned());
                found.push(Match { line, bytes: node.range(), replacement });
            }
            stack.extend(node.children());
        }
        found.sort_by_key(|found| found.line);
        found.dedup_by_key(|found| found.line);
        found
    }
}

impl Searchable {
    pub fn parse(path: &str, text: &Text) -> Option<Self> {
        let dialect = grammar::dialect_of(path)?;
        Some(Self { dialect, root: ENABLED[dialect].0.ast_grep(text.as_str()) })
    }
}
