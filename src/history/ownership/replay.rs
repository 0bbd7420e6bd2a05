//! Replaying commits in order: carrying the agents' lines from each version of a file to the next, and recording every
//! edit to them.
//!
//! This is `git blame` run forwards, for the agents' lines alone. It reads no objects: the diffs are all that it needs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::commit_context::CommitContext;
use super::owners::{LineId, LineRun, LineSet, LineWriters, OwnedLines, Owners};
use super::steps::{ReplayStep, StepIndex};
use super::verdict::{self, Circumstances, EditAction, EditVerdict, Upkeep};
use crate::domain::Verdict;
use crate::history::authorship::identities::Writer;
use crate::history::authorship::review_requests::ReviewRequests;
use crate::history::diff::commit_diff::{CommitDiff, FileDiff};
use crate::history::diff::hunks::{Hunk, Shape};
use crate::history::graph::node::NodeId;
use crate::history::graph::plan::{Plan, PullId};
use crate::syntax;

/// A shorter line, such as `end`, is deleted and written again by chance.
const MIN_RESTORED_LETTERS: u8 = 10;

/// One hunk, or one whole file, in which a commit touched an agent's work.
pub struct JudgedEdit {
    pub step: StepIndex,
    /// An index into the files of the step's diff.
    pub file: usize,
    /// An index into that file's hunks. `None` for an edit to the file as a whole.
    pub hunk: Option<usize>,
    pub action: EditAction,
    /// Whether the hunk puts back lines that an agent had deleted.
    pub restores: bool,
    /// The agent commit whose work was edited.
    pub agent: NodeId,
    pub editor: Writer,
    pub judgement: EditVerdict,
}

/// Which edits a replay keeps.
#[derive(Clone, Copy)]
pub enum Keep<'a> {
    /// People's corrections, and their other edits that habits are learned from.
    HandFixes,
    /// Every fix, and every edit that one of these requests may show to be a fix.
    Fixes(&'a ReviewRequests),
    EveryEdit,
}

/// The result of a replay.
pub struct Replay<'a> {
    pub plan: &'a Plan,
    pub steps: &'a [ReplayStep],
    pub owners: Owners,
    pub writers: LineWriters,
    pub edits: Vec<JudgedEdit>,
    /// The agents' lines that a fix removed, or that never reached the main line.
    pub rejected: LineSet,
    step_of_commit: FxHashMap<NodeId, StepIndex>,
}

impl<'a> Replay<'a> {
    pub fn run(plan: &'a Plan, steps: &'a [ReplayStep], keep: Keep<'a>) -> Self {
        let replay = Self {
            plan,
            steps,
            owners: Owners::default(),
            writers: LineWriters::default(),
            edits: Vec::new(),
            rejected: LineSet::default(),
            step_of_commit: steps.iter().enumerate().map(|(index, step)| (step.commit, index)).collect(),
        };
        let mut replayer = Replayer {
            replay,
            keep,
            agent_deletions: FxHashMap::default(),
            latest_agent_commits: FxHashMap::default(),
        };
        for (index, step) in steps.iter().enumerate() {
            if plan.graph[step.commit].is_merge() || plan.squashed_head(step.commit).is_some() {
                replayer.replay_merge(index, &step.diff);
            } else {
                replayer.replay_commit(index, step);
            }
        }
        replayer.replay
    }

    /// The steps, leaving out each squash that only repeats the commits that were replayed before it.
    pub fn original_steps(&self) -> impl Iterator<Item = (StepIndex, &'a ReplayStep)> {
        self.steps.iter().enumerate().filter(|(_, step)| self.plan.squashed_head(step.commit).is_none())
    }

    /// The steps in which an agent wrote lines.
    pub fn agent_steps(&self) -> impl Iterator<Item = &'a ReplayStep> {
        self.original_steps().map(|(_, step)| step).filter(|step| self.plan.graph[step.commit].has_agent_work())
    }

    pub fn diff_of(&self, commit: NodeId) -> Option<&'a CommitDiff> {
        self.step_of_commit.get(&commit).map(|&index| &self.steps[index].diff)
    }

    /// The commit that made an edit.
    pub fn commit(&self, edit: &JudgedEdit) -> NodeId {
        self.steps[edit.step].commit
    }

    pub fn file(&self, edit: &JudgedEdit) -> &'a FileDiff {
        &self.steps[edit.step].diff.files[edit.file]
    }

    pub fn hunk(&self, edit: &JudgedEdit) -> Option<&'a Hunk> {
        edit.hunk.map(|hunk| &self.file(edit).hunks[hunk])
    }

    /// The agents' lines in the old version of a file, just before a step.
    fn old_lines(&self, step: StepIndex, file: &FileDiff) -> Arc<OwnedLines> {
        match &file.before {
            Some(version) => self.owners.before(step, version).clone(),
            None => Arc::default(),
        }
    }
}

/// A replay in progress.
struct Replayer<'a> {
    replay: Replay<'a>,
    keep: Keep<'a>,
    /// By path and then by the line's key, the last time that an agent deleted each line.
    agent_deletions: FxHashMap<Arc<str>, FxHashMap<u64, AgentDeletion>>,
    latest_agent_commits: FxHashMap<PullId, NodeId>,
}

struct AgentDeletion {
    commit: NodeId,
    /// The id that the line had, if an agent had also written it.
    line: Option<LineId>,
}

impl<'a> Replayer<'a> {
    /// A merge or squash writes nothing: each line keeps the owner that it had on the side that it came from.
    fn replay_merge(&mut self, step: StepIndex, diff: &CommitDiff) {
        for sides in diff.merged.chunk_by(|a, b| a.after == b.after) {
            let Some(merged_version) = &sides[0].after else { continue };
            let main_line_side = diff.files.iter().find(|file| file.after.as_ref() == Some(merged_version));
            let mut runs = Vec::new();
            let mut creator = None;
            for side in main_line_side.into_iter().chain(sides) {
                let old_lines = self.replay.old_lines(step, side);
                runs.extend(surviving_lines(side, &old_lines, |hunk| hunk.shape == Shape::Reformat));
                creator = creator.or(old_lines.creator);
            }
            self.replay.owners.record(step, merged_version, OwnedLines::new(runs, creator));
        }
    }

    fn replay_commit(&mut self, index: StepIndex, step: &'a ReplayStep) {
        let old_lines = step.diff.files.iter().map(|file| self.replay.old_lines(index, file)).collect();
        let commit = CommitContext::new(self.replay.plan, &self.replay.writers, index, step, old_lines);
        for file in 0..step.diff.files.len() {
            self.record_whole_file_edit(&commit, file);
            for hunk in 0..step.diff.files[file].hunks.len() {
                self.record_hunk(&commit, file, hunk);
            }
        }
        self.record_supplement(&commit);
        let mut moved_into: Vec<Vec<LineRun>> = vec![Vec::new(); step.diff.files.len()];
        for block in &step.diff.moves {
            let runs = commit.old_lines[block.from_file].runs_within(block.from_line..block.from_line + block.length);
            moved_into[block.to_file].extend(runs.map(|run| run.moved(block.from_line, block.to_line)));
        }
        for (file, moved_lines) in moved_into.into_iter().enumerate() {
            self.record_new_version(&commit, file, moved_lines);
        }
    }

    /// Works out the agents' lines in a file's new version: those that moved into it, survived, or were just written.
    fn record_new_version(&mut self, commit: &CommitContext<'_>, file_index: usize, moved_lines: Vec<LineRun>) {
        let file = &commit.diff.files[file_index];
        let old_lines = &commit.old_lines[file_index];
        let mut runs = moved_lines;
        runs.extend(surviving_lines(file, old_lines, |hunk| commit.keeps_owners(hunk)));
        if commit.node.has_agent_work() {
            self.add_written_lines(commit, file, &mut runs);
        }
        self.remember_agent_deletions(commit, file, old_lines);
        if let Some(new_version) = &file.after {
            let agent_created_it = file.before.is_none() && commit.node.has_agent_work() && !runs.is_empty();
            let creator = if agent_created_it { Some(commit.id) } else { old_lines.creator };
            self.replay.owners.record(commit.step, new_version, OwnedLines::new(runs, creator));
        }
    }

    fn add_written_lines(&mut self, commit: &CommitContext<'_>, file: &FileDiff, runs: &mut Vec<LineRun>) {
        let deletions = self.agent_deletions.get(file.path());
        for hunk in &file.hunks {
            if commit.keeps_owners(hunk) && !hunk.before.is_empty() {
                continue;
            }
            for (number, line) in hunk.written() {
                if commit.node.writer_of(file.path(), number, line) != Writer::Agent {
                    continue;
                }
                // A line that the agent deletes and puts back within one pull request belongs to whoever had it before.
                if line.letters >= MIN_RESTORED_LETTERS
                    && let Some(deletion) = deletions.and_then(|deletions| deletions.get(&line.key()))
                    && self.replay.plan.in_same_pull(deletion.commit, commit.id)
                {
                    runs.extend(deletion.line.map(|id| LineRun::of_line(number, id)));
                } else {
                    LineRun::of_line(number, self.replay.writers.new_line(commit.id)).append_to(runs);
                }
            }
        }
    }

    fn remember_agent_deletions(&mut self, commit: &CommitContext<'_>, file: &FileDiff, old_lines: &OwnedLines) {
        for hunk in &file.hunks {
            if commit.node.editor_of(file.path(), hunk) != Writer::Agent {
                continue;
            }
            let deletions = self.agent_deletions.entry(file.path().clone()).or_default();
            for (number, line) in hunk.deleted() {
                if line.letters >= MIN_RESTORED_LETTERS {
                    deletions.insert(line.key(), AgentDeletion { commit: commit.id, line: old_lines.at(number) });
                }
            }
        }
    }

    /// Records that a file which an agent created was saved in another way, or was discarded.
    fn record_whole_file_edit(&mut self, commit: &CommitContext<'_>, file_index: usize) {
        let file = &commit.diff.files[file_index];
        let Some(agent) = commit.old_lines[file_index].creator else { return };
        let is_dropped_before_merge = file.after.is_none() && self.replay.plan.in_same_pull(agent, commit.id);
        let action = if file.resaved {
            EditAction::Resave
        } else if is_dropped_before_merge && syntax::scratch_trait(file.path()).is_some() {
            EditAction::Discard
        } else {
            return;
        };
        let editor = match commit.node.file_authorship(file.path()) {
            Some(recorded) => recorded.rest.into(),
            None => commit.node.who.writer,
        };
        let judgement = verdict::judge(&self.circumstances(commit, Some(file), action, editor, agent));
        let step = commit.step;
        self.record(JudgedEdit {
            step,
            file: file_index,
            hunk: None,
            action,
            restores: false,
            agent,
            editor,
            judgement,
        });
    }

    /// Records a hunk as an edit, if it touches an agent's lines or puts back lines that an agent deleted.
    fn record_hunk(&mut self, commit: &CommitContext<'_>, file_index: usize, hunk_index: usize) {
        let file = &commit.diff.files[file_index];
        let hunk = &file.hunks[hunk_index];
        let mut touched = Vec::new();
        let mut deleted = Vec::new();
        for (number, id) in commit.old_lines[file_index].within(hunk.before.clone()) {
            touched.push(id);
            if hunk.deleted_at(number).is_some_and(|line| line.letters > 0) {
                deleted.push(id);
            }
        }
        let editor = commit.node.editor_of(file.path(), hunk);
        let undone_deletion = match editor {
            Writer::Human => self.undone_deletion(commit, file, hunk),
            Writer::Agent | Writer::Suggestion | Writer::Unknown => self
                .undone_deletion(commit, file, hunk)
                .filter(|&deleter| self.replay.plan.in_same_pull(deleter, commit.id)),
            Writer::Automation => None,
        };
        let restores = undone_deletion.is_some();
        let action = commit.action_of(file, hunk, restores || !deleted.is_empty());
        let edited = if matches!(action, EditAction::Rewrite | EditAction::Extend) { &deleted } else { &touched };
        let Some(agent) = self.main_writer(edited, commit.id).or(undone_deletion) else { return };

        let mut circumstances = self.circumstances(commit, Some(file), action, editor, agent);
        // A commit that repairs something often makes a release of that too.
        if hunk.shape == Shape::NextRelease {
            circumstances.upkeep.get_or_insert(Upkeep::NewVersion);
        }
        let judgement = verdict::judge(&circumstances);
        let never_landed = self.replay.plan.in_same_pull(agent, commit.id) && !commit.keeps_owners(hunk);
        if judgement.verdict == Verdict::Correction || judgement.rework || never_landed {
            for id in deleted {
                self.replay.rejected.insert(id);
            }
        }
        let step = commit.step;
        self.record(JudgedEdit {
            step,
            file: file_index,
            hunk: Some(hunk_index),
            action,
            restores,
            agent,
            editor,
            judgement,
        });
    }

    /// Many follow-up commits only add what was missing, or edit lines that were there before. If such a commit is
    /// rework, one of its hunks is recorded to stand for it.
    fn record_supplement(&mut self, commit: &CommitContext<'_>) {
        let Some(pull) = self.replay.plan.pull_id(commit.id).filter(|_| commit.node.has_agent_work()) else { return };
        let Some(agent) = self.latest_agent_commits.insert(pull, commit.id) else { return };
        let mut edits_of_commit = self.replay.edits.iter().rev().take_while(|edit| edit.step == commit.step);
        let editor = commit.node.who.writer;
        let action = EditAction::Supplement;
        let judgement = verdict::judge(&self.circumstances(commit, None, action, editor, agent));
        if editor != Writer::Agent || !judgement.rework || edits_of_commit.any(|edit| edit.judgement.rework) {
            return;
        }
        let Some((file, hunk)) = commit.first_hunk_beside_agents_lines() else { return };
        let step = commit.step;
        self.record(JudgedEdit { step, file, hunk: Some(hunk), action, restores: false, agent, editor, judgement });
    }

    /// The agent commit that recently deleted most of the lines that a hunk writes.
    fn undone_deletion(&self, commit: &CommitContext<'_>, file: &FileDiff, hunk: &Hunk) -> Option<NodeId> {
        let deletions = self.agent_deletions.get(file.path())?;
        let mut written = 0;
        let mut restored = Vec::new();
        for (_, line) in hunk.written() {
            if line.letters >= MIN_RESTORED_LETTERS && !line.is_import {
                written += 1;
                restored.extend(deletions.get(&line.key()));
            }
        }
        let deleter = restored.first()?.commit;
        let plan = self.replay.plan;
        let is_recent = plan.delay(deleter, commit.id) <= verdict::SOON || plan.in_same_pull(deleter, commit.id);
        (is_recent && restored.len() * 2 > written).then_some(deleter)
    }

    /// The agent commit that wrote most of these lines. One in the editor's own pull request is preferred to any other.
    fn main_writer(&self, lines: &[LineId], editor: NodeId) -> Option<NodeId> {
        let mut line_counts: FxHashMap<NodeId, usize> = FxHashMap::default();
        for &line in lines {
            *line_counts.entry(self.replay.writers.writer_of(line)).or_default() += 1;
        }
        let plan = self.replay.plan;
        let (writer, _) = line_counts
            .into_iter()
            .max_by_key(|&(writer, count)| (plan.in_same_pull(writer, editor), count, writer))?;
        Some(writer)
    }

    /// `file` is `None` for an edit that stands for its whole commit.
    fn circumstances(
        &self,
        commit: &CommitContext<'_>,
        file: Option<&FileDiff>,
        action: EditAction,
        editor: Writer,
        agent: NodeId,
    ) -> Circumstances {
        let plan = self.replay.plan;
        let mut size = commit.size;
        // Resaving edits no lines, so a commit that resaves is measured by all the files that it touches.
        if action == EditAction::Resave {
            size.files = commit.diff.files.len();
        }
        let delay = plan.delay(agent, commit.id);
        let are_direct = plan.is_direct(agent) && plan.is_direct(commit.id);
        Circumstances {
            action,
            editor,
            intent: commit.intent,
            size,
            in_same_pull: plan.in_same_pull(agent, commit.id) && !plan.lands_another_pull(commit.id),
            in_same_run: are_direct && plan.graph[agent].email == commit.node.email && delay <= verdict::SAME_RUN,
            is_follow_up: commit.is_follow_up,
            follows_other_code: file.is_some_and(|file| commit.follows_other_code(file)),
            upkeep: commit.upkeep,
            delay: (commit.node.time >= plan.graph[agent].time).then_some(delay),
        }
    }

    fn record(&mut self, edit: JudgedEdit) {
        let is_kept = match self.keep {
            Keep::HandFixes => edit.judgement.is_fix() && !edit.judgement.rework,
            Keep::Fixes(requests) => edit.judgement.is_fix() || self.may_be_requested(&edit, requests),
            Keep::EveryEdit => true,
        };
        if is_kept {
            self.replay.edits.push(edit);
        }
    }

    fn may_be_requested(&self, edit: &JudgedEdit, requests: &ReviewRequests) -> bool {
        let pr = self.replay.plan.pull(self.replay.commit(edit)).and_then(|pull| pull.number);
        requests.are_about(pr, self.replay.plan.graph[self.replay.commit(edit)].id, self.replay.file(edit).path())
    }
}

/// The agents' lines that are still in a file after its hunks, at their new numbers. Moved lines are not among them.
fn surviving_lines(file: &FileDiff, old_lines: &OwnedLines, keeps_owners: impl Fn(&Hunk) -> bool) -> Vec<LineRun> {
    let mut runs = Vec::new();
    if old_lines.is_empty() {
        return runs;
    }
    // Where the unchanged lines after the previous hunk start, in each version.
    let mut old_start = 0;
    let mut new_start = 0;
    for hunk in &file.hunks {
        runs.extend(old_lines.runs_within(old_start..hunk.before.start).map(|run| run.moved(old_start, new_start)));
        if !hunk.before.is_empty() && keeps_owners(hunk) {
            for (offset, new_line) in hunk.after.clone().enumerate() {
                if hunk.added.get(offset).is_some_and(|line| line.moved) {
                    continue;
                }
                // A formatter splits and joins lines, so each takes the owner from as far into the old side.
                let old_line = hunk.before.start + (offset * hunk.before.len() / hunk.after.len()) as u32;
                runs.extend(old_lines.at(old_line).map(|id| LineRun::of_line(new_line, id)));
            }
        }
        old_start = hunk.before.end;
        new_start = hunk.after.end;
    }
    runs.extend(old_lines.runs_within(old_start..u32::MAX).map(|run| run.moved(old_start, new_start)));
    runs
}

#[cfg(test)]
mod tests;
