//! ast-grep's rule objects, which can say what encloses a node, what it holds, and what it must not be.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use ast_grep_config::{DeserializeEnv, RuleCore, SerializableRuleCore};
use ast_grep_core::Matcher;
use ast_grep_core::matcher::MatcherExt;
use ast_grep_language::SupportLang;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::{CALL, Flaw, Match, Pattern, Searchable, call_in_context};
use crate::domain::words::one_line;
use crate::domain::{Language, Text};
use crate::syntax::grammar::{self, ENABLED};

/// An object is compiled and matched recursively, so a large one could nest deeper than the stack.
const MAX_OBJECT_BYTES: usize = 4_000;
const MAX_DEPTH: usize = 16;
/// Each search with a `stopBy` inside another multiplies the time that a match takes.
const MAX_NESTED_SEARCHES: usize = 3;

/// ast-grep passes over a misspelt key inside a relation, and the rule would then mean something else.
const KEYS: &str = "pattern kind regex nthChild range inside has precedes follows all any not stopBy field \
    context selector strictness position ofRule reverse start end line column";

/// A rule object for one language, which applies to each of its dialects in which it is valid.
pub struct RuleObject {
    source: Value,
    pub language: Language,
    /// The object's own `pattern`, if it has one. Its words show which lines are worth parsing for.
    pattern: Option<Pattern>,
    dialects: [OnceLock<Option<RuleCore>>; ENABLED.len()],
}

impl RuleObject {
    pub fn new(source: &Value, language: &str) -> Result<Self, Flaw> {
        let named = language.parse::<SupportLang>().ok();
        let Some(dialect) = ENABLED.iter().position(|entry| Some(entry.0) == named) else {
            // A pattern's refusal lists the languages.
            return Err(Pattern::new("", language).err().unwrap_or_else(|| Flaw::Language(language.into())));
        };
        let refuse = |error: anyhow::Error| Flaw::Source(format!("bad rule: {}", innermost_causes(&error)));
        validate(source, language).map_err(refuse)?;
        let compiled = compile(source, dialect).map_err(refuse)?;
        let pattern = source["pattern"].as_str().map(|pattern| Pattern::new(pattern, language)).transpose()?;
        let object =
            Self { source: source.clone(), language: ENABLED[dialect].1, pattern, dialects: Default::default() };
        object.dialects[dialect].get_or_init(|| Some(compiled));
        Ok(object)
    }

    fn in_dialect(&self, dialect: usize) -> Option<&RuleCore> {
        self.dialects[dialect].get_or_init(|| compile(&self.source, dialect).ok()).as_ref()
    }

    /// Whether a file's dialect has what the object looks for, and lacks something that its conditions name.
    /// A dialect that lacks the thing itself, as JavaScript lacks casts, has no match to miss.
    pub fn cannot_judge(&self, path: &str) -> bool {
        let Some(dialect) = grammar::dialect_of(path) else { return false };
        if ENABLED[dialect].1 != self.language || self.in_dialect(dialect).is_some() {
            return false;
        }
        let mut subject = Map::new();
        for key in ["pattern", "kind"] {
            if let Some(value) = self.source.get(key) {
                subject.insert(key.into(), value.clone());
            }
        }
        subject.is_empty() || compile(&Value::Object(subject), dialect).is_ok()
    }

    /// The object as ast-grep takes it, with the name of each dialect in which it is valid.
    pub fn exported(&self) -> Vec<(String, Value)> {
        let mut exported = Vec::new();
        for (dialect, (parser, language)) in ENABLED.iter().enumerate() {
            if *language == self.language && self.in_dialect(dialect).is_some() {
                exported.push((parser.to_string(), with_calls_in_context(&self.source, dialect)));
            }
        }
        exported
    }

    /// Whether a fix may use a variable.
    pub fn defines(&self, variable: &str) -> bool {
        let mut compiled = self.dialects.iter().filter_map(|dialect| dialect.get()?.as_ref());
        compiled.any(|rule| rule.defined_vars().contains(variable))
    }

    /// Those of the lines that could be part of a match, found without parsing.
    pub fn leads(&self, text: &Text, lines: &[Range<u32>]) -> Vec<u32> {
        match &self.pattern {
            Some(pattern) => pattern.leads(text, lines),
            None => lines.iter().cloned().flatten().filter(|&line| !text.line(line).trim().is_empty()).collect(),
        }
    }

    /// Returns at most one match for each line. A match is reported where its pattern's own words are, or else where
    /// its node starts, and only if that is one of `lines`.
    pub fn find(&self, file: &Searchable, text: &Text, lines: &[Range<u32>], fix: Option<&str>) -> Vec<Match> {
        let mut found = Vec::new();
        self.visit_matches(file, &self.leads(text, lines), |matched, leads| {
            let line = match &self.pattern {
                Some(pattern) => pattern.line_to_report(matched, text, leads),
                None => leads.first().copied().filter(|&line| line as usize == matched.start_pos().line()),
            };
            if let Some(line) = line {
                let replacement =
                    fix.map(|fix| String::from_utf8_lossy(&matched.replace_by(fix).inserted_text).into_owned());
                found.push(Match { line, bytes: matched.range(), replacement });
            }
        });
        found.sort_by_key(|found| found.line);
        found.dedup_by_key(|found| found.line);
        found
    }

    /// Those of the lines, which must be sorted, that lie within a match.
    pub fn enclosed(&self, file: &Searchable, lines: &[u32]) -> Vec<u32> {
        let mut enclosed = Vec::new();
        self.visit_matches(file, lines, |_, within| enclosed.extend(within));
        enclosed.sort_unstable();
        enclosed.dedup();
        enclosed
    }

    /// Visits each match that spans any of the sorted lines, with the lines that it spans.
    fn visit_matches(&self, file: &Searchable, lines: &[u32], mut visit: impl FnMut(&NodeMatch<'_>, &[u32])) {
        let Some(rule) = self.in_dialect(file.dialect) else { return };
        let mut stack = vec![file.root.root()];
        while let Some(node) = stack.pop() {
            let start = lines.partition_point(|&line| (line as usize) < node.start_pos().line());
            let end = lines.partition_point(|&line| line as usize <= node.end_pos().line());
            if start >= end {
                continue;
            }
            if let Some(matched) = rule.match_node(node.clone()) {
                visit(&matched, &lines[start..end]);
            }
            stack.extend(node.children());
        }
    }
}

type NodeMatch<'tree> = ast_grep_core::NodeMatch<'tree, ast_grep_core::tree_sitter::StrDoc<SupportLang>>;

fn compile(source: &Value, dialect: usize) -> Result<RuleCore> {
    let core: SerializableRuleCore = serde_json::from_value(json!({ "rule": with_calls_in_context(source, dialect) }))?;
    let rule = core.get_matcher(DeserializeEnv::new(ENABLED[dialect].0))?;
    ensure!(rule.potential_kinds().is_some(), "it must say what to look for, with `pattern` or `kind`");
    Ok(rule)
}

/// ast-grep's outer errors only say that the rule is wrong. The last two say where and how.
fn innermost_causes(error: &anyhow::Error) -> String {
    let causes: Vec<String> = error.chain().map(|cause| one_line(&cause.to_string())).collect();
    causes[causes.len().saturating_sub(2)..].join(" ")
}

/// Gives each pattern that is a call the context that it needs in Go and C, as a plain pattern gets.
fn with_calls_in_context(source: &Value, dialect: usize) -> Value {
    match source {
        Value::Array(items) => items.iter().map(|item| with_calls_in_context(item, dialect)).collect(),
        Value::Object(entries) => {
            let mut rewritten = Map::new();
            for (key, value) in entries {
                let pattern = value.as_str().filter(|_| key == "pattern");
                let value = match pattern.and_then(|pattern| call_in_context(pattern, dialect)) {
                    Some(context) => json!({ "context": context, "selector": CALL }),
                    None => with_calls_in_context(value, dialect),
                };
                rewritten.insert(key.clone(), value);
            }
            Value::Object(rewritten)
        }
        other => other.clone(),
    }
}

/// Refuses what ast-grep would take in silence, or could not run safely.
fn validate(source: &Value, language: &str) -> Result<()> {
    source.as_object().context("it must be an object, such as {kind: call, inside: {kind: for_statement}}")?;
    validate_part("rule", source, language, 0, 0)?;
    ensure!(source.to_string().len() <= MAX_OBJECT_BYTES, "it has over {MAX_OBJECT_BYTES} bytes");
    Ok(())
}

/// `searches` counts the relations with a `stopBy` that enclose the value.
fn validate_part(key: &str, value: &Value, language: &str, depth: usize, searches: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, "it nests over {MAX_DEPTH} levels deep");
    match value {
        Value::Object(entries) => {
            let searches = searches + usize::from(entries.get("stopBy").is_some_and(|stop| stop != "neighbor"));
            ensure!(searches <= MAX_NESTED_SEARCHES, "it nests over {MAX_NESTED_SEARCHES} relations with `stopBy`");
            for (key, value) in entries {
                ensure!(key != "matches", "`matches` needs utility rules, which a rule file cannot have");
                ensure!(KEYS.split(' ').any(|known| known == key), "ast-grep has no key `{key}`");
                validate_part(key, value, language, depth + 1, searches)?;
            }
        }
        Value::Array(items) => {
            ensure!(!items.is_empty(), "`{key}` is an empty list");
            for item in items {
                validate_part(key, item, language, depth + 1, searches)?;
            }
        }
        Value::String(text) => validate_text(key, text, language)?,
        Value::Null => bail!("`{key}` has no value"),
        Value::Number(_) | Value::Bool(_) => {}
    }
    Ok(())
}

fn validate_text(key: &str, text: &str, language: &str) -> Result<()> {
    // ast-grep reads a position such as `2n + 1` into 32 bits, and does not look for overflow.
    static LONG_NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\d\s*){7}").expect("the pattern is valid"));
    match key {
        "pattern" => {
            if let Err(Flaw::Source(cause) | Flaw::Language(cause)) = Pattern::new(text, language) {
                bail!("{cause}");
            }
        }
        "kind" | "nthChild" | "position" => {
            ensure!(!LONG_NUMBER.is_match(text), "a number in `{key}` is too large");
            ensure!(text.len() <= 200, "`{key}` has over 200 bytes");
        }
        "context" => ensure!(text.len() <= super::MAX_BYTES, "`context` has over {} bytes", super::MAX_BYTES),
        _ => {}
    }
    Ok(())
}
