//! One ref of events: reading its tree, adding a commit to it, and moving it safely.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::record::EventFile;
use crate::domain::{Oid, Refusal};
use crate::git::{Repo, Signature, TreeEdit};

const FORMAT_VERSION: u32 = 1;
/// How long a writer keeps losing races before it gives up.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// The refs that hold events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LogRef {
    /// The events that `sync` exchanges with a remote.
    Shared,
    /// The team's events that must not leave this clone yet, because no remote has the commits they come from.
    Withheld,
    /// The events that never leave this clone.
    Local,
}

impl LogRef {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shared => "refs/improve/log",
            Self::Withheld => "refs/improve/withheld",
            Self::Local => "refs/improve/local/log",
        }
    }

    /// Whether the ref and its objects are in the private repository.
    pub fn is_private(self) -> bool {
        self != Self::Shared
    }
}

/// The events at one commit.
#[derive(Clone, Copy)]
pub(super) struct Log<'r> {
    /// The repository that holds the log's objects.
    pub store: &'r Repo,
    pub tip: Option<Oid>,
    tree: Option<Oid>,
    is_private: bool,
}

impl<'r> Log<'r> {
    pub fn open(repo: &'r Repo, log_ref: LogRef) -> Result<Self> {
        let store = if log_ref.is_private() { repo.private()? } else { Some(repo) };
        let log = match store {
            Some(store) => Self::at(store, store.reference(log_ref.name())?, log_ref.name())?,
            None => Self::at(repo, None, log_ref.name())?,
        };
        Ok(Self { is_private: log_ref.is_private(), ..log })
    }

    /// Opens the log at a commit. The format version is checked before anything else is read.
    pub fn at(store: &'r Repo, tip: Option<Oid>, name: &str) -> Result<Self> {
        let Some(commit) = tip else { return Ok(Self { store, tip, tree: None, is_private: false }) };
        match tree_and_version(store, commit) {
            Ok((tree, FORMAT_VERSION)) => Ok(Self { store, tip, tree: Some(tree), is_private: false }),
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
    pub fn folder(&self, folder: &str) -> Result<Option<Oid>> {
        match self.tree {
            Some(tree) => self.store.folder(tree, &folder_path(folder)),
            None => Ok(None),
        }
    }

    /// Lists every event under a folder of `events/`, without reading any.
    pub fn list(&self, folder: &str) -> Result<Vec<EventFile>> {
        let Some(tree) = self.folder(folder)? else { return Ok(Vec::new()) };
        let folder = folder_path(folder);
        let mut entries = Vec::new();
        for file in self.store.files(tree).context("the ledger is damaged")? {
            entries.push(self.entry(format!("{folder}/{}", file.path), file.blob));
        }
        Ok(entries)
    }

    pub fn everything(&self) -> Result<Vec<EventFile>> {
        self.list("")
    }

    pub fn entry(&self, path: String, blob: Oid) -> EventFile {
        EventFile { path, blob, is_private: self.is_private }
    }

    /// Writes a commit whose tree is this log's with the edits made. No ref moves.
    pub fn commit(&self, mut edits: Vec<TreeEdit>, parents: &[Oid], message: &str) -> Result<Oid> {
        if self.tree.is_none() {
            edits.push(("version".into(), Some(self.store.write_blob(format!("{FORMAT_VERSION}\n"))?)));
        }
        let tree = self.store.write_tree(self.tree, &edits)?;
        self.store.write_commit(tree, parents, &Signature::tool(self.store.now()), &format!("{message}\n"))
    }

    /// Moves a ref by compare-and-swap to the commit that `next` makes from the current log. If another writer moves
    /// the ref first, `next` is asked again.
    pub fn advance(
        repo: &Repo,
        log_ref: LogRef,
        mut next: impl FnMut(&Log<'_>) -> Result<Option<Oid>>,
    ) -> Result<Option<Oid>> {
        if log_ref.is_private() {
            repo.private_for_writing()?;
        }
        let started = Instant::now();
        loop {
            let log = Log::open(repo, log_ref)?;
            let tip = next(&log)?;
            if tip == log.tip || log.store.swap_ref(log_ref.name(), log.tip, tip)? {
                return Ok(tip);
            }
            if started.elapsed() > PATIENCE {
                let cause = format!("other writers keep moving {}", log_ref.name());
                bail!(Refusal::new(cause, "nothing was recorded; try again"));
            }
        }
    }

    /// Adds files to a log in one commit, apart from those that it has already.
    pub fn add_files(repo: &Repo, log_ref: LogRef, files: &[(&str, &[u8])], message: &str) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        Self::advance(repo, log_ref, |log| {
            let mut edits = Vec::new();
            for &(path, content) in files {
                if !log.has(path)? {
                    edits.push((path.to_owned(), Some(log.store.write_blob(content)?)));
                }
            }
            if edits.is_empty() {
                return Ok(log.tip);
            }
            log.commit(edits, log.tip.as_slice(), message).map(Some)
        })?;
        Ok(())
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        match self.tree {
            Some(tree) => Ok(self.store.file(tree, path)?.is_some()),
            None => Ok(false),
        }
    }
}

fn folder_path(folder: &str) -> String {
    if folder.is_empty() { "events".into() } else { format!("events/{folder}") }
}

fn tree_and_version(store: &Repo, commit: Oid) -> Result<(Oid, u32)> {
    let tree = store.commit(commit)?.tree;
    let version = store.file_text(tree, "version")?.context("it has no version file")?;
    Ok((tree, version.as_str().trim().parse().context("its version is not a number")?))
}
