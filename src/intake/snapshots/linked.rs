//! Following an agent's turn into a linked work tree other than the one that its hooks run in.
//!
//! At the start of a turn nobody knows where the agent will go. So the state of each linked work tree is kept with the
//! turn's first snapshot, where it has no effect. At the end, a work tree that the agent changed is given two
//! snapshots, as if the hooks had run there.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::chain::{self, Chain};
use super::label::{LinkedStates, Turn, WorkTreeState};
use super::{files, store};
use crate::domain::{Oid, Timestamp};
use crate::git::{Commit, REPOSITORY_VARIABLES, Repo, TreeEdit};

/// Each work tree costs a `git status` at both ends of every turn, so only those that were used last are followed.
const MAX_FOLLOWED: usize = 6;

struct LinkedWorkTree {
    name: String,
    root: PathBuf,
    /// When git last wrote to its index or its HEAD.
    last_used: SystemTime,
}

/// A linked work tree as it is now.
struct OpenWorkTree {
    repo: Repo,
    head: Commit,
    state: WorkTreeState,
    /// Whether an agent whose hooks run there is in the middle of a turn.
    is_mid_turn: bool,
    has_snapshots: bool,
}

/// Lists the other linked work trees, starting with the one that was used last. It starts no process.
fn list(repo: &Repo) -> Vec<LinkedWorkTree> {
    // With one of these set, git would describe this work tree wherever it was run.
    if REPOSITORY_VARIABLES.iter().any(|name| std::env::var_os(name).is_some()) {
        return Vec::new();
    }
    // Most repositories have no linked work tree, and so no such folder.
    let Ok(entries) = repo.common_dir().join("worktrees").read_dir() else { return Vec::new() };
    let own_name = repo.work_tree_name();
    let mut work_trees: Vec<LinkedWorkTree> = entries.flatten().filter_map(|entry| registered(&entry.path())).collect();
    work_trees.retain(|work_tree| work_tree.name != own_name);
    work_trees.sort_by_key(|work_tree| (Reverse(work_tree.last_used), work_tree.name.clone()));
    work_trees
}

/// Reads git's folder for a linked work tree. Returns `None` if the work tree has been deleted.
fn registered(folder: &Path) -> Option<LinkedWorkTree> {
    let dot_git = folder.join(std::fs::read_to_string(folder.join("gitdir")).ok()?.trim_end());
    Some(LinkedWorkTree {
        name: folder.file_name()?.to_string_lossy().into_owned(),
        root: dot_git.parent()?.canonicalize().ok()?,
        last_used: folder.metadata().ok()?.modified().ok()?,
    })
}

impl LinkedWorkTree {
    /// Reads the work tree, and puts its changed files in `store`.
    fn open(&self, store: &Repo, common_dir: &Path) -> Result<OpenWorkTree> {
        let repo = Repo::open(&self.root)?;
        ensure!(repo.common_dir().canonicalize()? == common_dir.canonicalize()?, "another repository is there now");
        let head = repo.commit(repo.head()?)?;
        let tree = store.write_tree(Some(head.tree), &files::store_all(&repo, store, &repo.dirty_paths()?)?)?;
        let own_store = store::open(&repo)?;
        let chain = Chain::read(&repo, own_store.as_ref())?;
        let state = WorkTreeState { head: head.id, tree, newest_snapshot: chain.newest_id() };
        let (is_mid_turn, has_snapshots) = (chain.is_mid_turn(), chain.head().is_some());
        Ok(OpenWorkTree { repo, head, state, is_mid_turn, has_snapshots })
    }

    /// A work tree that cannot be read is not followed, and must not cost this one its snapshot.
    fn open_or_skip(&self, store: &Repo, common_dir: &Path) -> Option<OpenWorkTree> {
        let opened = self.open(store, common_dir);
        opened.inspect_err(|error| log::debug!("skipped the work tree {}: {error:#}", self.root.display())).ok()
    }
}

/// Returns the states of the other linked work trees, and puts their changed files in `store`.
pub(super) fn at_start_of_turn(repo: &Repo, store: &Repo) -> LinkedStates {
    let common_dir = repo.common_dir();
    let read = |(position, work_tree): (usize, LinkedWorkTree)| {
        let opened = if position < MAX_FOLLOWED { work_tree.open_or_skip(store, &common_dir) } else { None };
        (work_tree.name, opened.filter(|opened| !opened.is_mid_turn).map(|opened| opened.state))
    };
    list(repo).into_par_iter().enumerate().map(read).collect()
}

/// A work tree whose files changed during the turn, with no commit and no turn of its own to explain that.
struct ChangedWorkTree {
    root: PathBuf,
    start: Oid,
    now: OpenWorkTree,
}

/// Gives snapshots to the linked work trees that the agent changed in the turn that is ending.
///
/// `visited` says where the agent has been since a time, if that is known. Otherwise the agent is taken to have been in
/// another work tree only if that is the one work tree that changed, its own included.
pub(super) fn at_end_of_turn(
    repo: &Repo,
    store: &Repo,
    turn: &Turn,
    visited: impl FnOnce(Timestamp) -> Option<BTreeSet<PathBuf>>,
) -> Result<()> {
    let chain = Chain::read(repo, Some(store))?;
    let Some(last_turn) = chain.last_turn() else { return Ok(()) };
    let work_trees = list(repo);
    let common_dir = repo.common_dir();
    let compare = |work_tree: &LinkedWorkTree| {
        let start = match last_turn.linked.get(&work_tree.name) {
            Some(None) => return None,
            Some(Some(start)) => Some(*start),
            // The work tree was added during the turn.
            None => None,
        };
        let now = work_tree.open_or_skip(store, &common_dir)?;
        let start = start.unwrap_or(WorkTreeState { head: now.head.id, tree: now.head.tree, newest_snapshot: None });
        let is_explained = start.head != now.state.head || start.newest_snapshot != now.state.newest_snapshot;
        let has_changed = start.tree != now.state.tree && !is_explained;
        has_changed.then(|| ChangedWorkTree { root: work_tree.root.clone(), start: start.tree, now })
    };
    let changed: Vec<ChangedWorkTree> = work_trees.par_iter().filter_map(compare).collect();
    if changed.is_empty() {
        return Ok(());
    }
    let places = visited(last_turn.started);
    for work_tree in &changed {
        let is_agents = match &places {
            Some(places) if !places.iter().any(|place| place.starts_with(&work_tree.root)) => continue,
            Some(_) => true,
            None => changed.len() == 1 && !last_turn.changed_files,
        };
        if is_agents && !last_turn.changed_stash {
            work_tree.record(store, turn.clone())?;
        } else if work_tree.now.has_snapshots {
            // Left unexplained, the change would count as a person's fix to what the agent wrote there earlier.
            work_tree.record(store, Turn::Unknown)?;
        }
    }
    Ok(())
}

impl ChangedWorkTree {
    /// Adds the turn's two snapshots to the work tree's own chain. `source` is the store that has their files.
    fn record(&self, source: &Repo, turn: Turn) -> Result<()> {
        let OpenWorkTree { repo, head, state, .. } = &self.now;
        log::debug!("followed the turn into the work tree {}", self.root.display());
        for (tree, turn) in [(self.start, None), (state.tree, Some(turn))] {
            let changes = source.changes(tree, &[Some(head.tree)])?;
            let dirty: Vec<String> = changes.iter().map(|change| change.path.to_string()).collect();
            chain::append(repo, head, turn, &dirty, |store| {
                let mut edits: Vec<TreeEdit> = Vec::new();
                for change in &changes {
                    match change.after {
                        // Deletions come first, since a file may give way to a folder.
                        None => edits.insert(0, (change.path.to_string(), None)),
                        Some(blob) => {
                            edits.push((change.path.to_string(), Some(store.write_blob(source.blob(blob)?)?)))
                        }
                    }
                }
                Ok((edits, None))
            })?;
        }
        Ok(())
    }
}
