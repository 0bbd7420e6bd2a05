//! Listings that span the whole repository, whichever work tree a command runs in.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::refs::parse_ids;
use super::{Git, Repo};
use crate::domain::{Oid, Timestamp};

/// What a work tree is doing with a branch. Git refuses to delete or reset a branch in any of these states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchUse {
    CheckedOut,
    Rebase,
    Bisect,
}

impl std::fmt::Display for BranchUse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::CheckedOut => "checked out",
            Self::Rebase => "being rebased",
            Self::Bisect => "being bisected",
        })
    }
}

impl Repo {
    /// How any work tree is using a branch, if one is.
    pub fn branch_use(&self, branch: &str) -> Result<Option<BranchUse>> {
        if self.is_checked_out(branch)? {
            return Ok(Some(BranchUse::CheckedOut));
        }
        // A rebase or a bisection detaches HEAD, and keeps the branch's name in its work tree's git directory.
        let reference = format!("refs/heads/{branch}");
        let state_files = [
            ("rebase-merge/head-name", reference.as_str(), BranchUse::Rebase),
            ("rebase-merge/update-refs", reference.as_str(), BranchUse::Rebase),
            ("rebase-apply/head-name", reference.as_str(), BranchUse::Rebase),
            ("BISECT_START", branch, BranchUse::Bisect),
        ];
        for git_dir in self.git_dirs()? {
            for (file, name, usage) in state_files {
                let path = git_dir.join(file);
                let content = if_present(std::fs::read(&path), &path)?.unwrap_or_default();
                if String::from_utf8_lossy(&content).lines().any(|line| line == name) {
                    return Ok(Some(usage));
                }
            }
        }
        Ok(None)
    }

    /// The git directory of the main work tree, and of each linked one.
    fn git_dirs(&self) -> Result<Vec<PathBuf>> {
        let mut git_dirs = vec![self.common_dir()];
        let linked = self.common_dir().join("worktrees");
        if let Some(entries) = if_present(linked.read_dir(), &linked)? {
            for entry in entries {
                git_dirs.push(entry?.path());
            }
        }
        Ok(git_dirs)
    }

    /// An untracked or ignored file, link or folder, in any work tree, that checking out a new file at `path` would
    /// have to remove.
    pub fn untracked_in_the_way_of(&self, path: &str) -> Result<Option<PathBuf>> {
        let mut roots = self.work_trees()?;
        roots.sort();
        roots.dedup();
        for root in roots {
            // Git also lists a bare repository, and a work tree that has been deleted.
            let is_current = self.work_tree().and_then(|own| own.canonicalize().ok()).as_ref() == Some(&root);
            if !is_current && !root.join(".git").exists() {
                continue;
            }
            let Some((obstacle, is_folder)) = first_in_the_way(&root, path)? else { continue };
            // The environment may name the current work tree's git directory and index, and no other's.
            let git = if is_current { Git::new(&root) } else { Git::new(&root).detached() };
            let which = if is_folder { "--others" } else { "--cached" };
            let listed = git.args(["--literal-pathspecs", "ls-files", "-z", which, "--", obstacle]).run()?;
            let is_untracked =
                if is_folder { !listed.is_empty() } else { !listed.split('\0').any(|tracked| tracked == obstacle) };
            if is_untracked {
                return Ok(Some(root.join(obstacle)));
            }
        }
        Ok(None)
    }

    /// The roots of the main work tree and of the linked ones, with symbolic links resolved.
    pub fn work_trees(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git().args(["worktree", "list", "--porcelain"]).run()?;
        let roots = listing.lines().filter_map(|line| line.strip_prefix("worktree ")).map(PathBuf::from);
        Ok(roots.chain(self.work_tree()).map(|root| root.canonicalize().unwrap_or(root)).collect())
    }

    /// The commits other than merges that any branch or pull request gained since a time, oldest first.
    pub fn commits_since(&self, time: Timestamp) -> Result<Vec<Oid>> {
        let tips =
            ["HEAD", "--exclude=entire/*", "--branches", "--exclude=*/entire/*", "--remotes", "--glob=refs/pull"];
        let since = format!("--max-age={}", time.seconds());
        let listing = self
            .git()
            .args(["rev-list", "--no-merges", "--date-order", "--reverse", &since])
            .args(tips)
            .args(["--"])
            .run()?;
        parse_ids(&listing)
    }
}

/// Whatever is on disk at `path` itself, or the file or link that stands where one of its folders must be. The flag
/// says whether it is a folder.
fn first_in_the_way<'p>(root: &Path, path: &'p str) -> Result<Option<(&'p str, bool)>> {
    for end in path.match_indices('/').map(|(slash, _)| slash).chain([path.len()]) {
        let on_disk = root.join(&path[..end]);
        let Some(metadata) = if_present(on_disk.symlink_metadata(), &on_disk)? else { break };
        if end == path.len() || !metadata.is_dir() {
            return Ok(Some((&path[..end], metadata.is_dir())));
        }
    }
    Ok(None)
}

/// Takes the absence of a file for `None`, and any other failure for an error.
fn if_present<T>(result: std::io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
