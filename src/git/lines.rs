//! The line diff, with its algorithm pinned so that every clone gets the same hunks.

use std::ops::Range;

use gix::diff::blob::{Algorithm, Diff, InternedInput};

/// Up to this many pairs of lines, comparing each with each is quicker than a diff.
const MAX_PAIRS_COMPARED: usize = 64;

/// Compares two sequences of line keys, and returns the ranges that differ on each side.
pub fn diff_keys(before: &[u64], after: &[u64]) -> Vec<(Range<u32>, Range<u32>)> {
    // Most edits are small, and share no line with what they replace. Those are one hunk, and need no diff.
    if before.len() * after.len() <= MAX_PAIRS_COMPARED && !before.iter().any(|key| after.contains(key)) {
        if before.is_empty() && after.is_empty() {
            return Vec::new();
        }
        return vec![(0..before.len() as u32, 0..after.len() as u32)];
    }
    let mut input = InternedInput::default();
    input.reserve(before.len() as u32, after.len() as u32);
    input.update_before(before.iter().copied());
    input.update_after(after.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    diff.hunks().map(|hunk| (hunk.before, hunk.after)).collect()
}
