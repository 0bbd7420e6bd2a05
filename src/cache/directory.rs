//! The cache's directory, and the files in it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::key::Key;
use crate::git::Repo;

/// Identifies this executable. Another build may analyse history differently, even if it has the same version.
pub(super) static BUILD: LazyLock<Key> = LazyLock::new(|| {
    let executable = std::env::current_exe().and_then(std::fs::metadata);
    // Where the executable cannot be found, the version alone has to do.
    let size_and_date = executable.map(|file| (file.len(), file.modified().ok())).ok();
    Key::of(&(env!("CARGO_PKG_VERSION"), size_and_date))
});

pub(super) fn directory(repo: &Repo) -> PathBuf {
    repo.common_dir().join("improve").join("cache")
}

/// The files whose names start with `prefix`. A directory that cannot be listed is an empty cache.
pub(super) fn files_with_prefix(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let Ok(entries) = directory.read_dir() else { return Vec::new() };
    let mut files = Vec::new();
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix) {
            files.push(entry.path());
        }
    }
    files
}

/// Deletes a file that is no longer needed. Another run may have done so already.
pub(super) fn remove_file(path: &Path) {
    if let Err(error) = std::fs::remove_file(path) {
        log::debug!("cache: cannot delete {}: {error}", path.display());
    }
}

/// Deletes the whole cache. A purge needs this, because cached findings may quote what was purged.
pub fn forget_cache(repo: &Repo) -> anyhow::Result<()> {
    let directory = directory(repo);
    match std::fs::remove_dir_all(&directory) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            let cause = format!("cannot delete {}, which may quote what was purged: {error}", directory.display());
            Err(crate::domain::Refusal::new(cause, "delete that directory yourself").into())
        }
        _ => Ok(()),
    }
}
