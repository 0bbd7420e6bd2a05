//! Giving a renamed file its earlier content, so that its old lines do not count as added.
//!
//! Each file is paired without regard to the other new ones, so an edit to one changes nothing for the rest. Git's own
//! search has no such bound, and does not see a file that was moved and not yet added.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::domain::Oid;
use crate::git::{ChangedFile, Content, Repo};
use crate::history::{Contents, Likeness};

/// The files of a base that are gone.
#[derive(Serialize, Deserialize)]
pub struct Lost {
    /// Sorted.
    blobs: Vec<Oid>,
    likeness: Likeness,
}

impl Lost {
    pub fn of(repo: &Repo, mut blobs: Vec<Oid>) -> Self {
        blobs.sort_unstable();
        blobs.dedup();
        let read = |&blob: &Oid| Contents::of(&repo.text(blob).unwrap_or_default());
        Self { likeness: Likeness::of(&blobs.par_iter().map(read).collect::<Vec<_>>()), blobs }
    }

    /// What a new file was before, if it was any of these.
    pub fn source(&self, repo: &Repo, file: &ChangedFile) -> Option<Oid> {
        match file.after.filter(|_| !self.blobs.is_empty())? {
            Content::Blob(blob) if self.blobs.binary_search(&blob).is_ok() => Some(blob),
            content => {
                let lines = Contents::of(&repo.content(&file.path, content).ok()?);
                self.likeness.sources(&lines).min().map(|(_, source)| self.blobs[source])
            }
        }
    }
}

/// Turns each new file and the deleted one that it was into one change.
pub fn follow(repo: &Repo, mut files: Vec<ChangedFile>) -> Vec<ChangedFile> {
    let deleted = |file: &ChangedFile| file.before.filter(|_| file.after.is_none());
    if files.iter().all(|file| file.before.is_some()) {
        return files;
    }
    let lost = Lost::of(repo, files.iter().filter_map(deleted).collect());
    let pair = |file: &mut ChangedFile| lost.source(repo, file).inspect(|&source| file.before = Some(source));
    let mut renamed: BTreeMap<Oid, usize> = BTreeMap::new();
    for source in files.par_iter_mut().filter(|file| file.before.is_none()).filter_map(pair).collect::<Vec<_>>() {
        *renamed.entry(source).or_default() += 1;
    }
    files.retain(|file| {
        let unclaimed = deleted(file).and_then(|blob| renamed.get_mut(&blob)).filter(|left| **left > 0);
        unclaimed.map(|left| *left -= 1).is_none()
    });
    files
}
