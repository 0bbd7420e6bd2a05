//! The result of comparing a commit with its parents. It holds hashes of the changed lines, and no text.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::hunks::{Hunk, Shape};
use crate::domain::{Oid, Unreadable};

/// One version of one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileVersion {
    pub path: Arc<str>,
    pub blob: Oid,
}

/// The difference between two versions of a file. Their paths differ if it was renamed.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileDiff {
    /// `None` for a new file.
    pub before: Option<FileVersion>,
    /// `None` for a deleted file.
    pub after: Option<FileVersion>,
    pub hunks: Vec<Hunk>,
    /// Whether a trait of the whole file changed, such as its byte order mark or its line endings.
    pub resaved: bool,
}

impl FileDiff {
    /// The file's new path, or its old one if it was deleted.
    pub fn path(&self) -> &Arc<str> {
        &self.after.as_ref().or(self.before.as_ref()).expect("a changed file has a version").path
    }

    /// The versions that exist, the old one first.
    pub fn versions(&self) -> impl Iterator<Item = &FileVersion> {
        self.before.iter().chain(&self.after)
    }

    /// How many lines were written or deleted, leaving out moves and formatting.
    pub fn edited_lines(&self) -> usize {
        self.hunks.iter().map(|hunk| hunk.deleted().count() + hunk.written().count()).sum()
    }
}

/// A block of lines that a commit moved, within a file or between files. Files are indices into [`CommitDiff::files`].
#[derive(Serialize, Deserialize)]
pub struct MovedBlock {
    pub from_file: usize,
    /// The block's first line in the old version of `from_file`.
    pub from_line: u32,
    pub to_file: usize,
    /// The block's first line in the new version of `to_file`.
    pub to_line: u32,
    pub length: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CommitDiff {
    /// The files that differ from the commit's parent. A merge has none.
    pub files: Vec<FileDiff>,
    pub moves: Vec<MovedBlock>,
    /// For a merge or squash, each new version of a file compared with every version that it takes lines from. These
    /// hunks have only positions and shapes, and no lines.
    pub merged: Vec<FileDiff>,
    /// The paths of the generated files that were changed in place. They are not compared.
    pub regenerated: Vec<Arc<str>>,
    /// The versions that could not be compared.
    pub unread: Vec<(FileVersion, Unreadable)>,
}

/// A hunk that only replaces one name by another.
pub struct NameSwap<'a> {
    /// An index into [`CommitDiff::files`].
    pub file: usize,
    pub hunk: &'a Hunk,
    /// A hash of the two names.
    pub names: u64,
}

impl CommitDiff {
    /// Replaces each path by an equal one from `known`, which saves memory: all of history's diffs are held at once,
    /// and they name the same few paths over and over.
    pub fn intern_paths(&mut self, known: &mut FxHashSet<Arc<str>>) {
        for file in self.files.iter_mut().chain(&mut self.merged) {
            for version in file.before.iter_mut().chain(&mut file.after) {
                if let Some(shared) = known.get(&version.path) {
                    version.path = shared.clone();
                } else {
                    known.insert(version.path.clone());
                }
            }
        }
    }

    pub fn name_swaps(&self) -> Vec<NameSwap<'_>> {
        let mut swaps = Vec::new();
        for (file, diff) in self.files.iter().enumerate() {
            for hunk in &diff.hunks {
                if let Shape::Swap(names) = hunk.shape {
                    swaps.push(NameSwap { file, hunk, names });
                }
            }
        }
        swaps
    }
}
