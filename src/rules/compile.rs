//! Turning a check as it is written into what runs, or into the reason that it cannot.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use clap::ValueEnum;
use globset::GlobMatcher;
use regex::Regex;

use super::checker::{Flaw, Kind};
use super::{Check, List, Words};
use crate::domain::words::is_word_char;
use crate::domain::{Construct, Language, paths};
use crate::syntax::pattern::{self, Pattern};
use crate::syntax::{self, catalogue};

pub(super) fn compile(check: &Check) -> Result<Kind, Flaw> {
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
        let pattern = Pattern::new(source, language).map_err(|refused| match refused {
            pattern::Flaw::Language(cause) => flaw("language", &cause),
            pattern::Flaw::Source(cause) => flaw("pattern", &cause),
        })?;
        kinds.push(Kind::Pattern(Box::new(pattern)));
    }
    if let Some(words) = &check.words {
        let (mut banned, instead): (Vec<&String>, _) = match words {
            Words::Banned(list) => (list.0.iter().collect(), BTreeMap::new()),
            Words::Mapped(map) => (
                map.keys().collect(),
                map.iter()
                    .filter(|(_, to)| !to.is_empty())
                    .map(|(word, to)| (word.to_lowercase(), to.clone()))
                    .collect(),
            ),
        };
        // The first alternative that matches wins, so a phrase goes before the word that it starts with.
        banned.sort_by_key(|word| std::cmp::Reverse(word.len()));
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

/// A name that the check does not capture would stand for nothing, and so the fix would erase code.
pub(super) fn vet_fix(fix: &str, kind: &Kind) -> Result<(), Flaw> {
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\$|\{([^}]*)\}|([0-9A-Za-z_]+))").expect("the pattern is valid"));
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$([A-Z_][0-9A-Z_]*)").expect("the pattern is valid"));
    let unknown = |names: &Regex, is_known: &dyn Fn(&str) -> bool| {
        let mut used = names.captures_iter(fix);
        used.find(|found| found.get(1).or(found.get(2)).is_some_and(|name| !is_known(name.as_str())))
            .map(|found| found[0].to_owned())
    };
    let cause = match kind {
        Kind::Regex(regex) if fix.contains('$') => {
            let is_group = |name: &str| match name.parse::<usize>() {
                Ok(number) => number < regex.captures_len(),
                Err(_) => regex.capture_names().any(|group| group == Some(name)),
            };
            let advice = "write ${1} where a letter follows, and $$ for a dollar sign";
            unknown(&GROUP, &is_group).map(|used| format!("the regex has no group {used}; {advice}"))
        }
        Kind::Pattern(pattern) if fix.contains('$') => {
            unknown(&VARIABLE, &|name| pattern.defines(name)).map(|used| format!("the pattern has no variable {used}"))
        }
        _ => None,
    };
    cause.map_or(Ok(()), |cause| Err(Flaw { key: "fix", cause }))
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

/// A glob of a rule as it reads from the root, and whether it includes what it matches.
pub(super) fn from_root(written: &str) -> (String, bool) {
    let (pattern, includes) = written.strip_prefix('!').map_or((written, true), |rest| (rest, false));
    let pattern = pattern.trim_end_matches('/');
    (paths::anchored_glob(pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern)), includes)
}

/// Globs as in `.gitignore`: one without a slash matches at any depth, a folder stands for all under it, and `!` excludes.
pub(super) struct Globs(Vec<(GlobMatcher, bool)>);

impl Globs {
    pub(super) fn new(key: &'static str, patterns: &List) -> Result<Self, Flaw> {
        let compile = |written: &String| {
            let (anchored, includes) = from_root(written);
            paths::glob(&anchored, |glob| glob.literal_separator(true))
                .map(|glob| (glob, includes))
                .map_err(|why| Flaw { key, cause: format!("bad glob {written:?}: {why}") })
        };
        patterns.0.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// Whether a glob picks a file by its name or extension, and not only as one of everything in a folder.
    pub(super) fn names(&self, path: &str) -> bool {
        self.0.iter().any(|(glob, includes)| *includes && glob.is_match(path) && !glob.glob().glob().ends_with('*'))
    }

    pub(super) fn allows(&self, path: &str) -> bool {
        let matches = |glob: &GlobMatcher| {
            glob.is_match(path) || path.match_indices('/').any(|(at, _)| glob.is_match(&path[..at]))
        };
        let mut including = self.0.iter().filter(|(_, includes)| *includes).peekable();
        (including.peek().is_none() || including.any(|(glob, _)| matches(glob)))
            && !self.0.iter().any(|(glob, includes)| !includes && matches(glob))
    }
}
