//! A Markdown file as blocks, sentences, code spans and links, each with its place in the text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// With its level, and its text without markup.
    Heading(usize, String),
    Paragraph,
    Quote,
    /// With the place of its row.
    Cell(Range<usize>),
    /// With its language, in lower case.
    Code(String),
}

pub struct Block {
    pub kind: BlockKind,
    pub bytes: Range<usize>,
}

pub struct Link {
    pub whole: Range<usize>,
    /// As written.
    pub destination: Range<usize>,
}

/// Every list is in the order of the text. Front matter and HTML comments are left out.
#[derive(Default)]
pub struct Markdown<'a> {
    pub source: &'a str,
    pub blocks: Vec<Block>,
    /// Their backticks included.
    pub code_spans: Vec<Range<usize>>,
    pub links: Vec<Link>,
}

impl<'a> Markdown<'a> {
    pub fn parse(source: &'a str) -> Self {
        let visible = without_wrappers(source);
        let parser = Parser::new_ext(&visible, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS);
        let mut document = Self { source, ..Self::default() };
        for (_, definition) in parser.reference_definitions().iter() {
            document.add_link(&definition.span, "]:");
        }
        let (mut kind, mut run): (_, Option<Range<usize>>) = (None, None);
        let (mut quotes, mut row) = (0usize, 0..0);
        for (event, bytes) in parser.into_offset_iter() {
            if is_inline(&event) {
                run = Some(run.map_or(bytes.clone(), |run| run.start..run.end.max(bytes.end)));
            } else if let Some(bytes) = run.take() {
                let plain = if quotes > 0 { BlockKind::Quote } else { BlockKind::Paragraph };
                document.blocks.push(Block { kind: kind.take().unwrap_or(plain), bytes });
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
                    document.code_spans.extend(matches!(event, Event::Code(_)).then_some(bytes));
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

    pub fn block_at(&self, offset: usize) -> Option<&Block> {
        let index = self.blocks.partition_point(|block| block.bytes.end <= offset);
        self.blocks.get(index).filter(|block| block.bytes.contains(&offset))
    }

    pub fn code_span_at(&self, offset: usize) -> Option<&Range<usize>> {
        let index = self.code_spans.partition_point(|span| span.end <= offset);
        self.code_spans.get(index).filter(|span| span.contains(&offset))
    }

    /// In code, and in a paragraph with no full stop at its end, each line stands for a sentence.
    pub fn sentences(&self, block: &Block) -> Vec<Range<usize>> {
        let text = &self.source[block.bytes.clone()];
        let is_code = matches!(block.kind, BlockKind::Code(_));
        let is_unpunctuated = !text.trim_end_matches(CLOSERS).ends_with(['.', '!', '?', ':']);
        let (mut sentences, mut start) = (Vec::new(), None);
        for word in text.split_whitespace() {
            let at = offset_in(self.source, word);
            let (first, end) = (*start.get_or_insert(at), at + word.len());
            let rest = &self.source[end..block.bytes.end];
            let next = rest.trim_start();
            let ends_line = rest[..rest.len() - next.len()].contains('\n');
            let has_stop = word.trim_end_matches(CLOSERS).ends_with(['.', '!', '?', '。'])
                && !["e.g.", "i.e.", "vs.", "cf."].contains(&word.trim_start_matches('('))
                && !next.starts_with(char::is_lowercase)
                && self.code_span_at(end).is_none();
            let stands_alone = is_code || (is_unpunctuated && next.starts_with(|c: char| c.is_uppercase() || c == '@'));
            if next.is_empty() || (has_stop && !is_code) || (ends_line && stands_alone) {
                sentences.push(first..end);
                start = None;
            }
        }
        sentences
    }
}

const CLOSERS: [char; 6] = [')', '"', '*', '_', '”', '\''];

/// Where a slice of a text starts in it.
pub fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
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

/// The backticks or tildes with which a line would open a code block.
pub fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let sign = line.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
    let (run, info) = line.split_at(line.len() - line.trim_start_matches(sign).len());
    let is_span = sign == '`' && info.contains('`');
    (run.len() >= 3 && !is_span).then_some(run)
}

/// Follows code blocks line by line. [`Markdown`] would miss those in a fragment that has lost the list around it, and
/// those just under a tag.
#[derive(Default)]
pub struct Fences<'a>(Option<&'a str>);

impl<'a> Fences<'a> {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Takes the next line, and says whether it is part of a code block, as its fences are.
    pub fn read(&mut self, line: &'a str) -> bool {
        let was_open = self.is_open();
        self.0 = match self.0 {
            Some(opening) => Some(opening).filter(|opening| !line.trim_start().starts_with(opening)),
            None => fence(line),
        };
        was_open || self.is_open()
    }
}

/// The length of the front matter, its closing line included.
pub fn front_matter(source: &str) -> usize {
    let mut lines = source.split_inclusive('\n');
    let closing =
        lines.next().filter(|first| first.trim_end() == "---").and(lines.find(|line| line.trim_end() == "---"));
    closing.map_or(0, |line| offset_in(source, line) + line.len())
}

/// Blanks out front matter, and tags such as `<RULES>` on a line of their own, which would hide the text they wrap.
fn without_wrappers(source: &str) -> String {
    let body = front_matter(source);
    let mut visible = String::with_capacity(source.len());
    for line in source.split_inclusive('\n') {
        // Only ASCII is blanked here, or a block could start inside a character.
        let name = line.trim_ascii().strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let is_tag = name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "/_-".contains(c)));
        match is_tag || visible.len() < body {
            true => visible.extend(line.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' })),
            false => visible.push_str(line),
        }
    }
    visible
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
    fn no_block_starts_inside_a_wide_space() {
        let source = "- ```\n\u{3000}<a>\n  x\n  ```\n";
        assert!(Markdown::parse(source).blocks.iter().all(|block| source.get(block.bytes.clone()).is_some()));
    }
}
