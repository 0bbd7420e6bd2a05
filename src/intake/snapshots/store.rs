//! Where snapshots are kept: a small repository for each work tree, in the git directory.
//!
//! Snapshots hold untracked files, so no ref of the user's repository may reach them. Each store borrows the user's
//! objects and holds only the files that differ from HEAD. Deleting its folder deletes its snapshots for good.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::label::{Label, head_of};
use crate::domain::{DAY, EventKey, Text};
use crate::git::{Commit, Objects, Repo};

/// The newest snapshot in a store.
pub(super) const CHAIN_REF: &str = "refs/snapshots";
const FOLDER: &str = "improve/snapshots";
/// Release 0.1.0 kept each work tree's chain under this prefix in the user's repository.
const RELEASED_PREFIX: &str = "refs/improve/local/snapshots/";
const LIFETIME: i64 = 7 * DAY;

fn folder_of_this_work_tree(repo: &Repo) -> PathBuf {
    repo.common_dir().join(FOLDER).join(EventKey::of(&[&repo.work_tree_name()]).to_string())
}

/// Opens the store of this work tree, if it has one. It can read both the snapshots and the user's commits.
pub fn open(repo: &Repo) -> Result<Option<Repo>> {
    Repo::open_store(&folder_of_this_work_tree(repo))
}

/// Gives this work tree an empty store, in place of any that it had.
pub(super) fn create(repo: &Repo) -> Result<Repo> {
    let folder = folder_of_this_work_tree(repo);
    delete(&folder)?;
    repo.create_store(&folder, Objects::Borrowed)
}

pub(super) fn is_expired(repo: &Repo, snapshot: &Commit) -> bool {
    repo.now().seconds_after(snapshot.committer.time) > LIFETIME
}

/// Deletes the snapshots of every work tree.
pub fn delete_all(repo: &Repo) -> Result<()> {
    delete(&repo.common_dir().join(FOLDER))
}

/// Deletes the old snapshots of every work tree, including work trees that are gone.
pub fn delete_expired(repo: &Repo) -> Result<()> {
    for folder in folders(repo)? {
        let Some(store) = Repo::open_store(&folder)? else { continue };
        let is_finished = match store.reference(CHAIN_REF)? {
            // A snapshot that cannot be read is of no use either.
            Some(tip) => !store.commit(tip).is_ok_and(|newest| !is_expired(repo, &newest)),
            // Another work tree may be taking its first snapshot just now.
            None => folder == folder_of_this_work_tree(repo) || is_older_than_a_minute(&folder),
        };
        if is_finished {
            delete(&folder)?;
        }
    }
    Ok(())
}

/// Calls `visit` with each file that a snapshot holds and its commit does not.
pub fn for_each_file(repo: &Repo, mut visit: impl FnMut(&Text)) -> Result<()> {
    for folder in folders(repo)? {
        let Some(store) = Repo::open_store(&folder)? else { continue };
        let Some(tip) = store.reference(CHAIN_REF)? else { continue };
        for snapshot in store.first_parents(&store.commit(tip)?) {
            let Some(label) = Label::of(&snapshot) else { continue };
            let mut trees = vec![(label.head, snapshot.tree)];
            trees
                .extend(label.linked.unwrap_or_default().into_values().flatten().map(|state| (state.head, state.tree)));
            for (head, tree) in trees {
                let Ok(head) = repo.commit(head) else { continue };
                for change in store.changes(tree, &[Some(head.tree)])? {
                    if let Some(Ok(text)) = change.after.map(|blob| store.text(blob)) {
                        visit(&text);
                    }
                }
            }
        }
    }
    Ok(())
}

/// Moves the chains that release 0.1.0 kept under refs of the user's repository into stores.
pub fn migrate(repo: &Repo) -> Result<()> {
    for (name, tip) in repo.references(&[RELEASED_PREFIX])? {
        let key = name.strip_prefix(RELEASED_PREFIX).and_then(|key| key.parse::<EventKey>().ok());
        // Anything else under the prefix is no chain that the release could have read.
        if let (Some(key), Ok(newest)) = (key, repo.commit(tip)) {
            let folder = repo.common_dir().join(FOLDER).join(key.to_string());
            delete(&folder)?;
            let store = repo.create_store(&folder, Objects::Borrowed)?;
            let head_tree = head_of(repo, &newest).map(|head| head.tree);
            repo.copy_into(&store, tip, head_tree.as_slice())?;
            store.swap_ref(CHAIN_REF, None, Some(tip))?;
        }
        repo.swap_ref(&name, Some(tip), None)?;
    }
    Ok(())
}

fn folders(repo: &Repo) -> Result<Vec<PathBuf>> {
    let parent = repo.common_dir().join(FOLDER);
    let mut folders = Vec::new();
    if parent.exists() {
        for entry in parent.read_dir().with_context(|| format!("cannot read {}", parent.display()))? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().parse::<EventKey>().is_ok() {
                folders.push(entry.path());
            }
        }
    }
    Ok(folders)
}

fn is_older_than_a_minute(folder: &Path) -> bool {
    let modified = folder.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > 60))
}

fn delete(folder: &Path) -> Result<()> {
    match std::fs::remove_dir_all(folder) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot delete {}", folder.display()))
        }
        _ => Ok(()),
    }
}
