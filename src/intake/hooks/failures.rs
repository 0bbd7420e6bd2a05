//! Hooks are silent, so their failures are kept here for `doctor` to show.

use std::path::PathBuf;

use crate::git::Repo;

const KEPT: usize = 5;

fn path(repo: &Repo) -> PathBuf {
    repo.common_dir().join("improve").join("hook-failures")
}

/// Oldest first.
pub fn read(repo: &Repo) -> Vec<String> {
    std::fs::read_to_string(path(repo)).unwrap_or_default().lines().map(str::to_owned).collect()
}

pub fn add(repo: &Repo, hook: &str, cause: &str) {
    let mut failures = read(repo);
    failures.push(format!("{} {hook}: {}", repo.now(), crate::domain::redact::redact(cause).replace('\n', " ")));
    let latest = failures[failures.len().saturating_sub(KEPT)..].join("\n");
    // There is nobody left to tell if this fails too.
    let _ = super::files::replace_file(&path(repo), latest.as_bytes());
}

pub fn clear(repo: &Repo) {
    let _ = std::fs::remove_file(path(repo));
}
