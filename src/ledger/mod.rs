//! The append-only log of evidence and decisions. `docs/format.md` specifies it.
//!
//! A ledger is a set of events, one file each, named by their content. Two ledgers merge by union, and whether an
//! event is present is one lookup, however many there are.

mod events;
mod kept;
mod merge;
pub mod notes;
mod purge;
mod record;
pub mod revision;
mod sync;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use self::events::Tombstone;
pub use self::events::{Attribution, Pending, PullRead, Triage};
pub use self::kept::all_kept;
pub use self::purge::{Purged, Target, purge};
pub use self::record::{Entry, Event, Record};
pub use self::sync::{Synced, sync};
use crate::domain::{Correction, EventKey, Oid, Refusal};
use crate::git::{Repo, Signature, TreeEdit};

const FORMAT_VERSION: u32 = 1;
/// How long a writer keeps losing races before it gives up.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Book {
    /// What `sync` shares with the team.
    Shared,
    /// What never leaves this clone.
    Local,
}

impl Book {
    pub fn reference(self) -> &'static str {
        match self {
            Self::Shared => "refs/improve/log",
            Self::Local => "refs/improve/local/log",
        }
    }
}

/// A ledger at one commit.
#[derive(Clone, Copy)]
pub struct Ledger<'r> {
    repo: &'r Repo,
    pub tip: Option<Oid>,
    tree: Option<Oid>,
}

/// Collects the records that could not be read, so that they are named and never silently dropped.
pub type Damage = Vec<String>;

impl<'r> Ledger<'r> {
    pub fn open(repo: &'r Repo, book: Book) -> Result<Self> {
        Self::at(repo, repo.reference(book.reference())?, book.reference())
    }

    /// The ledger of the same repository that is never synced.
    pub fn local(&self) -> Result<Self> {
        Self::open(self.repo, Book::Local)
    }

    pub fn repo(&self) -> &'r Repo {
        self.repo
    }

    /// Checks the format version before anything else is read.
    fn at(repo: &'r Repo, tip: Option<Oid>, name: &str) -> Result<Self> {
        let Some(commit) = tip else { return Ok(Self { repo, tip, tree: None }) };
        let read = || -> Result<(Oid, u32)> {
            let tree = repo.commit(commit)?.tree;
            let version = repo.file_text(tree, "version")?.context("it has no version file")?;
            Ok((tree, version.as_str().trim().parse().context("its version is not a number")?))
        };
        match read() {
            Ok((tree, FORMAT_VERSION)) => Ok(Self { repo, tip, tree: Some(tree) }),
            Ok((_, version)) => bail!(Refusal::new(
                format!("{name} has format version {version}, and this git-improve reads version {FORMAT_VERSION}"),
                "upgrade to a newer git-improve; the ledger was left untouched",
            )),
            Err(error) => bail!(Refusal::new(
                format!("{name} is not a readable ledger: {error:#}"),
                "it was left untouched; check it with `git fsck`, or fetch it again from a clone that has it",
            )),
        }
    }

    /// The tree of a folder of `events/`.
    fn folder(&self, folder: &str) -> Result<Option<Oid>> {
        self.tree.map_or(Ok(None), |tree| self.repo.folder(tree, format!("events/{folder}").trim_end_matches('/')))
    }

    /// Every event under a folder of `events/`, without reading any.
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let Some(tree) = self.folder(folder)? else { return Ok(Vec::new()) };
        let (files, folder) = (self.repo.files(tree).context("the ledger is damaged")?, format!("events/{folder}"));
        let folder = folder.trim_end_matches('/');
        Ok(files.into_iter().map(|file| Entry { path: format!("{folder}/{}", file.path), blob: file.blob }).collect())
    }

    pub fn everything(&self) -> Result<Vec<Entry>> {
        self.list("")
    }

    pub fn entries<T: Event>(&self) -> Result<Vec<Entry>> {
        self.list(T::TYPE)
    }

    pub fn keys<T: Event>(&self) -> Result<BTreeSet<EventKey>> {
        Ok(self.entries::<T>()?.iter().filter_map(Entry::key).collect())
    }

    /// The events of one type about one thing.
    pub fn about<T: Event>(&self, key: EventKey, damage: &mut Damage) -> Result<Vec<T>> {
        let mut entries = self.list(&record::folder(T::TYPE, key))?;
        entries.retain(|entry| entry.key() == Some(key));
        Ok(self.read(&entries, damage))
    }

    pub fn all<T: Event>(&self, damage: &mut Damage) -> Result<Vec<T>> {
        Ok(self.read(&self.entries::<T>()?, damage))
    }

    pub fn read<T: serde::de::DeserializeOwned + Send>(&self, entries: &[Entry], damage: &mut Damage) -> Vec<T> {
        let read = |entry: &Entry| entry.read(self.repo).map_err(|error| format!("{}: {error:#}", entry.path));
        // Starting threads would take longer than reading a few.
        let results: Vec<_> = if entries.len() < 64 {
            entries.iter().map(read).collect()
        } else {
            entries.par_iter().map(read).collect()
        };
        results.into_iter().filter_map(|result| result.map_err(|problem| damage.push(problem)).ok()).collect()
    }

    /// Leaves out the records that are here already, or were purged.
    pub fn missing(&self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        let tombstone = Tombstone::of(&[self])?;
        records.retain(|record| !tombstone.forbids(record));
        records.sort_by(|a, b| a.path.cmp(&b.path));
        records.dedup_by(|a, b| a.identity() == b.identity());
        let mut missing = Vec::new();
        for records in records.chunk_by(|a, b| a.folder() == b.folder()) {
            let present = self.list(records[0].folder())?;
            let is_new = |record: &&Record| !present.iter().any(|entry| entry.path.starts_with(record.identity()));
            missing.extend(records.iter().filter(is_new).cloned());
        }
        Ok(missing)
    }

    pub fn without_purged<'a>(&self, corrections: &'a [Correction]) -> Result<Vec<&'a Correction>> {
        let purged = BTreeSet::from_iter(Tombstone::of(&[self])?.evidence);
        Ok(corrections.iter().filter(|one| !purged.contains(&one.id.into())).collect())
    }

    /// Adds what `compose` returns in one commit, and returns the records that were new. If another writer gets
    /// there first, `compose` is asked again with the newer ledger.
    pub fn append(
        repo: &Repo,
        book: Book,
        message: &str,
        mut compose: impl FnMut(&Ledger<'_>) -> Result<Vec<Record>>,
    ) -> Result<Vec<Record>> {
        let mut added = Vec::new();
        Self::advance(repo, book, |ledger| {
            added = ledger.missing(compose(ledger)?)?;
            if added.is_empty() {
                return Ok(ledger.tip);
            }
            let edits: Vec<TreeEdit> = added.iter().map(|record| record.write(repo)).collect::<Result<_>>()?;
            ledger.commit(edits, ledger.tip.as_slice(), message).map(Some)
        })?;
        Ok(added)
    }

    /// Moves the ref by compare-and-swap to the commit that `next` makes from the current ledger.
    fn advance(
        repo: &Repo,
        book: Book,
        mut next: impl FnMut(&Ledger<'_>) -> Result<Option<Oid>>,
    ) -> Result<Option<Oid>> {
        let started = Instant::now();
        loop {
            let ledger = Ledger::open(repo, book)?;
            let tip = next(&ledger)?;
            if tip == ledger.tip || repo.swap_ref(book.reference(), ledger.tip, tip)? {
                return Ok(tip);
            }
            if started.elapsed() > PATIENCE {
                bail!(Refusal::new(
                    format!("other writers keep moving {}", book.reference()),
                    "nothing was recorded; try again"
                ));
            }
        }
    }

    fn commit(&self, mut edits: Vec<TreeEdit>, parents: &[Oid], message: &str) -> Result<Oid> {
        if self.tree.is_none() {
            edits.push(("version".into(), Some(self.repo.write_blob(format!("{FORMAT_VERSION}\n"))?)));
        }
        let tree = self.repo.write_tree(self.tree, &edits)?;
        self.repo.write_commit(tree, parents, &Signature::tool(self.repo.now()), &format!("{message}\n"))
    }

    /// Each run, newest first, with the events it added.
    pub fn runs(&self) -> impl Iterator<Item = Result<(crate::git::Commit, Vec<Entry>)>> {
        let repo = self.repo;
        let mut seen: BTreeSet<Oid> = BTreeSet::new();
        let mut queue =
            std::collections::BinaryHeap::from_iter(self.tip.map(|tip| (crate::domain::Timestamp::default(), tip)));
        std::iter::from_fn(move || {
            let (_, id) = queue.pop()?;
            let mut run = || {
                let commit = repo.commit(id)?;
                let parents: Vec<_> =
                    commit.parents.iter().map(|&parent| repo.commit(parent)).collect::<Result<_>>()?;
                queue.extend(
                    parents
                        .iter()
                        .filter(|parent| seen.insert(parent.id))
                        .map(|parent| (parent.committer.time, parent.id)),
                );
                let others: Vec<Option<Oid>> = parents.iter().map(|parent| Some(parent.tree)).chain([None]).collect();
                let added =
                    repo.changes(commit.tree, &others)?.into_iter().filter(|change| change.path.starts_with("events/"));
                Ok((
                    commit,
                    added
                        .filter_map(|change| Some(Entry { blob: change.after?, path: change.path.to_string() }))
                        .collect(),
                ))
            };
            Some(run())
        })
    }
}
