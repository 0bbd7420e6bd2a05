//! Hooks are silent, so their failures are kept here for `doctor` to show.

use std::path::PathBuf;

use anyhow::Result;

use super::files::{read_if_present, remove_if_present, replace_file};
use crate::domain::redact::redact;
use crate::git::Repo;

/// How many of the latest failures are kept.
const KEPT: usize = 5;

fn path(repo: &Repo) -> PathBuf {
    repo.common_dir().join("improve").join("hook-failures")
}

/// The failures, oldest first.
pub fn read(repo: &Repo) -> Result<Vec<String>> {
    let content = read_if_present(&path(repo))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&content).lines().map(str::to_owned).collect())
}

pub fn add(repo: &Repo, hook: &str, cause: &str) {
    let failure = format!("{} {hook}: {}", repo.now(), redact(cause).replace('\n', " "));
    // A hook may neither print nor fail, so only the debug log can say that this failed too.
    if let Err(error) = append(repo, failure) {
        log::debug!("cannot record the failure of {hook}: {error:#}");
    }
}

fn append(repo: &Repo, failure: String) -> Result<()> {
    let mut failures = read(repo)?;
    failures.push(failure);
    let latest = &failures[failures.len().saturating_sub(KEPT)..];
    replace_file(&path(repo), latest.join("\n").as_bytes())
}

pub fn clear(repo: &Repo) {
    // If the file stays, `doctor` only goes on showing old failures.
    if let Err(error) = remove_if_present(&path(repo)) {
        log::debug!("kept the hooks' failures: {error:#}");
    }
}
