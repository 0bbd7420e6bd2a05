//! Which repositories want the hooks in a folder that several of them share, as with a global `core.hooksPath`.
//!
//! A repository opts in with `improve.hooks` in its own config. The folder lists those that did, so that its hooks stay
//! until the last of them uninstalls.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::files::{read_if_present, remove_if_present, replace_file};
use crate::git::{Config, Repo};

const KEY: &str = "improve.hooks";
/// The file in a shared hooks folder that lists git directories, one on each line.
const LIST: &str = "git-improve-repositories";

pub fn is_set(local_config: &Config) -> bool {
    local_config.get(KEY).and_then(Config::boolean) == Some(true)
}

/// Whether the hooks folder is part of the repository, so that hooks there were installed for it.
pub fn is_own_folder(repo: &Repo, folder: &Path) -> bool {
    let folder = real_path(folder);
    let git_dir = real_path(&repo.common_dir());
    if folder.starts_with(&git_dir) {
        return true;
    }
    // A folder that the user's global config names is everyone's, even if a dotfiles repository holds it.
    let is_named_globally = repo.local_config().get("core.hooksPath").is_none()
        && repo.config().get("core.hooksPath").is_some_and(is_fixed_place);
    if is_named_globally {
        return false;
    }
    let in_this_work_tree = repo.work_tree().is_some_and(|root| folder.starts_with(real_path(&root)));
    let in_main_work_tree = git_dir.ends_with(".git") && git_dir.parent().is_some_and(|root| folder.starts_with(root));
    in_this_work_tree || in_main_work_tree
}

/// Whether a path in git's config means the same folder in every repository.
fn is_fixed_place(configured: &str) -> bool {
    Path::new(configured).is_absolute() || configured.starts_with(['~', '%'])
}

/// Resolves the links in as much of a path as exists.
fn real_path(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), _, _) => real,
        (Err(_), Some(parent), Some(name)) => real_path(parent).join(name),
        (Err(_), _, _) => path.to_owned(),
    }
}

pub fn join(repo: &Repo, folder: &Path) -> Result<()> {
    let mut users = other_users(repo, folder)?;
    users.push(real_path(&repo.common_dir()));
    write_list(folder, &users)?;
    repo.git().args(["config", "--local", KEY, "true"]).run().with_context(|| format!("cannot set {KEY}"))?;
    Ok(())
}

/// Returns how many other repositories still use the folder's hooks.
pub fn leave(repo: &Repo, folder: &Path) -> Result<usize> {
    if repo.local_config().get(KEY).is_some() {
        let unset = repo.git().args(["config", "--local", "--unset-all", KEY]);
        unset.run().with_context(|| format!("cannot unset {KEY}"))?;
    }
    if is_own_folder(repo, folder) || !folder.is_dir() {
        return Ok(0);
    }
    let users = other_users(repo, folder)?;
    write_list(folder, &users)?;
    Ok(users.len())
}

/// The listed git directories, less this repository's and those that are gone or have opted out.
fn other_users(repo: &Repo, folder: &Path) -> Result<Vec<PathBuf>> {
    let own = real_path(&repo.common_dir());
    let mut users = Vec::new();
    for line in read_if_present(&folder.join(LIST))?.unwrap_or_default().lines() {
        let git_dir = line.to_path_lossy().into_owned();
        if git_dir != own && may_still_use(&git_dir) {
            users.push(git_dir);
        }
    }
    Ok(users)
}

/// A repository whose config cannot be read keeps its hooks, since removing them would lose its evidence.
fn may_still_use(git_dir: &Path) -> bool {
    match read_if_present(&git_dir.join("config")) {
        Ok(None) => false,
        Ok(Some(config)) => Config::parse(&config.to_str_lossy()).map_or(true, |config| is_set(&config)),
        Err(_) => true,
    }
}

fn write_list(folder: &Path, users: &[PathBuf]) -> Result<()> {
    if users.is_empty() {
        return remove_if_present(&folder.join(LIST));
    }
    let mut list = Vec::new();
    for git_dir in users {
        list.extend(git_dir.as_os_str().as_encoded_bytes());
        list.push(b'\n');
    }
    replace_file(&folder.join(LIST), &list)
}
