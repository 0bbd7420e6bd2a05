//! The user's side of the repository: their files, hooks and name. Nothing here changes any of it.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};

use super::Repo;
use crate::domain::{MAX_FILE_BYTES, Oid, Refusal, Timestamp, Unreadable};

const STASH: &str = "refs/stash";

impl Repo {
    /// The files that differ from HEAD, untracked ones included and ignored ones not.
    pub fn dirty_paths(&self) -> Result<Vec<String>> {
        let mut paths = self.git().args(["--no-optional-locks"]).status()?;
        paths.retain(|path| !path.ends_with('/'));
        Ok(paths)
    }

    pub fn newest_stash(&self) -> Result<Option<Oid>> {
        self.reference(STASH)
    }

    /// The files that were put in the stash since a time, and are still there.
    pub fn stashed_since(&self, time: Timestamp) -> Result<Vec<String>> {
        let Some(newest) = self.newest_stash()? else { return Ok(Vec::new()) };
        if self.commit(newest)?.committer.time < time {
            return Ok(Vec::new());
        }
        let mut paths = Vec::new();
        for id in self.git().args(["rev-list", "--walk-reflogs", STASH, "--"]).run()?.lines() {
            let stash = self.commit(id.parse().map_err(anyhow::Error::msg)?)?;
            if stash.committer.time < time {
                continue;
            }
            let mut changes = self.changes(stash.tree, &[Some(self.tree_before(&stash)?)])?;
            // A third parent holds the files that were untracked.
            if let Some(&untracked) = stash.parents.get(2) {
                changes.extend(self.changes(self.commit(untracked)?.tree, &[None])?);
            }
            paths.extend(changes.into_iter().map(|change| change.path.to_string()));
        }
        Ok(paths)
    }

    /// Refuses a path that goes through a link in the work tree which leads out of it, into `.git`, or nowhere.
    pub fn ensure_no_way_out(&self, path: &Path) -> Result<()> {
        // Without a work tree on disk, there is no link that a clone could have brought.
        let Some(root) = self.work_tree().and_then(|root| root.canonicalize().ok()) else { return Ok(()) };
        let is_in_work_tree = |place: &Path| {
            place.strip_prefix(&root).is_ok_and(|rest| rest.iter().all(|name| !name.eq_ignore_ascii_case(".git")))
        };
        let mut reached = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            let next = reached.join(part);
            // Only a link in the work tree can come with a clone. The user made any other, so those are followed.
            let is_cloned_link = matches!(part, Component::Normal(_)) && is_in_work_tree(&next) && next.is_symlink();
            let real = next.canonicalize().ok();
            ensure!(
                !is_cloned_link || real.as_deref().is_some_and(is_in_work_tree),
                Refusal::new(
                    format!("{} is a link that leaves the repository or leads nowhere", next.display()),
                    "it was not followed; remove it, or use the real path"
                )
            );
            reached = real.unwrap_or(next);
        }
        Ok(())
    }

    /// A committed file's exact bytes. Refuses a file that cannot be edited line by line.
    pub fn bytes_to_edit(&self, path: &str, blob: Oid) -> Result<Vec<u8>> {
        let is_small = self.blob_size(blob).is_none_or(|size| size <= MAX_FILE_BYTES as u64);
        ensure!(is_small, Refusal::new(format!("{path} is {}", Unreadable::TooLarge), "shorten it, and commit"));
        let bytes = self.blob(blob)?;
        let cause = || format!("{path} is not UTF-8, so agents cannot read it either");
        ensure!(!bytes.contains(&0), Refusal::new(cause(), "save it as UTF-8"));
        Ok(bytes)
    }

    /// The name of a linked work tree; empty for the main one.
    pub fn work_tree_name(&self) -> String {
        let linked = self.gix().worktree().and_then(|tree| tree.id().ok().flatten().map(ToString::to_string));
        linked.unwrap_or_default()
    }

    /// The instruction that a rebase in progress is at, such as `fixup 1a2b3c`.
    pub fn rebase_step(&self) -> Option<String> {
        let git_dir = self.gix().git_dir();
        // Git writes this file only while an interactive rebase runs, so a failed read means that none does.
        if let Ok(done) = std::fs::read_to_string(git_dir.join("rebase-merge/done")) {
            return Some(done.lines().last().unwrap_or_default().to_owned());
        }
        // The other backend has no instructions.
        git_dir.join("rebase-apply").exists().then(String::new)
    }

    /// The commits that a merge in progress brings in.
    pub fn merging(&self) -> Vec<Oid> {
        // The file exists only during a merge. If it cannot be read, what the merge brings is checked as well.
        let listing = std::fs::read_to_string(self.gix().git_dir().join("MERGE_HEAD")).unwrap_or_default();
        listing.lines().filter_map(|line| line.parse().ok()).filter(|&id| self.is_commit(id)).collect()
    }

    /// Where git looks for hooks, whatever `core.hooksPath` says.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let path = self.git().args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).run()?;
        Ok(path.trim_end_matches('\n').into())
    }

    /// Whom to credit with a note or a decision. No identity needs to be configured.
    pub fn user_name(&self) -> String {
        let configured = || self.config().get("user.name").map(str::to_owned);
        std::env::var("GIT_AUTHOR_NAME").ok().or_else(configured).unwrap_or_else(|| "someone".into())
    }
}
