//! One record for each change with agent work in it: the denominator of every rate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::excerpts::Described;
use super::plan::Plan;
use super::replay::Replay;
use crate::domain::{Change, Timestamp, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub change: Change,
    /// When its first agent commit was written.
    pub at: Timestamp,
    /// The author dates of all its agent commits.
    pub dates: Vec<Timestamp>,
    /// It is outside any pull request.
    pub is_direct: bool,
    pub agent: String,
    /// The model, where a commit names one.
    pub model: Option<String>,
    /// Lines that the agent wrote.
    pub lines: usize,
    /// The agent's lines that people corrected.
    pub corrected_lines: usize,
    /// False for a squash whose own commits this clone lacks: nothing says whether it was corrected.
    pub is_seen: bool,
}

/// With no corrected lines yet.
pub fn collect(replay: &Replay<'_>) -> Vec<Work> {
    let plan = replay.plan;
    let mut work: BTreeMap<Change, Work> = BTreeMap::new();
    for (_, (id, delta)) in replay.agent_steps() {
        let (node, change) = (&plan.graph[*id], plan.change(*id));
        let one = work.entry(change).or_insert_with(|| Work {
            change,
            at: node.time,
            dates: Vec::with_capacity(1),
            is_direct: plan.is_direct(*id),
            agent: node.as_agent().name,
            model: node.model.clone(),
            lines: 0,
            corrected_lines: 0,
            is_seen: plan.pull(*id).is_none_or(|pull| !pull.lacks_head),
        });
        one.dates.push(node.time);
        one.lines += delta.files.iter().flat_map(|file| &file.hunks).flat_map(|hunk| hunk.written()).count();
    }
    work.into_values().collect()
}

/// One count for each correction.
pub fn corrected_lines(plan: &Plan, described: &[Described<'_>]) -> Vec<(Change, usize)> {
    let corrections = described.iter().filter(|one| one.correction.verdict == Verdict::Correction);
    corrections.map(|one| (plan.change(one.edit.agent), one.correction.line_count())).collect()
}

impl Work {
    /// Adds corrected lines, and puts the oldest work first.
    pub fn complete(mut work: Vec<Self>, corrected_lines: Vec<(Change, usize)>) -> Vec<Self> {
        let mut by_change = BTreeMap::<Change, usize>::new();
        corrected_lines.into_iter().for_each(|(change, lines)| *by_change.entry(change).or_default() += lines);
        work.iter_mut().for_each(|one| one.corrected_lines += by_change.get(&one.change).unwrap_or(&0));
        work.sort_by_key(|one| (one.at, one.change));
        work
    }
}
