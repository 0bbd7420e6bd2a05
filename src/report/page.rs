//! Styled text in which untrusted content cannot drive the terminal.

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::domain::words::{is_deceptive, shorten};

/// Text is fitted to this many columns where there is no terminal to ask.
const DEFAULT_WIDTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Id,
    Dim,
    Removed,
    Added,
    RemovedWord,
    AddedWord,
    Warning,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Id | Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Dim => Style::new().dimmed(),
            Self::Removed => AnsiColor::Red.on_default(),
            Self::Added => AnsiColor::Green.on_default(),
            Self::RemovedWord => AnsiColor::Red.on_default().invert(),
            Self::AddedWord => AnsiColor::Green.on_default().invert(),
        }
    }
}

/// Text built line by line. Every piece is made [`plain`] on the way in.
#[derive(Clone)]
pub struct Page {
    content: String,
    pub colour: bool,
    /// The columns that [`Page::wrapped`] and [`Page::cut`] may fill.
    pub width: usize,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self { content: String::new(), colour, width: DEFAULT_WIDTH }
    }

    pub fn put(&mut self, tone: Tone, text: impl Display) -> &mut Self {
        let style = if self.colour { tone.style() } else { Style::new() };
        self.content += &format!("{style}{}{style:#}", plain(&text.to_string()));
        self
    }

    pub fn text(&mut self, text: impl Display) -> &mut Self {
        self.put(Tone::Plain, text)
    }

    /// Ends the line, and drops its trailing spaces.
    pub fn end(&mut self) {
        self.content.truncate(self.content.trim_end_matches(' ').len());
        self.content.push('\n');
    }

    pub fn line(&mut self, text: impl Display) {
        self.text(text).end();
    }

    /// Ends the line with text, which goes on after `indent` on further lines if it does not fit.
    pub fn wrapped(&mut self, tone: Tone, indent: &str, text: &str) {
        let filled = " ".repeat(self.column());
        let options = textwrap::Options::new(self.width)
            .initial_indent(&filled)
            .subsequent_indent(indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&plain(text), options).iter().enumerate() {
            self.put(tone, if index == 0 { line.strip_prefix(&filled).unwrap_or(line) } else { line }).end();
        }
    }

    /// Ends the line with as much of the text as fits.
    pub fn cut(&mut self, tone: Tone, text: &str) {
        self.cut_before(tone, text, "");
    }

    /// Ends the line with `ending`, after as much of the text as fits.
    pub fn cut_before(&mut self, tone: Tone, text: &str, ending: &str) {
        let room = self.width.saturating_sub(self.column() + display_width(ending));
        let mut text = shorten(&plain(text).replace('\t', " "), room);
        // Some characters fill two columns.
        while display_width(&text) > room.max(1) {
            text = shorten(&text, text.chars().count() - 1);
        }
        self.put(tone, text).line(ending);
    }

    /// Whether a text would fit on the rest of the line.
    pub fn fits(&self, text: &str) -> bool {
        self.column() + display_width(text) <= self.width
    }

    /// How many columns of the last line are filled. Colour codes fill none.
    fn column(&self) -> usize {
        display_width(self.content.rsplit('\n').next().unwrap_or_default())
    }

    /// Starts a paragraph, unless one has just started.
    pub fn gap(&mut self) {
        if !self.content.is_empty() && !self.content.ends_with("\n\n") {
            self.content.push('\n');
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        self.gap();
        self.put(Tone::Heading, text).end();
    }

    pub fn as_str(&self) -> &str {
        &self.content
    }
}

/// Makes text safe to print as one line, by spelling out control and direction-changing characters.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| is_deceptive(c) || c == '\n';
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
