//! Comparing only the commits that decide who owns the lines of a few files.
//!
//! A hook asks about the files of one commit. Most recent commits touch none of them, which their trees are enough to tell.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::compare;
use super::delta::{Delta, Differ, FileDelta};
use super::graph::NodeId;
use super::plan::Plan;
use super::replay::{Edit, Replay};
use crate::cache::Memo;
use crate::domain::paths::file_name;

pub struct Lineage<'a> {
    differ: &'a Differ<'a>,
    plan: &'a Plan,
    /// Every step of the plan. One that was not compared changes nothing.
    steps: Vec<(NodeId, Delta)>,
    /// The paths that each step changes, until it is compared.
    waiting: Vec<Vec<Arc<str>>>,
    followed: Names,
    /// The commits whose edits are asked for.
    new: FxHashSet<NodeId>,
}

/// Files go by name alone, since a merge can carry one to another folder with its owners.
#[derive(Default)]
struct Names(FxHashSet<String>);

impl<'a> Lineage<'a> {
    /// Starts by following the files of the new commits.
    pub fn of(differ: &'a Differ<'a>, plan: &'a Plan, is_new: impl Fn(NodeId) -> bool) -> Self {
        let (graph, steps) = (&plan.graph, plan.steps());
        let paths = |&id: &NodeId| {
            let mut parents = Vec::from_iter(graph[id].parents.iter().map(|&parent| Some(graph[parent].tree)));
            parents.resize(parents.len().max(1), None);
            let changes = (!graph[id].is_boundary).then(|| differ.changes(graph[id].tree, &parents).ok()).flatten();
            changes.into_iter().flatten().map(|change| change.path).collect()
        };
        let waiting = steps.par_iter().map(paths).collect();
        let new = steps.iter().copied().filter(|&id| is_new(id)).collect();
        let steps = steps.into_iter().map(|id| (id, Delta::default())).collect();
        let mut lineage = Self { differ, plan, steps, waiting, followed: Names::default(), new };
        lineage.follow(is_new);
        lineage
    }

    /// What the new commits did to an agent's work.
    pub fn edits(&self) -> (Replay<'_>, Vec<Edit>) {
        let mut replay = Replay::run(self.plan, &self.steps, false);
        let mut edits = std::mem::take(&mut replay.edits);
        edits.retain(|edit| self.new.contains(&replay.commit(edit)));
        (replay, edits)
    }

    /// Compares all that bears on the files of the chosen commits.
    pub fn follow(&mut self, is_chosen: impl Fn(NodeId) -> bool) {
        for ((_, delta), waiting) in self.steps.iter().zip(&self.waiting).filter(|((id, _), _)| is_chosen(*id)) {
            waiting.iter().for_each(|path| self.followed.add(path));
            delta.files.iter().chain(&delta.merged).for_each(|file| self.followed.add_file(file));
        }
        loop {
            let known = self.followed.0.len();
            self.steps.iter().for_each(|(_, delta)| self.followed.add_sources(delta));
            let is_due = |&step: &usize| self.waiting[step].iter().any(|path| self.followed.has(path));
            let due = Vec::from_iter((0..self.steps.len()).filter(is_due));
            if due.is_empty() && self.followed.0.len() == known {
                return;
            }
            let ids = Vec::from_iter(due.iter().map(|&step| self.steps[step].0));
            let (compared, _) = compare(self.differ, self.plan, &ids, &Memo::unused(self.differ.repo), &());
            for (step, compared) in due.into_iter().zip(compared) {
                (self.steps[step], self.waiting[step]) = (compared, Vec::new());
            }
        }
    }
}

impl Names {
    fn has(&self, path: &str) -> bool {
        self.0.contains(file_name(path))
    }

    fn add(&mut self, path: &str) {
        self.0.insert(file_name(path).to_owned());
    }

    fn add_file(&mut self, file: &FileDelta) {
        file.before.iter().chain(&file.after).for_each(|version| self.add(&version.path));
    }

    /// Adds what a commit renamed to these files or moved lines from, and where else it swapped the same names: whether
    /// that is a sweep depends on whose lines those are.
    fn add_sources(&mut self, delta: &Delta) {
        let own = FxHashSet::from_iter((0..delta.files.len()).filter(|&file| self.has(delta.files[file].path())));
        let pairs = FxHashSet::from_iter(delta.swaps().filter(|swap| own.contains(&swap.0)).map(|(.., pair)| pair));
        let swapped = delta.swaps().filter(|(.., pair)| pairs.contains(pair)).map(|(file, ..)| file);
        let moved = delta.moves.iter().filter(|block| own.contains(&block.to_file)).map(|block| block.from_file);
        own.iter().copied().chain(moved).chain(swapped).for_each(|file| self.add_file(&delta.files[file]));
    }
}
