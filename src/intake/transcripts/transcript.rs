//! A transcript that has been found and not yet read.

use std::path::PathBuf;
use std::sync::Arc;

use super::coverage::Coverage;
use super::formats::opencode_store::OpencodeSession;
use super::work_trees::WorkTreeRoots;
use crate::domain::{Oid, Timestamp};

pub struct Transcript {
    pub name: Arc<str>,
    pub place: TranscriptLocation,
    pub size: u64,
    pub modified: Timestamp,
    /// Whether it is known to be this repository's. Otherwise its records must say so.
    pub is_ours: bool,
    /// The agent's working directory, where the transcript's place gives it and its records do not.
    pub directory: Option<Arc<str>>,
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
