//! Reading and classifying commits for the graph, ahead of the walk that orders them.

use std::sync::Mutex;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::authorship::Identities;
use super::graph::{Horizon, Node};
use super::sightings::Sightings;
use crate::cache::{Key, Memo};
use crate::domain::{EventKey, Oid, Timestamp};

/// A commit that has no place in a graph yet.
#[derive(Serialize, Deserialize)]
pub struct Read {
    pub node: Node,
    pub parents: Vec<Oid>,
    pub committed: Timestamp,
    fingerprint: EventKey,
    /// It was classified with a hook's word for it.
    was_seen: bool,
}

pub struct Commits<'a> {
    identities: &'a Identities,
    identities_key: Key,
    memo: &'a Memo<'a>,
    /// `None` while a thread is reading the commit, or if it failed to.
    ahead: Mutex<FxHashMap<Oid, Option<Box<Read>>>>,
}

impl<'a> Commits<'a> {
    pub fn new(memo: &'a Memo<'a>, identities: &'a Identities) -> Self {
        let identities_key = Key::of(&identities.fingerprint());
        Self { identities, identities_key, memo, ahead: Mutex::default() }
    }

    /// Reads all that the tips reach, in parallel.
    pub fn read_ahead(&self, tips: &[Oid], horizon: &Horizon) {
        tips.par_iter().for_each(|&tip| {
            let mut stack = vec![tip];
            while let Some(id) = stack.pop() {
                let is_mine = self.with_ahead(|ahead| !ahead.contains_key(&id) && ahead.insert(id, None).is_none());
                if let Some(Ok(commit)) = is_mine.then(|| self.read(id)) {
                    stack.extend(commit.parents.iter().filter(|_| !horizon.cuts(id)));
                    self.with_ahead(|ahead| ahead.insert(id, Some(commit)));
                }
            }
        });
    }

    pub fn take(&self, id: Oid) -> Result<Box<Read>> {
        self.with_ahead(|ahead| ahead.remove(&id)).flatten().map_or_else(|| self.read(id), Ok)
    }

    fn with_ahead<T>(&self, act: impl FnOnce(&mut FxHashMap<Oid, Option<Box<Read>>>) -> T) -> T {
        act(&mut self.ahead.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    fn read(&self, id: Oid) -> Result<Box<Read>> {
        let (seen, repo) = (&self.identities.seen, self.memo.repo);
        let read = || -> Result<Box<Read>> {
            let commit = repo.commit(id)?;
            let (node, fingerprint) =
                (Node::new(&commit, Vec::new(), self.identities), Sightings::fingerprint_of(&commit));
            let (committed, was_seen) = (commit.committer.time, seen.shells.contains_key(&fingerprint));
            Ok(Box::new(Read { node, parents: commit.parents, committed, fingerprint, was_seen }))
        };
        let mut commit = self.memo.try_get(&(id, self.identities_key), read)?;
        // What a hook saw concerns one commit, and so is no part of every commit's key.
        if commit.was_seen || seen.shells.contains_key(&commit.fingerprint) {
            commit = read()?;
        }
        commit.node.hands = seen.hands(commit.fingerprint).cloned().map(Box::new);
        Ok(commit)
    }
}
