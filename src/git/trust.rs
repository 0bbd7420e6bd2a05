//! Refusing a repository that git itself refuses (`safe.directory`, `safe.bareRepository`).
//!
//! A repository's config can name commands, so opening another user's repository would run their code. gix opens such
//! a repository all the same. Git alone decides here, and it is asked only when it could have a reason to refuse.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Git, Repo};
use crate::domain::Refusal;

/// With one of these set, git and gix may disagree on who the current user is.
const OWNER_VARIABLES: [&str; 2] = ["SUDO_UID", "GIT_TEST_ASSUME_DIFFERENT_OWNER"];

/// `git` is the command that should find `repo` by itself.
pub(super) fn ensure_trusted(repo: &Repo, git: Git) -> Result<()> {
    if !may_be_refused(repo) {
        return Ok(());
    }
    log::debug!("asking git whether it trusts {}", repo.git_dir().display());
    let hint = "if you trust this repository, allow it in your own git config; see safe.directory in `git help config`";
    let found = git.args(["rev-parse", "--absolute-git-dir"]).run().map_err(|error| {
        let complaint = format!("{error:#}");
        Refusal::new(format!("git refuses this repository: {}", complaint.lines().next().unwrap_or_default()), hint)
    })?;
    let found = Path::new(found.trim_end_matches('\n')).canonicalize()?;
    ensure!(
        found == repo.git_dir().canonicalize()?,
        Refusal::new(format!("git does not take {} for a repository", repo.git_dir().display()), "run this elsewhere")
    );
    Ok(())
}

fn may_be_refused(repo: &Repo) -> bool {
    if OWNER_VARIABLES.iter().any(|name| std::env::var_os(name).is_some())
        || repo.config().get("safe.bareRepository").is_some()
        || repo.gix().git_dir_trust() != gix::sec::Trust::Full
    {
        return true;
    }
    // gix's own verdict is not enough: it also trusts what its reading of `safe.directory` allows.
    let mut parts: Vec<PathBuf> = vec![repo.git_dir(), repo.common_dir()];
    if let Some(root) = repo.work_tree() {
        parts.extend(Some(root.join(".git")).filter(|entry| entry.exists()));
        parts.push(root);
    }
    !parts.iter().all(|part| is_ours(part) && part.canonicalize().is_ok_and(|target| is_ours(&target)))
}

/// A path whose owner cannot be read counts as another user's, so that git is asked.
fn is_ours(path: &Path) -> bool {
    gix::sec::identity::is_path_owned_by_current_user(path).unwrap_or(false)
}
