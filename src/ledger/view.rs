//! Reading events, whichever ref holds them.

use std::collections::{BTreeSet, BinaryHeap};

use anyhow::Result;
use rayon::prelude::*;
use serde::de::DeserializeOwned;

use super::log::{Log, LogRef};
use super::record::{self, Event, EventFile};
use crate::domain::{EventKey, Oid, Timestamp};
use crate::git::{Commit, Repo};

/// Starting threads takes longer than reading fewer events than this.
const MIN_EVENTS_FOR_THREADS: usize = 64;

/// Whom a ledger's events are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LedgerScope {
    /// The events are for the team. Each reaches a remote once that remote has the commits it comes from.
    Shared,
    /// The events never leave this clone.
    Local,
}

impl LedgerScope {
    pub fn reference(self) -> &'static str {
        self.log_ref().name()
    }

    pub(super) fn log_ref(self) -> LogRef {
        match self {
            Self::Shared => LogRef::Shared,
            Self::Local => LogRef::Local,
        }
    }
}

/// The records that could not be read. They are collected so that they are named, and never silently dropped.
pub type Damage = Vec<String>;

/// A ledger as it stood when it was opened. The shared one includes the events that are withheld from the remote.
pub struct Ledger<'r> {
    pub(super) repo: &'r Repo,
    pub(super) log: Log<'r>,
    pub(super) withheld: Option<Log<'r>>,
    /// The paths of the events that this view leaves out.
    pub(super) hidden: BTreeSet<String>,
    /// The commit at the ledger's ref.
    pub tip: Option<Oid>,
}

impl<'r> Ledger<'r> {
    pub fn open(repo: &'r Repo, scope: LedgerScope) -> Result<Self> {
        Self::around(repo, scope, Log::open(repo, scope.log_ref())?)
    }

    /// The ledger whose ref holds `log`.
    pub(super) fn around(repo: &'r Repo, scope: LedgerScope, log: Log<'r>) -> Result<Self> {
        let withheld = match scope {
            LedgerScope::Shared => Some(Log::open(repo, LogRef::Withheld)?).filter(|withheld| withheld.tip.is_some()),
            LedgerScope::Local => None,
        };
        Ok(Self { withheld, ..Self::of_one_log(repo, log) })
    }

    pub(super) fn of_one_log(repo: &'r Repo, log: Log<'r>) -> Self {
        Self { repo, log, withheld: None, hidden: BTreeSet::new(), tip: log.tip }
    }

    /// Opens the ledger of the same repository that is never synced.
    pub fn local(&self) -> Result<Self> {
        Self::open(self.repo, LedgerScope::Local)
    }

    pub fn repo(&self) -> &'r Repo {
        self.repo
    }

    /// Whether anything has ever been recorded.
    pub fn exists(&self) -> bool {
        self.tip.is_some() || self.withheld.is_some()
    }

    /// Lists every event under a folder of `events/`, without reading any. Withheld events come last.
    pub(super) fn list(&self, folder: &str) -> Result<Vec<EventFile>> {
        let mut entries = self.log.list(folder)?;
        if let Some(withheld) = &self.withheld {
            // An event stays in the withheld log after it has been shared.
            let shared: BTreeSet<&str> = entries.iter().map(|entry| entry.path.as_str()).collect();
            let mut waiting = withheld.list(folder)?;
            waiting.retain(|entry| !shared.contains(entry.path.as_str()));
            entries.extend(waiting);
        }
        entries.retain(|entry| !self.hidden.contains(&entry.path));
        Ok(entries)
    }

    pub fn everything(&self) -> Result<Vec<EventFile>> {
        self.list("")
    }

    pub fn entries<T: Event>(&self) -> Result<Vec<EventFile>> {
        Ok(without_needless_versions::<T>(self.list(T::TYPE)?))
    }

    pub fn keys<T: Event>(&self) -> Result<BTreeSet<EventKey>> {
        Ok(self.entries::<T>()?.iter().filter_map(EventFile::key).collect())
    }

    /// The keys of the events of one type that this view leaves out altogether.
    pub fn hidden_keys<T: Event>(&self) -> Result<BTreeSet<EventKey>> {
        let mut hidden = BTreeSet::new();
        for path in &self.hidden {
            if record::kind_in(path) == T::TYPE {
                hidden.extend(record::key_in(path));
            }
        }
        Ok(if hidden.is_empty() { hidden } else { &hidden - &self.keys::<T>()? })
    }

    /// Lists every version of the events of one type about one thing.
    pub(super) fn versions(&self, kind: &str, key: EventKey) -> Result<Vec<EventFile>> {
        let mut entries = self.list(&record::folder(kind, key))?;
        entries.retain(|entry| entry.key() == Some(key));
        Ok(entries)
    }

    /// Reads the events of one type about one thing.
    pub fn about<T: Event>(&self, key: EventKey, damage: &mut Damage) -> Result<Vec<T>> {
        Ok(self.read(&without_needless_versions::<T>(self.versions(T::TYPE, key)?), damage))
    }

    /// Reads the events of one type that are kept back from the shared ref.
    pub fn withheld<T: Event>(&self, damage: &mut Damage) -> Result<Vec<T>> {
        let mut entries = self.entries::<T>()?;
        entries.retain(|entry| entry.is_private);
        Ok(self.read(&entries, damage))
    }

    pub fn all<T: Event>(&self, damage: &mut Damage) -> Result<Vec<T>> {
        Ok(self.read(&self.entries::<T>()?, damage))
    }

    pub fn read<T: DeserializeOwned + Send>(&self, entries: &[EventFile], damage: &mut Damage) -> Vec<T> {
        let results: Vec<Result<T>> = if entries.len() < MIN_EVENTS_FOR_THREADS {
            entries.iter().map(|entry| entry.read(self.repo)).collect()
        } else {
            entries.par_iter().map(|entry| entry.read(self.repo)).collect()
        };
        let mut events = Vec::new();
        for (entry, result) in entries.iter().zip(results) {
            match result {
                Ok(event) => events.push(event),
                Err(error) => damage.push(format!("{}: {error:#}", entry.path)),
            }
        }
        events
    }

    /// Walks the ledger's commits, newest first. Each is one run of a command, and comes with the events it added.
    pub fn runs(&self) -> Runs<'r> {
        let logs: Vec<Log<'r>> = std::iter::once(self.log).chain(self.withheld).collect();
        let mut queue = BinaryHeap::new();
        for (index, log) in logs.iter().enumerate() {
            let Some(tip) = log.tip else { continue };
            // The tip was read when the log was opened. If it cannot be read now, the walk reports that.
            let time = log.store.commit(tip).map(|commit| commit.committer.time).unwrap_or_default();
            queue.push((time, tip, index));
        }
        Runs { logs, withheld: self.withheld, queue, seen: BTreeSet::new(), subjects: BTreeSet::new() }
    }
}

/// A withheld event is recorded again when its commits are rewritten. Readers need only one version of it.
fn without_needless_versions<T: Event>(mut entries: Vec<EventFile>) -> Vec<EventFile> {
    if T::ONCE && entries.last().is_some_and(|entry| entry.is_private) {
        let mut seen = BTreeSet::new();
        entries.retain(|entry| seen.insert(entry.key()) || !entry.is_private);
    }
    entries
}

pub struct Runs<'r> {
    logs: Vec<Log<'r>>,
    withheld: Option<Log<'r>>,
    /// The commits still to visit, each with its time and the index of its log.
    queue: BinaryHeap<(Timestamp, Oid, usize)>,
    seen: BTreeSet<(Oid, usize)>,
    /// What the events that were listed so far say.
    subjects: BTreeSet<String>,
}

impl Runs<'_> {
    fn visit(&mut self, id: Oid, index: usize) -> Result<(Commit, Vec<EventFile>)> {
        let log = self.logs[index];
        let commit = log.store.commit(id)?;
        let mut earlier_trees = Vec::new();
        for &parent in &commit.parents {
            let parent = log.store.commit(parent)?;
            if self.seen.insert((parent.id, index)) {
                self.queue.push((parent.committer.time, parent.id, index));
            }
            earlier_trees.push(Some(parent.tree));
        }
        earlier_trees.push(None);
        let mut added = Vec::new();
        for change in log.store.changes(commit.tree, &earlier_trees)? {
            let Some(blob) = change.after.filter(|_| change.path.starts_with("events/")) else { continue };
            let entry = log.entry(change.path.to_string(), blob);
            // An event that was withheld belongs to the run that recorded it, not to the one that shared it.
            let was_withheld = match &self.withheld {
                Some(withheld) if !entry.is_private => withheld.has(&entry.path)?,
                _ => false,
            };
            if was_withheld {
                continue;
            }
            // Of the versions that rewritten commits leave among the withheld events, only the newest is listed.
            if self.subjects.insert(record::subject_of(&entry.path)) || !entry.is_private {
                added.push(entry);
            }
        }
        Ok((commit, added))
    }
}

impl Iterator for Runs<'_> {
    type Item = Result<(Commit, Vec<EventFile>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let (_, id, index) = self.queue.pop()?;
        Some(self.visit(id, index))
    }
}
