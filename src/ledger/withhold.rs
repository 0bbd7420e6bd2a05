//! Moving events between the shared ref and the withheld one, as the commits they come from are pushed or dropped.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::boundary::{Boundary, Clearance};
use super::log::{Log, LogRef};
use super::notes;
use super::record::{EventFile, subject_of};
use super::tombstone::Tombstone;
use super::view::{Ledger, LedgerScope};
use crate::domain::Oid;
use crate::git::{Repo, TreeEdit};

/// The events that are to change sides.
#[derive(Default)]
pub(super) struct Moves {
    /// Withheld events that may now be shared.
    pub to_share: Vec<EventFile>,
    /// Events of the shared ref that must not leave.
    pub to_withhold: Vec<EventFile>,
    /// How many events are withheld once the moves are made.
    pub withheld_count: usize,
}

impl Moves {
    /// Plans the moves after which the shared ref holds only cleared events, and those that `theirs` has already.
    pub fn before_sending(ours: &Ledger<'_>, theirs: &Ledger<'_>, boundary: &Boundary<'_>) -> Result<Self> {
        let published: BTreeSet<String> = theirs.everything()?.into_iter().map(|entry| entry.path).collect();
        let tombstone = Tombstone::of(&[ours, theirs])?;
        let mut unsent = ours.everything()?;
        unsent.retain(|entry| !published.contains(&entry.path) && !tombstone.covers(ours.repo, entry));
        let clearances = boundary.judge_entries(ours, &unsent, |cited| published.contains(&cited.path))?;
        let mut moves = Self::default();
        let mut settled: BTreeSet<String> = published.iter().map(|path| subject_of(path)).collect();
        let mut waiting = BTreeSet::new();
        for entry in unsent {
            let subject = subject_of(&entry.path);
            if clearances[&entry.path] != Clearance::Cleared {
                waiting.insert(subject);
                if !entry.is_private {
                    moves.to_withhold.push(entry);
                }
            } else if settled.insert(subject) && entry.is_private {
                moves.to_share.push(entry);
            }
        }
        moves.withheld_count = waiting.difference(&settled).count();
        Ok(moves)
    }

    pub fn is_empty(&self) -> bool {
        self.to_share.is_empty() && self.to_withhold.is_empty()
    }

    /// Writes the commit that has the moves made in `shared`. No ref moves.
    pub fn commit(&self, repo: &Repo, shared: &Log<'_>) -> Result<Option<Oid>> {
        if self.is_empty() {
            return Ok(shared.tip);
        }
        let mut edits: Vec<TreeEdit> = self.to_withhold.iter().map(|entry| (entry.path.clone(), None)).collect();
        for entry in &self.to_share {
            edits.push((entry.path.clone(), Some(repo.write_blob(entry.bytes(repo)?)?)));
        }
        let parents = newest_commits_without(shared, &self.to_withhold)?;
        shared.commit(edits, &parents, "Share only what the remote has the commits for").map(Some)
    }

    /// Copies the events that are leaving the shared ref to the withheld one. This comes first, so that none is lost.
    pub fn save_withheld(&self, repo: &Repo) -> Result<()> {
        let mut contents = BTreeMap::new();
        for entry in &self.to_withhold {
            contents.insert(entry.path.as_str(), repo.blob(entry.blob)?);
        }
        let files: Vec<(&str, &[u8])> = contents.iter().map(|(path, content)| (*path, content.as_slice())).collect();
        Log::add_files(repo, LogRef::Withheld, &files, "Withhold what no remote has the commits for")
    }
}

/// Finds the newest commits of a log that hold none of the entries. A log only grows, so their ancestors hold none.
fn newest_commits_without(log: &Log<'_>, entries: &[EventFile]) -> Result<Vec<Oid>> {
    let mut clean = Vec::new();
    let mut seen = BTreeSet::new();
    let mut unvisited = Vec::from_iter(log.tip);
    'commits: while let Some(id) = unvisited.pop() {
        if !seen.insert(id) {
            continue;
        }
        let commit = log.store.commit(id)?;
        for entry in entries {
            if log.store.file(commit.tree, &entry.path)?.is_some() {
                unvisited.extend(commit.parents);
                continue 'commits;
            }
        }
        clean.push(id);
    }
    Ok(clean)
}

/// Makes the moves that `plan` finds, and returns how many events moved.
fn make_moves(repo: &Repo, plan: impl Fn(&Ledger<'_>) -> Result<Moves>) -> Result<usize> {
    let mut moves = Moves::default();
    Log::advance(repo, LogRef::Shared, |shared| {
        moves = plan(&Ledger::around(repo, LedgerScope::Shared, *shared)?)?;
        moves.save_withheld(repo)?;
        moves.commit(repo, shared)
    })?;
    if !moves.to_withhold.is_empty() {
        repo.forget_old_values(&[LogRef::Shared.name()]);
    }
    if !moves.is_empty() {
        notes::rebuild(repo)?;
    }
    Ok(moves.to_share.len() + moves.to_withhold.len())
}

/// Moves to the shared ref the withheld events whose commits a remote is now known to have.
pub fn share_what_was_pushed(repo: &Repo) -> Result<usize> {
    make_moves(repo, |ledger| {
        if ledger.withheld.is_none() {
            return Ok(Moves::default());
        }
        let shared = Ledger::of_one_log(repo, ledger.log);
        Moves::before_sending(ledger, &shared, &Boundary::of_known_remotes(repo)?)
    })
}

/// Takes out of the shared ref the events that are known to hold text that no commit on any branch holds.
pub fn withhold_what_no_commit_holds(repo: &Repo) -> Result<usize> {
    // A bare repository may be the team's remote, and its ledger is then not this clone's to rewrite.
    if repo.work_tree().is_none() {
        return Ok(0);
    }
    make_moves(repo, |ledger| {
        let mut to_withhold = ledger.log.everything()?;
        if !to_withhold.is_empty() {
            let clearances = Boundary::of_all_refs(repo)?.judge_entries(ledger, &to_withhold, |_| false)?;
            to_withhold.retain(|entry| clearances[&entry.path] == Clearance::Private);
        }
        Ok(Moves { to_withhold, ..Moves::default() })
    })
}
