//! A rule's check, compiled and run on added lines.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use regex::{Captures, Regex};

use crate::domain::defect::Edit;
use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, Language, Refusal, Text};
use crate::instructions::block_markers;
use crate::instructions::loading::Loading;
use crate::rules::check::compile::{CompiledCheck, compile, compile_condition, validate_fix};
use crate::rules::check::globs::Globs;
use crate::rules::check::rust_tests;
use crate::rules::file::problem::RuleFlaw;
use crate::rules::file::rule::{Check, List, Rule};
use crate::rules::file::sentence::{self, Link};
use crate::syntax::pattern::{Match, Searchable};
use crate::syntax::{self, Document, Occurrence};

/// The word that starts a waiver in a comment.
pub const WAIVER: &str = "improve-allow";

/// Every line of a file, however long it is.
pub const ALL_LINES: Range<u32> = 0..u32::MAX;

/// A rule that is ready to run.
pub struct Checker {
    pub rule: Rule,
    /// Where its sentence stands, if people wrote that in an instruction file. A [`crate::rules::RuleSet`] finds this.
    pub link: Option<Link>,
    scope: Globs,
    /// Whether `paths` leave out tests, and so Rust's inline ones too.
    pub(in crate::rules) skips_rust_tests: bool,
    pub(in crate::rules) unless: Option<Regex>,
    pub(in crate::rules) when: Option<Regex>,
    pub(in crate::rules) compiled: CompiledCheck,
    /// How people would name what the check forbids. It is compiled when a sentence is first compared with the rule.
    pub(in crate::rules) topic: OnceLock<Option<Regex>>,
}

/// A file and the lines of it to check. The whole file is parsed at most once, however many rules look at it.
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
    /// The fix, as it is shown.
    pub replacement: Option<String>,
    /// The fix, as it is made.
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

    /// A hit for each line that matches. It has edits only if every match on its line has a replacement.
    fn matches(&self, regex: &Regex, replace: impl Fn(&Captures<'_>) -> Option<String>) -> Vec<Hit> {
        let mut hits = Vec::new();
        for (line, text) in self.lines() {
            let Some(first) = regex.find(text) else { continue };
            let start = self.text.offset(line);
            let in_file = |found: regex::Match<'_>| start + found.start()..start + found.end();
            let edit = |found: Captures<'_>| Some(Edit { text: replace(&found)?, bytes: in_file(found.get_match()) });
            let edits: Option<Vec<Edit>> = regex.captures_iter(text).map(edit).collect();
            hits.push(Hit { line, bytes: in_file(first), edits: edits.unwrap_or_default(), ..Hit::default() });
        }
        hits
    }

    fn regex_hits(&self, regex: &Regex, fix: Option<&str>) -> Vec<Hit> {
        let mut hits = self.matches(regex, |found| {
            let mut text = String::new();
            found.expand(fix?, &mut text);
            Some(text)
        });
        for hit in &mut hits {
            hit.replacement = fix.map(|fix| regex.replace_all(self.text.line(hit.line), fix).trim().to_owned());
        }
        hits
    }

    fn word_hits(&self, regex: &Regex, replacements: &BTreeMap<String, String>, fix: Option<&str>) -> Vec<Hit> {
        let replacement = |word: &str| replacements.get(&word.to_lowercase()).map(String::as_str).or(fix);
        let mut hits = self.matches(regex, |found| Some(cased_like(&found[0], replacement(&found[0])?)));
        for hit in &mut hits {
            hit.replacement = replacement(&self.text.as_str()[hit.bytes.clone()]).map(str::to_owned);
        }
        hits
    }

    fn searchable(&self) -> Option<&Searchable> {
        self.searchable.get_or_init(|| Searchable::parse(self.path, self.text)).as_ref()
    }

    fn syntax_hits(&self, find: impl FnOnce(&Searchable) -> Vec<Match>) -> Vec<Hit> {
        let Some(parsed) = self.searchable() else {
            log::debug!("no grammar can parse {}", self.path);
            return Vec::new();
        };
        let mut hits = Vec::new();
        for Match { line, bytes, replacement } in find(parsed) {
            let edits = Vec::from_iter(replacement.clone().map(|text| Edit { bytes: bytes.clone(), text }));
            hits.push(Hit { line, bytes, replacement, edits, waived: None });
        }
        hits
    }

    /// A hit for each line with one of the constructs. A new file's trait, such as its encoding, is on line 0.
    fn construct_hits(&self, wanted: &[Construct], hint: &Regex, fix: Option<&str>) -> Vec<Hit> {
        let mut lines = Vec::new();
        if self.is_new && syntax::file_traits(self.path, self.text).iter().any(|found| wanted.contains(found)) {
            lines.push(0);
        }
        if !wanted.iter().all(syntax::is_file_trait) {
            let occurrences = self.constructs(hint);
            lines.extend(occurrences.iter().filter(|found| wanted.contains(&found.construct)).map(|found| found.line));
        }
        lines.dedup();
        let mut hits = Vec::new();
        for line in lines {
            let start = self.text.offset(line);
            let bytes = start..start + self.text.line(line).len();
            hits.push(Hit { line, bytes, replacement: fix.map(str::to_owned), ..Hit::default() });
        }
        hits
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
    match letters.next() {
        Some(first) if keeps_capital => first.to_uppercase().chain(letters).collect(),
        _ => new.into(),
    }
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
        let unless = rule.check.as_ref().and_then(|check| check.unless.as_deref());
        Ok(Self {
            link: None,
            scope: Globs::new("paths", &rule.paths)?,
            skips_rust_tests: rust_tests::are_excluded_by(&rule.paths),
            unless: compile_condition("unless", unless, &compiled)?,
            when: compile_condition("when", rule.when.as_deref(), &compiled)?,
            compiled,
            topic: OnceLock::new(),
            rule,
        })
    }

    /// A check from the command line, which belongs to no rule yet.
    pub fn for_check(check: Check, paths: &[String], when: Option<String>) -> anyhow::Result<Self> {
        let id = "given".parse().map_err(anyhow::Error::msg)?;
        let rule = Rule {
            check: Some(check),
            paths: List::of(paths),
            when,
            ..Rule::new(id, "The check on the command line".into())
        };
        Ok(Self::new(rule).map_err(|flaw| Refusal::new(flaw.cause, "see docs/rules.md for the forms of a check"))?)
    }

    pub fn is_checked(&self) -> bool {
        !matches!(self.compiled, CompiledCheck::Unchecked)
    }

    /// Whether the check looks at which files changed, and not at their lines.
    pub fn is_about_paths(&self) -> bool {
        matches!(self.compiled, CompiledCheck::Existing(_) | CompiledCheck::Companion(..))
    }

    /// Whether the check looks at the text of added lines.
    pub fn is_about_lines(&self) -> bool {
        self.is_checked() && !self.is_about_paths() && !self.is_about_new_files() && !self.is_about_messages()
    }

    /// Whether the check looks at commit messages, and at no file.
    pub fn is_about_messages(&self) -> bool {
        matches!(self.compiled, CompiledCheck::Message { .. })
    }

    /// Whether the check looks only at what a new file is called, or at how it was saved.
    pub fn is_about_new_files(&self) -> bool {
        match &self.compiled {
            CompiledCheck::NewFile(_) => true,
            CompiledCheck::Constructs(constructs, _) => constructs.iter().all(syntax::is_file_trait),
            _ => false,
        }
    }

    /// The constructs that the check looks for. There are none unless it is a check of constructs.
    pub fn constructs(&self) -> &[Construct] {
        match &self.compiled {
            CompiledCheck::Constructs(constructs, _) => constructs,
            _ => &[],
        }
    }

    /// Whether creating a file that the check covers is a hit, whatever is in it.
    pub(in crate::rules) fn forbids_new_files(&self) -> bool {
        matches!(self.compiled, CompiledCheck::NewFile(_))
    }

    /// Whether the rule's `paths` allow a file, whatever its language.
    pub(in crate::rules) fn is_in_scope(&self, path: &str) -> bool {
        !path.starts_with(".improve/")
            && self.scope.allows(path)
            && !(self.skips_rust_tests && rust_tests::is_test_module(path))
    }

    /// Whether the rule's `paths` pick a file by its name or extension.
    pub(in crate::rules) fn names(&self, path: &str) -> bool {
        self.scope.names(path)
    }

    /// The languages in which the check needs a syntax tree.
    pub(in crate::rules) fn parsed_languages(&self) -> Vec<Language> {
        match &self.compiled {
            CompiledCheck::Pattern(pattern) => vec![pattern.language],
            CompiledCheck::Object(object) => vec![object.language],
            CompiledCheck::Constructs(constructs, _) => constructs
                .iter()
                .filter(|construct| needs_syntax_tree(construct))
                .map(|construct| construct.language)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether the check applies to a file, by the rule's `paths` and by the file's language.
    pub fn covers(&self, path: &str) -> bool {
        self.is_in_scope(path)
            && match &self.compiled {
                CompiledCheck::Pattern(pattern) => Language::of(path) == pattern.language,
                CompiledCheck::Object(object) => Language::of(path) == object.language,
                CompiledCheck::Constructs(constructs, _) => {
                    constructs.iter().any(|construct| construct.language == Language::of(path))
                }
                CompiledCheck::Existing(globs) | CompiledCheck::Companion(globs, _) | CompiledCheck::NewFile(globs) => {
                    globs.allows(path)
                }
                CompiledCheck::Message { .. } => false,
                _ => true,
            }
    }

    /// The most hits that a file can have, counted without parsing it.
    pub fn leads(&self, file: &File<'_>) -> usize {
        if self.is_about_new_files() { usize::from(file.is_new) } else { self.lead_lines(file).len() }
    }

    /// The lines that may be hits, found without parsing.
    pub(in crate::rules) fn lead_lines(&self, file: &File<'_>) -> Vec<u32> {
        match &self.compiled {
            _ if self.is_about_new_files() => Vec::new(),
            CompiledCheck::Regex(hint) | CompiledCheck::Words(hint, _) | CompiledCheck::Constructs(_, hint) => {
                file.hinted(hint).collect()
            }
            CompiledCheck::Pattern(pattern) => pattern.leads(file.text, &file.lines),
            CompiledCheck::Object(object) => object.leads(file.text, &file.lines),
            _ => Vec::new(),
        }
    }

    pub fn needs_parsing(&self) -> bool {
        matches!(self.compiled, CompiledCheck::Pattern(_) | CompiledCheck::Object(_) | CompiledCheck::Constructs(..))
            && !self.is_about_new_files()
    }

    /// Every hit, waived or not.
    pub fn hits(&self, file: &File<'_>) -> Vec<Hit> {
        if !self.covers(file.path) || (self.needs_parsing() && self.leads(file) == 0) {
            return Vec::new();
        }
        let fix = self.rule.fix.as_deref();
        let mut hits = match &self.compiled {
            CompiledCheck::Regex(regex) => file.regex_hits(regex, fix),
            CompiledCheck::Words(regex, replacements) => file.word_hits(regex, replacements, fix),
            CompiledCheck::Pattern(pattern) => file.syntax_hits(|tree| pattern.find(tree, file.text, &file.lines, fix)),
            CompiledCheck::Object(object) => file.syntax_hits(|tree| object.find(tree, file.text, &file.lines, fix)),
            CompiledCheck::Constructs(constructs, hint) => file.construct_hits(constructs, hint, fix),
            CompiledCheck::NewFile(_) if file.is_new => vec![Hit::default()],
            CompiledCheck::NewFile(_)
            | CompiledCheck::Unchecked
            | CompiledCheck::Existing(_)
            | CompiledCheck::Companion(..)
            | CompiledCheck::Message { .. } => Vec::new(),
        };
        if let Some(unless) = &self.unless {
            hits.retain(|hit| !unless.is_match(file.text.line(hit.line)));
        }
        let lines = self.governed(file, hits.iter().map(|hit| hit.line).collect());
        hits.retain(|hit| lines.binary_search(&hit.line).is_ok());
        for hit in &mut hits {
            hit.waived = self.waiver(file.text, hit.line);
        }
        hits
    }

    /// Whether the rule could have been broken on any of a file's lines, as far as its `when` can tell.
    pub(in crate::rules) fn has_opportunity(&self, file: &File<'_>) -> bool {
        let Some(when) = &self.when else { return true };
        let lines: Vec<u32> = file.hinted(when).collect();
        // The first line alone usually decides, and it is the least likely to be in a test, which takes parsing to tell.
        let first = Vec::from_iter(lines.first().copied());
        !self.governed(file, first).is_empty() || !self.governed(file, lines).is_empty()
    }

    /// Those of the lines that the rule applies to, sorted.
    fn governed(&self, file: &File<'_>, mut lines: Vec<u32>) -> Vec<u32> {
        if lines.is_empty() || self.forbids_new_files() {
            return lines;
        }
        lines.sort_unstable();
        // An instruction file quotes what its rules forbid, and that is no violation.
        let mut quoting = vec![block_markers::lines_of(file.text)];
        if Loading::of(file.path).is_some() || self.rule.instruction_files().any(|path| path == file.path) {
            quoting.extend(sentence::Words::of(file.text).places_of(&self.rule.text));
        }
        lines.retain(|line| !quoting.iter().any(|quote| quote.contains(line)));
        lines.retain(|&line| !file.text.line(line).contains(self.rule.text.trim()));
        if self.skips_rust_tests
            && lines.last().is_some_and(|&last| rust_tests::may_hold(file.path, file.text, last))
            && let Some(tree) = file.searchable()
        {
            let in_tests = rust_tests::among(tree, &lines);
            lines.retain(|line| in_tests.binary_search(line).is_err());
        }
        lines
    }

    pub fn unwaived_hits(&self, file: &File<'_>) -> usize {
        self.hits(file).iter().filter(|hit| hit.waived.is_none()).count()
    }

    /// The reason in `improve-allow: RULE REASON`, on the line or in a line of its own above it.
    pub fn waiver(&self, text: &Text, line: u32) -> Option<String> {
        if let Some(reason) = self.waiver_reason(text.line(line)) {
            return Some(reason);
        }
        let above = text.line(line.checked_sub(1)?);
        // A waiver that follows code is for its own line alone.
        let (before_waiver, _) = above.split_once(WAIVER)?;
        if before_waiver.contains(is_word_char) { None } else { self.waiver_reason(above) }
    }

    /// The reason in a waiver on any line, for a hit that is on a file or a message as a whole.
    pub(in crate::rules) fn waiver_anywhere(&self, text: &str) -> Option<String> {
        text.lines().find_map(|line| self.waiver_reason(line))
    }

    fn waiver_reason(&self, line: &str) -> Option<String> {
        let (_, after_waiver) = line.split_once(WAIVER)?;
        let after_id = after_waiver.trim_start_matches([':', ' ', '(']).strip_prefix(self.rule.id.as_str())?;
        let reason = after_id.strip_prefix([' ', ':', ')'])?.trim_matches(|c: char| !c.is_alphanumeric());
        (!reason.is_empty()).then(|| reason.to_owned())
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
