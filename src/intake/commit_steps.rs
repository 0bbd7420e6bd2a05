//! How a commit came about, as far as snapshots and the log of HEAD show.

use anyhow::Result;

use crate::domain::Oid;
use crate::git::{Cause, Commit, Repo};
use crate::history::recent::Stage;
use crate::history::{Identities, Writer};

/// How far back a reset is looked for, and how many commits it may have undone.
const MAX_MOVES: usize = 8;
const MAX_UNDONE: usize = 32;

pub struct CommitSteps {
    /// Steps from before HEAD moved, each from a tree of its own. They tell whose a line is, and show no correction.
    pub earlier: Vec<(Oid, Stage)>,
    /// What the first stage started from.
    pub base: Oid,
    pub stages: Vec<Stage>,
}

impl CommitSteps {
    /// Work of one stage on a commit, with what a recent reset to it, or to a commit before it, undid.
    pub fn on(repo: &Repo, identities: &Identities, start: &Commit, stage: Stage) -> Result<Self> {
        let mut work = Self { earlier: Vec::new(), base: start.tree, stages: vec![stage] };
        let undone = undone(repo);
        for commit in undone.iter().rev() {
            work.earlier.push((repo.tree_before(commit)?, Stage::of(commit, identities)));
        }
        if let Some((newest, (oldest, _))) = undone.first().zip(work.earlier.first()) {
            work.base = repo.graft(work.base, *oldest, newest.tree)?;
        }
        Ok(work)
    }

    pub fn steps(&self) -> Vec<(Oid, Stage)> {
        let trees = std::iter::once(self.base).chain(self.stages.iter().map(|stage| stage.tree));
        self.earlier.iter().cloned().chain(trees.zip(self.stages.iter().cloned())).collect()
    }

    /// The files that anyone but a person changed in the earlier steps.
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

/// The commits that HEAD was reset from, newest first, if it has only been committed to since.
fn undone(repo: &Repo) -> Vec<Commit> {
    let moves = repo.head_moves(MAX_MOVES);
    // A stash is logged as a reset that goes nowhere.
    let last = moves.windows(2).find(|pair| pair[0].cause != Cause::Commit && pair[0].to != pair[1].to);
    let Some([reset, before]) = last.filter(|pair| pair[0].cause == Cause::Reset) else { return Vec::new() };
    let Ok(newest) = repo.commit(before.to) else { return Vec::new() };
    let line = repo.first_parents(&newest).take(MAX_UNDONE);
    let undone: Vec<Commit> = line.take_while(|commit| commit.id != reset.to && commit.parents.len() == 1).collect();
    if undone.last().is_some_and(|oldest| oldest.parents == [reset.to]) { undone } else { Vec::new() }
}
