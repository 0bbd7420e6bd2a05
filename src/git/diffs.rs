//! The files that differ from a commit: in another commit, in the index or in the work tree.

use anyhow::{Result, anyhow, bail};

use super::repo::to_gix;
use super::{Git, Repo};
use crate::domain::{MAX_FILE_BYTES, Oid, Text, Unreadable};

/// What a base is compared with.
#[derive(Clone, Copy)]
pub enum DiffTarget {
    Commit(Oid),
    Index,
    WorkTree,
}

/// Where the new version of a file is.
#[derive(Clone, Copy, serde::Serialize)]
pub enum NewContent {
    Blob(Oid),
    OnDisk,
}

#[derive(serde::Serialize)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<Oid>,
    pub after: Option<NewContent>,
}

impl Repo {
    /// The regular files that differ from `base`, which is a commit or a tree. They are sorted by path.
    pub fn changed_files(&self, base: Oid, side: DiffTarget) -> Result<Vec<ChangedFile>> {
        let mut files = match side {
            DiffTarget::Commit(commit) => self.changed_in_commit(base, commit)?,
            DiffTarget::Index => self.diff_index(base, &["--cached"])?,
            DiffTarget::WorkTree => {
                let (tracked, untracked) = rayon::join(|| self.diff_index(base, &[]), || self.untracked_files());
                tracked?.into_iter().chain(untracked?).collect()
            }
        };
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    fn changed_in_commit(&self, base: Oid, commit: Oid) -> Result<Vec<ChangedFile>> {
        let tree_of = |id: Oid| -> Result<Oid> { if self.is_commit(id) { Ok(self.commit(id)?.tree) } else { Ok(id) } };
        // Git knows the empty tree without storing it.
        let base_tree = Some(tree_of(base)?).filter(|&tree| !to_gix(tree).is_empty_tree());
        let mut files = Vec::new();
        for change in self.changes(tree_of(commit)?, &[base_tree])? {
            let after = change.after.map(NewContent::Blob);
            files.push(ChangedFile { path: change.path.to_string(), before: change.before[0], after });
        }
        Ok(files)
    }

    /// This is plumbing, so unlike `git diff` it never writes to the index.
    fn diff_index(&self, base: Oid, options: &[&str]) -> Result<Vec<ChangedFile>> {
        let raw = ["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules", &base.to_string()];
        let listing = self.git_at_root().args(["diff-index"]).args(options.iter().copied()).args(raw).run()?;
        let mut files = Vec::new();
        let mut fields = listing.split('\0');
        while let (Some(summary), Some(path)) = (fields.next(), fields.next()) {
            let [old_mode, new_mode, old_id, new_id, _status] = summary.split(' ').collect::<Vec<_>>()[..] else {
                bail!("git diff-index printed an entry that cannot be read: {summary:?}");
            };
            let before = if old_mode.starts_with(":100") { parse_blob(old_id)? } else { None };
            let after = if new_mode.starts_with("100") {
                Some(parse_blob(new_id)?.map_or(NewContent::OnDisk, NewContent::Blob))
            } else {
                None
            };
            if before.is_some() || after.is_some() {
                files.push(ChangedFile { path: path.into(), before, after });
            }
        }
        Ok(files)
    }

    fn untracked_files(&self) -> Result<Vec<ChangedFile>> {
        let listing = self.git_at_root().args(["ls-files", "-z", "--others", "--exclude-standard"]).run()?;
        // A nested repository is listed as a folder.
        let paths = listing.split('\0').filter(|path| !path.is_empty() && !path.ends_with('/'));
        Ok(paths.map(|path| ChangedFile { path: path.into(), before: None, after: Some(NewContent::OnDisk) }).collect())
    }

    fn git_at_root(&self) -> Git {
        Git::new(&self.work_tree().unwrap_or_else(|| self.common_dir()))
    }

    /// The text of a changed file's new version.
    pub fn content(&self, path: &str, content: NewContent) -> Result<Text, Unreadable> {
        if let NewContent::Blob(blob) = content {
            return self.text(blob);
        }
        let path = self.work_tree().ok_or(Unreadable::Missing)?.join(path);
        match path.symlink_metadata().map_err(|_| Unreadable::Missing)? {
            file if !file.is_file() => Err(Unreadable::Binary),
            file if file.len() > MAX_FILE_BYTES as u64 => Err(Unreadable::TooLarge),
            _ => Text::decode(std::fs::read(path).map_err(|_| Unreadable::Missing)?),
        }
    }

    /// Whether a file's content is the same on both sides. Git also lists one whose mode or timestamp alone has changed.
    pub fn is_unchanged(&self, file: &ChangedFile) -> bool {
        let (blob, root) = match (file.before, file.after, self.work_tree()) {
            (Some(before), Some(NewContent::Blob(after)), _) => return before == after,
            (Some(before), Some(NewContent::OnDisk), Some(root)) => (before, root),
            _ => return false,
        };
        let path = root.join(&file.path);
        // A file of which either side cannot be read counts as changed, so that the caller names it.
        path.metadata().is_ok_and(|file| Some(file.len()) == self.blob_size(blob))
            && matches!((std::fs::read(path), self.blob(blob)), (Ok(on_disk), Ok(committed)) if on_disk == committed)
    }
}

/// Git prints an id of zeros for a file that it has not hashed.
fn parse_blob(id: &str) -> Result<Option<Oid>> {
    if id.bytes().all(|digit| digit == b'0') {
        return Ok(None);
    }
    id.parse().map(Some).map_err(|_| anyhow!("git diff-index printed {id:?}, which is no object id"))
}
