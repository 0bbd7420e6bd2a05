//! Structural patterns in ast-grep's syntax.

pub mod object;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use ast_grep_core::matcher::MatcherExt;
use ast_grep_core::meta_var::MetaVariable;
use ast_grep_core::tree_sitter::StrDoc;
use ast_grep_core::{AstGrep, Language as _, NodeMatch};
use ast_grep_language::{LanguageExt, SupportLang};
use serde_json::{Value, json};

use super::grammar::{ENABLED, Source};
use crate::domain::words::{is_word, is_word_char, mentions};
use crate::domain::{Language, Text};

/// A pattern for one language, which applies to all of its dialects.
pub struct Pattern {
    source: String,
    pub language: Language,
    /// The words that every match holds, the longest first. Quotes and other marks may be spelled differently.
    words: Vec<String>,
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

/// Why a pattern is refused: for its language, or for its source.
pub enum Flaw {
    Language(String),
    Source(String),
}

/// A pattern is compiled recursively, so a long one could nest deeper than the stack.
const MAX_BYTES: usize = 1_000;
const CALL: &str = "call_expression";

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
        let compiled = compile(source, index).map_err(|error| Flaw::Source(format!("bad pattern: {error}")))?;
        if compiled.has_error() {
            return Err(Flaw::Source(format!("bad pattern: it is not valid {language}")));
        }
        let words = source.split(|c| !is_word_char(c) && c != '$').filter(|word| is_word(word) && !word.contains('$'));
        let mut words = Vec::from_iter(words.map(str::to_owned));
        words.sort_by_key(|word| Reverse(word.len()));
        let pattern = Self { source: source.into(), language: ENABLED[index].1, words, dialects: Default::default() };
        pattern.dialects[index].get_or_init(|| Some(compiled));
        Ok(pattern)
    }

    fn in_dialect(&self, dialect: usize) -> Option<&ast_grep_core::Pattern> {
        let compile = || compile(&self.source, dialect).ok().filter(|pattern| !pattern.has_error());
        self.dialects[dialect].get_or_init(compile).as_ref()
    }

    /// The pattern as ast-grep takes it, with the name of each dialect in which it is valid.
    pub fn exported(&self) -> Vec<(String, Value)> {
        let valid =
            (0..ENABLED.len()).filter(|&index| ENABLED[index].1 == self.language && self.in_dialect(index).is_some());
        let written = |index| match in_context(&self.source, index) {
            Some((context, selector)) => json!({ "context": context, "selector": selector }),
            None => json!(self.source),
        };
        valid.map(|index| (ENABLED[index].0.to_string(), json!({ "pattern": written(index) }))).collect()
    }

    /// Whether a fix may use a variable.
    pub fn defines(&self, variable: &str) -> bool {
        let mut compiled = self.dialects.iter().filter_map(|dialect| dialect.get()?.as_ref());
        compiled.any(|pattern| pattern.defined_vars().contains(variable))
    }

    /// Returns the leads: those of the lines that have a literal word of the pattern, and so could be part of a match.
    pub fn leads(&self, text: &Text, lines: &[Range<u32>]) -> Vec<u32> {
        let has_all = self.words.iter().all(|word| mentions(text.as_str(), word));
        let is_lead =
            |&line: &u32| self.words.is_empty() || self.words.iter().any(|word| mentions(text.line(line), word));
        lines.iter().filter(|_| has_all).cloned().flatten().filter(is_lead).collect()
    }

    /// Returns at most one match for each line, of those that have a literal word on one of `lines`.
    /// `fix` may use the pattern's variables.
    pub fn find(&self, file: &Searchable, text: &Text, lines: &[Range<u32>], fix: Option<&str>) -> Vec<Match> {
        let Some(pattern) = self.in_dialect(file.dialect) else { return Vec::new() };
        let leads = self.leads(text, lines);
        let mut stack = vec![file.root.root()];
        let mut found = Vec::new();
        while let Some(node) = stack.pop() {
            let first = node.start_pos().line() as u32;
            let last = node.end_pos().line() as u32;
            let leads =
                &leads[leads.partition_point(|&line| line < first)..leads.partition_point(|&line| line <= last)];
            if leads.is_empty() {
                continue;
            }
            if let Some(matched) = pattern.match_node(node.clone())
                && let Some(line) = self.line_to_report(&matched, text, leads)
            {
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

    /// The line that has the longest of the pattern's own words. The text that a variable captured does not count, since
    /// editing it makes no new match.
    fn line_to_report(&self, matched: &NodeMatch<'_, StrDoc<SupportLang>>, text: &Text, leads: &[u32]) -> Option<u32> {
        let captures = matched.get_env();
        let captured = |variable| match variable {
            MetaVariable::Capture(name, _) => Vec::from_iter(captures.get_match(&name).cloned()),
            // ast-grep lists the nodes that a relation such as `inside` matched under this name, which is no variable.
            MetaVariable::MultiCapture(name) if name != "secondary" => captures.get_multiple_matches(&name),
            _ => Vec::new(),
        };
        let captured_bytes =
            Vec::from_iter(captures.get_matched_variables().flat_map(captured).map(|node| node.range()));
        let is_own =
            |at: usize| matched.range().contains(&at) && !captured_bytes.iter().any(|bytes| bytes.contains(&at));
        let has = |line: u32, word: &str| {
            let within = matched.range().start.max(text.offset(line))..matched.range().end.min(text.offset(line + 1));
            let part = text.as_str().get(within.clone()).unwrap_or_default();
            part.match_indices(word).any(|(at, _)| is_own(within.start + at))
        };
        let with_own_word = self.words.iter().find_map(|word| leads.iter().find(|&&line| has(line, word)));
        with_own_word.or(leads.first().filter(|_| self.words.is_empty())).copied()
    }
}

fn compile(source: &str, dialect: usize) -> Result<ast_grep_core::Pattern, ast_grep_core::PatternError> {
    match in_context(source, dialect) {
        Some((context, selector)) => ast_grep_core::Pattern::contextual(&context, &selector, ENABLED[dialect].0),
        None => ast_grep_core::Pattern::try_new(source, ENABLED[dialect].0),
    }
}

/// For a pattern that does not parse as it is meant on its own: a text that holds it, and its kind of node in there.
fn in_context(source: &str, dialect: usize) -> Option<(String, String)> {
    if ENABLED[dialect].0 == SupportLang::Php {
        return php_expression_in_context(source.trim());
    }
    Some((call_in_context(source, dialect)?, CALL.into()))
}

/// PHP takes no expression without a semicolon, and with one it would match only whole statements.
fn php_expression_in_context(source: &str) -> Option<(String, String)> {
    let context = format!("{source};");
    let parsed = SupportLang::Php.ast_grep(SupportLang::Php.pre_process_pattern(&context));
    let statement = parsed.root().child(0).filter(|statement| statement.kind() == "expression_statement")?;
    let expression = statement.child(0)?;
    let is_whole = expression.text() == SupportLang::Php.pre_process_pattern(source);
    is_whole.then(|| (context, expression.kind().into_owned()))
}

/// On its own, a call in Go or C can read as a conversion or a declaration, and then matches no call.
fn call_in_context(source: &str, dialect: usize) -> Option<String> {
    let parser = ENABLED[dialect].0;
    let source = source.trim();
    let context = match parser {
        SupportLang::Go => format!("func _() {{ {source} }}"),
        SupportLang::C => format!("void _() {{ {source}; }}"),
        _ => return None,
    };
    let parsed = parser.ast_grep(parser.pre_process_pattern(&context));
    let is_call = parsed.root().dfs().find(|node| node.kind() == CALL)?.text() == parser.pre_process_pattern(source);
    is_call.then_some(context)
}

impl Searchable {
    pub fn parse(path: &str, text: &Text) -> Option<Self> {
        let Source { dialect, code } = Source::of(path, text)?;
        Some(Self { dialect, root: ENABLED[dialect].0.ast_grep(code.as_str()) })
    }
}
