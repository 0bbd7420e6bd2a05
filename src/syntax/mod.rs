//! Parsing files into constructs: the calls, types, comments, phrases and other things that a habit can be about.

mod brackets;
pub mod catalogue;
mod code;
mod comments;
mod definitions;
mod embedded;
pub mod export;
mod focus;
mod grammar;
pub mod outline;
pub mod pattern;
mod prose;
mod removal;
mod traits;

use std::collections::BTreeSet;
use std::ops::Range;

pub use code::callee_name;
pub use comments::{is_comment, is_comment_line, is_plain_comment, without_trailing_comment};
pub use definitions::{definition_line, may_define};
pub use removal::type_of_removal;
pub use traits::{file_traits, is_file_trait, scratch_trait};

use regex::Regex;

use self::catalogue::MatchTarget;
use self::grammar::Parsed;
use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, Language, Text, redact};

/// A construct on a line, counted from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub line: u32,
    pub construct: Construct,
    /// The enclosing syntax, in words.
    pub context: Option<&'static str>,
}

/// A file with its syntax tree, where it has a grammar.
pub struct Document {
    path: String,
    text: Text,
    parsed: Option<Parsed>,
    /// Where each line of `text` is in the file, if lines were left out.
    numbers: Option<Vec<u32>>,
}

impl Document {
    pub fn parse(path: &str, text: Text) -> Self {
        let parsed = Parsed::of(path, &text);
        Self { path: path.to_owned(), text, parsed, numbers: None }
    }

    /// A document that answers only for the wanted lines, which must be sorted. It is far cheaper if they are few.
    pub fn around(path: &str, text: &Text, wanted: &[Range<u32>]) -> Self {
        Self::focused(path, text, wanted).unwrap_or_else(|| Self::parse(path, text.clone()))
    }

    /// Like [`Self::around`], but returns `None` where the whole file would have to be parsed.
    pub fn focused(path: &str, text: &Text, wanted: &[Range<u32>]) -> Option<Self> {
        // Statements cannot be told apart in markup.
        if embedded::is_component(path) {
            return None;
        }
        let focus = focus::on(Language::of(path), text, wanted)?;
        let document = Self { numbers: Some(focus.numbers), ..Self::parse(path, focus.text) };
        document.is_sound().then_some(document)
    }

    /// Whether the text was parsed without a syntax error.
    fn is_sound(&self) -> bool {
        self.parsed.as_ref().is_some_and(|parsed| !parsed.tree.root_node().has_error())
    }

    /// The line of the file that a line of `text` is.
    fn number_of(&self, line: u32) -> u32 {
        self.numbers.as_ref().and_then(|numbers| numbers.get(line as usize).copied()).unwrap_or(line)
    }

    /// The line of `text` that a line of the file is, or else the next one that was not left out.
    fn parsed_line_of(&self, line: u32) -> u32 {
        match &self.numbers {
            Some(numbers) => numbers.partition_point(|&number| number < line) as u32,
            None => line,
        }
    }

    /// The constructs on the wanted lines, which must be sorted. The result is sorted by line.
    pub fn constructs(&self, wanted: &[Range<u32>]) -> Vec<Occurrence> {
        let wanted: Vec<Range<u32>> =
            wanted.iter().map(|lines| self.parsed_line_of(lines.start)..self.parsed_line_of(lines.end)).collect();
        let Self { path, text, .. } = self;
        let language = Language::of(path);
        let mut collector = Collector { language, wanted: &wanted, occurrences: Vec::new() };
        match &self.parsed {
            Some(parsed) => code::collect(parsed, &mut collector),
            None if language == Language::Prose => prose::collect(path, text, &mut collector),
            None => comments::collect_without_grammar(path, text, &mut collector),
        }
        for line in wanted.iter().cloned().flatten() {
            for id in catalogue::matching(language, MatchTarget::Line, text.line(line)) {
                collector.catalogued(line, id, None);
            }
        }
        let mut occurrences = collector.occurrences;
        occurrences.sort_by(|a, b| (a.line, &a.construct).cmp(&(b.line, &b.construct)));
        occurrences.dedup_by(|a, b| a.line == b.line && a.construct == b.construct);
        drop_quoted_secrets(&mut occurrences, text);
        for occurrence in &mut occurrences {
            occurrence.line = self.number_of(occurrence.line);
        }
        occurrences
    }
}

/// Drops the constructs that quote a line which has a secret. Apart from its line, a piece of a secret could no longer
/// be recognised and redacted. `occurrences` must be sorted by line.
fn drop_quoted_secrets(occurrences: &mut Vec<Occurrence>, text: &Text) {
    let mut checked_line = None;
    let mut has_secret = false;
    occurrences.retain(|Occurrence { line, construct, .. }| {
        if !matches!(construct.kind, ConstructKind::CallWith | ConstructKind::Argument | ConstructKind::Phrase) {
            return true;
        }
        if checked_line != Some(*line) {
            checked_line = Some(*line);
            has_secret = redact::has_secret(text.line(*line));
        }
        !has_secret
    });
}

/// A regex that matches every line that has one of the constructs, and few others.
pub fn hint(constructs: &[Construct]) -> Regex {
    let hints: BTreeSet<String> = constructs.iter().map(hint_for_one).collect();
    let hints: Vec<String> = hints.into_iter().collect();
    // Names come from rule files, and can be too long to compile. Every line is then worth parsing.
    Regex::new(&hints.join("|")).or_else(|_| Regex::new("")).expect("the empty regex is valid")
}

fn hint_for_one(construct: &Construct) -> String {
    if let Some(entry) = catalogue::entry(construct) {
        return format!("(?:{})", entry.hint.as_deref().unwrap_or_default());
    }
    let first_line = construct.name.lines().next().unwrap_or_default();
    let words = first_line.split(|c| !is_word_char(c)).filter(|word| !word.is_empty());
    let mut words: Vec<String> = words.map(regex::escape).collect();
    // A call's argument may be on a later line than its name.
    if construct.kind == ConstructKind::CallWith {
        words.truncate(1);
    }
    let case = if construct.kind == ConstructKind::Phrase { "i" } else { "-i" };
    format!("(?{case}:{})", words.join(r"\W+"))
}

/// Collects occurrences, keeping those on wanted lines.
struct Collector<'a> {
    language: Language,
    wanted: &'a [Range<u32>],
    occurrences: Vec<Occurrence>,
}

impl Collector<'_> {
    fn wants_any(&self, first: u32, last: u32) -> bool {
        let next = self.wanted.partition_point(|range| range.end <= first);
        self.wanted.get(next).is_some_and(|range| range.start <= last)
    }

    fn push(&mut self, line: u32, construct: Construct, context: Option<&'static str>) {
        if self.wants_any(line, line) {
            self.occurrences.push(Occurrence { line, construct, context });
        }
    }

    fn catalogued(&mut self, line: u32, id: &str, context: Option<&'static str>) {
        self.push(line, catalogue::construct(self.language, id), context);
    }
}

#[cfg(test)]
mod tests;
