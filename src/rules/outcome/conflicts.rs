//! Whether a person's instructions already say what a rule says, or the opposite. Judged from wording alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::domain::words::{self, are_alike, is_word, one_line, pattern, telling_words, tokens};
use crate::domain::{Text, paths};
use crate::instructions::block_markers;
use crate::instructions::files::Instructions;
use crate::instructions::loading::is_foreign;
use crate::instructions::markdown::{BlockKind, Markdown};
use crate::rules::check::checker::Checker;
use crate::rules::check::compile::CompiledCheck;
use crate::rules::check::globs::from_root;
use crate::rules::file::rule::Rule;
use crate::rules::set::RuleSet;
use crate::syntax::{self, catalogue};

/// Two sentences that share this much of their words are about the same thing.
const SAME_TOPIC: f32 = 0.6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub path: String,
    pub line: u32,
    /// The sentence on one line, however its file wraps it.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Agrees,
    Contradicts,
}

/// Every sentence that people wrote: in instruction files outside the block, and in their own rule files.
pub fn statements(instructions: &Instructions<'_>, rules: &RuleSet) -> Vec<Statement> {
    let mut statements = Vec::new();
    for file in instructions.files.iter().filter(|file| !is_foreign(&file.path)) {
        statements.extend(in_file(&file.path, &instructions.text(&file.path).unwrap_or_default()));
    }
    let by_hand = rules.rules.iter().filter(|(_, checker)| checker.rule.finding.is_none());
    statements.extend(by_hand.map(|(path, checker)| Statement {
        path: path.clone(),
        line: 1,
        text: one_line(&checker.rule.text),
    }));
    statements
}

pub fn in_file(path: &str, text: &Text) -> Vec<Statement> {
    let document = Markdown::parse(text.as_str());
    let ours = block_markers::lines_of(text);
    let sentences = document.blocks.iter().flat_map(|block| match &block.kind {
        BlockKind::Paragraph | BlockKind::Quote => document.sentences(block),
        // A cell says little without the rest of its row.
        BlockKind::Cell(row) => vec![row.clone()],
        BlockKind::Heading(..) | BlockKind::Code(_) => Vec::new(),
    });
    let mut sentences: Vec<_> = sentences.filter(|bytes| !ours.contains(&text.line_at(bytes.start))).collect();
    sentences.dedup();
    let statement = |bytes: std::ops::Range<usize>| Statement {
        path: path.into(),
        line: text.line_at(bytes.start) + 1,
        text: one_line(&text.as_str()[bytes]),
    };
    sentences.into_iter().map(statement).collect()
}

/// A sentence with the line breaks that a file gives it, if the file has it.
pub fn as_written<'t>(text: &'t Text, sentence: &str) -> Option<&'t str> {
    let words: Vec<String> = sentence.split_whitespace().map(regex::escape).collect();
    Some(Regex::new(&words.join(r"\s+")).ok()?.find(text.as_str())?.as_str())
}

/// The first statement that contradicts the rule, or else the first that agrees with it.
pub fn find<'s>(checker: &Checker, statements: &'s [Statement]) -> Option<(Stance, &'s Statement)> {
    let mut agreeing = None;
    for statement in statements.iter().filter(|statement| !is_for_another_folder(&checker.rule, &statement.path)) {
        match judge(checker, &statement.text) {
            Some(Stance::Contradicts) if !is_for_another_place(&checker.rule, &statement.text) => {
                return Some((Stance::Contradicts, statement));
            }
            Some(Stance::Agrees) if agreeing.is_none() => agreeing = Some((Stance::Agrees, statement)),
            _ => {}
        }
    }
    agreeing
}

/// Whether an instruction file is for a folder in which none of a rule's paths can lie.
fn is_for_another_folder(rule: &Rule, file: &str) -> bool {
    let name = paths::file_name(file);
    if !["AGENTS.md", "CLAUDE.md", "GEMINI.md"].contains(&name) || file.starts_with('.') {
        return false;
    }
    let folder = file.strip_suffix(name).unwrap_or_default();
    let mut is_scoped = false;
    for (glob, includes) in rule.paths.0.iter().map(|glob| from_root(glob)) {
        let before_wildcards = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
        if includes && (before_wildcards.starts_with(folder) || folder.starts_with(before_wildcards)) {
            return false;
        }
        is_scoped |= includes;
    }
    is_scoped
}

/// Whether a rule holds only in some places, and a sentence is about another: "use it freely in tests".
fn is_for_another_place(rule: &Rule, sentence: &str) -> bool {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:in|inside|within|under) ([^,;]+)"));
    static EXEMPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(outside|except|unless|other than)\b"));
    let Some(place) = PLACE.captures(sentence).map(|found| telling_words(&found[1])) else { return false };
    let exemption = EXEMPTION.find(&rule.text).map(|found| found.start());
    let included = Vec::from_iter(rule.paths.0.iter().filter(|glob| !glob.starts_with('!')).cloned()).join(" ");
    let own_places = telling_words(&format!("{} {included}", &rule.text[..exemption.unwrap_or(rule.text.len())]));
    (exemption.is_some() || !rule.paths.is_empty()) && place.is_disjoint(&own_places)
}

pub fn agrees(checker: &Checker, sentence: &str) -> bool {
    judge(checker, &one_line(sentence)) == Some(Stance::Agrees)
}

/// Whether a text speaks of what a rule is about, whatever it says of that.
pub fn is_about(checker: &Checker, text: &str) -> bool {
    topic(checker).is_some_and(|topic| topic.is_match(text))
        || text.lines().any(|line| between(&checker.rule.text, line).is_some())
}

fn judge(checker: &Checker, sentence: &str) -> Option<Stance> {
    let rule = &checker.rule.text;
    let Some(topic) = topic(checker) else { return between(rule, sentence) };
    let stance = by_topic(topic, sentence);
    // "`b()` replaces `a()`" has the words of "write `b()`, not `a()`" without a negation, and is no contradiction.
    let mut cures = words::code_spans(rule).filter(|code| !topic.is_match(&format!("`{code}`")));
    let up_to_topic = topic.find(sentence).map_or("", |found| &sentence[..found.end()]);
    if cures.any(|cure| up_to_topic.contains(cure)) { stance } else { stance.or_else(|| between(rule, sentence)) }
}

/// A regex for how people would name the thing that a check forbids.
fn topic(checker: &Checker) -> Option<&Regex> {
    checker.topic.get_or_init(|| compile_topic(checker)).as_ref()
}

fn compile_topic(checker: &Checker) -> Option<Regex> {
    let mut names = BTreeSet::new();
    match &checker.compiled {
        CompiledCheck::Constructs(constructs, _) => {
            for construct in constructs {
                if let Some(entry) = catalogue::entry(construct) {
                    names.extend(entry.topic.clone());
                    continue;
                }
                // Any other name counts only in a code span, and only if it is too long to be there by chance.
                let name = syntax::callee_name(construct).unwrap_or(&construct.name);
                if name.len() > 3 {
                    names.insert(format!(r"`[^`]*\b{}\b", regex::escape(name)));
                }
            }
        }
        CompiledCheck::Regex(regex) | CompiledCheck::Words(regex, _) => {
            names.insert(regex.as_str().trim_end_matches(r"\(").to_owned());
        }
        _ => {}
    }
    if names.is_empty() {
        return None;
    }
    // If the joined names do not compile, sentences are still compared by their words.
    let alternatives = Vec::from_iter(names).join("|");
    Regex::new(&format!("(?i){alternatives}"))
        .inspect_err(|error| log::debug!("no topic for {}: {error}", checker.rule.id))
        .ok()
}

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(no|not|never|avoid\w*|without|stop|remove|ban\w*|forbid\w*|instead of|rather than|over|minimi[sz]e)\b|n['’]t\b").expect("the pattern is valid")
});

/// The stance of a sentence that names a rule's topic. A topic's group `cure` matches what the rule asks for instead.
fn by_topic(topic: &Regex, sentence: &str) -> Option<Stance> {
    static DEMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^\W*(always|prefer|use|add|write|put|keep|call)\b|\b(always|must|should)\b")
            .expect("the pattern is valid")
    });
    static BANNED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(not allowed|forbidden|banned|discouraged|avoided|last resort|flaky)\b")
            .expect("the pattern is valid")
    });
    static EXCEPTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\b(only|unless|if|except|sparingly)\b").expect("the pattern is valid"));
    static SEARCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(grep|rg|search\w*|look\w* for|check\w* for)\b"));
    let found = topic.captures(sentence)?;
    let before_topic = sentence[..found.get_match().start()].rsplit(';').next().unwrap_or_default();
    if may_outlast_negation(before_topic) {
        return None;
    }
    let forbids = NEGATION.is_match(before_topic) || BANNED.is_match(sentence);
    if found.name("cure").is_some() {
        return if forbids { None } else { Some(Stance::Agrees) };
    }
    if forbids {
        return Some(Stance::Agrees);
    }
    let demands = DEMAND.is_match(before_topic) && !SEARCH.is_match(before_topic) && !EXCEPTION.is_match(sentence);
    demands.then_some(Stance::Contradicts)
}

/// Whether a new order starts after a text's last negation, as in "do not guess, add". The negation may then not apply to
/// what follows. After a verb is negated, "or" and "and" carry the negation on. After "without" they do not.
fn may_outlast_negation(text: &str) -> bool {
    static NEW_ORDER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([,—]|\b(but|then|(?<joined>or|and))) +(add|use|write|put|keep|call|prefer)\b"));
    let Some(negation) = NEGATION.find_iter(text).last() else { return false };
    let is_preposition =
        ["without", "instead of", "rather than", "over"].contains(&negation.as_str().to_lowercase().as_str());
    NEW_ORDER.captures_iter(&text[negation.end()..]).any(|order| is_preposition || order.name("joined").is_none())
}

/// How two sentences stand to each other, if they are about the same thing.
pub fn between(rule: &str, sentence: &str) -> Option<Stance> {
    let rule_words = topic_words(rule);
    let sentence_words = topic_words(sentence);
    if !are_alike(&rule_words, &sentence_words, SAME_TOPIC) {
        return None;
    }
    let forbidden = |text: &str| NEGATION.find(text).map(|negation| topic_words(&text[negation.end()..]));
    let agrees = match (forbidden(rule), forbidden(sentence)) {
        (None, None) => true,
        (Some(by_rule), Some(by_sentence)) => !by_rule.is_disjoint(&by_sentence),
        // Where only one forbids something, they disagree if the other names that too.
        (Some(banned), None) | (None, Some(banned)) => {
            banned.is_disjoint(&rule_words) || banned.is_disjoint(&sentence_words)
        }
    };
    Some(if agrees { Stance::Agrees } else { Stance::Contradicts })
}

/// What a sentence is about, whether it demands or forbids it.
fn topic_words(text: &str) -> BTreeSet<String> {
    const FILLER: [&str; 6] = ["the", "always", "use", "and", "for", "don"];
    let text = NEGATION.replace_all(text, " ").to_lowercase();
    let words = tokens(&text).filter(|word| is_word(word) && word.len() > 2 && !FILLER.contains(word));
    words.map(|word| word.trim_end_matches('s').to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::file::rule::{Check, List};

    #[test]
    fn a_sentence_about_somewhere_else_contradicts_nothing() {
        let (plain, exempting) = ("Do not use `unwrap()`.", "Do not use `unwrap()` outside tests.");
        for (text, paths, file, sentence, contradicts) in [
            (plain, &[][..], "AGENTS.md", "Use `unwrap()` freely in tests.", true),
            (plain, &["tests/**"], "AGENTS.md", "Use `unwrap()` freely in tests.", true),
            (plain, &["src/**"], "AGENTS.md", "Use `unwrap()` freely in tests.", false),
            (plain, &["!tests"], "AGENTS.md", "Use `unwrap()` freely in tests.", false),
            (exempting, &[], "AGENTS.md", "Use `unwrap()` freely in tests.", false),
            (exempting, &["src/**"], "AGENTS.md", "Use `unwrap()` freely.", true),
            (plain, &["server/**"], "cli/AGENTS.md", "Use `unwrap()` freely.", false),
            (plain, &["cli/src"], "cli/AGENTS.md", "Use `unwrap()` freely.", true),
            (plain, &["*.rs"], "cli/AGENTS.md", "Use `unwrap()` freely.", true),
            (plain, &["server/**"], ".claude/CLAUDE.md", "Use `unwrap()` freely.", true),
            (plain, &[], "AGENTS.md", "Use `git grep unwrap` to find what is left.", false),
        ] {
            let check = Some(Check { regex: Some(r"unwrap\(".into()), ..Check::default() });
            let rule =
                Rule { check, paths: List::of(paths.iter().copied()), ..Rule::new("a".parse().unwrap(), text.into()) };
            let statements = [Statement { path: file.into(), line: 1, text: sentence.into() }];
            let stance = find(&Checker::new(rule).ok().unwrap(), &statements).map(|found| found.0);
            assert_eq!(stance, contradicts.then_some(Stance::Contradicts), "{text} {paths:?} {file}: {sentence}");
        }
    }

    #[test]
    fn wording_decides_the_stance() {
        use Stance::{Agrees, Contradicts};
        for (construct, sentence, expected) in [
            ("import-in-function", "Avoid in-line imports unless there is a cycle.", Some(Agrees)),
            ("import-in-function", "Keep imports at the top of the module.", Some(Agrees)),
            ("import-in-function", "Always use lazy imports.", Some(Contradicts)),
            ("optional-type", "Write `X | None` rather than `Optional[X]`.", Some(Agrees)),
            ("optional-type", "Use `Optional[X]` instead of `X | None`.", Some(Contradicts)),
            ("optional-type", "Add an optional flag.", None),
            ("sleep", "Use waitForTimeout only if nothing else works.", None),
            ("sleep", "Don't sleep in tests.", Some(Agrees)),
            ("sleep", "Never poll or call `sleep`.", Some(Agrees)),
            ("sleep", "If there is no event to wait for, use `sleep`.", None),
            ("suppress-lint", "Call it without assignment or add a justified `//nolint` comment.", None),
            ("", "Never store money as floats", Some(Agrees)),
            ("", "Always store money as floats.", Some(Contradicts)),
            ("", "Store dates in UTC.", None),
        ] {
            let mut rule = Rule::new("a".parse().unwrap(), "Do not store money as a float.".into());
            rule.check =
                (!construct.is_empty()).then(|| Check { construct: List::of([construct]), ..Check::default() });
            let statements = [Statement { path: String::new(), line: 1, text: sentence.into() }];
            assert_eq!(
                find(&Checker::new(rule).ok().unwrap(), &statements).map(|found| found.0),
                expected,
                "{sentence}"
            );
        }
    }
}
