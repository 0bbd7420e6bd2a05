//! Telling which deleted file a new one was, by the lines that they share.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::hunks::{self, Hunk};
use crate::domain::Text;

/// The share of the longer file's lines, in percent, that makes a rename. Git draws the same line.
const MIN_SHARED: usize = 50;
/// A line that more files have says nothing about any of them, and would make the search quadratic.
const MAX_HOLDERS: usize = 1_000;

/// The keys of a file's distinct lines, leaving out those with no letters.
pub struct Contents(Vec<u64>);

impl Contents {
    pub fn of(text: &Text) -> Self {
        Self::of_hunks(&hunks::compare(&Text::default(), text))
    }

    /// For the hunks that add or delete a whole file.
    pub(super) fn of_hunks(hunks: &[Hunk]) -> Self {
        let lines = hunks.iter().flat_map(|hunk| hunk.removed.iter().chain(&hunk.added));
        let mut keys: Vec<u64> = lines.filter(|line| line.letters > 0).map(|line| line.key).collect();
        keys.sort_unstable();
        keys.dedup();
        Self(keys)
    }
}

/// Deleted files, by their lines.
#[derive(Serialize, Deserialize)]
pub struct Likeness {
    sizes: Vec<usize>,
    /// Each line with each file that has it, sorted.
    holders: Vec<(u64, usize)>,
}

impl Likeness {
    pub fn of(files: &[Contents]) -> Self {
        let held = files.iter().enumerate().flat_map(|(file, lines)| lines.0.iter().map(move |&line| (line, file)));
        let mut holders: Vec<(u64, usize)> = held.collect();
        holders.sort_unstable();
        Self { sizes: files.iter().map(|lines| lines.0.len()).collect(), holders }
    }

    /// The files that a new one may have been, each after its share of lines. The least is the best.
    pub fn sources(&self, new: &Contents) -> impl Iterator<Item = (Reverse<usize>, usize)> {
        let mut shared = FxHashMap::<usize, usize>::default();
        for &line in &new.0 {
            let from_here = &self.holders[self.holders.partition_point(|held| held.0 < line)..];
            let holders = &from_here[..from_here.partition_point(|held| held.0 == line)];
            if holders.len() <= MAX_HOLDERS {
                holders.iter().for_each(|&(_, file)| *shared.entry(file).or_default() += 1);
            }
        }
        let percents = shared.into_iter().map(|(file, lines)| (100 * lines / self.sizes[file].max(new.0.len()), file));
        percents.filter(|&(percent, _)| percent >= MIN_SHARED).map(|(percent, file)| (Reverse(percent), file))
    }
}
