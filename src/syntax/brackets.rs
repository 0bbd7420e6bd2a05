//! Which bracket each line of source starts in, found without parsing.

use memchr::memmem;

use crate::domain::{Language, Text};

/// The state at the start of a line that is not inside a string or a comment.
#[derive(Clone, Copy)]
pub struct LineStart {
    /// The innermost open bracket, and its offset.
    pub bracket: Option<(u8, usize)>,
    /// The last byte of code before the line.
    pub previous: u8,
}

/// Stands for the `${` that opens code in a template string, on the stack of open brackets.
const SUBSTITUTION: u8 = b'$';

/// A file with strings inside strings deeper than this is parsed whole.
const MAX_STRING_DEPTH: usize = 8;

/// For each byte, whether it can open or close a line, a bracket, a string or a comment.
const MARKS: [bool; 256] = {
    let mut table = [false; 256];
    let mut marks = b"\n()[]{}`\"'#/".as_slice();
    while let [mark, rest @ ..] = marks {
        table[*mark as usize] = true;
        marks = rest;
    }
    table
};

/// One entry for each line, and one for the end. `None` if the brackets do not balance, which means that the source is
/// broken or was misread, and for languages whose strings take a parser to find.
pub fn starts(language: Language, text: &Text) -> Option<Vec<Option<LineStart>>> {
    use Language::{CSharp, Go, Java, Kotlin, Python, Rust, Swift, TypeScript};
    if !matches!(language, CSharp | Go | Java | Kotlin | Python | Rust | Swift | TypeScript) {
        return None;
    }
    let source = Lexer { language, bytes: text.as_str().as_bytes() };
    let mut at = 0;
    let mut open = Vec::new();
    let mut previous = b';';
    let mut starts = vec![Some(LineStart { bracket: None, previous })];
    while let Some(plain) = source.bytes[at..].iter().position(|&byte| MARKS[usize::from(byte)]) {
        previous = source.bytes[at..][..plain].trim_ascii_end().last().copied().unwrap_or(previous);
        at += plain;
        let byte = source.bytes[at];
        let mut end = at + 1;
        match byte {
            b'\n' => {
                while text.offset(starts.len() as u32) < end {
                    starts.push(None);
                }
                starts.push(Some(LineStart { bracket: open.last().copied(), previous }));
            }
            b'(' | b'[' | b'{' => open.push((byte, at)),
            b')' | b']' | b'}' | b'`' => {
                let opener = if byte == b'`' { byte } else { open.pop()?.0 };
                match (opener, byte) {
                    (b'(', b')') | (b'[', b']') | (b'{', b'}') => {}
                    (b'`', _) if matches!(language, Go | Kotlin | Swift) => end = source.past(end, b"`")?,
                    (b'`', _) | (SUBSTITUTION, b'}') => {
                        end = source.template_end(end)?;
                        open.extend((source.bytes[end - 1] == b'{').then_some((SUBSTITUTION, end)));
                    }
                    _ => return None,
                }
            }
            b'"' | b'\'' => end = source.string_end(at, 0)?,
            b'#' | b'/' => match source.comment_end(at) {
                Some(end) => {
                    at = end;
                    continue;
                }
                None if language == TypeScript && source.may_start_regex(at, previous) => end = source.regex_end(end),
                None => {}
            },
            _ => {}
        }
        previous = if byte.is_ascii_whitespace() { previous } else { source.bytes[end - 1] };
        at = end;
    }
    starts.resize(text.line_count() as usize + 1, None);
    open.is_empty().then_some(starts)
}

/// Whether code starts with a conditional directive of C# or Swift, such as `#if` or `#else`.
pub fn is_conditional(code: &[u8]) -> bool {
    let directive = code.trim_ascii_start().strip_prefix(b"#");
    directive.is_some_and(|directive| ["if", "el", "endif"].iter().any(|word| directive.starts_with(word.as_bytes())))
}

struct Lexer<'a> {
    language: Language,
    bytes: &'a [u8],
}

impl Lexer<'_> {
    /// The offset just past the next `closer`.
    fn past(&self, from: usize, closer: &[u8]) -> Option<usize> {
        Some(from + memmem::find(self.bytes.get(from..)?, closer)? + closer.len())
    }

    /// The first of two bytes that no backslash escapes, and from which on `ends` holds.
    fn unescaped(&self, mut at: usize, [a, b]: [u8; 2], ends: impl Fn(&[u8]) -> bool) -> Option<usize> {
        loop {
            at += memchr::memchr3(a, b, b'\\', self.bytes.get(at..)?)?;
            match self.bytes[at] {
                b'\\' => at += 2,
                _ if ends(&self.bytes[at..]) => return Some(at),
                _ => at += 1,
            }
        }
    }

    /// The end of the comment that starts at an offset, if one does. A directive counts as a comment.
    fn comment_end(&self, at: usize) -> Option<usize> {
        let line_end = || memchr::memchr(b'\n', &self.bytes[at..]).map_or(self.bytes.len(), |length| at + length);
        match (&self.bytes[at..], self.language) {
            ([b'#', ..], Language::Python | Language::CSharp) => Some(line_end()),
            (rest, Language::Swift) if is_conditional(rest) => Some(line_end()),
            (_, Language::Python) => None,
            ([b'/', b'/', ..], _) => Some(line_end()),
            ([b'/', b'*', ..], _) => Some(self.past(at + 2, b"*/").unwrap_or(self.bytes.len())),
            _ => None,
        }
    }

    /// The offset just past the string whose opening quote is at `at`. `depth` counts the strings around it.
    fn string_end(&self, at: usize, depth: usize) -> Option<usize> {
        let (lead, rest) = self.bytes.split_at(at);
        let quote = rest[0];
        let quotes = rest.iter().take(16).take_while(|&&byte| byte == quote).count();
        let opening_quotes = if quotes >= 3 { 3 } else { 1 };
        let hashes = lead.iter().rev().take(16).take_while(|&&byte| byte == b'#').count();
        match (self.language, quote) {
            (Language::CSharp, b'"') if lead.ends_with(b"@") || lead.ends_with(b"@$") => {
                let mut end = self.past(at + 1, b"\"")?;
                while self.bytes.get(end) == Some(&b'"') {
                    end = self.past(end + 1, b"\"")?;
                }
                Some(end)
            }
            (Language::CSharp, b'"') if quotes >= 3 => self.past(at + quotes, &rest[..quotes]),
            (Language::Python | Language::Java, _) if quotes >= 3 => {
                Some(self.unescaped(at + 3, [quote; 2], |later| later.starts_with(&rest[..3]))? + 3)
            }
            (Language::Swift, b'"') if hashes > 0 => {
                self.past(at + opening_quotes, &[&rest[..opening_quotes], &lead[at - hashes..]].concat())
            }
            (Language::Kotlin | Language::Swift, b'"') => self.interpolated_end(at, opening_quotes, depth),
            (Language::Rust, b'"') if lead[..at - hashes].ends_with(b"r") => {
                self.past(at + 1, &[b"\"", &lead[at - hashes..]].concat())
            }
            (Language::Rust, b'"') => Some(self.unescaped(at + 1, [quote; 2], |_| true)? + 1),
            // This apostrophe starts a lifetime, and not a character.
            (Language::Rust, _) if !matches!(rest, [_, b'\\' | 0x80.., ..] | [_, _, b'\'', ..]) => Some(at + 1),
            _ => {
                let end = self.unescaped(at + 1, [quote, b'\n'], |_| true)?;
                // An apostrophe in JSX text opens nothing.
                Some(if self.bytes[end] == quote { end + 1 } else { at + 1 })
            }
        }
    }

    /// The offset just past a string of Kotlin or Swift, which may have code in it, with strings of its own.
    fn interpolated_end(&self, start: usize, quotes: usize, depth: usize) -> Option<usize> {
        let is_swift = self.language == Language::Swift;
        let mut at = start + quotes;
        loop {
            at += memchr::memchr3(b'"', b'\\', b'$', self.bytes.get(at..)?)?;
            let rest = &self.bytes[at..];
            if rest.starts_with(&self.bytes[start..start + quotes]) {
                // Kotlin lets the text between three quotes end with more quotes.
                return Some(at + if quotes == 1 { 1 } else { rest.iter().take_while(|&&byte| byte == b'"').count() });
            }
            at = match rest {
                [b'\\', b'(', ..] if is_swift => self.interpolation_end(at + 2, depth + 1)?,
                [b'$', b'{', ..] if !is_swift => self.interpolation_end(at + 2, depth + 1)?,
                [b'\\', ..] if is_swift || quotes == 1 => at + 2,
                _ => at + 1,
            };
        }
    }

    /// The offset just past the bracket that closes the code in a string.
    fn interpolation_end(&self, mut at: usize, depth: usize) -> Option<usize> {
        if depth > MAX_STRING_DEPTH {
            return None;
        }
        let mut open = 1;
        while open > 0 {
            let mut end = at + 1;
            match self.bytes.get(at)? {
                b'(' | b'{' => open += 1,
                b')' | b'}' => open -= 1,
                b'"' | b'\'' => end = self.string_end(at, depth)?,
                _ => {}
            }
            at = end;
        }
        Some(at)
    }

    /// The offset just past the closing backtick, or past the next `${`.
    fn template_end(&self, from: usize) -> Option<usize> {
        let end = self.unescaped(from, *b"`$", |later| later[0] == b'`' || later.starts_with(b"${"))?;
        Some(end + if self.bytes[end] == b'`' { 1 } else { 2 })
    }

    /// Whether a slash stands where a value is expected, and so divides nothing.
    fn may_start_regex(&self, at: usize, previous: u8) -> bool {
        let lead = self.bytes[..at].trim_ascii_end();
        b"(,=:[!&|?{;".contains(&previous) || lead.ends_with(b"=>") || lead.ends_with(b" return")
    }

    /// The offset just past the closing slash, or `from` if the line has none. A slash in a class closes nothing.
    fn regex_end(&self, from: usize) -> usize {
        let mut in_class = false;
        let mut at = from;
        while let Some(&byte) = self.bytes.get(at).filter(|&&byte| byte != b'\n') {
            match byte {
                b'\\' => at += 1,
                b'[' => in_class = true,
                b']' => in_class = false,
                b'/' if !in_class => return at + 1,
                _ => {}
            }
            at += 1;
        }
        from
    }
}
