//! A throwaway checkout: a repository of its own that borrows the user's objects.
//!
//! A linked work tree would share refs, config, hooks and the stash with the user. Here a command may commit, branch or
//! delete `.git`, and nothing of theirs changes; nor is anything registered that a kill could leave behind.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Git, Repo};
use crate::domain::{Oid, Refusal};

const PREFIX: &str = "git-improve-checkout-";
/// Locked for as long as the checkout is in use.
const LEASE: &str = "lease";
/// Files are written and read as they are committed.
const NO_CONVERSION: &str = "* -text -filter -ident -working-tree-encoding\n";
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.sparseCheckout=true",
    "core.sparseCheckoutCone=false",
    "core.splitIndex=false",
    "gc.auto=0",
];

pub struct Checkout {
    folder: TempDir,
    _lease: File,
}

impl Checkout {
    /// For commits much like the one with this tree. Its files that a partial clone lacks are left out.
    pub fn new(repo: &Repo, tree: Oid) -> Result<Self> {
        Self::sweep();
        let refusal = |error| Refusal::new(format!("cannot make a checkout: {error:#}"), "check that TMPDIR has room");
        Ok(Self::create(repo, tree).map_err(refusal)?)
    }

    fn create(repo: &Repo, tree: Oid) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        // Locked before it has its name, so that no sweep takes it for abandoned.
        let lease = tempfile::NamedTempFile::new_in(folder.path())?;
        lease.as_file().lock()?;
        let checkout = Self { _lease: lease.persist(folder.path().join(LEASE))?, folder };
        let format = format!("--object-format={}", repo.gix().object_hash());
        let init = ["init", "--quiet", "--template=", &format, "tree"];
        Git::new(checkout.folder.path()).detached().args(init).run()?;
        // Our own view of the files is kept outside them, where no command run there looks.
        let control = checkout.control();
        fs::rename(checkout.root().join(".git"), &control)?;
        let objects = repo.common_dir().join("objects").canonicalize()?;
        fs::write(control.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        fs::create_dir_all(control.join("info"))?;
        fs::write(control.join("info/attributes"), NO_CONVERSION)?;
        let absent = repo.files(tree)?.into_iter().filter(|file| !repo.has_object(file.blob));
        let exclusions: String =
            absent.map(|file| format!("!/{}\n", file.path.replace(['[', '*', '\\', '\n'], "?"))).collect();
        fs::write(control.join("info/sparse-checkout"), format!("/*\n{exclusions}"))?;
        let shallow = repo.common_dir().join("shallow");
        shallow.exists().then(|| fs::copy(shallow, control.join("shallow"))).transpose()?;
        Ok(checkout)
    }

    /// Removes the checkouts of runs that were killed.
    pub fn sweep() {
        let entries = std::env::temp_dir().read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
            if File::open(entry.path().join(LEASE)).is_ok_and(|lease| lease.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    fn control(&self) -> PathBuf {
        self.folder.path().join("control")
    }

    fn git(&self) -> Git {
        let git = Git::new(&self.root()).detached().args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        git.args([Path::new("--git-dir"), &self.control(), Path::new("--work-tree"), &self.root()])
    }

    /// Makes the files those of a commit. Ignored files, such as a build's cache, stay only if asked.
    pub fn reset(&self, commit: Oid, keep_ignored: bool) -> Result<()> {
        let (root, control) = (self.root(), self.control());
        let own = root.join(".git");
        let _ = fs::remove_dir_all(&own).or_else(|_| fs::remove_file(&own));
        fs::create_dir_all(&root)?;
        let read_tree = ["read-tree", "--reset", "-u", "--no-recurse-submodules", &commit.to_string()];
        self.git().args(read_tree).run().with_context(|| format!("cannot check out {}", commit.short()))?;
        self.git().args(["update-ref", "--no-deref", "HEAD", &commit.to_string()]).run()?;
        self.git().args(["clean", if keep_ignored { "-ffdq" } else { "-ffdqx" }]).run()?;
        for entry in walkdir::WalkDir::new(&control) {
            let entry = entry?;
            let copy = own.join(entry.path().strip_prefix(&control)?);
            if entry.file_type().is_dir() { fs::create_dir_all(copy) } else { fs::copy(entry.path(), copy).map(drop) }
                .context("cannot prepare the checkout")?;
        }
        Ok(())
    }

    /// The files that were edited, added or deleted since the last reset, ignored ones apart.
    pub fn touched(&self) -> Result<Vec<String>> {
        self.git().status()
    }

    /// HEAD, as a command that ran here left it.
    pub fn head(&self) -> Option<Oid> {
        let git = Git::new(&self.root()).detached().args(["--git-dir=.git", "rev-parse", "HEAD"]);
        git.run().ok()?.trim().parse().ok()
    }
}
