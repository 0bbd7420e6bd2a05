//! Comparing two versions of a file, and telling edits from reformatting.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::domain::Text;
use crate::domain::words::{is_word, tokens};
use crate::git::diff_keys;

/// Hunks up to this size are examined token by token.
const MAX_EXAMINED_LINES: usize = 60;

/// A range of lines in the old version, and the range that replaces it in the new one.
pub type LinePair = (Range<u32>, Range<u32>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Only white space, quotes or line breaks differ.
    Reformat,
    /// One name was replaced by another, and nothing else. The value identifies the pair.
    Swap(u64),
    /// Every token is still there, with new ones among them.
    Extension,
    /// Only version numbers differ.
    NewVersion,
    /// Only the package's own version number differs, and it has gone up.
    NextRelease,
    /// It takes out the marker that ends a merge conflict.
    ResolvedConflict,
    Rewrite,
}

/// A changed line, reduced to what survives formatting. All of history's are in memory at once, so it has no padding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(Rust, packed)]
pub struct ChangedLine {
    #[serde(with = "postcard::fixint::le")]
    /// A hash of the line without its formatting.
    pub key: u64,
    /// How many letters and digits it has: a measure of how unlikely a chance match is.
    pub letters: u8,
    pub is_import: bool,
    /// Whether the commit only moved the line: it is also on the other side of the diff, somewhere else.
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
    /// The lines of `before` and of `after`. Both are empty for a reformat.
    pub removed: Box<[ChangedLine]>,
    pub added: Box<[ChangedLine]>,
}

impl Hunk {
    /// The removed lines that did not just move, with their numbers in the old version.
    pub fn deleted(&self) -> impl Iterator<Item = (u32, &ChangedLine)> {
        self.before.clone().zip(&self.removed).filter(|(_, line)| !line.moved)
    }

    /// The removed line with this number, unless it just moved.
    pub fn deleted_at(&self, number: u32) -> Option<&ChangedLine> {
        self.removed.get(number.checked_sub(self.before.start)? as usize).filter(|line| !line.moved)
    }

    /// The added lines that did not just move, with their numbers in the new version.
    pub fn written(&self) -> impl Iterator<Item = (u32, &ChangedLine)> {
        self.after.clone().zip(&self.added).filter(|(_, line)| !line.moved)
    }

    pub(super) fn reformat(before: Range<u32>, after: Range<u32>) -> Self {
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

/// The ranges of lines whose bytes differ, with no regard to formatting.
pub fn differing_lines(before: &Text, after: &Text) -> Vec<LinePair> {
    let (old, new) = differing_middle(before, after);
    diff_by_key(before, after, &old, &new, xxh3_64)
}

/// Every difference between two versions, in order.
///
/// Lines are first compared without their indentation, which is cheap. Only the regions that still differ are then
/// compared without the rest of their formatting.
pub fn compare(before: &Text, after: &Text) -> Vec<Hunk> {
    let (old, new) = differing_middle(before, after);
    let regions = if old.is_empty() || new.is_empty() {
        vec![(old.clone(), new.clone())]
    } else {
        diff_by_key(before, after, &old, &new, trimmed_key)
    };
    let mut builder = HunkBuilder { before, after, hunks: Vec::new(), scratch: Vec::new() };
    let mut old_start = old.start;
    let mut new_start = new.start;
    for (removed, added) in regions {
        builder.add_reindented(old_start..removed.start, new_start..added.start);
        old_start = removed.end;
        new_start = added.end;
        builder.add_region(removed, added);
    }
    builder.add_reindented(old_start..old.end, new_start..new.end);
    builder.hunks.shrink_to_fit();
    builder.hunks
}

/// The lines of each version that are left once their common start and end are taken off. Most of a file is unchanged,
/// and comparing its ends is cheaper than hashing them.
fn differing_middle(before: &Text, after: &Text) -> LinePair {
    let old_count = before.line_count();
    let new_count = after.line_count();
    let shorter = old_count.min(new_count);
    let head = matching_lines(shorter, |lines| before.span(lines.clone()) == after.span(lines));
    let tail = matching_lines(shorter - head, |from_end| {
        before.span(old_count - from_end.end..old_count - from_end.start)
            == after.span(new_count - from_end.end..new_count - from_end.start)
    });
    (head..old_count - tail, head..new_count - tail)
}

/// How many lines match from the first on, up to `most`. They are compared 32 at a time, and then one by one.
fn matching_lines(most: u32, are_same: impl Fn(Range<u32>) -> bool) -> u32 {
    let mut length = 0;
    for step in [32, 1] {
        while length + step <= most && are_same(length..length + step) {
            length += step;
        }
    }
    length
}

fn diff_by_key(
    before: &Text,
    after: &Text,
    old: &Range<u32>,
    new: &Range<u32>,
    key: fn(&[u8]) -> u64,
) -> Vec<LinePair> {
    let old_keys: Vec<u64> = before.raw_lines(old.clone()).map(key).collect();
    let new_keys: Vec<u64> = after.raw_lines(new.clone()).map(key).collect();
    shifted(diff_keys(&old_keys, &new_keys), old.start, new.start)
}

/// Turns ranges within two slices of lines into ranges within their files.
fn shifted(pairs: Vec<LinePair>, old_start: u32, new_start: u32) -> Vec<LinePair> {
    let shift = |lines: Range<u32>, by: u32| lines.start + by..lines.end + by;
    pairs.into_iter().map(|(old, new)| (shift(old, old_start), shift(new, new_start))).collect()
}

/// Collects the hunks of one file, from top to bottom.
struct HunkBuilder<'a> {
    before: &'a Text,
    after: &'a Text,
    hunks: Vec<Hunk>,
    /// Space for [`reduce`] to reuse.
    scratch: Vec<u8>,
}

impl HunkBuilder<'_> {
    /// Adds a stretch in which the lines pair up, and differ at most in the white space at their ends.
    fn add_reindented(&mut self, old: Range<u32>, new: Range<u32>) {
        if self.before.span(old.clone()) == self.after.span(new.clone()) {
            return;
        }
        for (old_line, new_line) in old.zip(new) {
            if self.before.span(old_line..old_line + 1) != self.after.span(new_line..new_line + 1) {
                self.add_reformat(old_line..old_line + 1, new_line..new_line + 1);
            }
        }
    }

    /// Adds lines that were reformatted one for one, by lengthening the last hunk if possible.
    fn add_reformat(&mut self, old: Range<u32>, new: Range<u32>) {
        if old.is_empty() {
            return;
        }
        if let Some(last) = self.hunks.last_mut()
            && last.shape == Shape::Reformat
            && last.before.len() == last.after.len()
            && last.before.end == old.start
        {
            last.before.end = old.end;
            last.after.end = new.end;
        } else {
            self.hunks.push(Hunk::reformat(old, new));
        }
    }

    /// Splits a changed region into the lines that were only reformatted, and the edits between them.
    fn add_region(&mut self, old: Range<u32>, new: Range<u32>) {
        if old.is_empty() && new.is_empty() {
            return;
        }
        let has_both_sides = !old.is_empty() && !new.is_empty();
        if has_both_sides
            && is_reflow(self.before.span(old.clone()), self.after.span(new.clone()), old.len(), new.len())
        {
            self.hunks.push(Hunk::reformat(old, new));
            return;
        }
        let removed: Vec<_> = self.before.raw_lines(old.clone()).map(|line| reduce(line, &mut self.scratch)).collect();
        let added: Vec<_> = self.after.raw_lines(new.clone()).map(|line| reduce(line, &mut self.scratch)).collect();
        let edits = if has_both_sides {
            let keys = |lines: &[ChangedLine]| lines.iter().map(ChangedLine::key).collect::<Vec<u64>>();
            shifted(diff_keys(&keys(&removed), &keys(&added)), old.start, new.start)
        } else {
            vec![(old.clone(), new.clone())]
        };
        let mut old_start = old.start;
        let mut new_start = new.start;
        for (before, after) in edits {
            self.add_reformat(old_start..before.start, new_start..after.start);
            old_start = before.end;
            new_start = after.end;
            let shape =
                shape(self.before.span(before.clone()), self.after.span(after.clone()), before.len(), after.len());
            if shape == Shape::Reformat {
                self.hunks.push(Hunk::reformat(before, after));
            } else {
                let removed = removed[(before.start - old.start) as usize..][..before.len()].into();
                let added = added[(after.start - new.start) as usize..][..after.len()].into();
                self.hunks.push(Hunk { before, after, shape, removed, added });
            }
        }
        self.add_reformat(old_start..old.end, new_start..new.end);
    }
}

/// Whether a line starts like an import in any of the common languages.
pub fn is_import(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    let keywords = ["import ", "from ", "use ", "using ", "require ", "require_relative ", "#include"];
    keywords.iter().any(|keyword| line.starts_with(keyword.as_bytes()))
}

/// The seed for a line's hash. Indentation is formatting, except that an import inside a function differs from one at
/// the top of the file.
fn seed(line: &[u8]) -> u64 {
    u64::from(matches!(line, [b' ' | b'\t', ..]) && is_import(line.trim_ascii_start()))
}

fn trimmed_key(line: &[u8]) -> u64 {
    xxh3_64_with_seed(line.trim_ascii(), seed(line))
}

/// Reduces a line to what formatting leaves alone. Its key is the hash of the line with one kind of quote, with no comma
/// or semicolon at its end, and with white space only between two words. The ledger stores keys, so this must not change.
fn reduce(line: &[u8], scratch: &mut Vec<u8>) -> ChangedLine {
    let mut code = line.trim_ascii();
    while let [rest @ .., b',' | b';'] = code {
        code = rest;
    }
    scratch.resize(scratch.len().max(code.len() + 1), 0);
    let mut length = 0;
    let mut letters = 0;
    // Whether the last byte other than white space was part of a word, and whether white space has come since.
    let mut after_word = false;
    let mut after_space = false;
    // Every changed byte of history passes through here, so the loop has no branches. A space and the byte are always
    // written, and each is kept only if the length is then advanced past it.
    for &byte in code {
        let ByteClass { normalized, is_word, is_space } = BYTE_CLASSES[usize::from(byte)];
        scratch[length] = b' ';
        length += usize::from(after_word & after_space & is_word);
        scratch[length] = normalized;
        length += usize::from(!is_space);
        letters += usize::from(is_word);
        after_word = is_word | (after_word & is_space);
        after_space = is_space;
    }
    let key = xxh3_64_with_seed(&scratch[..length], seed(line));
    ChangedLine { key, letters: letters.min(255) as u8, is_import: is_import(line), moved: false }
}

#[derive(Clone, Copy)]
struct ByteClass {
    /// What the byte counts as in a key. Both kinds of quote count as the same.
    normalized: u8,
    is_word: bool,
    is_space: bool,
}

const BYTE_CLASSES: [ByteClass; 256] = {
    let mut table = [ByteClass { normalized: 0, is_word: false, is_space: false }; 256];
    let mut index = 0;
    while index < table.len() {
        let byte = index as u8;
        table[index] = ByteClass {
            normalized: if byte == b'\'' { b'"' } else { byte },
            is_word: byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii(),
            is_space: byte.is_ascii_whitespace(),
        };
        index += 1;
    }
    table
};

/// Whether two texts of that many lines are the same code, broken into lines in another way. When formatters break or
/// join lines, they also add and drop commas and parentheses. When they only move a break, they do not.
fn is_reflow(before: &str, after: &str, old_lines: usize, new_lines: usize) -> bool {
    if old_lines == new_lines {
        // Lines that pair up one for one are compared later, so that each keeps its own owner.
        let breaks_elsewhere = || before.lines().zip(after.lines()).any(|(old, new)| !tokens(old).eq(tokens(new)));
        return old_lines > 1 && tokens(before).eq(tokens(after)) && breaks_elsewhere();
    }
    let essence = |text| {
        let kept = tokens(text).filter(|token| !matches!(*token, "," | ";" | "(" | ")"));
        kept.map(|token| if token == "'" { "\"" } else { token })
    };
    essence(before).eq(essence(after))
}

/// Whether two lines differ only in a version number. A number with one dot counts only beside the word "version".
fn differs_in_version(before: &str, after: &str) -> bool {
    let is_in_version = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
    let says_version = || before.to_ascii_lowercase().contains("version");
    let is_version = |word: &str| {
        let dots = word.matches('.').count();
        word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            && (dots == 2 || (dots > 0 && says_version()))
    };
    let mut words = before.split(|c| !is_in_version(c)).zip(after.split(|c| !is_in_version(c)));
    words.all(|(old, new)| old == new || (is_version(old) && is_version(new)))
        && before.chars().filter(|&c| !is_in_version(c)).eq(after.chars().filter(|&c| !is_in_version(c)))
}

/// Whether a line that starts with the word "version", as the one in a manifest does, now has a higher number.
fn raises_own_version(before: &str, after: &str) -> bool {
    let numbers = |line: &str| -> Vec<u64> {
        line.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    };
    let first_word = tokens(before).find(|token| is_word(token)).unwrap_or_default();
    first_word.trim_matches('_').eq_ignore_ascii_case("version") && numbers(after) > numbers(before)
}

fn ends_a_conflict(text: &str) -> bool {
    text.starts_with(">>>>>>> ") || text.contains("\n>>>>>>> ")
}

fn shape(before: &str, after: &str, old_lines: usize, new_lines: usize) -> Shape {
    if before.trim().is_empty() && after.trim().is_empty() {
        return Shape::Reformat;
    }
    if ends_a_conflict(before) && !ends_a_conflict(after) {
        return Shape::ResolvedConflict;
    }
    if old_lines == 0 || new_lines == 0 || old_lines.max(new_lines) > MAX_EXAMINED_LINES {
        return Shape::Rewrite;
    }
    if is_reflow(before, after, old_lines, new_lines) {
        return Shape::Reformat;
    }
    if old_lines == new_lines && before.lines().zip(after.lines()).all(|(old, new)| differs_in_version(old, new)) {
        return if old_lines == 1 && raises_own_version(before, after) {
            Shape::NextRelease
        } else {
            Shape::NewVersion
        };
    }
    let is_name = |token: &str| is_word(token) && !token.starts_with(|c: char| c.is_ascii_digit());
    let mut differences = tokens(before).zip(tokens(after)).filter(|(a, b)| a != b);
    let compare_lengths = || tokens(before).count().cmp(&tokens(after).count());
    if let Some(pair) = differences.next().filter(|(a, b)| is_name(a) && is_name(b))
        && differences.all(|other| other == pair)
        && compare_lengths().is_eq()
    {
        return Shape::Swap(xxh3_64_with_seed(pair.0.as_bytes(), xxh3_64(pair.1.as_bytes())));
    }
    let mut remaining = tokens(after);
    let keeps_every_token = tokens(before).all(|token| remaining.any(|other| other == token));
    if keeps_every_token && compare_lengths().is_lt() { Shape::Extension } else { Shape::Rewrite }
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
        assert_eq!(shapes("a = b +\n  c\n", "a = b\n  + c\n"), [Shape::Reformat]);
        assert_eq!(shapes("a = (b +\n  c) * d\n", "a = b\n  + c * d\n"), [Shape::Rewrite]);
    }

    #[test]
    fn versions_and_conflicts_have_shapes_of_their_own() {
        for (before, after, expected) in [
            ("version = \"0.9\"", "version = \"1.0a1\"", Shape::NextRelease),
            ("__version__ = '1.9.0'", "__version__ = '1.10.0'", Shape::NextRelease),
            ("version = \"1.1\"", "version = \"1.0\"", Shape::NewVersion),
            ("cart = { version = \"1.1\" }", "cart = { version = \"1.2\" }", Shape::NewVersion),
            ("uses: cache@v3.0.1", "uses: cache@v4.0.0-rc1", Shape::NewVersion),
            ("ratio = 0.9", "ratio = 1.0", Shape::Rewrite),
            ("host = 0.0.0.0", "host = 127.0.0.1", Shape::Rewrite),
            ("cart>=1.2.0", "cart==1.3.0", Shape::Rewrite),
            ("=======\nb\n>>>>>>> main\n", "", Shape::ResolvedConflict),
        ] {
            assert_eq!(shapes(before, after), [expected], "{before}");
        }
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
