//! A Markdown file as blocks, sentences, code spans and links, each with its place in the text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Parser, Tag, TagEnd};

use super::source::{CLOSERS, EXTENSIONS, WIDE_STOPS, ends_with_full_stop, offset_in, without_wrappers};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// A heading, with its level and its text without markup.
    Heading(usize, String),
    Paragraph,
    Quote,
    /// A cell of a table, with the place of its row.
    Cell(Range<usize>),
    /// A code block, with its language in lower case.
    Code(String),
}

/// A run of text with no other block inside it. The text of a list item is a paragraph.
pub struct TextBlock {
    pub kind: BlockKind,
    pub bytes: Range<usize>,
}

pub struct Link {
    pub whole: Range<usize>,
    /// The place of the destination as it is written, with any escapes.
    pub destination: Range<usize>,
}

/// Every list is in the order of the text. Front matter and HTML comments are left out.
#[derive(Default)]
pub struct Markdown<'a> {
    pub source: &'a str,
    pub blocks: Vec<TextBlock>,
    /// The places of the code spans, backticks included.
    pub code_spans: Vec<Range<usize>>,
    pub links: Vec<Link>,
}

impl<'a> Markdown<'a> {
    pub fn parse(source: &'a str) -> Self {
        let visible = without_wrappers(source);
        let parser = Parser::new_ext(&visible, EXTENSIONS);
        let mut document = Self { source, ..Self::default() };
        for (_, definition) in parser.reference_definitions().iter() {
            document.add_link(&definition.span, "]:");
        }
        // The kind of the block that is being read, if it is not plain text, and the place of its text so far.
        let mut kind = None;
        let mut run: Option<Range<usize>> = None;
        let mut quotes = 0usize;
        let mut row = 0..0;
        for (event, bytes) in parser.into_offset_iter() {
            if is_inline(&event) {
                run = Some(run.map_or(bytes.clone(), |run| run.start..run.end.max(bytes.end)));
            } else if let Some(bytes) = run.take() {
                let plain = if quotes > 0 { BlockKind::Quote } else { BlockKind::Paragraph };
                document.blocks.push(TextBlock { kind: kind.take().unwrap_or(plain), bytes });
            }
            match event {
                Event::Start(Tag::Heading { level, .. }) => kind = Some(BlockKind::Heading(level as usize, "".into())),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    kind = Some(BlockKind::Code(info.split([' ', ',']).next().unwrap_or_default().to_lowercase()));
                }
                Event::Start(Tag::CodeBlock(_)) => kind = Some(BlockKind::Code(String::new())),
                Event::Start(Tag::TableHead | Tag::TableRow) => row = bytes,
                Event::Start(Tag::TableCell) => kind = Some(BlockKind::Cell(row.clone())),
                Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::TableCell) => kind = None,
                Event::Start(Tag::BlockQuote(_)) => quotes += 1,
                Event::End(TagEnd::BlockQuote(_)) => quotes = quotes.saturating_sub(1),
                Event::Start(
                    Tag::Link { link_type: LinkType::Inline, .. } | Tag::Image { link_type: LinkType::Inline, .. },
                ) => document.add_link(&bytes, "]("),
                Event::Code(ref text) | Event::Text(ref text) => {
                    if matches!(event, Event::Code(_)) {
                        document.code_spans.push(bytes);
                    }
                    if let Some(BlockKind::Heading(_, title)) = &mut kind {
                        title.push_str(text);
                    }
                }
                _ => {}
            }
        }
        document.links.sort_by_key(|link| link.destination.start);
        document
    }

    /// Records a link. `opening` is the mark that comes just before its destination.
    fn add_link(&mut self, whole: &Range<usize>, opening: &str) {
        let written = &self.source[whole.clone()];
        let written = if opening == "](" { written.strip_suffix(')').unwrap_or(written) } else { written };
        let Some((_, rest)) = written.rsplit_once(opening) else { return };
        let (rest, end): (_, fn(char) -> bool) = match rest.trim_start().strip_prefix('<') {
            Some(rest) => (rest, |c| c == '>'),
            None => (rest.trim_start(), char::is_whitespace),
        };
        let start = whole.start + written.len() - rest.len();
        self.links
            .push(Link { whole: whole.clone(), destination: start..start + rest.find(end).unwrap_or(rest.len()) });
    }

    pub fn block_at(&self, offset: usize) -> Option<&TextBlock> {
        let index = self.blocks.partition_point(|block| block.bytes.end <= offset);
        self.blocks.get(index).filter(|block| block.bytes.contains(&offset))
    }

    pub fn code_span_at(&self, offset: usize) -> Option<&Range<usize>> {
        let index = self.code_spans.partition_point(|span| span.end <= offset);
        self.code_spans.get(index).filter(|span| span.contains(&offset))
    }

    /// Splits a block into sentences. In code, and in a paragraph with no full stop at its end, each line counts as one.
    pub fn sentences(&self, block: &TextBlock) -> Vec<Range<usize>> {
        let text = &self.source[block.bytes.clone()];
        let is_code = matches!(block.kind, BlockKind::Code(_));
        let is_unpunctuated = !ends_with_full_stop(text) && !text.trim_end_matches(CLOSERS).ends_with(':');
        let mut sentences = Vec::new();
        let mut sentence_start = None;
        for word in text.split_whitespace().flat_map(|word| word.split_inclusive(WIDE_STOPS)) {
            let word_start = offset_in(self.source, word);
            let start = *sentence_start.get_or_insert(word_start);
            let end = word_start + word.len();
            let rest = &self.source[end..block.bytes.end];
            let next = rest.trim_start();
            let ends_line = rest[..rest.len() - next.len()].contains('\n');
            let has_stop = ends_with_full_stop(word)
                && !["e.g.", "i.e.", "vs.", "cf."].contains(&word.trim_start_matches('('))
                && (word.ends_with(WIDE_STOPS) || !next.starts_with(char::is_lowercase))
                && !rest.starts_with(CLOSERS)
                && self.code_span_at(end - 1).is_none();
            let stands_alone = is_code || (is_unpunctuated && next.starts_with(|c: char| c.is_uppercase() || c == '@'));
            if next.is_empty() || (has_stop && !is_code) || (ends_line && stands_alone) {
                sentences.push(start..end);
                sentence_start = None;
            }
        }
        sentences
    }
}

fn is_inline(event: &Event<'_>) -> bool {
    let is_span = |tag| matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image);
    match event {
        Event::Start(tag) => is_span(tag.to_end()),
        Event::End(tag) => is_span(*tag),
        Event::InlineHtml(html) => !html.starts_with("<!--"),
        Event::Text(_) | Event::Code(_) | Event::SoftBreak | Event::HardBreak => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_links_and_what_is_hidden() {
        let source = "---\na: b\n---\n<RULES>\n- One, e.g. `a. B`. Two [x](<a b.md> \"t\").\n</RULES>\n<!-- no -->\n\nUse this\nAvoid that\n\n[r]: c.md\n";
        let document = Markdown::parse(source);
        let sentences = document.blocks.iter().flat_map(|block| document.sentences(block));
        assert_eq!(
            sentences.map(|bytes| &source[bytes]).collect::<Vec<_>>(),
            ["One, e.g. `a. B`.", "Two [x](<a b.md> \"t\").", "Use this", "Avoid that"]
        );
        let links: Vec<&str> = document.links.iter().map(|link| &source[link.destination.clone()]).collect();
        assert_eq!(links, ["a b.md", "c.md"]);
    }

    #[test]
    fn a_wide_full_stop_needs_no_space_after_it() {
        let source = "金額は整数。`a。b` を使う。「本番は禁止。」";
        let document = Markdown::parse(source);
        let sentences: Vec<&str> = document.sentences(&document.blocks[0]).into_iter().map(|at| &source[at]).collect();
        assert_eq!(sentences, ["金額は整数。", "`a。b` を使う。", "「本番は禁止。」"]);
    }

    #[test]
    fn no_block_starts_inside_a_wide_space() {
        let source = "- ```\n\u{3000}<a>\n  x\n  ```\n";
        assert!(Markdown::parse(source).blocks.iter().all(|block| source.get(block.bytes.clone()).is_some()));
    }
}
