//! Constructs in prose: its words, and its phrases of two and three words.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::Collector;
use crate::domain::{Construct, ConstructKind, Language, Text, paths};

/// Too common to be a habit alone, though a phrase may hold them.
const FILLERS: &[&str] = &[
    "a", "about", "after", "all", "also", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can",
    "do", "does", "each", "for", "from", "has", "have", "if", "in", "into", "is", "it", "its", "more", "no", "not",
    "of", "on", "one", "only", "or", "our", "so", "than", "that", "the", "their", "them", "then", "there", "these",
    "they", "this", "to", "use", "was", "we", "were", "when", "which", "will", "with", "you", "your",
];

pub(super) fn collect(path: &str, text: &Text, found: &mut Collector<'_>) {
    let spans = match paths::extension(path) {
        "txt" | "rst" | "adoc" => std::iter::once(0..text.as_str().len()).collect(),
        _ => running_text(text.as_str()),
    };
    for span in spans {
        let first_line = text.line_at(span.start);
        for (line, content) in (first_line..).zip(text.as_str().get(span).unwrap_or_default().lines()) {
            if found.wants_any(line, line) {
                collect_phrases(line, content, found);
            }
        }
    }
}

/// The parts of a Markdown file that are sentences: not code, links' targets or front matter.
fn running_text(markdown: &str) -> Vec<Range<usize>> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut verbatim = false;
    let mut spans = Vec::new();
    for (event, span) in Parser::new_ext(markdown, options).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => verbatim = true,
            Event::End(TagEnd::CodeBlock | TagEnd::MetadataBlock(_)) => verbatim = false,
            Event::Text(_) if !verbatim => spans.push(span),
            _ => {}
        }
    }
    spans
}

fn collect_phrases(line: u32, content: &str, found: &mut Collector<'_>) {
    let content = content.to_lowercase();
    let in_word = |c: char| c.is_alphabetic() || matches!(c, '\'' | '’' | '-');
    for clause in content.split(|c: char| !in_word(c) && c != ' ') {
        let words: Vec<&str> = clause.split(' ').filter(|word| word.starts_with(char::is_alphabetic)).collect();
        for phrase in (1..=3).flat_map(|length| words.windows(length)) {
            if phrase.iter().any(|word| word.len() > 2 && !FILLERS.contains(word)) {
                found.push(line, Construct::new(Language::Prose, ConstructKind::Phrase, &phrase.join(" ")), None);
            }
        }
    }
}
