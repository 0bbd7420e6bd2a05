//! Reducing a comment to what its author says.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::words::pattern;
use crate::instructions::markdown::{BlockKind, Fences, Markdown};

/// What is said later in a long comment is seldom its point.
const MAX_READ_CHARS: usize = 2_000;

/// Returns the author's own words on one line, with no quotation, code block, hidden comment, emphasis or leading
/// mention. The ids of findings are made from this text, so the recipe must not change.
pub fn prose(text: &str) -> String {
    let visible = without_html_comments(text);
    let mut fences = Fences::default();
    let mut words: Vec<&str> = Vec::new();
    for line in visible.lines().map(str::trim) {
        let in_code = fences.read(line);
        if !in_code && !line.starts_with('>') {
            words.extend(line.split_whitespace());
        }
    }
    let mentions = words.iter().take_while(|word| word.starts_with('@')).count();
    words[mentions..].join(" ").replace("**", "").replace('’', "'").chars().take(MAX_READ_CHARS).collect()
}

/// Returns the author's own sentences, each without the label or the word of transition that opens it, such as "nit:".
pub fn sentences(text: &str) -> Vec<String> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"\A[^0-9`\p{L}]*(((small |minor |style )?(nit|nitpick)|minor|style|suggestion|issue|note|no|nope|also|again|",
            r"btw|by the way|fyi|in general|generally|remember)( ?\([^)]{1,30}\))? ?[\]:,—-]+ +)*"
        ))
    });
    let start: String = without_html_comments(text).chars().take(MAX_READ_CHARS).collect();
    let document = Markdown::parse(&start);
    let mut sentences = Vec::new();
    for block in &document.blocks {
        if !matches!(block.kind, BlockKind::Paragraph | BlockKind::Heading(..)) {
            continue;
        }
        for place in document.sentences(block) {
            let sentence = prose(&start[place]);
            let label = OPENING.find(&sentence).map_or("", |label| label.as_str());
            // Marks alone may be part of the first word, as in `--force` or `#include`.
            let label_length = if label.ends_with(' ') { label.len() } else { 0 };
            if label_length < sentence.len() {
                sentences.push(sentence[label_length..].to_owned());
            }
        }
    }
    sentences
}

fn without_html_comments(text: &str) -> String {
    let mut parts = text.split("<!--");
    let mut visible = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if let Some((_, after)) = part.split_once("-->") {
            visible.push_str(after);
        }
    }
    visible
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_not_prose_whatever_it_holds() {
        assert_eq!(prose("One\n```\n~~~~ error\n```\ntwo"), "One two");
    }

    #[test]
    fn sentences_leave_out_labels_quotations_and_code() {
        let text = "> Said before.\n\n@robin nit (optional): name it. --force is **wrong**.\n```\nCode.\n```";
        assert_eq!(sentences(text), ["name it.", "--force is wrong."]);
    }
}
