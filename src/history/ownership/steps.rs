//! The steps of a replay: each commit of the plan, with its diff.

use std::cell::RefCell;

use anyhow::Result;
use rayon::prelude::*;
use thread_local::ThreadLocal;

use crate::cache::Memo;
use crate::domain::Oid;
use crate::history::diff::commit_diff::CommitDiff;
use crate::history::diff::differ::Differ;
use crate::history::graph::node::NodeId;
use crate::history::graph::plan::Plan;
use crate::history::progress::Progress;

/// Each thread takes this many consecutive commits at a time, since neighbours read the same objects.
const COMMITS_PER_TASK: usize = 256;

pub struct ReplayStep {
    pub commit: NodeId,
    pub diff: CommitDiff,
}

/// A position in the order of replay.
pub type StepIndex = usize;

/// A commit that could not be compared with its parents.
pub struct FailedDiff {
    pub commit: NodeId,
    pub error: anyhow::Error,
}

/// Compares each commit with its parents, in parallel. A commit that cannot be compared gets an empty diff, and is also
/// returned among the failures.
pub fn compare_steps(
    differ: &Differ<'_>,
    plan: &Plan,
    commits: &[NodeId],
    memo: &Memo<'_>,
    progress: &dyn Progress,
) -> (Vec<ReplayStep>, Vec<FailedDiff>) {
    progress.stage("Comparing commits", commits.len());
    let known_paths = ThreadLocal::<RefCell<_>>::new();
    let compare_one = |&commit: &NodeId| -> Result<CommitDiff> {
        progress.advance();
        let mut diff = compare(differ, plan, commit, memo)?;
        diff.intern_paths(&mut known_paths.get_or_default().borrow_mut());
        Ok(diff)
    };
    // Packs store old versions as deltas from new ones, so going from the newest keeps the bases in the cache.
    let newest_first: Vec<_> = commits.par_iter().rev().with_max_len(COMMITS_PER_TASK).map(compare_one).collect();

    let mut steps = Vec::with_capacity(commits.len());
    let mut failures = Vec::new();
    for (&commit, diff) in commits.iter().zip(newest_first.into_iter().rev()) {
        let diff = diff.unwrap_or_else(|error| {
            log::debug!("cannot compare {}: {error:#}", plan.graph[commit].id.short());
            failures.push(FailedDiff { commit, error });
            CommitDiff::default()
        });
        steps.push(ReplayStep { commit, diff });
    }
    (steps, failures)
}

fn compare(differ: &Differ<'_>, plan: &Plan, commit: NodeId, memo: &Memo<'_>) -> Result<CommitDiff> {
    let graph = &plan.graph;
    let node = &graph[commit];
    // Without its parent, a commit would seem to have written every line of its tree.
    if node.is_boundary {
        return Ok(CommitDiff::default());
    }
    let parents: Vec<Option<Oid>> = node.parents.iter().map(|&parent| Some(graph[parent].tree)).collect();
    let squashed_tree = plan.squashed_head(commit).map(|head| graph[head].tree);
    memo.try_get(&(node.tree, &parents, squashed_tree, differ.generated.key), || {
        if node.is_merge() {
            differ.merge(node.tree, &parents)
        } else if let Some(squashed_tree) = squashed_tree {
            differ.squash(node.tree, graph.parent_tree(commit), squashed_tree)
        } else {
            differ.commit(node.tree, graph.parent_tree(commit))
        }
    })
}
