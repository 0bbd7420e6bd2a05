//! Finding the commit that took a target away, and following the target from one name to the next.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::origin::{MergeTurns, ReferenceOrigin};
use super::reference::ReferenceTarget;
use super::successor::{parts_of, successor};
use crate::domain::Oid;
use crate::git::Commit;
use crate::git::entries::WatchedPaths;
use crate::instructions::names::tree::{Blobs, Tree};

/// A target that was renamed more often than this counts as removed.
pub(super) const MAX_RENAMES: usize = 8;
/// How far into a merged branch to look for the commit that made the removal.
const MAX_BRANCH_COMMITS: usize = 500;

/// The last time that a target was removed from its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TargetRemoval {
    pub commit: Oid,
    /// The first commit on the way back from HEAD that still had the target.
    pub last_seen: Oid,
    /// What the target became, if it was renamed or moved.
    pub successor: Option<ReferenceTarget>,
    /// The files that it was split into, if it has no one successor.
    pub parts: Vec<String>,
}

/// The way back through history that was searched, and the target that was looked for.
pub(super) type RemovalKey = (MergeTurns, ReferenceTarget);
pub(super) type TargetRemovals = BTreeMap<RemovalKey, TargetRemoval>;

pub(super) struct RemovalSearch<'a> {
    pub blobs: &'a Blobs<'a>,
    pub head: &'a Commit,
    pub shallow: &'a [Oid],
    /// The commit at which an earlier run found the results in `cached`.
    pub cached_at: Option<Oid>,
    pub cached: &'a [(RemovalKey, TargetRemoval)],
}

impl RemovalSearch<'_> {
    /// Finds the removal of every target, then of its successor, and so on until one is in `tree`.
    pub fn run(&self, tree: &Tree, origins: &[ReferenceOrigin]) -> Result<TargetRemovals> {
        let mut pending: BTreeSet<RemovalKey> =
            origins.iter().filter_map(|origin| Some((origin.route.turns.clone(), origin.target.clone()?))).collect();
        let mut removals = TargetRemovals::new();
        for _ in 0..MAX_RENAMES {
            let is_open =
                |key: &RemovalKey| !removals.contains_key(key) && !key.1.is_in(self.blobs, tree.entry(&key.1.path));
            let keys: Vec<RemovalKey> = std::mem::take(&mut pending).into_iter().filter(is_open).collect();
            // Targets that share a way back share one walk.
            for group in keys.chunk_by(|a, b| a.0 == b.0) {
                let turns = &group[0].0;
                for (target, removal) in self.walk(turns, group.iter().map(|(_, target)| target).collect())? {
                    if let Some(next) = &removal.successor {
                        pending.insert((turns.clone(), next.clone()));
                    }
                    removals.insert((turns.clone(), target.clone()), removal);
                }
            }
        }
        Ok(removals)
    }

    /// Walks back from HEAD until it has seen each of the `open` targets exist.
    fn walk<'t>(
        &self,
        mut turns: &[(Oid, Oid)],
        mut open: Vec<&'t ReferenceTarget>,
    ) -> Result<Vec<(&'t ReferenceTarget, TargetRemoval)>> {
        let repo = self.blobs.repo;
        let mut commit = self.head.clone();
        let mut found = Vec::new();
        let mut watch = WatchedPaths::new(open.iter().map(|target| target.path.as_str()));
        watch.move_to(repo, commit.tree)?;
        loop {
            if Some(commit.id) == self.cached_at {
                for target in std::mem::take(&mut open) {
                    match self.cached.iter().find(|(key, _)| key.0 == turns && key.1 == *target) {
                        Some((_, removal)) => found.push((target, removal.clone())),
                        None => open.push(target),
                    }
                }
            }
            if open.is_empty() || self.shallow.contains(&commit.id) {
                return Ok(found);
            }
            let parent = match (turns, commit.parents.first()) {
                ([(merge, side), later @ ..], _) if *merge == commit.id => {
                    turns = later;
                    repo.commit(*side)?
                }
                (_, Some(&first_parent)) => repo.commit(first_parent)?,
                (_, None) => return Ok(found),
            };
            let mut removed: Vec<&ReferenceTarget> = Vec::new();
            for (path, entry) in watch.move_to(repo, parent.tree)? {
                removed.extend(open.extract_if(.., |target| target.path == path && target.is_in(self.blobs, entry)));
            }
            if !removed.is_empty() {
                let changes = repo.differences(Some(parent.tree), commit.tree)?;
                for target in removed {
                    let successor = successor(self.blobs, target, &changes);
                    let removal = TargetRemoval {
                        commit: self.removing_commit(&commit, target)?,
                        last_seen: parent.id,
                        parts: if successor.is_none() { parts_of(self.blobs, target, &changes) } else { Vec::new() },
                        successor,
                    };
                    found.push((target, removal));
                }
            }
            commit = parent;
        }
    }

    /// Where a merge brought the removal, returns the commit on the merged side that made it. Otherwise returns `commit`.
    fn removing_commit(&self, commit: &Commit, target: &ReferenceTarget) -> Result<Oid> {
        let repo = self.blobs.repo;
        let mut lacking = commit.clone();
        for _ in 0..MAX_BRANCH_COMMITS {
            if lacking.parents.is_empty() || self.shallow.contains(&lacking.id) {
                break;
            }
            let mut lacking_parent = None;
            for &id in &lacking.parents {
                let parent = repo.commit(id)?;
                if !target.is_in(self.blobs, repo.entry(parent.tree, &target.path)?) {
                    lacking_parent = Some(parent);
                    break;
                }
            }
            match lacking_parent {
                Some(parent) => lacking = parent,
                None => return Ok(lacking.id),
            }
        }
        Ok(commit.id)
    }
}
