//! Telling which deleted file a new one was renamed from, by the lines that they share.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::hunks::{self, Hunk};
use crate::domain::Text;

/// The share of the longer file's lines, in percent, that makes a rename. Git has the same threshold.
const MIN_SHARED_PERCENT: usize = 50;
/// A line that more files have says nothing about any of them, and would make the search quadratic.
const MAX_FILES_PER_LINE: usize = 1_000;

/// The keys of a file's distinct lines, leaving out those with no letters. Formatting does not change them.
pub struct FileLines(Vec<u64>);

impl FileLines {
    pub fn of(text: &Text) -> Self {
        Self::of_hunks(&hunks::compare(&Text::default(), text))
    }

    /// `hunks` must add or delete a whole file.
    pub(super) fn of_hunks(hunks: &[Hunk]) -> Self {
        let lines = hunks.iter().flat_map(|hunk| hunk.removed.iter().chain(&hunk.added));
        let mut keys: Vec<u64> = lines.filter(|line| line.letters > 0).map(|line| line.key).collect();
        keys.sort_unstable();
        keys.dedup();
        Self(keys)
    }
}

/// An index of some files by their lines, for finding those that are similar to another file.
#[derive(Serialize, Deserialize)]
pub struct RenameIndex {
    line_counts: Vec<usize>,
    /// The key of each line with the index of each file that has it, sorted.
    lines: Vec<(u64, usize)>,
}

impl RenameIndex {
    pub fn of(files: &[FileLines]) -> Self {
        let mut lines = Vec::new();
        for (index, file) in files.iter().enumerate() {
            lines.extend(file.0.iter().map(|&key| (key, index)));
        }
        lines.sort_unstable();
        Self { line_counts: files.iter().map(|file| file.0.len()).collect(), lines }
    }

    /// The files that `new` may have been renamed from, in no order: the percentage of lines that each shares with it,
    /// and its index. The percentage is reversed, so the smallest item is the best match.
    pub fn sources(&self, new: &FileLines) -> impl Iterator<Item = (Reverse<usize>, usize)> + use<> {
        let mut shared_lines: FxHashMap<usize, usize> = FxHashMap::default();
        for &key in &new.0 {
            let from_key = &self.lines[self.lines.partition_point(|&(other, _)| other < key)..];
            let with_key = &from_key[..from_key.partition_point(|&(other, _)| other == key)];
            if with_key.len() <= MAX_FILES_PER_LINE {
                for &(_, file) in with_key {
                    *shared_lines.entry(file).or_default() += 1;
                }
            }
        }
        let mut sources = Vec::new();
        for (file, shared) in shared_lines {
            let percent = 100 * shared / self.line_counts[file].max(new.0.len());
            if percent >= MIN_SHARED_PERCENT {
                sources.push((Reverse(percent), file));
            }
        }
        sources.into_iter()
    }
}
