//! Refusing a proposal whose merge would destroy a file, or whose edit a generator would undo.

use anyhow::{Result, bail, ensure};

use crate::domain::{Oid, Refusal, paths};
use crate::git::Repo;
use crate::instructions::files::Instructions;
use crate::instructions::generated::GeneratedFile;

/// Checks one path that a branch on top of `tree` would add, edit or delete.
pub(super) fn ensure_safe_to_change(repo: &Repo, tree: Oid, path: &str) -> Result<()> {
    if let Some(generated) = GeneratedFile::at(repo, tree, path)? {
        bail!(generated.refusal());
    }
    // Git itself refuses a merge that would overwrite uncommitted changes to a tracked file.
    if repo.file(tree, path)?.is_some() {
        return Ok(());
    }
    ensure_nothing_tracked_is_replaced(repo, tree, path)?;
    // Git overwrites an ignored file without a word, and keeps no copy of it.
    if let Some(obstacle) = repo.untracked_in_the_way_of(path)? {
        bail!(Refusal::new(
            format!("merging a new {path} would overwrite {}, which git does not track", obstacle.display()),
            "nothing was staged; commit that file, or move it away"
        ));
    }
    // Where the project ignores an instruction file, each clone may have one of its own.
    ensure!(
        !(Instructions::AT_ROOT.contains(&path) && repo.ignores(tree, path)),
        Refusal::new(
            format!("{path} is in .gitignore, so merging a new one would overwrite anyone's own copy"),
            "nothing was staged; commit an instruction file for the rules to go in"
        )
    );
    Ok(())
}

/// A new file must not take the place of a folder, link or submodule, and its folders must not take a file's.
fn ensure_nothing_tracked_is_replaced(repo: &Repo, tree: Oid, path: &str) -> Result<()> {
    let replaces = |tracked: &str| {
        Refusal::new(format!("adding {path} would replace the tracked {tracked}"), "move that away, and commit")
    };
    ensure!(repo.entry(tree, path)?.is_none(), replaces(path));
    let mut folder = paths::directory(path);
    while !folder.is_empty() {
        ensure!(repo.entry(tree, folder)?.is_none() || repo.folder(tree, folder)?.is_some(), replaces(folder));
        folder = paths::directory(folder);
    }
    Ok(())
}
