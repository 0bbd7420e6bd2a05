//! How a commit came about, as far as snapshots and the log of HEAD show.

use anyhow::Result;

use crate::domain::Oid;
use crate::git::{Commit, MoveCause, Repo};
use crate::history::recent::Stage;
use crate::history::{Identities, Writer};

/// A reset is looked for among this many of the last moves of HEAD.
const MAX_MOVES: usize = 8;
/// A reset that undid more commits than this is ignored.
const MAX_UNDONE: usize = 32;

/// The successive trees that led to a commit, each with who made it.
pub struct CommitSteps {
    /// The steps from before HEAD moved, each with the tree that it started from. They tell who wrote a line, and are
    /// not searched for corrections.
    pub earlier: Vec<(Oid, Stage)>,
    /// The tree that the first stage started from.
    pub base: Oid,
    pub stages: Vec<Stage>,
}

impl CommitSteps {
    /// Describes one stage of work on top of `start`. If a recent reset to that commit, or to one before it, undid any
    /// commits, they become the earlier steps.
    pub fn on(repo: &Repo, identities: &Identities, start: &Commit, stage: Stage) -> Result<Self> {
        let undone = undone_commits(repo);
        let mut earlier = Vec::new();
        for commit in undone.iter().rev() {
            earlier.push((repo.tree_before(commit)?, Stage::of(commit, identities)));
        }
        let mut base = start.tree;
        if let (Some(newest), Some(&(before_oldest, _))) = (undone.first(), earlier.first()) {
            base = repo.graft(base, before_oldest, newest.tree)?;
        }
        Ok(Self { earlier, base, stages: vec![stage] })
    }

    /// Returns the earlier steps and then the stages, each with the tree that it started from.
    pub fn steps(&self) -> Vec<(Oid, Stage)> {
        let mut steps = self.earlier.clone();
        let mut before = self.base;
        for stage in &self.stages {
            steps.push((before, stage.clone()));
            before = stage.tree;
        }
        steps
    }

    /// Returns the files that anyone but a person changed in the earlier steps.
    pub fn paths_of_others(&self, repo: &Repo) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for (before, stage) in &self.earlier {
            if stage.who.writer != Writer::Human || stage.hands.is_some() {
                paths.extend(repo.changes(stage.tree, &[Some(*before)])?.iter().map(|change| change.path.to_string()));
            }
        }
        Ok(paths)
    }
}

/// Returns the commits that a reset undid, newest first, if HEAD has moved only by commits since that reset.
fn undone_commits(repo: &Repo) -> Vec<Commit> {
    let moves = repo.head_moves(MAX_MOVES);
    // A stash is logged as a reset that goes nowhere, so such a move is passed over.
    let last_other = moves.windows(2).find(|pair| pair[0].cause != MoveCause::Commit && pair[0].to != pair[1].to);
    let Some([reset, before]) = last_other else { return Vec::new() };
    if reset.cause != MoveCause::Reset {
        return Vec::new();
    }
    // The reflog can outlast a commit that was pruned, and nothing can then be learned from it.
    let Ok(newest) = repo.commit(before.to) else { return Vec::new() };
    let ancestors = repo.first_parents(&newest).take(MAX_UNDONE);
    let undone: Vec<Commit> =
        ancestors.take_while(|commit| commit.id != reset.to && commit.parents.len() == 1).collect();
    if undone.last().is_some_and(|oldest| oldest.parents == [reset.to]) { undone } else { Vec::new() }
}
