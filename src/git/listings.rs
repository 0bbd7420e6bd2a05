//! Listings that span the whole repository, whichever work tree a command runs in.

use std::path::PathBuf;

use anyhow::Result;

use super::Repo;
use crate::domain::{Oid, Timestamp};

impl Repo {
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
        Ok(listing.lines().filter_map(|line| line.parse().ok()).collect())
    }
}
