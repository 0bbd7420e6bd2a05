//! Comparing two versions of a file, and telling edits from reformatting.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::domain::Text;
use crate::domain::words::{is_word, tokens};
use crate::git::diff_keys;

/// Hunks up to this size are examined token by token.
const MAX_EXAMINED_LINES: usize = 60;

pub type LinePair = (Range<u32>, Range<u32>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Only white space, quotes or line breaks differ.
    Reformat,
    /// One name was replaced by another, and nothing else. The value identifies the pair.
    Swap(u64),
    /// Every token is still there, with new ones among them.
    Extension,
    Rewrite,
}

/// A changed line, reduced to what survives formatting. All of history's are in memory at once, so it has no padding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(Rust, packed)]
pub struct ChangedLine {
    #[serde(with = "postcard::fixint::le")]
    pub key: u64,
    /// How many letters and digits it has: a measure of how unlikely a chance match is.
    pub letters: u8,
    pub is_import: bool,
    /// The commit has the same line on the other side, somewhere else.
    pub moved: bool,
}

impl ChangedLine {
    /// A copy of the key, since a field of a packed struct cannot be borrowed.
    pub fn key(&self) -> u64 {
        self.key
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hunk {
    pub before: Range<u32>,
    pub after: Range<u32>,
    pub shape: Shape,
    /// Empty for a reformat.
    pub removed: Box<[ChangedLine]>,
    pub added: Box<[ChangedLine]>,
}

impl Hunk {
    /// The lines that are really gone, with their numbers.
    pub fn deleted(&self) -> impl Iterator<Item = (u32, &ChangedLine)> {
        self.before.clone().zip(&self.removed).filter(|(_, line)| !line.moved)
    }

    /// The line with this number, if it is really gone.
    pub fn deleted_at(&self, number: u32) -> Option<&ChangedLine> {
        self.removed.get(number.checked_sub(self.before.start)? as usize).filter(|line| !line.moved)
    }

    /// The lines that are really new, with their numbers.
    pub fn written(&self) -> impl Iterator<Item = (u32, &ChangedLine)> {
        self.after.clone().zip(&self.added).filter(|(_, line)| !line.moved)
    }

    fn reformat(before: Range<u32>, after: Range<u32>) -> Self {
        Self { before, after, shape: Shape::Reformat, removed: Box::default(), added: Box::default() }
    }
}

/// Adds a line to sorted ranges of lines, by lengthening the last range if possible.
pub fn push_line(ranges: &mut Vec<Range<u32>>, line: u32) {
    match ranges.last_mut() {
        Some(last) if last.end == line => last.end += 1,
        Some(_) => ranges.push(line..line + 1),
        None => {
            // Most lists stay at one range, and there is one for every version of every file.
            ranges.reserve_exact(1);
            ranges.push(line..line + 1);
        }
    }
}

/// The lines whose bytes differ.
pub fn differing_lines(before: &Text, after: &Text) -> Vec<LinePair> {
    let (old, new) = differing_middle(before, after);
    let keys = |text: &Text, lines: &Range<u32>| Vec::from_iter(text.raw_lines(lines.clone()).map(xxh3_64));
    shifted(diff_keys(&keys(before, &old), &keys(after, &new)), old.start, new.start)
}

/// Every difference, in order.
pub fn compare(before: &Text, after: &Text) -> Vec<Hunk> {
    let (old, new) = differing_middle(before, after);
    let keys = |text: &Text, lines: &Range<u32>| Vec::from_iter(text.raw_lines(lines.clone()).map(trimmed_key));
    let changed = match old.is_empty() || new.is_empty() {
        true => vec![(old.clone(), new.clone())],
        false => shifted(diff_keys(&keys(before, &old), &keys(after, &new)), old.start, new.start),
    };
    let (mut hunks, mut buffer) = (Vec::new(), Vec::new());
    let mut at = (old.start, new.start);
    for (removed, added) in changed.into_iter().chain([(old.end..old.end, new.end..new.end)]) {
        if before.span(at.0..removed.start) != after.span(at.1..added.start) {
            let lines = (at.0..removed.start).zip(at.1..).map(|(a, b)| (a..a + 1, b..b + 1));
            let respelled = lines.filter(|(a, b)| before.span(a.clone()) != after.span(b.clone()));
            respelled.for_each(|(a, b)| push_reformat(&mut hunks, a, b));
        }
        at = (removed.end, added.end);
        split_edit(before, after, removed, added, &mut buffer, &mut hunks);
    }
    hunks.shrink_to_fit();
    hunks
}

/// Most of a file is unchanged, and comparing its ends is cheaper than hashing them.
fn differing_middle(before: &Text, after: &Text) -> LinePair {
    const STRIDE: u32 = 32;
    let (old, new) = (before.line_count(), after.line_count());
    let longest = |most: u32, same: &dyn Fn(Range<u32>) -> bool| {
        let mut length = 0;
        for step in [STRIDE, 1] {
            while length + step <= most && same(length..length + step) {
                length += step;
            }
        }
        length
    };
    let head = longest(old.min(new), &|lines| before.span(lines.clone()) == after.span(lines));
    let tail = longest(old.min(new) - head, &|back| {
        before.span(old - back.end..old - back.start) == after.span(new - back.end..new - back.start)
    });
    (head..old - tail, head..new - tail)
}

fn shifted(pairs: Vec<LinePair>, old: u32, new: u32) -> Vec<LinePair> {
    pairs.into_iter().map(|(a, b)| (a.start + old..a.end + old, b.start + new..b.end + new)).collect()
}

fn push_reformat(hunks: &mut Vec<Hunk>, before: Range<u32>, after: Range<u32>) {
    let adjoins = |last: &&mut Hunk| {
        last.shape == Shape::Reformat && last.before.len() == last.after.len() && last.before.end == before.start
    };
    match hunks.last_mut().filter(adjoins) {
        _ if before.is_empty() => {}
        Some(last) => (last.before.end, last.after.end) = (before.end, after.end),
        None => hunks.push(Hunk::reformat(before, after)),
    }
}

/// Splits a changed region into the lines that were only respelled, and the edits between them.
fn split_edit(
    before: &Text,
    after: &Text,
    old: Range<u32>,
    new: Range<u32>,
    buffer: &mut Vec<u8>,
    hunks: &mut Vec<Hunk>,
) {
    let removed: Vec<ChangedLine> = before.raw_lines(old.clone()).map(|line| reduce(line, buffer)).collect();
    let added: Vec<ChangedLine> = after.raw_lines(new.clone()).map(|line| reduce(line, buffer)).collect();
    let keys = |lines: &[ChangedLine]| lines.iter().map(|line| line.key).collect::<Vec<u64>>();
    let edits = match (old.is_empty(), new.is_empty()) {
        (true, true) => return,
        (false, false) if is_reflow(before.span(old.clone()), after.span(new.clone()), old.len() != new.len()) => {
            return hunks.push(Hunk::reformat(old, new));
        }
        (false, false) => shifted(diff_keys(&keys(&removed), &keys(&added)), old.start, new.start),
        _ => vec![(old.clone(), new.clone())],
    };
    let slice = |lines: &[ChangedLine], range: &Range<u32>, first: u32| {
        lines[(range.start - first) as usize..][..range.len()].into()
    };
    let mut at = (old.start, new.start);
    for (a, b) in edits {
        push_reformat(hunks, at.0..a.start, at.1..b.start);
        at = (a.end, b.end);
        let shape = shape(before.span(a.clone()), after.span(b.clone()), a.len(), b.len());
        let (removed, added) = (slice(&removed, &a, old.start), slice(&added, &b, new.start));
        hunks.push(match shape {
            Shape::Reformat => Hunk::reformat(a, b),
            _ => Hunk { before: a, after: b, shape, removed, added },
        });
    }
    push_reformat(hunks, at.0..old.end, at.1..new.end);
}

pub fn is_import(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    match line {
        [b'i', b'm', ..] => line.starts_with(b"import "),
        [b'f', b'r', ..] => line.starts_with(b"from "),
        [b'u', b's', ..] => line.starts_with(b"use ") || line.starts_with(b"using "),
        [b'r', b'e', b'q', ..] => line.starts_with(b"require ") || line.starts_with(b"require_relative "),
        [b'#', b'i', ..] => line.starts_with(b"#include"),
        _ => false,
    }
}

/// Indentation is formatting, except that an import inside a function differs from one at the top.
fn seed(line: &[u8], code: &[u8]) -> u64 {
    u64::from(is_import(code) && matches!(line, [b' ' | b'\t', ..]))
}

fn trimmed_key(line: &[u8]) -> u64 {
    let code = unindented(line);
    xxh3_64_with_seed(code.trim_ascii_end(), seed(line, code))
}

/// Counts spaces eight at a time, since how many there are is too random for a branch on each.
fn unindented(mut line: &[u8]) -> &[u8] {
    while let Some(&eight) = line.first_chunk() {
        let spaces = (u64::from_le_bytes(eight) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
        line = &line[spaces..];
        if spaces < 8 {
            break;
        }
    }
    line.trim_ascii_start()
}

/// The key is that of the line with one kind of quote, and with white space only where it parts two words.
fn reduce(line: &[u8], buffer: &mut Vec<u8>) -> ChangedLine {
    let whole = unindented(line);
    let mut code = whole.trim_ascii_end();
    while let [rest @ .., b',' | b';'] = code {
        code = rest;
    }
    buffer.resize(buffer.len().max(code.len() + 1), 0);
    // Every changed byte of history passes here, so nothing branches: each byte is written, and then kept or not.
    let (mut length, mut letters, mut after_word, mut after_gap) = (0, 0, false, false);
    for &byte in code {
        let (spelling, is_word, is_space) = BYTES[usize::from(byte)];
        buffer[length] = b' ';
        length += usize::from(after_word & after_gap & is_word);
        buffer[length] = spelling;
        length += usize::from(!is_space);
        letters += usize::from(is_word);
        (after_word, after_gap) = (is_word | (after_word & is_space), is_space);
    }
    let key = xxh3_64_with_seed(&buffer[..length], seed(line, whole));
    ChangedLine { key, letters: letters.min(255) as u8, is_import: is_import(whole), moved: false }
}

/// For each byte: how it counts, whether it is part of a word, and whether it is white space.
const BYTES: [(u8, bool, bool); 256] = {
    let (mut table, mut at) = ([(0, false, false); 256], 0);
    while at < table.len() {
        let byte = at as u8;
        let is_word = byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
        table[at] = (if byte == b'\'' { b'"' } else { byte }, is_word, byte.is_ascii_whitespace());
        at += 1;
    }
    table
};

/// When they break or join lines, formatters also add and drop commas and parentheses.
fn is_reflow(before: &str, after: &str, lines_differ: bool) -> bool {
    let essence = |text| {
        tokens(text).filter(|token| !matches!(*token, "," | ";" | "(" | ")")).map(|t| if t == "'" { "\"" } else { t })
    };
    lines_differ && essence(before).eq(essence(after))
}

fn shape(before: &str, after: &str, old_lines: usize, new_lines: usize) -> Shape {
    if before.trim().is_empty() && after.trim().is_empty() {
        return Shape::Reformat;
    }
    if old_lines == 0 || new_lines == 0 || old_lines.max(new_lines) > MAX_EXAMINED_LINES {
        return Shape::Rewrite;
    }
    if is_reflow(before, after, old_lines != new_lines) {
        return Shape::Reformat;
    }
    let is_name = |token: &str| is_word(token) && !token.starts_with(|c: char| c.is_ascii_digit());
    let mut differences = tokens(before).zip(tokens(after)).filter(|(a, b)| a != b);
    let counts = || tokens(before).count().cmp(&tokens(after).count());
    if let Some(pair) = differences.next().filter(|(a, b)| is_name(a) && is_name(b))
        && differences.all(|other| other == pair)
        && counts().is_eq()
    {
        return Shape::Swap(xxh3_64_with_seed(pair.0.as_bytes(), xxh3_64(pair.1.as_bytes())));
    }
    let mut remaining = tokens(after);
    let is_kept = tokens(before).all(|token| remaining.any(|other| other == token));
    if is_kept && counts().is_lt() { Shape::Extension } else { Shape::Rewrite }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn text(source: &str) -> Text {
        Text::decode(source.into()).unwrap()
    }

    fn shapes(before: &str, after: &str) -> Vec<Shape> {
        compare(&text(before), &text(after)).iter().map(|hunk| hunk.shape).collect()
    }

    #[test]
    fn formatting_is_told_from_editing() {
        assert_eq!(shapes("a\nb\n", "a\r\nb\r\n"), [Shape::Reformat]);
        assert_eq!(shapes("f('a',b)\n", "  f(\"a\", b);\n"), [Shape::Reformat]);
        assert_eq!(shapes("f(a, b)\n", "f(\n  a,\n  b,\n)\n"), [Shape::Reformat]);
        assert_eq!(shapes("f('a')\nx = 1\n", "f(\"a\")\nx = 2\n"), [Shape::Reformat, Shape::Rewrite]);
        assert_eq!(shapes("f(a)\n", "f(a, b)\n"), [Shape::Extension]);
        assert_eq!(shapes("run\n", "run()\n"), [Shape::Extension]);
        assert_eq!(shapes("say('a b')\n", "say('ab')\n"), [Shape::Rewrite]);
        assert!(matches!(shapes("old(old)\n", "new(new)\n")[..], [Shape::Swap(_)]));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn what_lies_between_hunks_is_unchanged(before in "[ab ',\n]{0,40}", after in "[ab ',\n]{0,40}") {
            let (before, after) = (text(&before), text(&after));
            let (mut rebuilt, mut at) = (String::new(), 0);
            for hunk in compare(&before, &after) {
                prop_assert!(hunk.before.start >= at);
                rebuilt += before.span(at..hunk.before.start);
                rebuilt += after.span(hunk.after);
                at = hunk.before.end;
            }
            prop_assert_eq!(rebuilt + before.span(at..before.line_count()), after.as_str());
        }
    }
}
