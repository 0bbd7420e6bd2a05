//! The fixes that are about a file and not about its code: putting back what the agent deleted from it, and editing it
//! when the agent had left it out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::touched_files::TouchedFiles;
use crate::domain::paths::Area;
use crate::domain::{Change, EvidenceId, Oid, Verdict};
use crate::history::authorship::identities::Writer;
use crate::history::authorship::message::Intent;
use crate::history::diff::hunks::Shape;
use crate::history::fixes::describe::DescribedEdit;
use crate::history::graph::plan::PullId;
use crate::history::ownership::replay::{JudgedEdit, Replay};
use crate::history::ownership::steps::{Step, StepIndex};
use crate::history::ownership::verdict::{EditAction, EditVerdict};

/// A commit that touches more files is doing work of its own, and not finishing the agent's.
const MAX_FOLLOW_UP_FILES: usize = 20;

const COMPANION_VERDICT: EditVerdict = EditVerdict {
    verdict: Verdict::Evolution,
    reason: "a person edited a file that the agent had left out",
    teaches: false,
    rework: false,
};

pub struct PathFix {
    /// The agent's change that needed the fix.
    pub change: Change,
    pub path: Arc<str>,
    pub commit: Oid,
    pub evidence: EvidenceId,
    /// The first line of substance on each side of the edit.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Both lists are sorted by change, and then in the order of replay.
pub struct PathFixes {
    /// A person put back lines that the agent had deleted.
    pub restored: Vec<PathFix>,
    /// A person edited a file that the agent had left alone in the same pull request.
    pub companions: Vec<PathFix>,
}

impl PathFixes {
    /// `companions` are the [`companion_edits`], with their text.
    pub fn collect(
        replay: &Replay<'_>,
        fixes: &[DescribedEdit<'_>],
        companions: &[DescribedEdit<'_>],
        touched_files: &BTreeMap<Change, TouchedFiles>,
    ) -> Self {
        let mut restored = Vec::new();
        for described in fixes.iter().filter(|described| only_restores(described)) {
            let fix = PathFix::new(replay, described);
            if touched_files.get(&fix.change).is_some_and(|files| files.cut_by_agent.contains(&fix.path)) {
                restored.push(fix);
            }
        }
        let mut companions: Vec<PathFix> = companions.iter().map(|described| PathFix::new(replay, described)).collect();
        restored.sort_by_key(|fix| fix.change);
        companions.sort_by_key(|fix| fix.change);
        Self { restored, companions }
    }
}

impl PathFix {
    fn new(replay: &Replay<'_>, DescribedEdit { edit, correction }: &DescribedEdit<'_>) -> Self {
        let first_line = |text: &str| text.lines().map(str::trim).find(|line| line.len() > 3).map(str::to_owned);
        Self {
            change: replay.plan.change(edit.agent),
            path: correction.path.as_str().into(),
            commit: replay.plan.graph[replay.commit(edit)].id,
            evidence: correction.id,
            before: first_line(&correction.before),
            after: first_line(&correction.after),
        }
    }
}

/// Undoing a rewrite says that the new code was wrong, and not that the file should be left alone. Migrations are the
/// exception, since they must not change at all.
fn only_restores(DescribedEdit { edit, correction }: &DescribedEdit<'_>) -> bool {
    edit.restores
        && edit.judgement.teaches
        && (correction.before.trim().is_empty() || Area::of(&correction.path) == Area::Migrations)
}

/// People's first edit to each existing file that the agent's commits in the same pull request never touched.
pub fn companion_edits(replay: &Replay<'_>) -> Vec<JudgedEdit> {
    let mut steps_by_pull: BTreeMap<PullId, Vec<(StepIndex, &Step)>> = BTreeMap::new();
    for (index, step) in replay.original_steps() {
        if let Some(pull) = replay.plan.pull_id(step.commit) {
            steps_by_pull.entry(pull).or_default().push((index, step));
        }
    }
    steps_by_pull.values().flat_map(|steps| companion_edits_in_pull(replay, steps)).collect()
}

fn companion_edits_in_pull(replay: &Replay<'_>, steps: &[(StepIndex, &Step)]) -> Vec<JudgedEdit> {
    let graph = &replay.plan.graph;
    let Some(first_by_agent) = steps.iter().position(|(_, step)| graph[step.commit].has_agent_work()) else {
        return Vec::new();
    };
    let agent = steps[first_by_agent].1.commit;
    // The agent did not leave out a file that it edits at any point, or that was edited before it began.
    let mut accounted_for: BTreeSet<&Arc<str>> = BTreeSet::new();
    for (position, (_, step)) in steps.iter().enumerate() {
        if position < first_by_agent || graph[step.commit].has_agent_work() {
            accounted_for.extend(step.diff.files.iter().map(|file| file.path()));
        }
    }
    let mut edits = Vec::new();
    for &(step_index, step) in &steps[first_by_agent + 1..] {
        let node = &graph[step.commit];
        if node.who.writer != Writer::Human
            || step.diff.files.len() > MAX_FOLLOW_UP_FILES
            || Intent::of(&node.subject).reverts
        {
            continue;
        }
        for (file_index, file) in step.diff.files.iter().enumerate() {
            let first_real_hunk = file.hunks.iter().position(|hunk| hunk.shape != Shape::Reformat);
            let is_edited = file.before.is_some() && file.after.is_some() && first_real_hunk.is_some();
            if is_edited && accounted_for.insert(file.path()) {
                edits.push(JudgedEdit {
                    step: step_index,
                    file: file_index,
                    hunk: first_real_hunk,
                    action: EditAction::Accompany,
                    restores: false,
                    agent,
                    editor: Writer::Human,
                    judgement: COMPANION_VERDICT,
                });
            }
        }
    }
    edits
}
