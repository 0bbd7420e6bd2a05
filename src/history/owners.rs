//! Which lines of which file versions an agent wrote.
//!
//! Ownership is kept per version of a file, not per commit. A merge or squash that takes a file unchanged from a
//! pull request thus inherits its owners for free, and branches need no state of their own.

use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::delta::Version;
use super::graph::NodeId;
use crate::domain::Oid;

/// One line that an agent wrote. It stays the same line through formatting, renames and moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LineId(u32);

/// A set of lines, at one bit each.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LineSet(FixedBitSet);

impl LineSet {
    pub fn contains(&self, line: LineId) -> bool {
        self.0.contains(line.0 as usize)
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = LineId>) {
        for LineId(line) in lines {
            // Growing copies the set.
            self.0.grow((line as usize + 1).next_power_of_two());
            self.0.insert(line as usize);
        }
    }

    pub fn without(&self, other: &Self) -> Vec<LineId> {
        self.0.difference(&other.0).map(|line| LineId(line as u32)).collect()
    }
}

/// Consecutive lines with consecutive ids.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Run {
    start: u32,
    length: u32,
    first: LineId,
}

impl Run {
    pub fn of_line(start: u32, id: LineId) -> Self {
        Self { start, length: 1, first: id }
    }

    /// The same lines, in a version that has at `to` what this one has at `from`.
    pub fn moved(self, from: u32, to: u32) -> Self {
        Self { start: self.start - from + to, ..self }
    }

    /// Lengthens the last run, if this one goes on from it.
    pub fn append_to(self, runs: &mut Vec<Self>) {
        if !runs.last_mut().is_some_and(|last| last.absorb(self)) {
            runs.push(self);
        }
    }

    fn absorb(&mut self, next: Self) -> bool {
        let goes_on = self.end() == next.start && self.first.0 + self.length == next.first.0;
        self.length += if goes_on { next.length } else { 0 };
        goes_on
    }

    fn end(self) -> u32 {
        self.start + self.length
    }

    fn cut_to(self, lines: &Range<u32>) -> Self {
        let start = self.start.max(lines.start);
        let first = LineId(self.first.0 + start - self.start);
        Self { start, length: self.end().min(lines.end).saturating_sub(start), first }
    }

    pub fn lines(self) -> impl Iterator<Item = (u32, LineId)> {
        (0..self.length).map(move |offset| (self.start + offset, LineId(self.first.0 + offset)))
    }
}

/// The agent's lines in one version of a file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Owned {
    runs: Vec<Run>,
    /// The agent commit that created the file.
    pub creator: Option<NodeId>,
}

impl Owned {
    /// Where a line is given twice, the first wins.
    pub fn new(given: Vec<Run>, creator: Option<NodeId>) -> Self {
        let mut runs = given.clone();
        runs.sort_by_key(|run| run.start);
        if runs.windows(2).any(|pair| pair[0].end() > pair[1].start) {
            runs = given.into_iter().flat_map(Run::lines).map(|(line, id)| Run::of_line(line, id)).collect();
            runs.sort_by_key(|run| run.start);
            runs.dedup_by_key(|run| run.start);
        }
        runs.dedup_by(|next, run| run.absorb(*next));
        runs.shrink_to_fit();
        Self { runs, creator }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.creator.is_none()
    }

    pub fn at(&self, line: u32) -> Option<LineId> {
        self.within(line..line + 1).next().map(|(_, id)| id)
    }

    pub fn within(&self, lines: Range<u32>) -> impl Iterator<Item = (u32, LineId)> {
        self.runs_within(lines).flat_map(Run::lines)
    }

    pub fn runs_within(&self, lines: Range<u32>) -> impl Iterator<Item = Run> {
        let first = self.runs.partition_point(|run| run.end() <= lines.start);
        self.runs[first..].iter().map(move |run| run.cut_to(&lines)).take_while(|run| run.length > 0)
    }

    pub fn all(&self) -> impl Iterator<Item = (u32, LineId)> {
        self.within(0..u32::MAX)
    }
}

/// A position in the order of replay.
pub type Step = usize;

/// From which step on some content is known, at which path, and with which owners.
pub type Sighting = (Step, Arc<str>, Arc<Owned>);

/// The agent commit that wrote each line.
#[derive(Default, Serialize, Deserialize)]
pub struct Writers {
    /// The first line of each commit.
    starts: Vec<(LineId, NodeId)>,
    next_line: LineId,
}

impl Writers {
    pub fn new_line(&mut self, writer: NodeId) -> LineId {
        let id = self.next_line;
        self.next_line.0 += 1;
        if self.starts.last().is_none_or(|&(_, last)| last != writer) {
            self.starts.push((id, writer));
        }
        id
    }

    pub fn of(&self, line: LineId) -> NodeId {
        self.around(line).0
    }

    /// A line's writer, and the ids next to its own that the same commit wrote.
    fn around(&self, line: LineId) -> (NodeId, Range<LineId>) {
        let next = self.starts.partition_point(|&(first, _)| first <= line);
        let (first, writer) = self.starts[next - 1];
        (writer, first..self.starts.get(next).map_or(LineId(u32::MAX), |&(end, _)| end))
    }

    /// The writer of each stretch of these lines that has only one, and its length.
    pub fn tally(&self, mut lines: &[LineId]) -> impl Iterator<Item = (NodeId, usize)> {
        std::iter::from_fn(move || {
            let (writer, own) = self.around(*lines.first()?);
            let count = lines.iter().take_while(|line| own.contains(line)).count();
            lines = &lines[count..];
            Some((writer, count))
        })
    }

    /// A version's lines, in runs that have one writer each.
    pub fn runs(&self, owned: &Owned) -> impl Iterator<Item = (Run, NodeId)> {
        owned.runs.iter().copied().flat_map(move |mut rest| {
            std::iter::from_fn(move || {
                let (writer, own) = (rest.length > 0).then(|| self.around(rest.first))?;
                let run = Run { length: rest.length.min(own.end.0 - rest.first.0), ..rest };
                rest = rest.cut_to(&(run.end()..u32::MAX));
                Some((run, writer))
            })
        })
    }
}

#[derive(Default)]
pub struct Owners {
    /// The same content can come about more than once, at one path or at several.
    versions: FxHashMap<Oid, Vec<Sighting>>,
    nobody: Arc<Owned>,
}

impl Owners {
    /// Each content that an agent had a part in, with the sightings that were not inherited, oldest first.
    pub fn contents(&self) -> impl Iterator<Item = (&Oid, &[Sighting])> {
        let own = self.versions.iter().map(|(blob, all)| (blob, &all[all.partition_point(|one| one.0 == 0)..]));
        own.filter(|(_, sightings)| !sightings.is_empty())
    }

    /// The owners of every version.
    pub fn all(&self) -> impl Iterator<Item = &Owned> {
        self.versions.values().flatten().map(|(.., owned)| &**owned)
    }

    pub fn record(&mut self, step: Step, version: &Version, owned: Arc<Owned>) {
        if !owned.is_empty() || self.versions.contains_key(&version.blob) {
            self.versions.entry(version.blob).or_insert_with(|| Vec::with_capacity(1)).push((
                step + 1,
                version.path.clone(),
                owned,
            ));
        }
    }

    /// Makes the sightings of an earlier replay known from the first step on.
    pub fn inherit(&mut self, blob: Oid, earlier: Vec<Sighting>) {
        if !earlier.is_empty() {
            let earlier = earlier.into_iter().map(|(_, path, owned)| (0, path, owned));
            self.versions.entry(blob).or_default().splice(..0, earlier);
        }
    }

    /// The owners of a version as they were known before `step`.
    pub fn before(&self, step: Step, version: &Version) -> &Arc<Owned> {
        let known = self.versions.get(&version.blob).map_or(&[][..], Vec::as_slice);
        let known = &known[..known.partition_point(|(known_from, ..)| *known_from <= step)];
        // A merge can carry a file to a path that the other branch renamed it to.
        let same_name =
            |path: &str| crate::domain::paths::file_name(path) == crate::domain::paths::file_name(&version.path);
        let found = (known.iter().rfind(|(_, path, _)| *path == version.path))
            .or_else(|| known.iter().rfind(|(_, path, _)| same_name(path)));
        found.map_or(&self.nobody, |(.., owned)| owned)
    }
}
