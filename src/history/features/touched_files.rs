//! Which files each change touched, and who touched them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::domain::{Change, Oid, Timestamp};
use crate::history::authorship::identities::Writer;
use crate::history::diff::commit_diff::FileDiff;
use crate::history::ownership::replay::Replay;
use crate::history::ownership::steps::StepIndex;

/// A sorted set of paths. Each change has several and most hold one path, so a `BTreeSet` would waste much memory.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PathSet(Vec<Arc<str>>);

impl PathSet {
    fn insert(&mut self, path: &Arc<str>) {
        if let Err(index) = self.0.binary_search(path) {
            // Left to itself, a vector starts with room for four.
            if self.0.len() < 4 {
                self.0.reserve_exact(1);
            }
            self.0.insert(index, path.clone());
        }
    }
}

impl std::ops::Deref for PathSet {
    type Target = [Arc<str>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The files of one change.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TouchedFiles {
    /// When the change's first commit was written.
    pub at: Timestamp,
    /// Every file that anyone edited.
    pub touched: PathSet,
    pub by_agent: PathSet,
    /// The files that people edited before any agent took part in the change.
    pub by_people_first: PathSet,
    /// The generated files that changed. They are not among the others.
    pub regenerated: PathSet,
    /// The files from which the agent deleted lines that it had not written in this change.
    pub cut_by_agent: PathSet,
    /// The files from which people deleted lines, before any agent took part in the change.
    pub cut_by_people: PathSet,
    /// The name of the agent that made the first of its agent commits.
    pub agent: Option<String>,
    /// The commits that agents made, and those that people made. Merges and bots' commits are in neither.
    pub agent_commits: Vec<Oid>,
    pub people_commits: Vec<Oid>,
    /// The title of an agent's pull request. A rebase leaves none in history.
    pub title: Option<String>,
    /// Whether the pull request's own commits are unknown, so that its squash stands in for them.
    pub is_only_a_squash: bool,
}

pub fn collect(replay: &Replay<'_>) -> BTreeMap<Change, TouchedFiles> {
    let plan = replay.plan;
    let mut by_change: BTreeMap<Change, TouchedFiles> = BTreeMap::new();
    for (index, step) in replay.original_steps() {
        let node = &plan.graph[step.commit];
        let files = by_change
            .entry(plan.change(step.commit))
            .or_insert_with(|| TouchedFiles { at: node.time, ..TouchedFiles::default() });
        if node.has_agent_work() {
            if files.agent.is_none() {
                files.agent = Some(node.as_agent().name);
                if let Some(pull) = plan.pull(step.commit).filter(|pull| pull.number.is_some()) {
                    let landing = &plan.graph[pull.landing];
                    files.is_only_a_squash = pull.commits == [pull.landing];
                    let has_title = landing.is_merge() || pull.squashed_head.is_some() || files.is_only_a_squash;
                    files.title = has_title.then(|| landing.subject.clone());
                }
            }
            push_commit(&mut files.agent_commits, node.id);
        } else if node.who.writer == Writer::Human && !node.is_merge() && !node.is_boundary {
            push_commit(&mut files.people_commits, node.id);
        }
        for path in &step.diff.regenerated {
            files.regenerated.insert(path);
        }
        for file in step.diff.files.iter().filter(|file| file.edited_lines() > 0) {
            files.touched.insert(file.path());
            if node.has_agent_work() {
                files.by_agent.insert(file.path());
                if deletes_earlier_lines(replay, index, file) {
                    files.cut_by_agent.insert(file.path());
                }
            } else if files.by_agent.is_empty() {
                files.by_people_first.insert(file.path());
                if file.hunks.iter().any(|hunk| hunk.deleted().next().is_some()) {
                    files.cut_by_people.insert(file.path());
                }
            }
        }
    }
    by_change
}

/// Most changes have one commit, and left to itself a vector starts with room for four.
fn push_commit(commits: &mut Vec<Oid>, commit: Oid) {
    if commits.is_empty() {
        commits.reserve_exact(1);
    }
    commits.push(commit);
}

/// Whether a step deletes any line from a file that an agent did not write in the same pull request.
fn deletes_earlier_lines(replay: &Replay<'_>, step: StepIndex, file: &FileDiff) -> bool {
    let Some(old_version) = &file.before else { return false };
    let owned = replay.owners.before(step, old_version);
    let commit = replay.steps[step].commit;
    let is_from_same_pull =
        |number| owned.at(number).is_some_and(|id| replay.plan.in_same_pull(replay.writers.writer_of(id), commit));
    let mut deleted = file.hunks.iter().flat_map(|hunk| hunk.deleted());
    deleted.any(|(number, line)| line.letters > 0 && !is_from_same_pull(number))
}
