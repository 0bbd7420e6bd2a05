//! Taking the snapshot at the start or the end of an agent's turn.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::label::Turn;
use super::{chain, files, linked, store};
use crate::domain::{Refusal, Timestamp};
use crate::git::{Commit, Repo};

/// Records the work tree at the end of an agent's turn, or with `None` at its start. Returns the changed paths.
///
/// `visited` says where on disk the agent has been since a time. It is asked only if another work tree has changed.
pub fn take(
    repo: &Repo,
    head: &Commit,
    agent: Option<Turn>,
    visited: impl FnOnce(Timestamp) -> Option<BTreeSet<PathBuf>>,
    dry_run: bool,
) -> Result<Vec<String>> {
    if repo.work_tree().is_none() {
        return Err(Refusal::new("a bare repository has nothing to snapshot", "run this in a work tree").into());
    }
    let dirty = repo.dirty_paths()?;
    if dry_run {
        return Ok(dirty);
    }
    let own_store = chain::append(repo, head, agent.clone(), &dirty, |store| {
        let others = agent.is_none().then(|| linked::at_start_of_turn(repo, store));
        Ok((files::store_all(repo, store, &dirty)?, others))
    })?;
    if let Some(turn) = &agent {
        linked::at_end_of_turn(repo, &own_store, turn, visited)?;
    }
    store::delete_expired(repo)?;
    Ok(dirty)
}
