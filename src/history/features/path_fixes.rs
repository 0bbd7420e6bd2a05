//! The fixes that are about a file and not about its code: putting back what the agent deleted from it, and editing it
//! when the agent had left it out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::checks::blames_other_work;
use super::touched_files::TouchedFiles;
use crate::domain::paths::Area;
use crate::domain::{Change, Correction, EvidenceId, Oid, Verdict};
use crate::history::authorship::identities::Writer;
use crate::history::diff::hunks::Shape;
use crate::history::fixes::describe::DescribedEdit;
use crate::history::fixes::whole_commit;
use crate::history::graph::node::NodeId;
use crate::history::graph::plan::PullId;
use crate::history::ownership::intent::Intent;
use crate::history::ownership::replay::{JudgedEdit, Replay};
use crate::history::ownership::steps::{ReplayStep, StepIndex};
use crate::history::ownership::verdict::{EditAction, EditVerdict};

/// A commit that touches more files is doing work of its own, and not finishing the agent's.
const MAX_FOLLOW_UP_FILES: usize = 20;
/// The same limit for the agent's own commits, which more often carry the task on.
const MAX_REWORK_FILES: usize = 5;

const ADDED_BY_PERSON: EditVerdict = EditVerdict {
    verdict: Verdict::Evolution,
    reason: "a person edited a file that the agent had left out",
    teaches: false,
    rework: false,
};
const ADDED_BY_AGENT: EditVerdict = EditVerdict {
    verdict: Verdict::SelfFix,
    reason: "the agent edited a file that it had left out",
    teaches: false,
    rework: true,
};

pub struct PathFix {
    /// The agent's change that needed the fix.
    pub change: Change,
    pub path: Arc<str>,
    pub commit: Oid,
    pub evidence: EvidenceId,
    /// Whether the agent made the fix itself.
    pub is_rework: bool,
    pub is_generated: bool,
    /// For a companion, the files that the agent had edited before it was added.
    pub drafted: Arc<[Arc<str>]>,
    /// The first line of substance on each side of the edit.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Both lists are sorted by change, and then in the order of replay.
pub struct PathFixes {
    /// Someone put back lines that the agent had deleted.
    pub restored: Vec<PathFix>,
    /// A follow-up commit edited a file that the agent had left alone in the same pull request.
    pub companions: Vec<PathFix>,
}

impl PathFixes {
    /// `described` are the edits of `companions`, with their text.
    pub fn collect(
        replay: &Replay<'_>,
        fixes: &[DescribedEdit<'_>],
        companions: &CompanionEdits,
        described: &[DescribedEdit<'_>],
        touched_files: &BTreeMap<Change, TouchedFiles>,
    ) -> Self {
        let mut restored = Vec::new();
        for described in fixes.iter().filter(|described| only_restores(described)) {
            let fix = PathFix::new(replay.plan.change(described.edit.agent), &described.correction, &Arc::default());
            restored.extend(fix.filter(|fix| {
                touched_files.get(&fix.change).is_some_and(|files| files.cut_by_agent.contains(&fix.path))
            }));
        }
        let mut added = Vec::new();
        for DescribedEdit { edit, correction } in described {
            added.extend(PathFix::new(replay.plan.change(edit.agent), correction, &companions.drafted[&edit.step]));
        }
        for (step, correction) in &companions.regenerated {
            let fix = PathFix::new(correction.change, correction, &companions.drafted[step]);
            added.extend(fix.map(|fix| PathFix { is_generated: true, ..fix }));
        }
        restored.sort_by_key(|fix| fix.change);
        added.sort_by_key(|fix| fix.change);
        Self { restored, companions: added }
    }
}

impl PathFix {
    /// `None` for an edit that was never committed.
    fn new(change: Change, correction: &Correction, drafted: &Arc<[Arc<str>]>) -> Option<Self> {
        let first_line = |text: &str| text.lines().map(str::trim).find(|line| line.len() > 3).map(str::to_owned);
        Some(Self {
            change,
            path: correction.path.as_str().into(),
            commit: correction.human.commit?,
            evidence: correction.id,
            is_rework: correction.rework,
            is_generated: false,
            drafted: drafted.clone(),
            before: first_line(&correction.before),
            after: first_line(&correction.after),
        })
    }
}

/// Undoing a rewrite says that the new code was wrong, and not that the file should be left alone. Migrations are the
/// exception, since they must not change at all.
fn only_restores(DescribedEdit { edit, correction }: &DescribedEdit<'_>) -> bool {
    edit.restores
        && edit.judgement.teaches
        && (correction.before.trim().is_empty() || Area::of(&correction.path) == Area::Migrations)
}

/// The first edit to each existing file that an agent's draft of a pull request had left out.
#[derive(Default)]
pub struct CompanionEdits {
    pub edits: Vec<JudgedEdit>,
    /// The same for generated files, which have no hunks. Each comes with its step.
    pub regenerated: Vec<(StepIndex, Correction)>,
    /// For each of those steps, the files that the agent had edited before it.
    drafted: BTreeMap<StepIndex, Arc<[Arc<str>]>>,
}

impl CompanionEdits {
    pub fn find(replay: &Replay<'_>) -> Self {
        let mut steps_by_pull: BTreeMap<PullId, Vec<(StepIndex, &ReplayStep)>> = BTreeMap::new();
        for (index, step) in replay.original_steps() {
            if let Some(pull) = replay.plan.pull_id(step.commit) {
                steps_by_pull.entry(pull).or_default().push((index, step));
            }
        }
        let mut found = Self::default();
        for steps in steps_by_pull.values() {
            found.add_pull(replay, steps);
        }
        found
    }

    fn add_pull(&mut self, replay: &Replay<'_>, steps: &[(StepIndex, &ReplayStep)]) {
        let graph = &replay.plan.graph;
        let Some(&(_, first)) = steps.iter().find(|(_, step)| graph[step.commit].has_agent_work()) else { return };
        // The agent did not leave out a file that it edits in the course of its task.
        let mut accounted_for: BTreeSet<&Arc<str>> = BTreeSet::new();
        for (_, step) in steps {
            if graph[step.commit].has_agent_work() && follow_up_verdict(replay, step).is_none() {
                accounted_for.extend(paths_of(step));
            }
        }
        let mut drafted: BTreeSet<Arc<str>> = BTreeSet::new();
        for &(index, step) in steps {
            if let Some(judgement) = follow_up_verdict(replay, step).filter(|_| !drafted.is_empty()) {
                let found_before = self.edits.len() + self.regenerated.len();
                self.add_step(replay, (index, step), first.commit, judgement, &accounted_for);
                if self.edits.len() + self.regenerated.len() > found_before {
                    self.drafted.insert(index, drafted.iter().cloned().collect());
                }
            }
            accounted_for.extend(paths_of(step));
            if graph[step.commit].has_agent_work() {
                drafted.extend(
                    step.diff.files.iter().filter(|file| file.edited_lines() > 0).map(|file| file.path().clone()),
                );
            }
        }
    }

    fn add_step(
        &mut self,
        replay: &Replay<'_>,
        (index, step): (StepIndex, &ReplayStep),
        agent: NodeId,
        judgement: EditVerdict,
        accounted_for: &BTreeSet<&Arc<str>>,
    ) {
        for (file_index, file) in step.diff.files.iter().enumerate() {
            let first_real_hunk = file.hunks.iter().position(|hunk| hunk.shape != Shape::Reformat);
            let is_edited = file.before.is_some() && file.after.is_some() && first_real_hunk.is_some();
            if is_edited && !accounted_for.contains(file.path()) {
                self.edits.push(JudgedEdit {
                    step: index,
                    file: file_index,
                    hunk: first_real_hunk,
                    action: EditAction::Accompany,
                    restores: false,
                    agent,
                    editor: if judgement.rework { Writer::Agent } else { Writer::Human },
                    judgement,
                });
            }
        }
        for path in step.diff.regenerated.iter().filter(|path| !accounted_for.contains(path)) {
            self.regenerated
                .push((index, whole_commit::describe(replay.plan, agent, step.commit, path, judgement.reason)));
        }
    }
}

fn paths_of(step: &ReplayStep) -> impl Iterator<Item = &Arc<str>> {
    step.diff.files.iter().map(|file| file.path()).chain(&step.diff.regenerated)
}

/// What it would mean if this commit added a file to the pull request. `None` if it is doing work of its own, or catching
/// up with the main line.
fn follow_up_verdict(replay: &Replay<'_>, step: &ReplayStep) -> Option<EditVerdict> {
    let node = &replay.plan.graph[step.commit];
    let intent = Intent::of(&node.subject);
    let file_count = paths_of(step).count();
    if intent.reverts || file_count > MAX_FOLLOW_UP_FILES || blames_other_work(&node.subject) {
        return None;
    }
    if !node.has_agent_work() {
        return (node.who.writer == Writer::Human).then_some(ADDED_BY_PERSON);
    }
    // An agent often builds a change in several commits, so its own counts only if it says that something was wrong.
    let makes_up_for_something = intent.fixes || intent.answers_feedback || step.diff.files.is_empty();
    (makes_up_for_something && file_count <= MAX_REWORK_FILES).then_some(ADDED_BY_AGENT)
}
