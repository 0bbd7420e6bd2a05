//! What shows that a person asked for an agent's edit.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::prompt::Prompt;
use super::{EventKey, EvidenceId, Oid, Timestamp, spelled_enum};

/// Work of up to this many lines is small enough to be all about what it rewrites.
const SMALL_LINES: usize = 100;
const MAX_WRITTEN_PER_DELETED: usize = 4;

spelled_enum! {
    pub enum RequestKind {
        Prompt = "prompt",
        Review = "review",
    }
}

/// Points from a requested fix to its request. It holds none of the words, which may be more private than the fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub kind: RequestKind,
    /// The id of the prompt or the comment. Hooks see only that there was a prompt, and give none.
    pub id: Option<EvidenceId>,
    /// The session of a prompt that has an id.
    pub session: Option<EventKey>,
}

impl Request {
    pub const SEEN_BY_HOOKS: Self = Self { kind: RequestKind::Prompt, id: None, session: None };

    pub fn in_prompt(prompt: &Prompt) -> Self {
        Self { kind: RequestKind::Prompt, id: Some(prompt.id), session: Some(prompt.session_key()) }
    }

    pub fn in_review(comment: EvidenceId) -> Self {
        Self { kind: RequestKind::Review, id: Some(comment), session: None }
    }

    pub fn is_from_transcript(self) -> bool {
        self.kind == RequestKind::Prompt && self.id.is_some()
    }
}

/// The words of a request, to be shown beside its fix.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct QuotedRequest {
    pub id: EvidenceId,
    pub kind: RequestKind,
    /// The reviewer. A prompt has none.
    pub author: Option<String>,
    pub at: Timestamp,
    pub text: String,
}

/// A commit that a transcript shows to hold requested fixes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptedCommit {
    pub commit: Oid,
    /// The fixes to lines of earlier commits. A fix to lines that were never committed is a correction in the ledger.
    pub rewrites: Vec<PromptedRewrite>,
}

/// The lines that an agent took out of one file in answer to one prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptedRewrite {
    pub path: String,
    pub request: Request,
    /// The [`line_key`] of each line.
    pub removed: BTreeSet<u64>,
}

impl PromptedCommit {
    pub fn key_of(commit: Oid) -> EventKey {
        EventKey::of(&["prompted", &commit.to_string()])
    }
}

/// Hashes a line without its white space, so that it is still known after a formatter has run. The ledger stores these,
/// so the recipe must not change.
pub fn line_key(line: &str) -> u64 {
    line.split_whitespace().fold(0, |seed, word| xxh3_64_with_seed(word.as_bytes(), seed))
}

/// Whether the answer to a prompt is large and mostly adds lines. The prompt then asked for more work, and the few lines
/// that were rewritten only made room for it.
pub fn is_new_work(written_lines: usize, deleted_lines: usize) -> bool {
    written_lines + deleted_lines > SMALL_LINES && written_lines > MAX_WRITTEN_PER_DELETED * deleted_lines
}
