//! Whether a person's instructions already say what a rule says, or the opposite. Judged from wording alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::checker::Kind;
use super::instructions::Instructions;
use super::loading::is_foreign;
use super::markdown::{BlockKind, Markdown};
use super::{Checker, RuleSet, block};
use crate::domain::Text;
use crate::domain::words::{is_word, one_line, tokens};
use crate::syntax::{self, catalogue};

/// Two sentences that share this much of their words are about the same thing.
const SAME_TOPIC: f32 = 0.6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    pub path: String,
    pub line: u32,
    /// On one line, however its file wraps it.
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

fn in_file(path: &str, text: &Text) -> Vec<Statement> {
    let (document, ours) = (Markdown::parse(text.as_str()), block::lines_of(text));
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
    let topic = topic(checker);
    let judged =
        statements.iter().filter_map(|statement| Some((judge(checker, topic.as_ref(), &statement.text)?, statement)));
    judged.min_by_key(|(stance, _)| *stance == Stance::Agrees)
}

pub fn agrees(checker: &Checker, sentence: &str) -> bool {
    judge(checker, topic(checker).as_ref(), &one_line(sentence)) == Some(Stance::Agrees)
}

fn judge(checker: &Checker, topic: Option<&Regex>, sentence: &str) -> Option<Stance> {
    topic.and_then(|topic| by_topic(topic, sentence)).or_else(|| between(&checker.rule.text, sentence))
}

/// How people would name the thing that a check forbids.
fn topic(checker: &Checker) -> Option<Regex> {
    let names: Vec<String> = match &checker.kind {
        Kind::Constructs(constructs, _) => {
            let name = |construct| match catalogue::entry(construct) {
                Some(entry) => entry.topic.clone(),
                None => Some(syntax::callee_name(construct).unwrap_or(&construct.name))
                    .filter(|name| name.len() > 3)
                    .map(|name| format!(r"`[^`]*\b{}\b", regex::escape(name))),
            };
            constructs.iter().filter_map(name).collect::<BTreeSet<_>>().into_iter().collect()
        }
        Kind::Regex(regex) | Kind::Words(regex, _) => vec![regex.as_str().trim_end_matches(r"\(").into()],
        _ => Vec::new(),
    };
    Regex::new(&format!("(?i){}", names.join("|"))).ok().filter(|_| !names.is_empty())
}

static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(no|not|never|avoid\w*|without|stop|remove|ban\w*|forbid\w*|instead of|rather than|over|minimi[sz]e)\b|n['’]t\b").expect("the pattern is valid")
});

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
    let found = topic.captures(sentence)?;
    let lead = sentence[..found.get_match().start()].rsplit(';').next().unwrap_or_default();
    match (NEGATION.is_match(lead) || BANNED.is_match(sentence), found.name("cure").is_some()) {
        (true, false) | (false, true) => Some(Stance::Agrees),
        (true, true) => None,
        (false, false) => (DEMAND.is_match(lead) && !EXCEPTION.is_match(sentence)).then_some(Stance::Contradicts),
    }
}

/// How two sentences stand to each other, if they are about the same thing.
pub fn between(rule: &str, sentence: &str) -> Option<Stance> {
    let words = |text: &str| -> BTreeSet<String> {
        let text = NEGATION.replace_all(text, " ").to_lowercase();
        let telling = tokens(&text).filter(|word| {
            is_word(word) && word.len() > 2 && !["the", "always", "use", "and", "for", "don"].contains(word)
        });
        telling.map(|word| word.trim_end_matches('s').to_owned()).collect()
    };
    let (ours, theirs) = (words(rule), words(sentence));
    let shared = ours.intersection(&theirs).count();
    let is_same = shared >= 1 && shared as f32 >= SAME_TOPIC * ours.union(&theirs).count() as f32;
    let forbidden = |text: &str| NEGATION.find(text).map(|negation| words(&text[negation.end()..]));
    let agrees = match (forbidden(rule), forbidden(sentence)) {
        (Some(ours), Some(theirs)) => !ours.is_disjoint(&theirs),
        (ours, theirs) => {
            ours.is_none() == theirs.is_none()
                || ours
                    .or(theirs)
                    .is_some_and(|banned| banned.is_disjoint(&words(rule)) || banned.is_disjoint(&words(sentence)))
        }
    };
    is_same.then_some(if agrees { Stance::Agrees } else { Stance::Contradicts })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Check, List, Rule};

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
