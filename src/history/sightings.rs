//! What hooks in this clone saw of how commits were made.

use std::collections::BTreeMap;

use crate::cache::Key;
use crate::domain::EventKey;
use crate::domain::handiwork::{Handiwork, Hands};
use crate::git::Commit;

#[derive(Default)]
pub struct Sightings {
    /// Unmarked commits that were made from an agent's shell.
    pub shells: BTreeMap<EventKey, String>,
    pub handiwork: BTreeMap<EventKey, Handiwork>,
}

/// Stands for the sightings of some commits. Each new commit may bring one, so they can be taken out one by one.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Digest(u64);

impl Sightings {
    pub fn new(shells: BTreeMap<EventKey, String>, mut handiwork: Vec<Handiwork>) -> Self {
        handiwork.sort_by_key(|one| one.sequence);
        Self { shells, handiwork: handiwork.into_iter().map(|one| (one.fingerprint, one)).collect() }
    }

    /// Names a commit by what a rebase keeps of it.
    pub fn fingerprint_of(commit: &Commit) -> EventKey {
        EventKey::of(&[&commit.author.email, &commit.author.time.to_string(), commit.subject()])
    }

    pub fn shell_of(&self, commit: &Commit) -> Option<&str> {
        self.shells.get(&Self::fingerprint_of(commit)).map(String::as_str)
    }

    pub fn hands(&self, fingerprint: EventKey) -> Option<&Hands> {
        self.handiwork.get(&fingerprint).map(|one| &one.hands).filter(|hands| !hands.files.is_empty())
    }

    pub fn digest(&self) -> Digest {
        let others = self.handiwork.keys().filter(|key| !self.shells.contains_key(key));
        Digest(self.shells.keys().chain(others).fold(0, |all, &key| all ^ self.hash(key)))
    }

    /// What a digest was before a commit was made.
    pub fn before(&self, commit: &Commit, digest: Digest) -> Digest {
        Digest(digest.0 ^ self.hash(Self::fingerprint_of(commit)))
    }

    fn hash(&self, key: EventKey) -> u64 {
        match (self.shells.get(&key), self.hands(key)) {
            (None, None) => 0,
            seen => Key::of(&(key, seen)).short(),
        }
    }
}
