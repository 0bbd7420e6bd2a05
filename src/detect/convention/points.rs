//! Splitting a comment into the points of its numbered list.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::stated::stated_rule;
use crate::domain::EvidenceId;
use crate::domain::comment::{Classification, Comment, Point};
use crate::domain::words::pattern;
use crate::instructions::markdown::Fences;

/// A longer list is a log or a table that was pasted in.
const MAX_POINTS: usize = 50;

/// Splits a comment into points. A point is a convention if it states a rule, and otherwise a one-off. `labels` are the
/// classifications that are known already, or are a model's, and they take precedence.
pub fn points(comment: Comment, labels: &BTreeMap<EvidenceId, Classification>) -> Vec<Point> {
    let comment = Arc::new(comment);
    let mut points = Vec::new();
    for (number, text) in split(&comment.body) {
        let id = EvidenceId::of(&["point", &comment.id.to_string(), &text]);
        let classification = match labels.get(&id) {
            Some(&label) => label,
            None if stated_rule(&text).is_some() => Classification::RepoConvention,
            None => Classification::OneOff,
        };
        points.push(Point { id, number, text, classification, comment: comment.clone() });
    }
    points
}

/// Returns the items of the outermost numbered list, each with its number, and the prose around them. A Markdown parser
/// would not do: people number headings and bold lines too, and seldom indent what follows.
fn split(body: &str) -> Vec<(Option<u32>, String)> {
    // The groups are the indent, the markup that makes a heading, and the number.
    static ITEM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^( {0,3})(#{1,6} +|\*\*|__)?\(?(\d{1,3})[.):](\*\*|__)?[ \t]+"));
    let mut parts: Vec<(Option<u32>, String)> = vec![(None, String::new())];
    let mut list_indent: Option<usize> = None;
    let mut fences = Fences::default();
    let mut after_blank = false;
    let mut has_heading = false;
    for line in body.lines().flat_map(|line| line.split('\r')) {
        let in_code = fences.read(line);
        // An item that is indented two spaces more than the first belongs to an inner list.
        if !in_code
            && let Some(item) = ITEM.captures(line)
            && list_indent.is_none_or(|indent| item[1].len() < indent + 2)
        {
            list_indent = list_indent.or(Some(item[1].len()));
            let text = &line[item.get_match().end()..];
            has_heading = item.get(2).is_some() || (text.starts_with("**") && text.trim_end().ends_with("**"));
            parts.push((item[3].parse().ok(), text.into()));
        } else {
            let leaves_list = after_blank && !in_code && !has_heading && line.starts_with(char::is_alphanumeric);
            if leaves_list && parts.last().is_some_and(|(number, _)| number.is_some()) {
                parts.push((None, String::new()));
            }
            if let Some((_, text)) = parts.last_mut() {
                text.extend(["\n", line]);
            }
        }
        after_blank = line.trim().is_empty();
    }
    if parts.len() > MAX_POINTS {
        parts = vec![(None, body.replace("\r\n", "\n"))];
    }
    let trimmed = parts.into_iter().map(|(number, text)| (number, text.trim().to_owned()));
    trimmed.filter(|(_, text)| !text.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_are_split_however_they_are_typed() {
        let texts = |body: &str| split(body).into_iter().map(|(_, text)| text).collect::<Vec<_>>();
        assert_eq!(texts("So:\r\n\r\n1. a\r\n   b\r\n2) c\r\n\r\nThanks"), ["So:", "a\n   b", "c", "Thanks"]);
        assert_eq!(texts("1. a\n   1. inner\n2. b\n```\n3. code\n```"), ["a\n   1. inner", "b\n```\n3. code\n```"]);
        assert_eq!(texts("### 1. a\n\nmore\n\n**2.** b"), ["a\n\nmore", "b"]);
        assert_eq!(texts("1.5 seconds is too long"), ["1.5 seconds is too long"]);
    }

    #[test]
    fn only_its_own_fence_ends_a_code_block() {
        assert_eq!(split("1. a\n````md\n```\n2. code\n```\n````\n2. b").len(), 2);
        assert_eq!(split("1. a\n```x``` is a span\n2. b").len(), 2);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn no_word_is_lost(body in "(1\\. |2\\) |\\*\\*|```|\n|\r\n|\r|  |é|word|\"|`){0,30}") {
            let parts = split(&body);
            prop_assert_eq!(parts.iter().map(|(_, text)| text.matches("word").count()).sum::<usize>(), body.matches("word").count());
            // No text may make this panic.
            for (_, text) in &parts {
                stated_rule(text);
            }
        }
    }
}
