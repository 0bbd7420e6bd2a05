//! When each of this tool's tracked files arrived on the current branch.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::domain::{Oid, Timestamp};
use crate::git::{Commit, Repo};
use crate::rules::file::rule::Rule;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub commit: Oid,
    pub at: Timestamp,
}

/// Every file that `.improve/` has held, with the merge or commit that last brought it.
#[derive(Default)]
pub struct Timeline(BTreeMap<String, Arrival>);

impl Timeline {
    /// Follows first parents back from `head` until `.improve/` is gone, and at least as far as `until`.
    pub fn read(repo: &Repo, head: &Commit, until: Timestamp) -> Result<Self> {
        let mut arrivals = BTreeMap::new();
        let mut commit = head.clone();
        let mut folder = repo.folder(head.tree, ".improve")?;
        while folder.is_some() || commit.committer.time > until {
            // In a shallow or partial clone, history ends at what is missing, and its files count as arriving there.
            let parent = commit.parents.first().and_then(|&parent| repo.commit(parent).ok());
            let earlier = parent.as_ref().and_then(|parent| repo.folder(parent.tree, ".improve").ok().flatten());
            if folder != earlier
                && let Some(folder) = folder
            {
                let arrival = Arrival { commit: commit.id, at: commit.committer.time };
                for added in repo.changes(folder, &[earlier])?.iter().filter(|change| change.before[0].is_none()) {
                    arrivals.entry(format!(".improve/{}", added.path)).or_insert(arrival);
                }
            }
            let Some(parent) = parent else { break };
            commit = parent;
            folder = earlier;
        }
        Ok(Self(arrivals))
    }

    pub fn arrival(&self, path: &str) -> Option<Arrival> {
        self.0.get(path).copied()
    }

    /// When a rule began to apply: at the commit it names, or else when its file arrived.
    pub fn start(&self, repo: &Repo, path: &str, rule: &Rule) -> Option<Arrival> {
        // The agenda's `rules` source reports a `since` that names no commit.
        Arrival::named_by(repo, rule).ok().flatten().or_else(|| self.arrival(path))
    }
}

impl Arrival {
    /// The commit in a rule's `since`. The error is a gap to report, since the rule then counts from its file.
    pub fn named_by(repo: &Repo, rule: &Rule) -> Result<Option<Self>, String> {
        let Some(since) = &rule.since else { return Ok(None) };
        match Self::of(repo, since) {
            Ok(arrival) => Ok(Some(arrival)),
            Err(_) => Err(format!(
                "{} counts from when its file arrived, as its since ({since:?}) is no commit here",
                rule.id
            )),
        }
    }

    pub fn of(repo: &Repo, revision: &str) -> Result<Self> {
        let commit = repo.commit(repo.resolve(revision)?)?;
        Ok(Self { commit: commit.id, at: commit.committer.time })
    }
}
