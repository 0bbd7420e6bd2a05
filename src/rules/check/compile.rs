//! Turning a check as it is written into what runs, or into the reason that it cannot run.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use clap::ValueEnum;
use regex::Regex;

use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, Language};
use crate::rules::check::globs::Globs;
use crate::rules::file::problem::RuleFlaw;
use crate::rules::file::rule::{Check, List, Words};
use crate::syntax::pattern::object::RuleObject;
use crate::syntax::pattern::{self, Pattern};
use crate::syntax::{self, catalogue};

pub(in crate::rules) enum CompiledCheck {
    Unchecked,
    Regex(Regex),
    /// A regex for all the words, and the replacement for each word in lower case that has one.
    Words(Regex, BTreeMap<String, String>),
    Pattern(Box<Pattern>),
    Object(Box<RuleObject>),
    /// The constructs, and a regex that every line with one of them matches.
    Constructs(Vec<Construct>, Regex),
    /// Files that must not be edited once they exist.
    Existing(Globs),
    /// A change to the first files needs a change to the second.
    Companion(Globs, Globs),
    /// Files that must not be created.
    NewFile(Globs),
    /// A commit message is a hit if it matches `banned` and does not match `required`, as far as each is given.
    Message {
        banned: Option<Regex>,
        required: Option<Regex>,
    },
}

pub(in crate::rules) fn compile(check: &Check) -> Result<CompiledCheck, RuleFlaw> {
    let mut given = Vec::new();
    if let Some(regex) = selective_regex("regex", check.regex.as_deref())? {
        given.push(CompiledCheck::Regex(regex));
    }
    if let Some(source) = &check.pattern {
        let language =
            check.language.as_deref().ok_or_else(|| RuleFlaw::new("pattern", "a pattern needs a language"))?;
        let pattern = Pattern::new(source, language).map_err(|flaw| at_key("pattern", flaw))?;
        given.push(CompiledCheck::Pattern(Box::new(pattern)));
    }
    if let Some(source) = &check.rule {
        let language = check.language.as_deref().ok_or_else(|| RuleFlaw::new("rule", "a rule needs a language"))?;
        let object = RuleObject::new(source, language).map_err(|flaw| at_key("rule", flaw))?;
        given.push(CompiledCheck::Object(Box::new(object)));
    }
    let banned = selective_regex("message", check.message.as_deref())?;
    let required = selective_regex("not_message", check.not_message.as_deref())?;
    if banned.is_some() || required.is_some() {
        given.push(CompiledCheck::Message { banned, required });
    }
    if !check.new_file.is_empty() {
        given.push(CompiledCheck::NewFile(Globs::new("new_file", &check.new_file)?));
    }
    if let Some(words) = &check.words {
        given.push(compile_words(words)?);
    }
    if !check.construct.is_empty() {
        given.push(compile_constructs(&check.construct)?);
    }
    if !check.existing.is_empty() {
        given.push(CompiledCheck::Existing(Globs::new("existing", &check.existing)?));
    }
    if check.changed.is_empty() != check.without.is_empty() {
        return Err(RuleFlaw::new("check", "`changed` and `without` go together"));
    }
    if !check.changed.is_empty() {
        let changed = Globs::new("changed", &check.changed)?;
        given.push(CompiledCheck::Companion(changed, Globs::new("without", &check.without)?));
    }
    if given.len() != 1 {
        let cause = "a check is exactly one of regex, pattern, rule, construct, words, existing, new_file, changed, \
            message or not_message";
        return Err(RuleFlaw::new("check", cause));
    }
    Ok(given.remove(0))
}

fn compile_regex(key: &'static str, source: &str) -> Result<Regex, RuleFlaw> {
    Regex::new(source).map_err(|error| {
        // The lines before the last one only draw the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        RuleFlaw::new(key, format!("bad regex: {cause}"))
    })
}

/// Compiles a regex that must tell some lines from others, if one is given.
fn selective_regex(key: &'static str, source: Option<&str>) -> Result<Option<Regex>, RuleFlaw> {
    let Some(source) = source else { return Ok(None) };
    let regex = compile_regex(key, source)?;
    if regex.is_match("") && regex.is_match("x") {
        return Err(RuleFlaw::new(key, "the regex matches every line"));
    }
    Ok(Some(regex))
}

/// Compiles `unless` or `when`. Each is about text, so neither goes with a check of which files changed.
pub(in crate::rules) fn compile_condition(
    key: &'static str,
    source: Option<&str>,
    check: &CompiledCheck,
) -> Result<Option<Regex>, RuleFlaw> {
    let Some(source) = source else { return Ok(None) };
    if matches!(check, CompiledCheck::Existing(_) | CompiledCheck::Companion(..) | CompiledCheck::NewFile(_)) {
        let cause = format!("`{key}` is about lines, and this check is about files; narrow it with `paths`");
        return Err(RuleFlaw::new(key, cause));
    }
    // It does no harm if every line is an opportunity, but a check that excuses every line never fails.
    if key == "when" { compile_regex(key, source).map(Some) } else { selective_regex(key, Some(source)) }
}

fn at_key(key: &'static str, flaw: pattern::Flaw) -> RuleFlaw {
    match flaw {
        pattern::Flaw::Language(cause) => RuleFlaw::new("language", cause),
        pattern::Flaw::Source(cause) => RuleFlaw::new(key, cause),
    }
}

fn compile_words(words: &Words) -> Result<CompiledCheck, RuleFlaw> {
    let mut replacements = BTreeMap::new();
    let mut banned: Vec<&String> = match words {
        Words::Banned(list) => list.0.iter().collect(),
        Words::Mapped(map) => {
            for (word, replacement) in map.iter().filter(|(_, replacement)| !replacement.is_empty()) {
                replacements.insert(word.to_lowercase(), replacement.clone());
            }
            map.keys().collect()
        }
    };
    banned.retain(|word| !word.is_empty());
    if banned.is_empty() {
        return Err(RuleFlaw::new("words", "there are no words"));
    }
    // The first alternative that matches wins, so a phrase goes before the word that it starts with.
    banned.sort_by_key(|word| std::cmp::Reverse(word.len()));
    let alternatives: Vec<String> = banned.into_iter().map(|word| whole_word_regex(word)).collect();
    let regex = compile_regex("words", &format!("(?i){}", alternatives.join("|")))?;
    Ok(CompiledCheck::Words(regex, replacements))
}

/// A regex for some text, other than as part of a longer word.
pub fn whole_word_regex(text: &str) -> String {
    let start = if text.starts_with(is_word_char) { r"\b" } else { "" };
    let end = if text.ends_with(is_word_char) { r"\b" } else { "" };
    format!("{start}{}{end}", regex::escape(text))
}

fn compile_constructs(names: &List) -> Result<CompiledCheck, RuleFlaw> {
    let mut constructs = Vec::new();
    for name in &names.0 {
        constructs.extend(constructs_named(name).map_err(|cause| RuleFlaw::new("construct", cause))?);
    }
    let hint = syntax::hint(&constructs);
    Ok(CompiledCheck::Constructs(constructs, hint))
}

/// `LANGUAGE:KIND:NAME` is one construct. A catalogue id stands for that construct in every language.
fn constructs_named(name: &str) -> Result<Vec<Construct>, String> {
    let mut constructs = Vec::new();
    if name.contains(':') {
        let construct: Construct = name.parse()?;
        if construct.kind != ConstructKind::Catalogue || catalogue::entry(&construct).is_some() {
            constructs.push(construct);
        }
    } else {
        for entry in catalogue::entries() {
            if entry.id == name || (name == "comment" && entry.id.starts_with("comment-")) {
                let languages = Language::value_variants().iter();
                constructs.extend(languages.map(|&language| catalogue::construct(language, &entry.id)));
            }
        }
    }
    if constructs.is_empty() { Err(format!("unknown construct {name:?}")) } else { Ok(constructs) }
}

/// Refuses a fix that uses a name which the check does not capture. The name would expand to nothing, and erase code.
pub(in crate::rules) fn validate_fix(fix: &str, check: &CompiledCheck) -> Result<(), RuleFlaw> {
    static GROUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(?:\$|\{([^}]*)\}|([0-9A-Za-z_]+))").expect("the pattern is valid"));
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$([A-Z_][0-9A-Z_]*)").expect("the pattern is valid"));
    if !fix.contains('$') {
        return Ok(());
    }
    match check {
        CompiledCheck::Regex(regex) => {
            for used in GROUP.captures_iter(fix) {
                // `$$` is a dollar sign, and names no group.
                let Some(name) = used.get(1).or(used.get(2)) else { continue };
                if !has_group(regex, name.as_str()) {
                    let advice = "write ${1} where a letter follows, and $$ for a dollar sign";
                    return Err(RuleFlaw::new("fix", format!("the regex has no group {}; {advice}", &used[0])));
                }
            }
        }
        CompiledCheck::Pattern(pattern) => {
            if let Some(used) = VARIABLE.captures_iter(fix).find(|used| !pattern.defines(&used[1])) {
                return Err(RuleFlaw::new("fix", format!("the pattern has no variable {}", &used[0])));
            }
        }
        CompiledCheck::Object(object) => {
            if let Some(used) = VARIABLE.captures_iter(fix).find(|used| !object.defines(&used[1])) {
                return Err(RuleFlaw::new("fix", format!("the rule has no variable {}", &used[0])));
            }
        }
        _ => {}
    }
    Ok(())
}

fn has_group(regex: &Regex, name: &str) -> bool {
    match name.parse::<usize>() {
        Ok(number) => number < regex.captures_len(),
        Err(_) => regex.capture_names().any(|group| group == Some(name)),
    }
}
