//! A rule's check, compiled and run on added lines.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use regex::{Captures, Regex};

use super::compile::{CompiledCheck, compile, validate_fix};
use super::globs::Globs;
use super::problem::RuleFlaw;
use super::{Check, List, Rule};
use crate::domain::defect::Edit;
use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, Language, Refusal, Text};
use crate::syntax::pattern::{Match, Pattern, Searchable};
use crate::syntax::{self, Document, Occurrence};

pub const WAIVER: &str = "improve-allow";

/// Every line of a file, however long it is.
pub const ALL_LINES: Range<u32> = 0..u32::MAX;

pub struct Checker {
    pub rule: Rule,
    scope: Globs,
    pub(super) compiled: CompiledCheck,
}

/// The lines of a file to check. It is parsed whole at most once, however many rules look at it.
pub struct File<'a> {
    pub path: &'a str,
    pub text: &'a Text,
    lines: Vec<Range<u32>>,
    is_new: bool,
    document: OnceCell<Document>,
    searchable: OnceCell<Option<Searchable>>,
}

#[derive(Default)]
pub struct Hit {
    /// Counted from 0.
    pub line: u32,
    /// The first match on the line.
    pub bytes: Range<usize>,
    /// The fix, as it is shown and as it is made.
    pub replacement: Option<String>,
    pub edits: Vec<Edit>,
    /// The reason that a waiver gave.
    pub waived: Option<String>,
}

impl<'a> File<'a> {
    pub fn new(path: &'a str, text: &'a Text, lines: &[Range<u32>], is_new: bool) -> Self {
        let lines = lines.iter().map(|range| range.start..range.end.min(text.line_count())).collect();
        Self { path, text, lines, is_new, document: OnceCell::new(), searchable: OnceCell::new() }
    }

    fn lines(&self) -> impl Iterator<Item = (u32, &'a str)> {
        self.lines.iter().cloned().flatten().map(|line| (line, self.text.line(line)))
    }

    fn hinted(&self, hint: &Regex) -> impl Iterator<Item = u32> {
        self.lines().filter(|(_, text)| hint.is_match(text)).map(|(line, _)| line)
    }

    /// The constructs on the lines that match a hint.
    fn constructs(&self, hint: &Regex) -> Vec<Occurrence> {
        let hinted: Vec<Range<u32>> = self.hinted(hint).map(|line| line..line + 1).collect();
        let focused = self.document.get().is_none().then(|| Document::focused(self.path, self.text, &hinted)).flatten();
        let whole = || self.document.get_or_init(|| Document::parse(self.path, self.text.clone()));
        focused.as_ref().unwrap_or_else(whole).constructs(&hinted)
    }

    /// A hit for each line that matches, with edits if every match on it has a replacement.
    fn matches(&self, regex: &Regex, replace: impl Fn(&Captures<'_>) -> Option<String>) -> impl Iterator<Item = Hit> {
        self.lines().filter_map(move |(line, text)| {
            let place =
                |found: regex::Match<'_>| self.text.offset(line) + found.start()..self.text.offset(line) + found.end();
            let bytes = place(regex.find(text)?);
            let edit = |found: Captures<'_>| Some(Edit { text: replace(&found)?, bytes: place(found.get_match()) });
            let edits = regex.captures_iter(text).map(edit).collect::<Option<_>>().unwrap_or_default();
            Some(Hit { line, bytes, edits, ..Hit::default() })
        })
    }
}

/// Plain comments, phrases and the traits of a file are found without a grammar.
fn needs_syntax_tree(construct: &Construct) -> bool {
    !syntax::is_file_trait(construct) && !syntax::is_plain_comment(construct) && construct.kind != ConstructKind::Phrase
}

/// A word that starts a sentence keeps its capital, unless the capitals are what is being corrected.
fn cased_like(old: &str, new: &str) -> String {
    let keeps_capital =
        old.starts_with(char::is_uppercase) && !new.contains(char::is_uppercase) && !old.eq_ignore_ascii_case(new);
    let mut letters = new.chars();
    letters
        .next()
        .filter(|_| keeps_capital)
        .map_or_else(|| new.into(), |first| first.to_uppercase().chain(letters).collect())
}

impl Checker {
    pub fn new(rule: Rule) -> Result<Self, RuleFlaw> {
        if rule.text.trim().is_empty() {
            return Err(RuleFlaw::new("text", "the text is empty"));
        }
        rule.ensure_no_typos()?;
        let compiled = rule.check.as_ref().map_or(Ok(CompiledCheck::Unchecked), compile)?;
        if let Some(fix) = &rule.fix {
            validate_fix(fix, &compiled)?;
        }
        Ok(Self { scope: Globs::new("paths", &rule.paths)?, compiled, rule })
    }

    /// A check from the command line, which belongs to no rule yet.
    pub fn for_check(check: Check, paths: &[String]) -> anyhow::Result<Self> {
        let id = "given".parse().map_err(anyhow::Error::msg)?;
        let rule = Rule {
            check: Some(check),
            paths: List::of(paths),
            ..Rule::new(id, "The check on the command line".into())
        };
        Ok(Self::new(rule).map_err(|flaw| Refusal::new(flaw.cause, "see docs/rules.md for the forms of a check"))?)
    }

    pub fn is_checked(&self) -> bool {
        !matches!(self.compiled, CompiledCheck::Unchecked)
    }

    pub fn is_about_paths(&self) -> bool {
        matches!(self.compiled, CompiledCheck::Existing(_) | CompiledCheck::Companion(..))
    }

    pub fn is_about_new_files(&self) -> bool {
        matches!(&self.compiled, CompiledCheck::Constructs(constructs, _) if constructs.iter().all(syntax::is_file_trait))
    }

    /// Whether the rule's `paths` allow a file, whatever its language.
    pub(super) fn is_in_scope(&self, path: &str) -> bool {
        !path.starts_with(".improve/") && self.scope.allows(path)
    }

    /// Whether the rule's `paths` pick a file by its name or extension.
    pub(super) fn names(&self, path: &str) -> bool {
        self.scope.names(path)
    }

    /// The languages in which the check needs a syntax tree.
    pub(super) fn parsed_languages(&self) -> Vec<Language> {
        match &self.compiled {
            CompiledCheck::Pattern(pattern) => vec![pattern.language],
            CompiledCheck::Constructs(constructs, _) => constructs
                .iter()
                .filter(|construct| needs_syntax_tree(construct))
                .map(|construct| construct.language)
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn covers(&self, path: &str) -> bool {
        self.is_in_scope(path)
            && match &self.compiled {
                CompiledCheck::Pattern(pattern) => Language::of(path) == pattern.language,
                CompiledCheck::Constructs(constructs, _) => {
                    constructs.iter().any(|construct| construct.language == Language::of(path))
                }
                CompiledCheck::Existing(globs) | CompiledCheck::Companion(globs, _) => globs.allows(path),
                _ => true,
            }
    }

    /// How many hits there could be, found without parsing.
    pub fn leads(&self, file: &File<'_>) -> usize {
        if self.is_about_new_files() { usize::from(file.is_new) } else { self.lead_lines(file).len() }
    }

    pub(super) fn lead_lines(&self, file: &File<'_>) -> Vec<u32> {
        match &self.compiled {
            _ if self.is_about_new_files() => Vec::new(),
            CompiledCheck::Regex(hint) | CompiledCheck::Words(hint, _) | CompiledCheck::Constructs(_, hint) => {
                file.hinted(hint).collect()
            }
            CompiledCheck::Pattern(pattern) => pattern.leads(file.text, &file.lines),
            _ => Vec::new(),
        }
    }

    pub fn needs_parsing(&self) -> bool {
        matches!(self.compiled, CompiledCheck::Pattern(_) | CompiledCheck::Constructs(..)) && !self.is_about_new_files()
    }

    /// Every hit, waived or not.
    pub fn hits(&self, file: &File<'_>) -> Vec<Hit> {
        if !self.covers(file.path) || (self.needs_parsing() && self.leads(file) == 0) {
            return Vec::new();
        }
        let fix = self.rule.fix.as_deref();
        let found: Vec<Hit> = match &self.compiled {
            CompiledCheck::Regex(regex) => {
                let expand = |found: &Captures<'_>| {
                    let mut text = String::new();
                    found.expand(fix?, &mut text);
                    Some(text)
                };
                let shown = |line: &str| fix.map(|fix| regex.replace_all(line, fix).trim().to_owned());
                file.matches(regex, expand)
                    .map(|hit| Hit { replacement: shown(file.text.line(hit.line)), ..hit })
                    .collect()
            }
            CompiledCheck::Words(regex, instead) => {
                let replace = |word: &str| instead.get(&word.to_lowercase()).map(String::as_str).or(fix);
                let hits = file.matches(regex, |found| Some(cased_like(&found[0], replace(&found[0])?)));
                let shown = |hit: &Hit| replace(&file.text.as_str()[hit.bytes.clone()]).map(str::to_owned);
                hits.map(|hit| Hit { replacement: shown(&hit), ..hit }).collect()
            }
            CompiledCheck::Pattern(pattern) => {
                let parsed = file.searchable.get_or_init(|| Searchable::parse(file.path, file.text));
                let matches = parsed.iter().flat_map(|parsed| pattern.find(parsed, file.text, &file.lines, fix));
                let hit = |Match { line, bytes, replacement }| {
                    let edits = Vec::from_iter(replacement.clone().map(|text| Edit { bytes: bytes.clone(), text }));
                    Hit { line, bytes, replacement, edits, waived: None }
                };
                matches.map(hit).collect()
            }
            CompiledCheck::Constructs(constructs, hint) => {
                let traits = if file.is_new { syntax::file_traits(file.path, file.text) } else { Vec::new() };
                let occurrences = if self.needs_parsing() { file.constructs(hint) } else { Vec::new() };
                let all = traits
                    .iter()
                    .map(|found| (0, found))
                    .chain(occurrences.iter().map(|found| (found.line, &found.construct)));
                let mut lines: Vec<u32> =
                    all.filter(|(_, found)| constructs.contains(found)).map(|(line, _)| line).collect();
                lines.dedup();
                let whole = |line: u32| file.text.offset(line)..file.text.offset(line) + file.text.line(line).len();
                let hit =
                    |line| Hit { line, bytes: whole(line), replacement: fix.map(str::to_owned), ..Hit::default() };
                lines.into_iter().map(hit).collect()
            }
            _ => Vec::new(),
        };
        // An instruction file quotes what its rules forbid.
        let quoted = if found.is_empty() { 0..0 } else { super::block::lines_of(file.text) };
        let is_quote = |line: u32| quoted.contains(&line) || file.text.line(line).contains(self.rule.text.trim());
        let hits = found.into_iter().filter(|hit| !is_quote(hit.line));
        hits.map(|hit| Hit { waived: self.waiver(file.text, hit.line), ..hit }).collect()
    }

    pub fn unwaived_hits(&self, file: &File<'_>) -> usize {
        self.hits(file).iter().filter(|hit| hit.waived.is_none()).count()
    }

    /// The reason in `improve-allow: RULE REASON`, on the line or in a line of its own above it.
    pub fn waiver(&self, text: &Text, line: u32) -> Option<String> {
        let reason = |line: &str| {
            let rest =
                line.split_once(WAIVER)?.1.trim_start_matches([':', ' ', '(']).strip_prefix(self.rule.id.as_str())?;
            let reason = rest.strip_prefix([' ', ':', ')'])?.trim_matches(|c: char| !c.is_alphanumeric());
            (!reason.is_empty()).then(|| reason.to_owned())
        };
        let stands_alone = |above: &&str| above.split(WAIVER).next().is_some_and(|lead| !lead.contains(is_word_char));
        let above = line.checked_sub(1).map(|above| text.line(above)).filter(stands_alone);
        reason(text.line(line)).or_else(|| reason(above?))
    }

    /// The files that break a path check, given all that a change touched and those of them that existed before.
    pub fn path_hits<'p>(&self, touched: &[&'p str], existing: &[&'p str]) -> Vec<&'p str> {
        match &self.compiled {
            CompiledCheck::Existing(_) => existing.iter().copied().filter(|path| self.covers(path)).collect(),
            CompiledCheck::Companion(_, companion) if !touched.iter().any(|path| companion.allows(path)) => {
                touched.iter().copied().filter(|path| self.covers(path)).take(1).collect()
            }
            _ => Vec::new(),
        }
    }
}
