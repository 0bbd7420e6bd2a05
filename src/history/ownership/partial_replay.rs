//! Replaying only the commits that decide who owns the lines of a few files.
//!
//! A hook asks about the files of one commit. Most recent commits touch none of them, and their trees are enough to
//! tell, so their contents are never compared.
//!
//! A commit that cannot be compared is logged and changes nothing. A hook must not fail, and the agenda reports it.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::replay::{Keep, Replay};
use super::steps::{ReplayStep, compare_steps};
use crate::cache::Memo;
use crate::domain::Oid;
use crate::domain::paths::file_name;
use crate::history::diff::commit_diff::{CommitDiff, FileDiff};
use crate::history::diff::differ::Differ;
use crate::history::graph::node::NodeId;
use crate::history::graph::plan::Plan;

pub struct PartialReplay<'a> {
    differ: &'a Differ<'a>,
    plan: &'a Plan,
    /// Every step of the plan. One that has not been compared has an empty diff.
    steps: Vec<ReplayStep>,
    /// For each step that has not been compared, the paths that it changes.
    uncompared_paths: Vec<Vec<Arc<str>>>,
    followed: FollowedFiles,
    /// The commits whose edits are asked for.
    new_commits: FxHashSet<NodeId>,
}

impl<'a> PartialReplay<'a> {
    /// Starts by following the files of the new commits.
    pub fn new(differ: &'a Differ<'a>, plan: &'a Plan, is_new: impl Fn(NodeId) -> bool) -> Self {
        let commits = plan.replay_order();
        let mut partial = Self {
            differ,
            plan,
            steps: commits.iter().map(|&commit| ReplayStep { commit, diff: CommitDiff::default() }).collect(),
            uncompared_paths: commits.par_iter().map(|&commit| changed_paths(differ, plan, commit)).collect(),
            followed: FollowedFiles::default(),
            new_commits: commits.iter().copied().filter(|&commit| is_new(commit)).collect(),
        };
        partial.follow_files_of(is_new);
        partial
    }

    /// Replays what has been compared so far. The result has only the fixes that the new commits made.
    pub fn run(&self) -> Replay<'_> {
        let mut replay = Replay::run(self.plan, &self.steps, Keep::HandFixes);
        replay.edits.retain(|edit| self.new_commits.contains(&self.steps[edit.step].commit));
        replay
    }

    /// Compares every commit that bears on the files of the chosen commits.
    pub fn follow_files_of(&mut self, is_chosen: impl Fn(NodeId) -> bool) {
        for (step, paths) in self.steps.iter().zip(&self.uncompared_paths) {
            if !is_chosen(step.commit) {
                continue;
            }
            for path in paths {
                self.followed.add_path(path);
            }
            for file in step.diff.files.iter().chain(&step.diff.merged) {
                self.followed.add_file(file);
            }
        }
        // Comparing a commit can show that lines came from another file, which then has to be followed too.
        loop {
            let followed_before = self.followed.names.len();
            for step in &self.steps {
                self.followed.add_sources(&step.diff);
            }
            let compared = self.compare_steps_of_followed_files();
            if compared == 0 && self.followed.names.len() == followed_before {
                return;
            }
        }
    }

    /// Returns how many steps it compared.
    fn compare_steps_of_followed_files(&mut self) -> usize {
        let is_due = |&index: &usize| self.uncompared_paths[index].iter().any(|path| self.followed.contains(path));
        let due: Vec<usize> = (0..self.steps.len()).filter(is_due).collect();
        let commits: Vec<NodeId> = due.iter().map(|&index| self.steps[index].commit).collect();
        let (compared, _failures) =
            compare_steps(self.differ, self.plan, &commits, &Memo::unused(self.differ.repo), &());
        for (&index, step) in due.iter().zip(compared) {
            self.steps[index] = step;
            self.uncompared_paths[index].clear();
        }
        due.len()
    }
}

fn changed_paths(differ: &Differ<'_>, plan: &Plan, commit: NodeId) -> Vec<Arc<str>> {
    let node = &plan.graph[commit];
    if node.is_boundary {
        return Vec::new();
    }
    let mut parents: Vec<Option<Oid>> = node.parents.iter().map(|&parent| Some(plan.graph[parent].tree)).collect();
    if parents.is_empty() {
        parents.push(None);
    }
    match differ.changes(node.tree, &parents) {
        Ok(changes) => changes.into_iter().map(|change| change.path).collect(),
        Err(error) => {
            log::debug!("cannot compare {}: {error:#}", node.id.short());
            Vec::new()
        }
    }
}

/// Files are followed by name alone, since a merge can carry one to another folder with its owners.
#[derive(Default)]
struct FollowedFiles {
    names: FxHashSet<String>,
}

impl FollowedFiles {
    fn contains(&self, path: &str) -> bool {
        self.names.contains(file_name(path))
    }

    fn add_path(&mut self, path: &str) {
        self.names.insert(file_name(path).to_owned());
    }

    fn add_file(&mut self, file: &FileDiff) {
        for version in file.versions() {
            self.add_path(&version.path);
        }
    }

    /// Adds the files that a commit renamed to followed ones, or moved lines from. Also adds those in which it replaced
    /// the same names, since whether that is a general rename depends on whose lines those are.
    fn add_sources(&mut self, diff: &CommitDiff) {
        let followed: FxHashSet<usize> =
            (0..diff.files.len()).filter(|&file| self.contains(diff.files[file].path())).collect();
        for &file in &followed {
            self.add_file(&diff.files[file]);
        }
        for block in diff.moves.iter().filter(|block| followed.contains(&block.to_file)) {
            self.add_file(&diff.files[block.from_file]);
        }
        let swaps = diff.name_swaps();
        let swapped_names: FxHashSet<u64> =
            swaps.iter().filter(|swap| followed.contains(&swap.file)).map(|swap| swap.names).collect();
        for swap in swaps.iter().filter(|swap| swapped_names.contains(&swap.names)) {
            self.add_file(&diff.files[swap.file]);
        }
    }
}
