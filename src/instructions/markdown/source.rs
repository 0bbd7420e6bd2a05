//! What is read from the source of a Markdown file without a parser.

use pulldown_cmark::Options;

pub(super) const EXTENSIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_TASKLISTS);
/// Marks that may follow the full stop of a sentence.
pub(super) const CLOSERS: [char; 9] = [')', '"', '*', '_', '”', '\'', '）', '」', '』'];
/// The full stops of Chinese and Japanese, after which no space is written.
pub(super) const WIDE_STOPS: [char; 3] = ['。', '！', '？'];

pub(super) fn ends_with_full_stop(text: &str) -> bool {
    let text = text.trim_end_matches(CLOSERS);
    text.ends_with(['.', '!', '?']) || text.ends_with(WIDE_STOPS)
}

/// Returns where `part`, which must be a slice of `text`, starts in it.
pub fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// Returns the backticks or tildes with which a line would open a code block.
pub fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let sign = line.chars().next().filter(|sign| matches!(sign, '`' | '~'))?;
    let (run, info) = line.split_at(line.len() - line.trim_start_matches(sign).len());
    let is_code_span = sign == '`' && info.contains('`');
    (run.len() >= 3 && !is_code_span).then_some(run)
}

/// Follows fenced code blocks line by line. A parser would miss those in a fragment that has lost the list around it,
/// and those just under an HTML tag.
#[derive(Default)]
pub struct Fences<'a> {
    /// The fence that opened the current code block.
    opening: Option<&'a str>,
}

impl<'a> Fences<'a> {
    pub fn is_open(&self) -> bool {
        self.opening.is_some()
    }

    /// Takes the next line, and returns whether it is part of a code block. The fences are part of it.
    pub fn read(&mut self, line: &'a str) -> bool {
        let was_open = self.is_open();
        match self.opening {
            Some(opening) if line.trim_start().starts_with(opening) => self.opening = None,
            Some(_) => {}
            None => self.opening = fence(line),
        }
        was_open || self.is_open()
    }
}

/// Returns the length of the front matter in bytes, its closing line included.
pub fn front_matter(source: &str) -> usize {
    let is_delimiter = |line: &&str| line.trim_end() == "---";
    let mut lines = source.split_inclusive('\n');
    if !lines.next().as_ref().is_some_and(is_delimiter) {
        return 0;
    }
    lines.find(is_delimiter).map_or(0, |closing| offset_in(source, closing) + closing.len())
}

/// Blanks out front matter, and tags such as `<RULES>` on a line of their own, which would hide the text they wrap from
/// the parser. Every offset stays as it was.
pub(super) fn without_wrappers(source: &str) -> String {
    let body_start = front_matter(source);
    let mut visible = String::with_capacity(source.len());
    for line in source.split_inclusive('\n') {
        // A tag must be all ASCII, or a block could start inside a character that was blanked.
        let name = line.trim_ascii().strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
        let is_tag = name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "/_-".contains(c)));
        if is_tag || visible.len() < body_start {
            visible.extend(line.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        } else {
            visible.push_str(line);
        }
    }
    visible
}
