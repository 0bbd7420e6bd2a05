//! Comparing two versions of a Jupyter notebook by the source of its cells.
//!
//! Outputs, counters and metadata change whenever somebody runs it. They are in no edit, so nobody ever owns them.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::hunks::{self, ChangedLine, Hunk, push_line};
use crate::domain::Text;

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    /// A string, or a list with a string for each line.
    #[serde(borrow)]
    source: &'a RawValue,
}

/// The source of all cells, without the quotes and escapes of JSON.
#[derive(Default)]
struct CellSource {
    text: Text,
    /// For each line of `text`, its number in the file.
    numbers: Vec<u32>,
    lines_in_file: u32,
}

impl CellSource {
    /// `None` if the file is no notebook, as when it has conflict markers.
    fn of(file: &Text) -> Option<Self> {
        if file.as_str().is_empty() {
            return Some(Self::default());
        }
        let notebook: Notebook<'_> = serde_json::from_str(file.as_str()).ok()?;
        let mut lines: Vec<String> = Vec::new();
        let mut numbers = Vec::new();
        for Cell { source } in notebook.cells {
            for string in serde_json::from_str(source.get()).unwrap_or_else(|_| vec![source]) {
                // The string is a slice of the file, so their addresses give its offset.
                let number = file.line_at(string.get().as_ptr().addr() - file.as_str().as_ptr().addr());
                if numbers.last() != Some(&number) {
                    numbers.push(number);
                    lines.push(String::new());
                }
                let decoded: String = serde_json::from_str(string.get()).ok()?;
                lines.last_mut()?.push_str(&decoded.replace('\n', " "));
            }
        }
        let joined: String = lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect();
        Some(Self { text: Text::decode(joined.into_bytes()).ok()?, numbers, lines_in_file: file.line_count() })
    }

    /// Where some lines of the source are in the file: one range for each cell that they are in.
    fn in_file(&self, lines: Range<u32>) -> Vec<Range<u32>> {
        let mut ranges = Vec::new();
        for line in lines {
            push_line(&mut ranges, self.numbers[line as usize]);
        }
        ranges
    }
}

/// Like [`hunks::compare`], with the line numbers of the files. `None` if either version is no notebook.
pub fn compare(before: &Text, after: &Text) -> Option<Vec<Hunk>> {
    let old = CellSource::of(before)?;
    let new = CellSource::of(after)?;
    let mut placed = PlacedHunks::default();
    let mut old_start = 0;
    let mut new_start = 0;
    for hunk in hunks::compare(&old.text, &new.text) {
        placed.add_unchanged(&old.numbers[old_start..hunk.before.start as usize], &new.numbers[new_start..]);
        old_start = hunk.before.end as usize;
        new_start = hunk.after.end as usize;
        placed.add_edit(&hunk, &old.in_file(hunk.before.clone()), &new.in_file(hunk.after.clone()));
    }
    placed.add_unchanged(&old.numbers[old_start..], &new.numbers[new_start..]);
    placed.skip_to(old.lines_in_file, new.lines_in_file);
    Some(placed.hunks)
}

/// Collects hunks with the line numbers of the files, from top to bottom.
#[derive(Default)]
struct PlacedHunks {
    hunks: Vec<Hunk>,
    /// The first line of each version that has not been passed yet.
    old_line: u32,
    new_line: u32,
}

impl PlacedHunks {
    /// Passes lines that are not source. If their number changed, a reformat accounts for the shift of later lines.
    fn skip_to(&mut self, old_line: u32, new_line: u32) {
        if old_line - self.old_line != new_line - self.new_line {
            self.hunks.push(Hunk::reformat(self.old_line..old_line, self.new_line..new_line));
        }
        self.old_line = old_line;
        self.new_line = new_line;
    }

    fn add_unchanged(&mut self, old_lines: &[u32], new_lines: &[u32]) {
        for (&old_line, &new_line) in old_lines.iter().zip(new_lines) {
            self.skip_to(old_line, new_line);
            self.old_line += 1;
            self.new_line += 1;
        }
    }

    /// Adds a hunk of the source as one hunk for each cell that it reaches into.
    fn add_edit(&mut self, hunk: &Hunk, old_cells: &[Range<u32>], new_cells: &[Range<u32>]) {
        let mut removed = hunk.removed.iter().copied();
        let mut added = hunk.added.iter().copied();
        for cell in 0..old_cells.len().max(new_cells.len()) {
            let before = old_cells.get(cell).cloned().unwrap_or(self.old_line..self.old_line);
            let after = new_cells.get(cell).cloned().unwrap_or(self.new_line..self.new_line);
            self.skip_to(before.start, after.start);
            self.old_line = before.end;
            self.new_line = after.end;
            let removed: Box<[ChangedLine]> = removed.by_ref().take(before.len()).collect();
            let added: Box<[ChangedLine]> = added.by_ref().take(after.len()).collect();
            self.hunks.push(Hunk { before, after, shape: hunk.shape, removed, added });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Each cell is its lines of source, and how many lines of output it has.
    fn notebook(cells: &[(Vec<String>, usize)]) -> Text {
        let cell = |(lines, outputs): &(Vec<String>, usize)| json!({ "outputs": vec![0; *outputs], "source": lines });
        let notebook = json!({ "cells": Vec::from_iter(cells.iter().map(cell)) });
        Text::decode(serde_json::to_vec_pretty(&notebook).unwrap()).unwrap()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn the_hunks_turn_the_old_source_into_the_new_and_hold_nothing_else(
            old in prop::collection::vec((prop::collection::vec("x[abc]", 0..4), 0..3usize), 0..4),
            new in prop::collection::vec((prop::collection::vec("x[abc]", 0..4), 0..3usize), 0..4),
        ) {
            let before = notebook(&old);
            let after = notebook(&new);
            let source_on = |text: &Text, line| text.line(line).split('"').find(|part| part.starts_with('x')).map(String::from);
            let mut rebuilt = Vec::new();
            let mut at = 0;
            for hunk in compare(&before, &after).unwrap() {
                rebuilt.extend((at..hunk.before.start).map(|line| source_on(&before, line)));
                prop_assert_eq!(rebuilt.len() as u32, hunk.after.start);
                rebuilt.resize(hunk.after.end as usize, None);
                for (line, _) in hunk.written() {
                    rebuilt[line as usize] = Some(source_on(&after, line).unwrap());
                }
                prop_assert!(hunk.deleted().all(|(line, _)| source_on(&before, line).is_some()));
                at = hunk.before.end;
            }
            rebuilt.extend((at..before.line_count()).map(|line| source_on(&before, line)));
            prop_assert_eq!(rebuilt, Vec::from_iter((0..after.line_count()).map(|line| source_on(&after, line))));
        }
    }
}
