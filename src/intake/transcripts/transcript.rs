//! A transcript that has been found and not yet read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::coverage::Coverage;
use super::formats::opencode_store::OpencodeSession;
use crate::domain::{Oid, Timestamp};

pub struct Transcript {
    pub name: Arc<str>,
    pub place: TranscriptLocation,
    pub size: u64,
    pub modified: Timestamp,
    /// Whether it is known to be this repository's. Otherwise its records must say so.
    pub is_ours: bool,
}

pub enum TranscriptLocation {
    File(PathBuf),
    Blob(Oid),
    Opencode(OpencodeSession),
}

/// The transcripts that are to be read, with a record of those that were already passed over.
#[derive(Default)]
pub struct LocatedTranscripts {
    pub(super) transcripts: Vec<Transcript>,
    pub(super) roots: WorkTreeRoots,
    pub(super) coverage: Coverage,
}

/// The folders of all of a repository's work trees.
#[derive(Default)]
pub struct WorkTreeRoots(pub(super) Vec<PathBuf>);

impl WorkTreeRoots {
    /// Whether a directory is inside a work tree. One that no longer exists is judged by its spelling alone.
    pub fn contain(&self, directory: &str) -> bool {
        let is_inside = |path: &Path| self.0.iter().any(|root| path.starts_with(root));
        let path = Path::new(directory);
        path.is_absolute() && (is_inside(path) || path.canonicalize().is_ok_and(|real| is_inside(&real)))
    }
}
