//! What was read and what was not, so that a gap is never mistaken for a clean result.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spelled_enum;

spelled_enum! {
    pub enum SourceName {
        History = "history",
        PullRequests = "pull-requests",
        AiNotes = "ai-notes",
        Comments = "comments",
        Ledger = "ledger",
        Rules = "rules",
        Instructions = "instructions",
        Sarif = "sarif",
        Triage = "triage",
        Fetch = "fetch",
        Transcripts = "transcripts",
        TranscriptLines = "transcript-lines",
        TranscriptFormats = "transcript-formats",
        TranscriptFiles = "transcript-files",
        TranscriptEdits = "transcript-edits",
    }
}

spelled_enum! {
    pub enum SourceState {
        Read = "read",
        Absent = "absent",
        Stale = "stale",
        Partial = "partial",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub name: SourceName,
    pub state: SourceState,
    /// What was read or, for a gap, its cause and remedy.
    pub note: String,
}

impl Source {
    pub fn new(name: SourceName, state: SourceState, note: impl Into<String>) -> Self {
        Self { name, state, note: note.into() }
    }
}

/// What would bring pull request heads that this clone lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeadsRemedy {
    Fetch,
    /// A fetch has just found no heads at all, as happens in a fork.
    FetchFromUpstream,
    /// A fetch has just brought all that the remote has.
    Nothing,
    /// A fetch has just found no heads at all, at a remote that is no fork or whose forge keeps none.
    NoneKept,
    /// A fetch has just failed.
    FetchFailed,
}

impl fmt::Display for HeadsRemedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fetch => "run: git improve fetch",
            Self::FetchFromUpstream => "in a fork, name the original's remote: git improve fetch upstream",
            Self::Nothing => "the remote no longer has them",
            Self::NoneKept => "the remote does not keep them",
            Self::FetchFailed => "the fetch failed",
        })
    }
}
