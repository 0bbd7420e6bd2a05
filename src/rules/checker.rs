//! A rule's check, compiled and run on added lines.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use clap::ValueEnum;
use globset::GlobMatcher;
use regex::{Captures, Regex};

use super::{Check, List, Rule, Words};
use crate::domain::defect::Edit;
use crate::domain::words::is_word_char;
use crate::domain::{Construct, Language, Text, paths};
use crate::syntax::pattern::{Match, Pattern, Searchable};
use crate::syntax::{self, Document, Occurrence, catalogue};

pub const WAIVER: &str = "improve-allow";

pub struct Checker {
    pub rule: Rule,
    scope: Globs,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Unchecked,
    Regex(Regex),
    Words(Regex, BTreeMap<String, String>),
    Pattern(Box<Pattern>),
    Constructs(Vec<Construct>, Regex),
    Existing(Globs),
    Companion(Globs, Globs),
}

/// Why a rule cannot be used, and the key in its file that is at fault.
pub struct Flaw {
    pub key: &'static str,
    pub cause: String,
}

/// The lines of a file to check. It is parsed at most once, however many rules look at it.
pub struct File<'a> {
    pub path: &'a str,
    pub text: &'a Text,
    lines: Vec<Range<u32>>,
    is_new: bool,
    constructs: OnceCell<Vec<Occurrence>>,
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
        Self { path, text, lines, is_new, constructs: OnceCell::new(), searchable: OnceCell::new() }
    }

    fn lines(&self) -> impl Iterator<Item = (u32, &'a str)> {
        self.lines.iter().cloned().flatten().map(|line| (line, self.text.line(line)))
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
    pub fn new(rule: Rule) -> Result<Self, Flaw> {
        if rule.text.trim().is_empty() {
            return Err(Flaw { key: "text", cause: "the text is empty".into() });
        }
        rule.slip().map_or(Ok(()), Err)?;
        let kind = rule.check.as_ref().map_or(Ok(Kind::Unchecked), compile)?;
        Ok(Self { scope: Globs::new("paths", &rule.paths)?, kind, rule })
    }

    pub fn is_checked(&self) -> bool {
        !matches!(self.kind, Kind::Unchecked)
    }

    pub fn is_about_paths(&self) -> bool {
        matches!(self.kind, Kind::Existing(_) | Kind::Companion(..))
    }

    pub fn is_about_new_files(&self) -> bool {
        matches!(&self.kind, Kind::Constructs(constructs, _) if constructs.iter().all(syntax::is_file_trait))
    }

    pub fn covers(&self, path: &str) -> bool {
        let is_own_file = path.starts_with(".improve/");
        !is_own_file
            && self.scope.allows(path)
            && match &self.kind {
                Kind::Pattern(pattern) => Language::of(path) == pattern.language,
                Kind::Constructs(constructs, _) => {
                    constructs.iter().any(|construct| construct.language == Language::of(path))
                }
                Kind::Existing(globs) | Kind::Companion(globs, _) => globs.allows(path),
                _ => true,
            }
    }

    /// The lines that could be hits, found without parsing.
    pub fn leads(&self, file: &File<'_>) -> usize {
        match &self.kind {
            _ if self.is_about_new_files() => usize::from(file.is_new),
            Kind::Regex(hint) | Kind::Words(hint, _) | Kind::Constructs(_, hint) => {
                file.lines().filter(|(_, line)| hint.is_match(line)).count()
            }
            Kind::Pattern(pattern) => file.lines().filter(|(_, line)| line.contains(&pattern.literal)).count(),
            _ => 0,
        }
    }

    pub fn needs_parsing(&self) -> bool {
        matches!(self.kind, Kind::Pattern(_) | Kind::Constructs(..)) && !self.is_about_new_files()
    }

    /// Every hit, waived or not.
    pub fn hits(&self, file: &File<'_>) -> Vec<Hit> {
        if !self.covers(file.path) || (self.needs_parsing() && self.leads(file) == 0) {
            return Vec::new();
        }
        let fix = self.rule.fix.as_deref();
        let found: Vec<Hit> = match &self.kind {
            Kind::Regex(regex) => {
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
            Kind::Words(regex, instead) => {
                let replace = |word: &str| instead.get(&word.to_lowercase()).map(String::as_str).or(fix);
                let hits = file.matches(regex, |found| Some(cased_like(&found[0], replace(&found[0])?)));
                let shown = |hit: &Hit| replace(&file.text.as_str()[hit.bytes.clone()]).map(str::to_owned);
                hits.map(|hit| Hit { replacement: shown(&hit), ..hit }).collect()
            }
            Kind::Pattern(pattern) => {
                let parsed = file.searchable.get_or_init(|| Searchable::parse(file.path, file.text));
                let matches = parsed.iter().flat_map(|parsed| pattern.find(parsed, file.text, &file.lines, fix));
                let hit = |Match { line, bytes, replacement }| {
                    let edits = Vec::from_iter(replacement.clone().map(|text| Edit { bytes: bytes.clone(), text }));
                    Hit { line, bytes, replacement, edits, waived: None }
                };
                matches.map(hit).collect()
            }
            Kind::Constructs(constructs, _) => {
                let traits = if file.is_new { syntax::file_traits(file.path, file.text) } else { Vec::new() };
                let parse = || Document::parse(file.path, file.text.clone()).constructs(&file.lines);
                let occurrences = if self.needs_parsing() { &file.constructs.get_or_init(parse)[..] } else { &[] };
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
        match &self.kind {
            Kind::Existing(_) => existing.iter().copied().filter(|path| self.covers(path)).collect(),
            Kind::Companion(_, companion) if !touched.iter().any(|path| companion.allows(path)) => {
                touched.iter().copied().filter(|path| self.covers(path)).take(1).collect()
            }
            _ => Vec::new(),
        }
    }
}

fn compile(check: &Check) -> Result<Kind, Flaw> {
    let flaw = |key, cause: &str| Flaw { key, cause: cause.into() };
    let regex = |key, source: &str| {
        Regex::new(source).map_err(|error| {
            flaw(
                key,
                &format!(
                    "bad regex: {}",
                    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
                ),
            )
        })
    };
    let mut kinds = Vec::new();
    if let Some(source) = &check.regex {
        let regex = regex("regex", source)?;
        kinds.push(if regex.is_match("") && regex.is_match("x") {
            Err(flaw("regex", "the regex matches every line"))?
        } else {
            Kind::Regex(regex)
        });
    }
    if let Some(source) = &check.pattern {
        let language = check.language.as_deref().ok_or_else(|| flaw("pattern", "a pattern needs a language"))?;
        let pattern = Pattern::new(source, language)
            .map_err(|cause| flaw(if cause.starts_with("unknown") { "language" } else { "pattern" }, &cause))?;
        kinds.push(Kind::Pattern(Box::new(pattern)));
    }
    if let Some(words) = &check.words {
        let (banned, instead): (Vec<&String>, _) = match words {
            Words::Banned(list) => (list.0.iter().collect(), BTreeMap::new()),
            Words::Mapped(map) => (
                map.keys().collect(),
                map.iter()
                    .filter(|(_, to)| !to.is_empty())
                    .map(|(word, to)| (word.to_lowercase(), to.clone()))
                    .collect(),
            ),
        };
        let edge = |c: Option<char>| if c.is_some_and(is_word_char) { r"\b" } else { "" };
        let whole = |word: &&String| {
            format!("{}{}{}", edge(word.chars().next()), regex::escape(word), edge(word.chars().last()))
        };
        let alternatives: Vec<String> = banned.iter().filter(|word| !word.is_empty()).map(whole).collect();
        kinds.push(match alternatives.is_empty() {
            true => Err(flaw("words", "there are no words"))?,
            false => Kind::Words(regex("words", &format!("(?i){}", alternatives.join("|")))?, instead),
        });
    }
    if !check.construct.is_empty() {
        let named: Vec<Vec<Construct>> = check
            .construct
            .0
            .iter()
            .map(|name| constructs(name))
            .collect::<Result<_, _>>()
            .map_err(|cause| flaw("construct", &cause))?;
        let constructs = named.concat();
        kinds.push(Kind::Constructs(constructs.clone(), syntax::hint(&constructs)));
    }
    if !check.existing.is_empty() {
        kinds.push(Kind::Existing(Globs::new("existing", &check.existing)?));
    }
    match (check.changed.is_empty(), check.without.is_empty()) {
        (true, true) => {}
        (false, false) => {
            kinds.push(Kind::Companion(Globs::new("changed", &check.changed)?, Globs::new("without", &check.without)?))
        }
        _ => return Err(flaw("check", "`changed` and `without` go together")),
    }
    let only = kinds.pop().filter(|_| kinds.is_empty());
    only.ok_or_else(|| flaw("check", "a check is exactly one of regex, pattern, construct, words, existing or changed"))
}

/// A catalogue id stands for that construct in every language.
fn constructs(name: &str) -> Result<Vec<Construct>, String> {
    let unknown = || format!("unknown construct {name:?}");
    if name.contains(':') {
        let construct: Construct = name.parse()?;
        let is_known =
            construct.kind != crate::domain::ConstructKind::Catalogue || catalogue::entry(&construct).is_some();
        return is_known.then(|| vec![construct]).ok_or_else(unknown);
    }
    let ids = catalogue::entries()
        .iter()
        .filter(|entry| entry.id == name || (name == "comment" && entry.id.starts_with("comment-")));
    let all: Vec<Construct> = ids
        .flat_map(|entry| Language::value_variants().iter().map(|&language| catalogue::construct(language, &entry.id)))
        .collect();
    if all.is_empty() { Err(unknown()) } else { Ok(all) }
}

/// Globs as in `.gitignore`: one without a slash matches at any depth, a folder stands for all under it, and `!` excludes.
pub(super) struct Globs(Vec<(GlobMatcher, bool)>);

impl Globs {
    fn new(key: &'static str, patterns: &List) -> Result<Self, Flaw> {
        let compile = |written: &String| {
            let (pattern, includes) = written.strip_prefix('!').map_or((&**written, true), |rest| (rest, false));
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            let anchored = paths::anchored_glob(pattern);
            paths::glob(&anchored, |glob| glob.literal_separator(true))
                .map(|glob| (glob, includes))
                .map_err(|why| Flaw { key, cause: format!("bad glob {written:?}: {why}") })
        };
        patterns.0.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    fn allows(&self, path: &str) -> bool {
        let matches = |glob: &GlobMatcher| {
            glob.is_match(path) || path.match_indices('/').any(|(at, _)| glob.is_match(&path[..at]))
        };
        let mut including = self.0.iter().filter(|(_, includes)| *includes).peekable();
        (including.peek().is_none() || including.any(|(glob, _)| matches(glob)))
            && !self.0.iter().any(|(glob, includes)| !includes && matches(glob))
    }
}
