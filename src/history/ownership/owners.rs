//! Which lines of which versions of files an agent wrote.
//!
//! Ownership is kept for each version of a file, and not for each commit. A merge or squash that takes a file unchanged
//! from a pull request thus inherits its owners, and branches need no state of their own.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::steps::StepIndex;
use crate::domain::{Oid, paths};
use crate::history::diff::commit_diff::FileVersion;
use crate::history::graph::node::NodeId;

/// Identifies one line that an agent wrote. The line keeps its id through formatting, renames and moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineId(u32);

/// A set of lines, at one bit each.
#[derive(Default)]
pub struct LineSet(FixedBitSet);

impl LineSet {
    pub fn contains(&self, line: LineId) -> bool {
        self.0.contains(line.0 as usize)
    }

    pub fn insert(&mut self, LineId(line): LineId) {
        // Growing copies the set, so it is doubled each time.
        self.0.grow((line as usize + 1).next_power_of_two());
        self.0.insert(line as usize);
    }
}

/// Consecutive lines of one version that have consecutive ids.
#[derive(Clone, Copy, Debug)]
pub struct LineRun {
    /// The number of the first line, from 0.
    start: u32,
    length: u32,
    first_id: LineId,
}

impl LineRun {
    pub fn of_line(number: u32, id: LineId) -> Self {
        Self { start: number, length: 1, first_id: id }
    }

    /// The same lines in another version, which has at line `to` what this one has at line `from`.
    pub fn moved(self, from: u32, to: u32) -> Self {
        Self { start: self.start - from + to, ..self }
    }

    /// Adds this run to a list, by lengthening the last run if possible.
    pub fn append_to(self, runs: &mut Vec<Self>) {
        match runs.last_mut() {
            Some(last) if last.is_continued_by(self) => last.length += self.length,
            _ => runs.push(self),
        }
    }

    /// The number and the id of each line.
    pub fn lines(self) -> impl Iterator<Item = (u32, LineId)> {
        (0..self.length).map(move |offset| (self.start + offset, LineId(self.first_id.0 + offset)))
    }

    fn is_continued_by(self, next: Self) -> bool {
        self.end() == next.start && self.first_id.0 + self.length == next.first_id.0
    }

    fn end(self) -> u32 {
        self.start + self.length
    }

    /// The part of the run that is within a range of lines, which may be empty.
    fn clipped_to(self, lines: &Range<u32>) -> Self {
        let start = self.start.max(lines.start);
        let length = self.end().min(lines.end).saturating_sub(start);
        Self { start, length, first_id: LineId(self.first_id.0 + start - self.start) }
    }
}

/// The agents' lines in one version of a file.
#[derive(Debug, Default)]
pub struct OwnedLines {
    /// Sorted by line, and not overlapping.
    runs: Vec<LineRun>,
    /// The agent commit that created the file.
    pub creator: Option<NodeId>,
}

impl OwnedLines {
    /// The runs may come in any order. Where several of them have the same line, the first one wins.
    pub fn new(given: Vec<LineRun>, creator: Option<NodeId>) -> Self {
        let mut sorted = given.clone();
        sorted.sort_by_key(|run| run.start);
        if sorted.windows(2).any(|pair| pair[0].end() > pair[1].start) {
            sorted = given.into_iter().flat_map(LineRun::lines).map(|(line, id)| LineRun::of_line(line, id)).collect();
            sorted.sort_by_key(|run| run.start);
            sorted.dedup_by_key(|run| run.start);
        }
        let mut runs = Vec::with_capacity(sorted.len());
        for run in sorted {
            run.append_to(&mut runs);
        }
        runs.shrink_to_fit();
        Self { runs, creator }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.creator.is_none()
    }

    /// The id of a line, if an agent wrote it.
    pub fn at(&self, line: u32) -> Option<LineId> {
        self.within(line..line + 1).next().map(|(_, id)| id)
    }

    /// The number and the id of each of the agents' lines in a range.
    pub fn within(&self, lines: Range<u32>) -> impl Iterator<Item = (u32, LineId)> {
        self.runs_within(lines).flat_map(LineRun::lines)
    }

    pub fn runs_within(&self, lines: Range<u32>) -> impl Iterator<Item = LineRun> {
        let first = self.runs.partition_point(|run| run.end() <= lines.start);
        self.runs[first..].iter().map(move |run| run.clipped_to(&lines)).take_while(|run| run.length > 0)
    }
}

/// Hands out line ids, and knows which agent commit wrote each line.
#[derive(Default)]
pub struct LineWriters {
    /// The first id of each commit. A commit's lines have consecutive ids.
    first_ids: Vec<(LineId, NodeId)>,
    next_id: LineId,
}

impl LineWriters {
    pub fn new_line(&mut self, writer: NodeId) -> LineId {
        let id = self.next_id;
        self.next_id.0 += 1;
        if self.first_ids.last().is_none_or(|&(_, last)| last != writer) {
            self.first_ids.push((id, writer));
        }
        id
    }

    pub fn writer_of(&self, line: LineId) -> NodeId {
        self.writer_and_end(line).0
    }

    /// Splits a version's lines into runs that have one writer each.
    pub fn runs_by_writer(&self, owned: &OwnedLines) -> Vec<(LineRun, NodeId)> {
        let mut runs = Vec::new();
        for &run in &owned.runs {
            let mut rest = run;
            while rest.length > 0 {
                let (writer, end) = self.writer_and_end(rest.first_id);
                let part = LineRun { length: rest.length.min(end.0 - rest.first_id.0), ..rest };
                runs.push((part, writer));
                rest = rest.clipped_to(&(part.end()..u32::MAX));
            }
        }
        runs
    }

    /// A line's writer, and the first id after those that the same commit wrote.
    fn writer_and_end(&self, line: LineId) -> (NodeId, LineId) {
        let next = self.first_ids.partition_point(|&(first, _)| first <= line);
        let end = self.first_ids.get(next).map_or(self.next_id, |&(first, _)| first);
        (self.first_ids[next - 1].1, end)
    }
}

/// The owners that a blob had when one step wrote it to one path.
struct VersionOwners {
    step: StepIndex,
    path: Arc<str>,
    lines: Arc<OwnedLines>,
}

/// The agents' lines in every version of every file.
#[derive(Default)]
pub struct Owners {
    /// In the order of replay. The same content can come about more than once, at one path or at several.
    by_blob: FxHashMap<Oid, Vec<VersionOwners>>,
    no_lines: Arc<OwnedLines>,
}

impl Owners {
    pub fn record(&mut self, step: StepIndex, version: &FileVersion, lines: OwnedLines) {
        // A version with no agent lines needs a record only to override an earlier one.
        if lines.is_empty() && !self.by_blob.contains_key(&version.blob) {
            return;
        }
        let records = self.by_blob.entry(version.blob).or_insert_with(|| Vec::with_capacity(1));
        debug_assert!(records.last().is_none_or(|last| last.step <= step), "steps are recorded in order");
        records.push(VersionOwners { step, path: version.path.clone(), lines: Arc::new(lines) });
    }

    /// The agents' lines in a version, as the steps before `step` left them.
    pub fn before(&self, step: StepIndex, version: &FileVersion) -> &Arc<OwnedLines> {
        let Some(records) = self.by_blob.get(&version.blob) else { return &self.no_lines };
        let earlier = &records[..records.partition_point(|record| record.step < step)];
        if let Some(record) = earlier.iter().rfind(|record| record.path == version.path) {
            return &record.lines;
        }
        // A merge can carry a file to a folder that the other branch moved it to.
        let name = paths::file_name(&version.path);
        match earlier.iter().rfind(|record| paths::file_name(&record.path) == name) {
            Some(record) => &record.lines,
            None => &self.no_lines,
        }
    }
}
