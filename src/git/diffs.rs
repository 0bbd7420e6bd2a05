//! The files that differ from a commit: in another commit, in the index or in the work tree.

use anyhow::Result;

use super::Repo;
use crate::domain::{MAX_FILE_BYTES, Oid, Text, Unreadable};

#[derive(Clone, Copy)]
pub enum Side {
    Commit(Oid),
    Index,
    WorkTree,
}

#[derive(Clone, Copy, serde::Serialize)]
pub enum Content {
    Blob(Oid),
    OnDisk,
}

#[derive(serde::Serialize)]
pub struct ChangedFile {
    pub path: String,
    pub before: Option<Oid>,
    pub after: Option<Content>,
}

impl Repo {
    /// Regular files only. The plumbing that this uses never refreshes the index.
    pub fn changed_files(&self, base: Oid, side: Side) -> Result<Vec<ChangedFile>> {
        let git = || super::Git::new(&self.work_tree().unwrap_or_else(|| self.common_dir()));
        let listing = || {
            let raw = ["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules", &base.to_string()];
            match side {
                Side::Commit(commit) => git().args(["diff-tree", "-r"]).args(raw).args([commit.to_string()]).run(),
                Side::Index => git().args(["diff-index", "--cached"]).args(raw).run(),
                Side::WorkTree => git().args(["diff-index"]).args(raw).run(),
            }
        };
        let others =
            matches!(side, Side::WorkTree).then(|| git().args(["ls-files", "-z", "--others", "--exclude-standard"]));
        let (listing, untracked) = rayon::join(listing, || others.map(super::Git::run).transpose());
        let (listing, mut files) = (listing?, Vec::new());
        let mut fields = listing.split('\0');
        while let Some([old_mode, new_mode, old, new, _status]) =
            fields.next().and_then(|line| <[&str; 5]>::try_from(line.split(' ').collect::<Vec<_>>()).ok())
        {
            let Some(path) = fields.next() else { break };
            let blob = |id: &str| id.parse::<Oid>().ok().filter(|_| id.contains(|digit| digit != '0'));
            let before = blob(old).filter(|_| old_mode.starts_with(":100"));
            let after = new_mode.starts_with("100").then(|| blob(new).map_or(Content::OnDisk, Content::Blob));
            files.extend((before.is_some() || after.is_some()).then(|| ChangedFile {
                path: path.into(),
                before,
                after,
            }));
        }
        let untracked = untracked?.unwrap_or_default();
        let untracked = untracked.split('\0').filter(|path| !path.is_empty() && !path.ends_with('/'));
        files.extend(untracked.map(|path| ChangedFile {
            path: path.into(),
            before: None,
            after: Some(Content::OnDisk),
        }));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    pub fn content(&self, path: &str, content: Content) -> Result<Text, Unreadable> {
        if let Content::Blob(blob) = content {
            return self.text(blob);
        }
        let path = self.work_tree().ok_or(Unreadable::Missing)?.join(path);
        match path.symlink_metadata().map_err(|_| Unreadable::Missing)? {
            file if !file.is_file() => Err(Unreadable::Binary),
            file if file.len() > MAX_FILE_BYTES as u64 => Err(Unreadable::TooLarge),
            _ => Text::decode(std::fs::read(path).map_err(|_| Unreadable::Missing)?),
        }
    }

    /// Git also lists a file of which only the name, the mode or the timestamp has changed.
    pub fn is_unchanged(&self, file: &ChangedFile) -> bool {
        let (blob, root) = match (file.before, file.after, self.work_tree()) {
            (Some(before), Some(Content::Blob(after)), _) => return before == after,
            (Some(before), Some(Content::OnDisk), Some(root)) => (before, root),
            _ => return false,
        };
        let path = root.join(&file.path);
        path.metadata().ok().map(|file| file.len()) == self.blob_size(blob)
            && std::fs::read(path).ok() == self.blob(blob).ok()
    }
}
