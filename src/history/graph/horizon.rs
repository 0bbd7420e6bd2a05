//! Where a walk through history stops.

use anyhow::Result;
use rustc_hash::FxHashSet;

use crate::domain::{Oid, Timestamp};
use crate::git::Repo;

/// The parents of a commit that is on the horizon are not read.
#[derive(Default)]
pub struct Horizon {
    cut: FxHashSet<Oid>,
    /// A commit that is older than this is on the horizon.
    since: Timestamp,
    /// How many commits one walk may read.
    budget: Option<usize>,
}

impl Horizon {
    /// Stops at these commits, and nowhere else.
    pub fn at(commits: impl IntoIterator<Item = Oid>) -> Self {
        Self { cut: commits.into_iter().collect(), ..Self::default() }
    }

    /// Stops after `budget` commits, or `seconds` before `time`, or where a shallow clone ends.
    pub fn recent(repo: &Repo, time: Timestamp, seconds: i64, budget: usize) -> Result<Self> {
        Ok(Self {
            cut: repo.shallow_commits()?.into_iter().collect(),
            since: Timestamp::from_seconds(time.seconds() - seconds),
            budget: Some(budget),
        })
    }

    /// Whether a walk stops at the same commits in whatever order it reads them.
    pub fn is_fixed(&self) -> bool {
        self.budget.is_none()
    }

    pub fn is_cut_at(&self, commit: Oid) -> bool {
        self.cut.contains(&commit)
    }

    /// Whether a walk that has read this many commits stops at one with this commit date.
    pub fn stops_at(&self, commit: Oid, committed: Timestamp, commits_read: usize) -> bool {
        self.is_cut_at(commit) || committed < self.since || self.budget.is_some_and(|budget| commits_read > budget)
    }
}
