//! Reading and classifying commits, which can be done in parallel before the walk that puts them in order.

use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::horizon::Horizon;
use super::node::Node;
use crate::cache::{Key, Memo};
use crate::domain::{Oid, Timestamp};
use crate::history::authorship::identities::Identities;

/// A commit that has been read, and is not yet linked to its parents in a graph.
#[derive(Serialize, Deserialize)]
pub struct UnlinkedCommit {
    pub node: Node,
    pub parents: Vec<Oid>,
    pub committed: Timestamp,
    /// Whether a hook had recorded an agent's shell for the commit when it was classified.
    had_shell_record: bool,
}

/// A commit is `None` while a thread is reading it, and stays so if that fails.
type Prefetched = FxHashMap<Oid, Option<Box<UnlinkedCommit>>>;

pub struct CommitReader<'a> {
    identities: &'a Identities,
    identities_key: Key,
    memo: &'a Memo<'a>,
    prefetched: Mutex<Prefetched>,
}

impl<'a> CommitReader<'a> {
    pub fn new(memo: &'a Memo<'a>, identities: &'a Identities) -> Self {
        Self { identities, identities_key: Key::of(&identities.fingerprint()), memo, prefetched: Mutex::default() }
    }

    /// Reads every commit that the tips reach, in parallel.
    pub fn prefetch(&self, tips: &[Oid], horizon: &Horizon) {
        tips.par_iter().for_each(|&tip| {
            let mut stack = vec![tip];
            while let Some(id) = stack.pop() {
                if !self.claim(id) {
                    continue;
                }
                // A commit that cannot be read is tried again by `take`, which returns the error.
                let Ok(commit) = self.read(id) else { continue };
                if !horizon.is_cut_at(id) {
                    stack.extend(&commit.parents);
                }
                self.prefetched().insert(id, Some(commit));
            }
        });
    }

    /// Returns a prefetched commit, or else reads it.
    pub fn take(&self, id: Oid) -> Result<Box<UnlinkedCommit>> {
        let prefetched = self.prefetched().remove(&id).flatten();
        match prefetched {
            Some(commit) => Ok(commit),
            None => self.read(id),
        }
    }

    /// Returns whether this thread is the first to reach a commit.
    fn claim(&self, id: Oid) -> bool {
        match self.prefetched().entry(id) {
            Entry::Occupied(_) => false,
            Entry::Vacant(entry) => {
                entry.insert(None);
                true
            }
        }
    }

    fn prefetched(&self) -> MutexGuard<'_, Prefetched> {
        self.prefetched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read(&self, id: Oid) -> Result<Box<UnlinkedCommit>> {
        let records = &self.identities.hook_records;
        let mut commit = self.memo.try_get(&(id, self.identities_key), || self.classify(id))?;
        // Hook records are left out of the memo's key, or each new one would make every commit a miss. So the memo
        // cannot be trusted for a commit that has a record, or had one.
        if commit.had_shell_record || records.shells.contains_key(&commit.node.fingerprint) {
            commit = self.classify(id)?;
        }
        commit.node.hook_record = records.line_authorship(commit.node.fingerprint).cloned().map(Box::new);
        Ok(commit)
    }

    fn classify(&self, id: Oid) -> Result<Box<UnlinkedCommit>> {
        let commit = self.memo.repo.commit(id)?;
        let node = Node::new(&commit, Vec::new(), self.identities);
        let had_shell_record = self.identities.hook_records.shells.contains_key(&node.fingerprint);
        Ok(Box::new(UnlinkedCommit {
            node,
            parents: commit.parents,
            committed: commit.committer.time,
            had_shell_record,
        }))
    }
}
