//! What the replay needs to know about one commit as a whole, and what each of its hunks does to the agents' lines.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::owners::{LineWriters, OwnedLines};
use super::steps::{ReplayStep, StepIndex};
use super::verdict::{CommitSize, EditAction, Upkeep};
use crate::domain::Language;
use crate::domain::paths::Area;
use crate::history::authorship::identities::Writer;
use crate::history::diff::commit_diff::{CommitDiff, FileDiff};
use crate::history::diff::hunks::{Hunk, Shape};
use crate::history::graph::node::{Node, NodeId};
use crate::history::graph::plan::Plan;
use crate::history::ownership::intent::Intent;

/// What all the hunks of one commit have in common.
pub(super) struct CommitContext<'a> {
    pub step: StepIndex,
    pub id: NodeId,
    pub node: &'a Node,
    pub diff: &'a CommitDiff,
    /// For each file of the diff, the agents' lines in its old version.
    pub old_lines: Vec<Arc<OwnedLines>>,
    pub intent: Intent,
    pub size: CommitSize,
    pub upkeep: Option<Upkeep>,
    /// Whether the commit comes after the first of its pull request.
    pub is_follow_up: bool,
    /// Whether the commit changes the program, and deletes none of the agents' lines in it.
    changes_only_peoples_code: bool,
    /// The replacements of one name by another that the commit also makes in people's lines.
    general_renames: FxHashSet<u64>,
}

impl<'a> CommitContext<'a> {
    pub fn new(
        plan: &'a Plan,
        writers: &LineWriters,
        index: StepIndex,
        step: &'a ReplayStep,
        old_lines: Vec<Arc<OwnedLines>>,
    ) -> Self {
        let node = &plan.graph[step.commit];
        let mut general_renames = FxHashSet::default();
        for swap in step.diff.name_swaps() {
            if old_lines[swap.file].within(swap.hunk.before.clone()).next().is_none() {
                general_renames.insert(swap.names);
            }
        }
        let intent = Intent::of(&node.subject);
        let first_of_pull = plan.pull(step.commit).and_then(|pull| pull.commits.first());
        Self {
            step: index,
            id: step.commit,
            node,
            diff: &step.diff,
            intent,
            upkeep: upkeep_of(&step.diff, intent),
            is_follow_up: first_of_pull.is_some_and(|&first| first != step.commit),
            changes_only_peoples_code: changes_only_peoples_code(&step.diff, &old_lines),
            size: commit_size(plan, writers, step, &old_lines),
            old_lines,
            general_renames,
        }
    }

    /// The indices of the first file and hunk that make a real edit, and touch none of the agents' lines.
    pub fn first_hunk_beside_agents_lines(&self) -> Option<(usize, usize)> {
        for (file_index, file) in self.diff.files.iter().enumerate() {
            for (hunk_index, hunk) in file.hunks.iter().enumerate() {
                let is_real = hunk.written().chain(hunk.deleted()).any(|(_, line)| line.letters > 0);
                if is_real && self.old_lines[file_index].within(hunk.before.clone()).next().is_none() {
                    return Some((file_index, hunk_index));
                }
            }
        }
        None
    }

    /// Whether a file is a test or a document that changes along with code which is not an agent's.
    pub fn follows_other_code(&self, file: &FileDiff) -> bool {
        let path = file.path();
        self.changes_only_peoples_code && (Area::of(path) == Area::Tests || Language::of(path) == Language::Prose)
    }

    /// Whether a hunk changes only how its lines are spelled, so that they keep their owners.
    pub fn keeps_owners(&self, hunk: &Hunk) -> bool {
        match hunk.shape {
            Shape::Reformat => true,
            Shape::Swap(names) if self.intent.renames || self.general_renames.contains(&names) => true,
            _ => self.intent.formats || self.node.who.writer == Writer::Automation,
        }
    }

    /// `undoes_agent_work` says whether the hunk deletes an agent's lines or restores lines that an agent deleted.
    pub fn action_of(&self, file: &FileDiff, hunk: &Hunk, undoes_agent_work: bool) -> EditAction {
        let swaps_a_name = matches!(hunk.shape, Shape::Swap(_));
        if file.after.is_none() {
            EditAction::DeleteFile
        } else if hunk.shape == Shape::Reformat {
            EditAction::Reformat
        } else if !undoes_agent_work {
            EditAction::Move
        } else if (swaps_a_name && self.keeps_owners(hunk)) || (self.intent.renames && !self.intent.fixes) {
            EditAction::Rename
        } else if self.intent.formats {
            EditAction::Reformat
        } else if hunk.shape == Shape::Extension {
            EditAction::Extend
        } else {
            EditAction::Rewrite
        }
    }
}

/// The routine work that a commit does, by its hunks or its subject. A commit that also repairs something is judged by
/// that, except that conflicts are "fixed" too.
fn upkeep_of(diff: &CommitDiff, intent: Intent) -> Option<Upkeep> {
    let has_shape = |shape| diff.files.iter().flat_map(|file| &file.hunks).any(|hunk| hunk.shape == shape);
    if intent.resolves_conflicts || has_shape(Shape::ResolvedConflict) {
        Some(Upkeep::Conflicts)
    } else if intent.repairs {
        None
    } else if intent.regenerates {
        Some(Upkeep::Regeneration)
    } else if intent.bumps_version {
        Some(Upkeep::Release)
    } else if has_shape(Shape::NewVersion) || has_shape(Shape::NextRelease) {
        Some(Upkeep::NewVersion)
    } else {
        None
    }
}

fn changes_only_peoples_code(diff: &CommitDiff, old_lines: &[Arc<OwnedLines>]) -> bool {
    let mut changes_code = false;
    for (file, old_lines) in diff.files.iter().zip(old_lines) {
        if !Language::of(file.path()).is_code() || Area::of(file.path()) == Area::Tests || file.edited_lines() == 0 {
            continue;
        }
        changes_code = true;
        for hunk in &file.hunks {
            if old_lines.within(hunk.before.clone()).any(|(number, _)| hunk.deleted_at(number).is_some()) {
                return false;
            }
        }
    }
    changes_code
}

fn commit_size(plan: &Plan, writers: &LineWriters, step: &ReplayStep, old_lines: &[Arc<OwnedLines>]) -> CommitSize {
    let mut size = CommitSize::default();
    for (file, old_lines) in step.diff.files.iter().zip(old_lines) {
        // Deleting a file is one decision, however long the file was.
        if file.after.is_none() || file.edited_lines() == 0 {
            continue;
        }
        size.files += 1;
        for hunk in &file.hunks {
            size.written += hunk.written().count();
            size.deleted += hunk.deleted().count();
            for (number, id) in old_lines.within(hunk.before.clone()) {
                if hunk.deleted_at(number).is_none() {
                    continue;
                }
                size.deleted_from_agent += 1;
                if plan.in_same_pull(writers.writer_of(id), step.commit) {
                    size.deleted_from_same_pull += 1;
                }
            }
        }
    }
    size
}
