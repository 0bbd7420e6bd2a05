//! The handle on a repository, and where its parts are.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use thread_local::ThreadLocal;

use super::packs::Packs;
use super::recent_objects::RecentObjects;
use super::{Config, Git};
use crate::domain::{Oid, Refusal};

/// A repository that any number of threads can read at once.
pub struct Repo {
    shared: gix::ThreadSafeRepository,
    handles: ThreadLocal<gix::Repository>,
    packs: OnceLock<Packs>,
    pub(super) recent: ThreadLocal<RefCell<RecentObjects>>,
    pub(super) failed_reads: Arc<Mutex<Vec<Oid>>>,
    /// The directory the command was started in.
    start: PathBuf,
    /// The private repository, once it has been opened.
    pub(super) private: OnceLock<Box<Repo>>,
    /// This is one of the tool's own repositories, so the environment's `GIT_DIR` does not name it.
    pub(super) is_store: bool,
    /// Whether an object that is not found sets off a search for new packs.
    finds_new_packs: bool,
}

impl Repo {
    /// This does not ask whether git trusts the repository, as [`Self::discover`] and [`Self::open`] do.
    pub(super) fn new(start: &Path, shared: gix::Result<gix::ThreadSafeRepository>) -> Result<Self> {
        Ok(Self {
            shared: shared.map_err(|error| explain_failure_to_open(start, &error))?,
            handles: ThreadLocal::new(),
            packs: OnceLock::new(),
            recent: ThreadLocal::new(),
            failed_reads: Arc::default(),
            start: start.to_owned(),
            private: OnceLock::new(),
            is_store: false,
            finds_new_packs: true,
        })
    }

    /// The same repository with caches and mapped packs of its own, which go back to the system when it is dropped.
    pub fn reopen(&self) -> Result<Self> {
        let mut handle = self.shared.to_thread_local();
        handle.reload()?;
        let fresh = Self::new(&self.start, Ok(handle.into_sync()))?;
        Ok(Self {
            is_store: self.is_store,
            failed_reads: self.failed_reads.clone(),
            packs: self.packs().reopen().into(),
            ..fresh
        })
    }

    /// The same repository, without the packs that arrive from now on. It tells much sooner that it lacks an object.
    pub fn with_present_packs(&self) -> Result<Self> {
        Ok(Self { finds_new_packs: false, ..self.reopen()? })
    }

    pub(super) fn gix(&self) -> &gix::Repository {
        self.handles.get_or(|| {
            let mut handle = self.shared.to_thread_local();
            // Replace refs differ between clones, and results must not.
            handle.objects.ignore_replacements = true;
            if !self.finds_new_packs {
                handle.objects.refresh_never();
            }
            handle
        })
    }

    pub(super) fn packs(&self) -> &Packs {
        self.packs.get_or_init(|| {
            let store = self.gix().objects.store_ref();
            let mut directories = vec![store.path().to_owned()];
            // If the alternates cannot be listed, reading their objects is left to gix, which reports the failure.
            directories.extend(store.alternate_db_paths().unwrap_or_default());
            Packs::open(&directories, store.object_hash())
        })
    }

    /// The `git` program, run as the user would run it here.
    pub fn git(&self) -> Git {
        if self.is_store {
            // The user's hooks are for their own repository.
            return Git::new(&self.start).detached().args(["--git-dir=.", "-c", "core.hooksPath=hooks"]);
        }
        Git::new(&self.start)
    }

    /// The user's own git configuration, which alone may name commands.
    pub fn config(&self) -> Config {
        let flags = std::env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
        Config::from_file(self.gix().config_snapshot().plumbing()).with_flags(&flags)
    }

    /// Only what the repository's own config files say.
    pub fn local_config(&self) -> Config {
        Config::from_local_sections(self.gix().config_snapshot().plumbing())
    }

    /// The git directory of this work tree.
    pub(super) fn git_dir(&self) -> PathBuf {
        self.start.join(self.gix().git_dir())
    }

    /// The git directory that linked work trees share.
    pub fn common_dir(&self) -> PathBuf {
        self.start.join(self.gix().common_dir())
    }

    pub fn work_tree(&self) -> Option<PathBuf> {
        self.gix().workdir().map(|root| self.start.join(root))
    }

    /// A path as typed by the user, made relative to the root. `None` if it lies outside.
    pub fn path_from_root(&self, typed: &str) -> Option<String> {
        let root = self.work_tree().and_then(|root| root.canonicalize().ok());
        let start = self.start.canonicalize().ok()?;
        let (root, start) = match root {
            Some(root) if start.starts_with(&root) => (root, start),
            Some(root) => (root.clone(), root),
            None => (start.clone(), start),
        };
        let full = gix::path::normalize(start.join(typed).into(), &start)?;
        let parts = full.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy());
        Some(parts.collect::<Vec<_>>().join("/"))
    }

    /// The commits at which a shallow clone's history is cut.
    pub fn shallow_commits(&self) -> Result<Vec<Oid>> {
        let commits = self.gix().shallow_commits().context("cannot read the list of shallow commits")?;
        Ok(commits.iter().flat_map(|commits| commits.iter()).map(|id| from_gix(id)).collect())
    }
}

/// Asks git, which words a missing, unsafe or misconfigured repository better than a library can.
fn explain_failure_to_open(start: &Path, error: &gix::Error) -> Refusal {
    match Git::new(start).args(["rev-parse", "--git-dir"]).run() {
        Ok(_) => Refusal::new(format!("cannot open the repository: {error}"), "check it with `git fsck`"),
        Err(error) => Refusal::new(
            format!("{error:#}"),
            "run this inside a git repository, or see it work on a sample: git improve demo",
        ),
    }
}

pub(super) fn from_gix(id: &gix::oid) -> Oid {
    Oid::from_bytes(id.as_bytes()).expect("git's hashes have 20 or 32 bytes")
}

pub(super) fn to_gix(id: Oid) -> gix::ObjectId {
    gix::ObjectId::from_bytes_or_panic(id.as_bytes())
}
