//! Finding the blocks of lines that a commit moved, within a file or between files.

use rustc_hash::FxHashMap;

use super::delta::FileDelta;
use super::hunks::Line;

/// A block with fewer letters and digits matches by chance. Git's `--color-moved` draws the same line.
const MIN_LETTERS: usize = 20;
/// How many places to try for a line that was removed many times.
const MAX_SOURCES: usize = 16;

/// Lines of one file's old version that are now in a file's new version.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Move {
    pub from_file: usize,
    pub from_line: u32,
    pub to_file: usize,
    pub to_line: u32,
    pub length: u32,
}

/// A file, a hunk in it, and a line in that.
type Place = (usize, usize, usize);

/// Flags the moved lines on both sides, and returns where they went.
pub fn mark(files: &mut [FileDelta]) -> Vec<Move> {
    let mut sources: FxHashMap<u64, Vec<Place>> = FxHashMap::default();
    for (f, file) in files.iter().enumerate() {
        for (h, hunk) in file.hunks.iter().enumerate() {
            for (l, line) in hunk.removed.iter().enumerate().filter(|(_, line)| line.letters > 0) {
                sources.entry(line.key).or_default().push((f, h, l));
            }
        }
    }
    let mut moves = Vec::new();
    for f in (0..files.len()).filter(|_| !sources.is_empty()) {
        for h in 0..files[f].hunks.len() {
            let mut l = 0;
            while l < files[f].hunks[h].added.len() {
                let added = &files[f].hunks[h].added[l..];
                let removed = |&(f, h, l): &Place| &files[f].hunks[h].removed[l..];
                let places = sources.get(&{ added[0].key }).map_or(&[][..], Vec::as_slice);
                let free =
                    places.iter().take(MAX_SOURCES * 16).filter(|place| !removed(place)[0].moved).take(MAX_SOURCES);
                let best = free.map(|place| (block_length(removed(place), added), place.0 == f, *place)).max();
                let Some((length @ 1.., _, (from_f, from_h, from_l))) = best else {
                    l += 1;
                    continue;
                };
                let source = &mut files[from_f].hunks[from_h];
                source.removed[from_l..][..length].iter_mut().for_each(|line| line.moved = true);
                let from_line = source.before.start + from_l as u32;
                let target = &mut files[f].hunks[h];
                target.added[l..][..length].iter_mut().for_each(|line| line.moved = true);
                let to_line = target.after.start + l as u32;
                moves.push(Move { from_file: from_f, from_line, to_file: f, to_line, length: length as u32 });
                l += length;
            }
        }
    }
    moves
}

/// How many lines match from here on; 0 if they say too little to count as a move.
fn block_length(removed: &[Line], added: &[Line]) -> usize {
    let length = removed.iter().zip(added).take_while(|(old, new)| !old.moved && old.key == new.key).count();
    let letters: usize = added[..length].iter().map(|line| usize::from(line.letters)).sum();
    // Sorting imports moves lines of any length.
    if letters >= MIN_LETTERS || (length > 0 && added[0].is_import) { length } else { 0 }
}
