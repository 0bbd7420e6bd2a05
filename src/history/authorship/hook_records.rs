//! What the hooks in this clone recorded of how commits were made.

use std::collections::BTreeMap;

use crate::cache::Key;
use crate::domain::EventKey;
use crate::domain::attribution::{CommitAttribution, LineAuthorship};
use crate::git::Commit;

/// Commits are looked up by [`Commit::fingerprint`], so that a record outlives a rebase.
#[derive(Default)]
pub struct HookRecords {
    /// For each unmarked commit that was made from an agent's shell, the name of that agent.
    pub shells: BTreeMap<EventKey, String>,
    /// The latest record of who wrote which lines of each commit.
    pub attributions: BTreeMap<EventKey, CommitAttribution>,
}

impl HookRecords {
    pub fn new(shells: BTreeMap<EventKey, String>, mut attributions: Vec<CommitAttribution>) -> Self {
        // A later record of a commit replaces an earlier one.
        attributions.sort_by_key(|record| record.sequence);
        Self { shells, attributions: attributions.into_iter().map(|record| (record.fingerprint, record)).collect() }
    }

    /// The agent from whose shell a commit was made.
    pub fn shell_of(&self, commit: &Commit) -> Option<&str> {
        if self.shells.is_empty() {
            return None;
        }
        self.shells.get(&commit.fingerprint()).map(String::as_str)
    }

    /// Who wrote which lines of a commit, if they are not all its author's.
    pub fn line_authorship(&self, fingerprint: EventKey) -> Option<&LineAuthorship> {
        let authorship = &self.attributions.get(&fingerprint)?.hands;
        if authorship.files.is_empty() { None } else { Some(authorship) }
    }

    /// A key that changes whenever the records could change who wrote a line.
    pub fn key(&self) -> Key {
        let fingerprints = self.attributions.keys().copied();
        let mixed_commits: Vec<_> = fingerprints.filter_map(|key| Some((key, self.line_authorship(key)?))).collect();
        Key::of(&(&self.shells, mixed_commits))
    }
}
