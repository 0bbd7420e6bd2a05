//! When each of this tool's tracked files arrived on the current branch.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::domain::{Oid, Timestamp};
use crate::git::{Commit, Repo};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub commit: Oid,
    pub at: Timestamp,
}

/// Every file that `.improve/` has held, with the merge or commit that last brought it.
#[derive(Default, Serialize, Deserialize)]
pub struct Timeline(BTreeMap<String, Arrival>);

impl Timeline {
    /// Walks back until `.improve/` is gone, and at least as far as `until`.
    pub fn read(repo: &Repo, head: &Commit, until: Timestamp) -> Result<Self> {
        Self::walk(repo, head, until, None)
    }

    /// Right for the files that are at `head`. On meeting the commit of a known timeline, it takes that over.
    pub(super) fn read_after(repo: &Repo, head: &Commit, known: Option<(Oid, &Self)>) -> Result<Self> {
        Self::walk(repo, head, head.committer.time, known)
    }

    fn walk(repo: &Repo, head: &Commit, until: Timestamp, known: Option<(Oid, &Self)>) -> Result<Self> {
        let mut arrivals = BTreeMap::new();
        let (mut commit, mut folder) = (head.clone(), repo.folder(head.tree, ".improve")?);
        while folder.is_some() || commit.committer.time > until {
            if let Some((_, Self(earlier))) = known.filter(|(id, _)| *id == commit.id) {
                return Ok(Self(earlier.clone().into_iter().chain(arrivals).collect()));
            }
            let parent = commit.parents.first().and_then(|&parent| repo.commit(parent).ok());
            let earlier = parent.as_ref().and_then(|parent| repo.folder(parent.tree, ".improve").ok().flatten());
            let changes =
                folder.filter(|_| folder != earlier).map(|folder| repo.changes(folder, &[earlier])).transpose()?;
            for change in changes.into_iter().flatten().filter(|change| change.before[0].is_none()) {
                arrivals
                    .entry(format!(".improve/{}", change.path))
                    .or_insert(Arrival { commit: commit.id, at: commit.committer.time });
            }
            let Some(parent) = parent else { break };
            (commit, folder) = (parent, earlier);
        }
        Ok(Self(arrivals))
    }

    pub fn arrival(&self, path: &str) -> Option<Arrival> {
        self.0.get(path).copied()
    }

    /// When a rule began to apply: at the commit it names, or else when its file arrived.
    pub fn start(&self, repo: &Repo, path: &str, rule: &Rule) -> Option<Arrival> {
        Arrival::named_by(repo, rule).ok().flatten().or_else(|| self.arrival(path))
    }
}

impl Arrival {
    /// The commit in a rule's `since`. The error is a gap to report, since the rule then counts from its file.
    pub fn named_by(repo: &Repo, rule: &Rule) -> Result<Option<Self>, String> {
        let gap = |since| {
            format!("{} counts from when its file arrived, as its since ({since:?}) is no commit here", rule.id)
        };
        rule.since.as_ref().map(|since| Self::of(repo, since).map_err(|_| gap(since))).transpose()
    }

    pub fn of(repo: &Repo, revision: &str) -> Result<Self> {
        let commit = repo.commit(repo.resolve(revision)?)?;
        Ok(Self { commit: commit.id, at: commit.committer.time })
    }
}
