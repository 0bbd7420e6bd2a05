//! Moving what must stay private out of the user's repository, where release 0.1.0 kept it.

use std::path::PathBuf;

use anyhow::Result;

use super::log::{Log, LogRef};
use super::{merge, withhold};
use crate::git::Repo;

/// Its presence says that the shared ref was written, or has been checked, under the sharing boundary.
fn marker(repo: &Repo) -> PathBuf {
    repo.common_dir().join("improve/ledger-checked")
}

pub(super) fn mark_as_done(repo: &Repo) {
    let marker = marker(repo);
    if marker.exists() {
        return;
    }
    // Without the marker the check runs again, which costs only time.
    let written = std::fs::create_dir_all(repo.common_dir().join("improve")).and_then(|()| std::fs::write(&marker, ""));
    if let Err(error) = written {
        log::debug!("ledger: cannot write {}: {error}", marker.display());
    }
}

/// Moves the local ledger to the private repository, and withholds the shared events that no commit holds. Each step
/// copies before it deletes, so a run that is interrupted loses nothing.
pub fn migrate(repo: &Repo) -> Result<()> {
    let name = LogRef::Local.name();
    let old_tip = repo.reference(name)?;
    if let Some(tip) = old_tip {
        let private = repo.private_for_writing()?;
        repo.copy_into(private, tip, &[])?;
        let copied = Log::at(private, Some(tip), name)?;
        Log::advance(repo, LogRef::Local, |local| Ok(merge::union(local, &copied)?.commit))?;
        repo.swap_ref(name, Some(tip), None)?;
    }
    let is_unchecked = old_tip.is_some() || !marker(repo).exists();
    // A ledger that cannot be opened is left untouched, and the command that needs it says why.
    if is_unchecked && Log::open(repo, LogRef::Shared).is_ok_and(|shared| shared.tip.is_some()) {
        withhold::withhold_what_no_commit_holds(repo)?;
        mark_as_done(repo);
    }
    Ok(())
}
