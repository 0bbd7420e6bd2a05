//! Putting a work tree's files in a store of snapshots, without their secrets.

use std::borrow::Cow;

use anyhow::{Context, Result};

use crate::domain::{MAX_FILE_BYTES, Text, redact};
use crate::git::{Repo, TreeEdit};

/// Stores files of the work tree, and returns the edits that put them in a tree.
pub fn store_all(repo: &Repo, store: &Repo, paths: &[String]) -> Result<Vec<TreeEdit>> {
    let root = repo.work_tree().context("there is no work tree")?;
    // Deletions come first, since a file may give way to a folder.
    let mut edits: Vec<TreeEdit> = Vec::new();
    let mut files = Vec::new();
    for path in paths {
        match std::fs::symlink_metadata(root.join(path)) {
            Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES as u64 => {
                let content = std::fs::read(root.join(path)).with_context(|| format!("cannot read {path}"))?;
                files.push((path.clone(), content));
            }
            Ok(_) => {}
            Err(_) => edits.push((path.clone(), None)),
        }
    }
    // Git may convert line endings when it commits a file, and that is nobody's edit.
    let (mut with_returns, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|(_, content)| content.contains(&b'\r') && !content.contains(&0));
    repo.convert_as_git_add_would(&mut with_returns)?;
    for (path, content) in with_returns.into_iter().chain(others) {
        edits.extend(store_text(store, &path, content)?);
    }
    Ok(edits)
}

/// Stores a file without its secrets. A binary file is not stored.
pub fn store_text(store: &Repo, path: &str, content: Vec<u8>) -> Result<Option<TreeEdit>> {
    let Ok(text) = Text::decode(content.clone()) else { return Ok(None) };
    let blob = match redact::redact(text.as_str()) {
        Cow::Borrowed(_) => store.write_blob(content)?,
        Cow::Owned(redacted) => store.write_blob(redacted)?,
    };
    Ok(Some((path.to_owned(), Some(blob))))
}
