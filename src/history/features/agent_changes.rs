//! One record for each change that has agent work in it. These are the denominator of every rate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::domain::{Change, Correction, FixKind, Timestamp};
use crate::history::fixes::describe::DescribedEdit;
use crate::history::ownership::replay::Replay;

/// The kinds of fix that one change needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixKinds {
    pub by_hand: bool,
    pub requested: bool,
    pub rework: bool,
}

impl FixKinds {
    pub fn add(&mut self, kind: FixKind) {
        match kind {
            FixKind::ByHand => self.by_hand = true,
            FixKind::Requested => self.requested = true,
            FixKind::Rework => self.rework = true,
        }
    }

    /// Whether a person made a fix, or asked for one.
    pub fn has_correction(self) -> bool {
        self.by_hand || self.requested
    }

    pub fn has_any(self) -> bool {
        self.has_correction() || self.rework
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentChange {
    pub change: Change,
    /// When its first agent commit was written.
    pub at: Timestamp,
    /// The author dates of all its agent commits.
    pub dates: Vec<Timestamp>,
    /// Whether it is outside any pull request.
    pub is_direct: bool,
    pub agent: String,
    /// The model, where a commit names one.
    pub model: Option<String>,
    /// How many lines the agent wrote.
    pub lines: usize,
    /// How many of those people corrected.
    pub corrected_lines: usize,
    pub fixes: FixKinds,
    /// False for a squash whose own commits this clone lacks, since nothing then says whether it was corrected.
    pub is_seen: bool,
}

impl AgentChange {
    /// Counts an edit against this change, if it is a fix.
    pub fn add_fix(&mut self, edit: &Correction) {
        let Some(kind) = edit.fix_kind() else { return };
        self.fixes.add(kind);
        if kind != FixKind::Rework {
            self.corrected_lines += edit.line_count();
        }
    }
}

/// Returns the changes, oldest first.
pub fn collect(replay: &Replay<'_>, fixes: &[DescribedEdit<'_>]) -> Vec<AgentChange> {
    let plan = replay.plan;
    let mut by_change: BTreeMap<Change, AgentChange> = BTreeMap::new();
    for step in replay.agent_steps() {
        let node = &plan.graph[step.commit];
        let change = plan.change(step.commit);
        let record = by_change.entry(change).or_insert_with(|| AgentChange {
            change,
            at: node.time,
            dates: Vec::with_capacity(1),
            is_direct: plan.is_direct(step.commit),
            agent: node.as_agent().name,
            model: node.model.clone(),
            lines: 0,
            corrected_lines: 0,
            fixes: FixKinds::default(),
            is_seen: plan.pull(step.commit).is_none_or(|pull| !pull.lacks_head),
        });
        record.dates.push(node.time);
        record.lines += step.diff.files.iter().flat_map(|file| &file.hunks).flat_map(|hunk| hunk.written()).count();
    }
    for DescribedEdit { edit, correction } in fixes {
        if let Some(record) = by_change.get_mut(&plan.change(edit.agent)) {
            record.add_fix(correction);
        }
    }
    let mut changes: Vec<AgentChange> = by_change.into_values().collect();
    changes.sort_by_key(|record| (record.at, record.change));
    changes
}
