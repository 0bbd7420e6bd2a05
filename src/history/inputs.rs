//! Everything that an analysis of history depends on.

use std::collections::BTreeSet;

use anyhow::Result;

use super::authorship::identities::Identities;
use super::authorship::review_requests::ReviewRequests;
use super::graph::horizon::Horizon;
use super::graph::plan::Plan;
use super::graph::pull_heads::{PullHeads, PullRequests};
use super::graph::{NOTES_REF, pulls};
use crate::cache::{Key, Memos};
use crate::domain::{EventKey, Oid};
use crate::git::{Commit, Repo};

/// The inputs can be gathered without reading history, so their fingerprint can find a cached result.
pub struct Inputs {
    pub head: Oid,
    pub(super) head_tree: Oid,
    pub(super) heads: PullHeads,
    pull_requests: PullRequests,
    pub(super) identities: Identities,
    pub(super) requests: ReviewRequests,
    /// The commits at which a shallow clone's history is cut.
    pub(super) shallow: Vec<Oid>,
    /// The tip of the notes that say who wrote which lines.
    line_notes: Option<Oid>,
    /// The ids of the edits that were purged. They are left out, as if history did not show them.
    pub(super) purged: BTreeSet<EventKey>,
}

impl Inputs {
    pub fn gather(
        repo: &Repo,
        head: &Commit,
        identities: Identities,
        requests: ReviewRequests,
        purged: BTreeSet<EventKey>,
    ) -> Result<Self> {
        Ok(Self {
            head: head.id,
            head_tree: head.tree,
            heads: PullHeads::find(repo)?,
            pull_requests: PullRequests::new(),
            identities,
            requests,
            shallow: repo.shallow_commits()?,
            line_notes: repo.reference(NOTES_REF)?,
            purged,
        })
    }

    /// Adds what the forge has said of pull requests.
    pub fn with_pull_requests(self, pull_requests: PullRequests) -> Self {
        Self { pull_requests, ..self }
    }

    /// Whether the inputs draw on transcripts that only this clone has, so that the result must not be shared.
    pub fn are_local(&self) -> bool {
        self.identities.is_local || self.requests.is_local
    }

    /// Two runs have the same fingerprint only if they would read the same history in the same way.
    pub fn fingerprint(&self) -> Key {
        let refs = (self.head, &self.heads.numbered, &self.heads.branches, &self.shallow, self.line_notes);
        let writers = (self.identities.fingerprint(), self.identities.hook_records.key(), self.requests.key());
        Key::of(&(refs, &self.pull_requests, &self.purged, writers))
    }

    /// Plans a replay of all history.
    pub(super) fn plan(&self, repo: &Repo, heads: &PullHeads) -> Result<Plan> {
        let horizon = Horizon::at(self.shallow.iter().copied());
        pulls::build_plan(repo, self.head, heads, &self.pull_requests, &horizon, &self.identities, Memos::Kept)
    }
}
