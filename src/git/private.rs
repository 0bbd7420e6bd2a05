//! Repositories of the tool's own, inside the git directory.
//!
//! Whatever a ref of the user's repository reaches shows in `git log --all` and leaves with `git push --mirror`. What
//! must stay in this clone is therefore kept in separate bare repositories, which the user's git commands never see.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::write::WRITE_HINT;
use super::{Git, Repo};
use crate::domain::{Oid, Refusal};

const PRIVATE_FOLDER: &str = "improve/private";

/// Whether a new repository can read the objects of the user's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Objects {
    /// It holds every object that it needs, so the user's `git gc` cannot damage it.
    Own,
    /// It reads the user's objects as an alternate, and holds only those that they lack.
    Borrowed,
}

impl Repo {
    pub fn private_folder(&self) -> PathBuf {
        self.common_dir().join(PRIVATE_FOLDER)
    }

    /// The repository that holds the private ledgers and unfinished runs, if anything has been stored in it.
    pub fn private(&self) -> Result<Option<&Repo>> {
        if self.private.get().is_none()
            && let Some(opened) = Self::open_store(&self.private_folder())?
        {
            return Ok(Some(self.private.get_or_init(|| Box::new(opened))));
        }
        Ok(self.private.get().map(Box::as_ref))
    }

    /// The private repository, which is created if this is its first use.
    pub fn private_for_writing(&self) -> Result<&Repo> {
        if let Some(private) = self.private()? {
            return Ok(private);
        }
        let created = self.create_store(&self.private_folder(), Objects::Own)?;
        Ok(self.private.get_or_init(|| Box::new(created)))
    }

    /// Opens one of the tool's own repositories, if it exists.
    pub fn open_store(folder: &Path) -> Result<Option<Repo>> {
        if !folder.exists() {
            return Ok(None);
        }
        let mut store = Repo::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
        store.is_store = true;
        Ok(Some(store))
    }

    /// Creates a bare repository at `folder`, unless another process does so first, and opens it.
    pub fn create_store(&self, folder: &Path, objects: Objects) -> Result<Repo> {
        if let Err(error) = self.initialise(folder, objects)
            && !folder.exists()
        {
            return Err(Refusal::new(format!("cannot write {}: {error:#}", folder.display()), WRITE_HINT).into());
        }
        Self::open_store(folder)?.with_context(|| format!("{} was removed as it was created", folder.display()))
    }

    /// The repository is built under another name and then renamed, so that nobody sees half of it.
    fn initialise(&self, folder: &Path, objects: Objects) -> Result<()> {
        let parent = folder.parent().context("it has no parent folder")?;
        std::fs::create_dir_all(parent)?;
        let unfinished = tempfile::Builder::new().prefix(".new").tempdir_in(parent)?;
        let format = format!("--object-format={}", self.gix().object_hash());
        Git::new(unfinished.path()).detached().args(["init", "--quiet", "--bare", "--template=", &format]).run()?;
        if objects == Objects::Borrowed {
            // A relative path keeps working when the clone is moved.
            let depth = folder.strip_prefix(self.common_dir())?.components().count() + 1;
            let alternate = format!("{}objects\n", "../".repeat(depth));
            std::fs::write(unfinished.path().join("objects/info/alternates"), alternate)?;
        }
        std::fs::rename(unfinished.path(), folder)?;
        Ok(())
    }

    /// Copies a commit and all that it reaches into `store`, apart from the objects in the trees of `except`.
    pub fn copy_into(&self, store: &Repo, commit: Oid, except: &[Oid]) -> Result<()> {
        let mut revisions = format!("{commit}\n");
        for tree in except {
            revisions.push_str(&format!("^{tree}\n"));
        }
        let pack: PathBuf = std::path::absolute(store.common_dir().join("objects/pack/pack"))?;
        self.git().args(["pack-objects", "--quiet", "--revs"]).args([pack]).input(revisions).run()?;
        Ok(())
    }

    /// Deletes the objects that no ref reaches. It is for the tool's own repositories, never the user's.
    pub fn prune_now(&self) -> Result<()> {
        assert!(self.is_store, "only the user decides when their repository is pruned");
        self.git().args(["reflog", "expire", "--expire=now", "--all"]).run()?;
        self.git().args(["gc", "--quiet", "--prune=now"]).run()?;
        Ok(())
    }

    /// Packs the private repository once it has many loose objects, since the user's `git gc` does not reach it.
    pub fn pack_private_if_needed(&self) -> Result<()> {
        if let Some(private) = self.private()? {
            private.git().args(["-c", "gc.autoDetach=false", "gc", "--quiet", "--auto"]).run()?;
        }
        Ok(())
    }
}
