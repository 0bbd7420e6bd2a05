//! The commits that may hold an agent's edits, and the edits that each of their files may hold.

use std::ops::RangeInclusive;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::drafts::{AgentEdit, AgentEdits};
use crate::domain::{DAY, Oid, Text, Timestamp};
use crate::git::{Commit, FileChange, Repo};

/// An agent's edit may wait this many seconds for its commit.
const MAX_WAIT_SECONDS: i64 = 7 * DAY;
/// Times may be this far out, since they come from two clocks and a transcript is written a little late.
pub const CLOCK_SLACK_SECONDS: i64 = 5;

pub struct CandidateCommit {
    pub commit: Commit,
    /// The tree of the first parent.
    base: Option<Oid>,
    pub changes: Vec<FileChange>,
}

impl CandidateCommit {
    fn read(repo: &Repo, id: Oid) -> Result<Self> {
        let commit = repo.commit(id)?;
        let base = match commit.parents.first() {
            Some(&parent) => Some(repo.commit(parent)?.tree),
            None => None,
        };
        let changes = repo.changes(commit.tree, &[base])?;
        Ok(Self { commit, base, changes })
    }

    /// The tree that the commit started from, which is empty for the first commit.
    pub fn base(&self, repo: &Repo) -> Result<Oid> {
        match self.base {
            Some(base) => Ok(base),
            None => repo.write_tree(None, &[]),
        }
    }
}

pub struct Candidates<'a> {
    pub repo: &'a Repo,
    pub drafts: &'a AgentEdits,
    /// The commits since the first edit, oldest first.
    pub commits: Vec<CandidateCommit>,
    /// When each version of a file was first committed. The edits made before that time are already in it.
    first_committed: FxHashMap<Oid, Timestamp>,
}

impl<'a> Candidates<'a> {
    pub fn read(repo: &'a Repo, drafts: &'a AgentEdits) -> Result<Self> {
        let ids = match drafts.earliest() {
            Some(first_edit) => repo.commits_since(first_edit)?,
            None => Vec::new(),
        };
        let read = |id: Oid| match CandidateCommit::read(repo, id) {
            Ok(commit) => Some(commit),
            // Such a commit stays unattributed, which can lose a finding but cannot make a false one.
            Err(error) => {
                log::debug!("skipped {id} in matching transcripts to commits: {error:#}");
                None
            }
        };
        let commits: Vec<CandidateCommit> = ids.into_par_iter().filter_map(read).collect();
        let mut first_committed: FxHashMap<Oid, Timestamp> = FxHashMap::default();
        for CandidateCommit { commit, changes, .. } in &commits {
            for blob in changes.iter().filter_map(|change| change.after) {
                let time = first_committed.entry(blob).or_insert(commit.author.time);
                *time = commit.author.time.min(*time);
            }
        }
        Ok(Self { repo, drafts, commits, first_committed })
    }

    /// Returns the period in which an edit must have been made to be part of this change to a file.
    pub fn period_of_edits(&self, commit: &Commit, change: &FileChange) -> RangeInclusive<Timestamp> {
        let shifted = |time: Timestamp, seconds: i64| Timestamp::from_seconds(time.seconds() + seconds);
        let mut earliest = shifted(commit.author.time, -MAX_WAIT_SECONDS);
        if let Some(&committed) = change.before[0].and_then(|blob| self.first_committed.get(&blob)) {
            earliest = earliest.max(shifted(committed, 1));
        }
        earliest..=shifted(commit.committer.time, CLOCK_SLACK_SECONDS)
    }

    /// Returns the edits that may be part of this change to a file, oldest first.
    pub fn edits_in(&self, commit: &Commit, change: &FileChange) -> Vec<&'a AgentEdit> {
        self.drafts.edits_to(&change.path, &self.period_of_edits(commit, change))
    }

    /// Returns a file before and after a change, unless one of them has no lines that could be matched.
    pub fn versions(&self, change: &FileChange) -> Option<(Text, Text)> {
        Some((self.text(change.before[0])?, self.text(change.after)?))
    }

    /// An absent file is empty. A binary, large or missing one gives `None`.
    pub fn text(&self, blob: Option<Oid>) -> Option<Text> {
        let Some(blob) = blob else { return Some(Text::default()) };
        self.repo.text(blob).inspect_err(|why| log::debug!("matched no edits to the blob {blob}: it is {why}")).ok()
    }
}
