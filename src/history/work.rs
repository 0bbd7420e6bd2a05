//! One record for each change with agent work in it: the denominator of every rate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::excerpts::Described;
use super::replay::Replay;
use crate::domain::{Change, Timestamp, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub change: Change,
    /// When its first agent commit was written.
    pub at: Timestamp,
    pub agent: String,
    /// The model, where a commit names one.
    pub model: Option<String>,
    /// Lines that the agent wrote.
    pub lines: usize,
    /// The agent's lines that people corrected. An insertion counts as one.
    pub corrected_lines: usize,
    /// False for a squash whose own commits this clone lacks: nothing says whether it was corrected.
    pub is_seen: bool,
}

/// Oldest first.
pub fn collect(replay: &Replay<'_>, described: &[Described<'_>]) -> Vec<Work> {
    let plan = replay.plan;
    let mut work: BTreeMap<Change, Work> = BTreeMap::new();
    for (id, delta) in
        replay.steps.iter().filter(|(id, _)| plan.graph[*id].has_agent_work() && plan.squashed_head(*id).is_none())
    {
        let (node, change) = (&plan.graph[*id], plan.change(*id));
        let one = work.entry(change).or_insert_with(|| Work {
            change,
            at: node.time,
            agent: node.as_agent().name,
            model: node.model.clone(),
            lines: 0,
            corrected_lines: 0,
            is_seen: plan.pull(*id).is_none_or(|pull| !pull.lacks_head),
        });
        one.lines += delta.files.iter().flat_map(|file| &file.hunks).flat_map(|hunk| hunk.written()).count();
    }
    for Described { edit, correction } in described.iter().filter(|one| one.correction.verdict == Verdict::Correction) {
        if let Some(one) = work.get_mut(&plan.change(edit.agent)) {
            one.corrected_lines += correction.before.lines().count().max(1);
        }
    }
    let mut work: Vec<Work> = work.into_values().collect();
    work.sort_by_key(|one| (one.at, one.change));
    work
}
