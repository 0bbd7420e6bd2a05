//! Giving a renamed file its earlier content, so that its old lines do not count as added.
//!
//! Each new file is paired without regard to the other new files, so an edit to one changes nothing for the rest. Git's
//! own rename detection does not promise that, and does not see a file that was moved and not yet added.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::domain::Oid;
use crate::git::{ChangedFile, NewContent, Repo};
use crate::history::{FileLines, RenameIndex};

/// The files that a change deleted.
#[derive(Serialize, Deserialize)]
pub struct DeletedFiles {
    /// Sorted.
    blobs: Vec<Oid>,
    likeness: RenameIndex,
}

impl DeletedFiles {
    pub fn of(repo: &Repo, mut blobs: Vec<Oid>) -> Self {
        blobs.sort_unstable();
        blobs.dedup();
        // An unreadable file resembles nothing, so at worst more lines count as added and are checked.
        let read = |&blob: &Oid| FileLines::of(&repo.text(blob).unwrap_or_default());
        Self { likeness: RenameIndex::of(&blobs.par_iter().map(read).collect::<Vec<_>>()), blobs }
    }

    /// The deleted file that a new file was renamed from, if any.
    pub fn source(&self, repo: &Repo, file: &ChangedFile) -> Option<Oid> {
        match file.after.filter(|_| !self.blobs.is_empty())? {
            NewContent::Blob(blob) if self.blobs.binary_search(&blob).is_ok() => Some(blob),
            content => {
                let lines = FileLines::of(&repo.content(&file.path, content).ok()?);
                self.likeness.sources(&lines).min().map(|(_, source)| self.blobs[source])
            }
        }
    }
}

/// Joins each new file and the deleted file that it was renamed from into one change.
pub fn follow(repo: &Repo, mut files: Vec<ChangedFile>) -> Vec<ChangedFile> {
    if files.iter().all(|file| file.before.is_some()) {
        return files;
    }
    let deleted_blob = |file: &ChangedFile| if file.after.is_none() { file.before } else { None };
    let lost = DeletedFiles::of(repo, files.iter().filter_map(deleted_blob).collect());
    let sources: Vec<Option<Oid>> =
        files.par_iter().map(|file| if file.before.is_none() { lost.source(repo, file) } else { None }).collect();
    let mut renames: BTreeMap<Oid, usize> = BTreeMap::new();
    for (file, source) in files.iter_mut().zip(sources) {
        if let Some(source) = source {
            log::debug!("{} counts as renamed from the blob {}", file.path, source.short());
            file.before = Some(source);
            *renames.entry(source).or_default() += 1;
        }
    }
    // Each rename accounts for one deletion of a file with that content.
    files.retain(|file| match deleted_blob(file).and_then(|blob| renames.get_mut(&blob)) {
        Some(left) if *left > 0 => {
            *left -= 1;
            false
        }
        _ => true,
    });
    files
}
