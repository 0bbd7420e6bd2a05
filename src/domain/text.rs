//! File contents as text, whatever encoding they were saved in.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use encoding_rs::{Encoding, UTF_8};

/// Larger files are skipped and named: at this size they are data, not something a person corrects.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// As in git, a file is binary if it has a zero byte this near its start.
const BINARY_TEST_BYTES: usize = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Unreadable {
    Missing,
    TooLarge,
    Binary,
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Missing => "missing from this clone",
            Self::TooLarge => "larger than 1 MiB",
            Self::Binary => "not text",
        })
    }
}

/// How a file was saved, apart from what it says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    pub bom: bool,
    pub crlf: bool,
    pub final_newline: bool,
}

/// Decoded text, without its byte order mark, indexed by line from 0. Copies share it.
#[derive(Clone, Debug, Default)]
pub struct Text {
    content: ByteString,
    /// The offset just past each line, its terminator included.
    ends: Arc<Vec<u32>>,
    pub form: Form,
}

impl Text {
    pub fn decode(bytes: Vec<u8>) -> Result<Self, Unreadable> {
        Self::sharing(bytes.into())
    }

    /// Like [`Self::decode`], but plain UTF-8, which is nearly every file, is shared and not copied.
    pub fn sharing(bytes: Bytes) -> Result<Self, Unreadable> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Unreadable::TooLarge);
        }
        let (content, bom) = match ByteString::try_from(bytes.clone()) {
            Ok(plain) if !plain.starts_with('\u{feff}') => (plain, false),
            _ => {
                let (content, bom) = Self::characters(bytes.into());
                (content.into(), bom)
            }
        };
        let raw: &[u8] = content.as_ref();
        if memchr::memchr(0, &raw[..raw.len().min(BINARY_TEST_BYTES)]).is_some() {
            return Err(Unreadable::Binary);
        }
        let mut ends: Vec<u32> = memchr::memchr_iter(b'\n', raw).map(|newline| newline as u32 + 1).collect();
        let crlf = ends.first().is_some_and(|&end| raw[..end as usize].ends_with(b"\r\n"));
        let final_newline = raw.last().is_none_or(|&byte| byte == b'\n');
        if !final_newline {
            ends.push(raw.len() as u32);
        }
        Ok(Self { content, ends: ends.into(), form: Form { bom, crlf, final_newline } })
    }

    /// Reads UTF-8, UTF-16 with a byte order mark, and otherwise Latin-1. Also says whether there was a mark.
    pub fn characters(mut bytes: Vec<u8>) -> (String, bool) {
        match Encoding::for_bom(&bytes) {
            None => (utf8_or_latin1(bytes), false),
            Some((encoding, mark_length)) if encoding == UTF_8 => {
                bytes.drain(..mark_length);
                (utf8_or_latin1(bytes), true)
            }
            Some((utf16, mark_length)) => {
                (utf16.decode_without_bom_handling(&bytes[mark_length..]).0.into_owned(), true)
            }
        }
    }

    pub fn as_str(&self) -> &str {
        &self.content
    }

    pub fn line_count(&self) -> u32 {
        self.ends.len() as u32
    }

    /// The offset at which a line starts; the length of the text for any line past the last.
    pub fn offset(&self, line: u32) -> usize {
        match line.checked_sub(1) {
            None => 0,
            Some(previous) => self.ends.get(previous as usize).map_or(self.content.len(), |&end| end as usize),
        }
    }

    /// The line that has a byte. Where no newline ends the text, its very end is still on the last line.
    pub fn line_at(&self, offset: usize) -> u32 {
        let terminated = self.ends.len().saturating_sub(usize::from(!self.form.final_newline));
        self.ends[..terminated].partition_point(|&end| end as usize <= offset) as u32
    }

    /// Whole lines as they were saved, terminators included.
    pub fn span(&self, lines: Range<u32>) -> &str {
        &self.content[self.offset(lines.start)..self.offset(lines.end.max(lines.start))]
    }

    /// One line without its terminator.
    pub fn line(&self, line: u32) -> &str {
        let raw = self.span(line..line.saturating_add(1));
        let without_newline = raw.strip_suffix('\n').unwrap_or(raw);
        without_newline.strip_suffix('\r').unwrap_or(without_newline)
    }

    /// Each of these lines with its terminator, as bytes. This is much faster than calling [`Self::span`] for each.
    pub fn raw_lines(&self, lines: Range<u32>) -> impl ExactSizeIterator<Item = &[u8]> {
        let bytes: &[u8] = self.content.as_ref();
        let mut start = self.offset(lines.start);
        let ends = self.ends.get(lines.start as usize..lines.end as usize).unwrap_or_default();
        ends.iter().map(move |&end| {
            let line = &bytes[start..end as usize];
            start = end as usize;
            line
        })
    }

    /// Lines joined by plain newlines, with none at the end.
    pub fn excerpt(&self, lines: Range<u32>) -> String {
        lines.map(|line| self.line(line)).collect::<Vec<_>>().join("\n")
    }
}

/// Decodes what is valid UTF-8 as that, and each other byte as Latin-1, since old files often mix the two.
fn utf8_or_latin1(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut content = String::new();
        for chunk in error.as_bytes().utf8_chunks() {
            content.push_str(chunk.valid());
            content.push_str(&encoding_rs::mem::decode_latin1(chunk.invalid()));
        }
        content
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_reads_the_same() {
        let utf16 = "\u{feff}café\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["café\nb\n".into(), "\u{feff}café\nb".into(), b"caf\xe9\r\nb\r\n".to_vec(), utf16] {
            let text = Text::decode(bytes).unwrap();
            assert_eq!(text.excerpt(0..text.line_count()), "café\nb");
        }
    }

    #[test]
    fn what_is_not_text_says_why() {
        assert_eq!(Text::decode(b"a\0b".to_vec()).unwrap_err(), Unreadable::Binary);
        assert_eq!(Text::decode(vec![b'a'; MAX_FILE_BYTES + 1]).unwrap_err(), Unreadable::TooLarge);
    }
}
