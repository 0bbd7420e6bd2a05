//! Opening a repository, provided that git itself trusts it.

use std::path::Path;

use anyhow::Result;

use super::Repo;
use super::trust::ensure_trusted;

impl Repo {
    /// Finds the repository that git would use from `start`.
    pub fn discover(start: &Path) -> Result<Self> {
        let repo = Self::new(start, gix::ThreadSafeRepository::discover_with_environment_overrides(start))?;
        ensure_trusted(&repo, repo.git())?;
        Ok(repo)
    }

    /// Opens the repository at `root`, whichever one the environment names.
    pub fn open(root: &Path) -> Result<Self> {
        let repo = Self::new(root, gix::ThreadSafeRepository::open(root))?;
        ensure_trusted(&repo, repo.git().detached())?;
        Ok(repo)
    }
}
