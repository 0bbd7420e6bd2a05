//! Finding the blocks of lines that a commit moved, within a file or between files.

use rustc_hash::FxHashMap;

use super::commit_diff::{FileDiff, MovedBlock};
use super::hunks::ChangedLine;

/// A block with fewer letters and digits than this matches by chance. Git's `--color-moved` has the same threshold.
const MIN_LETTERS: usize = 20;
/// How many sources are tried for a line that was removed many times.
const MAX_SOURCES_TRIED: usize = 16;
/// How many sources are looked at to find those that no other block has taken.
const MAX_SOURCES_SCANNED: usize = 256;

/// Where a line is among the removed lines of a commit, or among the added ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DiffPosition {
    file: usize,
    hunk: usize,
    line: usize,
}

/// Sets [`ChangedLine::moved`] on both sides of each move, and returns the moved blocks.
pub fn mark(files: &mut [FileDiff]) -> Vec<MovedBlock> {
    let removed_lines = index_removed_lines(files);
    let mut moves = Vec::new();
    if removed_lines.is_empty() {
        return moves;
    }
    for file in 0..files.len() {
        for hunk in 0..files[file].hunks.len() {
            let mut target = DiffPosition { file, hunk, line: 0 };
            while let Some(&ChangedLine { key, .. }) = files[file].hunks[hunk].added.get(target.line) {
                let best = removed_lines.get(&key).and_then(|sources| longest_block(files, sources, target));
                if let Some((source, length)) = best {
                    moves.push(mark_block(files, source, target, length));
                    target.line += length;
                } else {
                    target.line += 1;
                }
            }
        }
    }
    moves
}

/// The positions of the removed lines by their keys, leaving out lines with no letters.
fn index_removed_lines(files: &[FileDiff]) -> FxHashMap<u64, Vec<DiffPosition>> {
    let mut positions: FxHashMap<u64, Vec<DiffPosition>> = FxHashMap::default();
    for (file, diff) in files.iter().enumerate() {
        for (hunk, lines) in diff.hunks.iter().enumerate() {
            for (line, removed) in lines.removed.iter().enumerate() {
                if removed.letters > 0 {
                    positions.entry(removed.key).or_default().push(DiffPosition { file, hunk, line });
                }
            }
        }
    }
    positions
}

/// The source from which most lines moved to `target`, and their number. A source in the same file wins a tie.
fn longest_block(files: &[FileDiff], sources: &[DiffPosition], target: DiffPosition) -> Option<(DiffPosition, usize)> {
    let added = &files[target.file].hunks[target.hunk].added[target.line..];
    let removed_from = |source: &DiffPosition| &files[source.file].hunks[source.hunk].removed[source.line..];
    let (length, _, source) = sources
        .iter()
        .take(MAX_SOURCES_SCANNED)
        .filter(|source| !removed_from(source)[0].moved)
        .take(MAX_SOURCES_TRIED)
        .map(|source| (block_length(removed_from(source), added), source.file == target.file, *source))
        .max()?;
    (length > 0).then_some((source, length))
}

/// How many lines match from the start of both, or 0 if they say too little to count as a move.
fn block_length(removed: &[ChangedLine], added: &[ChangedLine]) -> usize {
    let length = removed.iter().zip(added).take_while(|(old, new)| !old.moved && old.key == new.key).count();
    let letters: usize = added[..length].iter().map(|line| usize::from(line.letters)).sum();
    // Sorting imports moves lines of any length.
    if letters >= MIN_LETTERS || (length > 0 && added[0].is_import) { length } else { 0 }
}

fn mark_block(files: &mut [FileDiff], source: DiffPosition, target: DiffPosition, length: usize) -> MovedBlock {
    for line in &mut files[source.file].hunks[source.hunk].removed[source.line..][..length] {
        line.moved = true;
    }
    for line in &mut files[target.file].hunks[target.hunk].added[target.line..][..length] {
        line.moved = true;
    }
    MovedBlock {
        from_file: source.file,
        from_line: files[source.file].hunks[source.hunk].before.start + source.line as u32,
        to_file: target.file,
        to_line: files[target.file].hunks[target.hunk].after.start + target.line as u32,
        length: length as u32,
    }
}
