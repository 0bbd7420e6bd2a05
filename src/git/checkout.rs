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
/// The file that is locked for as long as the checkout is in use.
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
    /// Makes an empty checkout, which [`Self::reset`] fills. The files of `tree` that a partial clone lacks stay out.
    pub fn new(repo: &Repo, tree: Oid) -> Result<Self> {
        Self::sweep();
        let refusal = |error| Refusal::new(format!("cannot make a checkout: {error:#}"), "check that TMPDIR has room");
        Ok(Self::create(repo, tree).map_err(refusal)?)
    }

    fn create(repo: &Repo, tree: Oid) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        // The lease is locked before it gets its name, so that no sweep takes the checkout for abandoned.
        let lease = tempfile::NamedTempFile::new_in(folder.path())?;
        lease.as_file().lock()?;
        let checkout = Self { _lease: lease.persist(folder.path().join(LEASE))?, folder };
        init(repo, &checkout.root())?;
        // This tool's own git directory lies outside the files, so a command that runs among them cannot disturb it.
        let control = checkout.control();
        fs::rename(checkout.root().join(".git"), &control)?;
        let objects = repo.common_dir().join("objects").canonicalize()?;
        fs::write(control.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        fs::write(control.join("info/sparse-checkout"), sparse_patterns(repo, tree)?)?;
        let shallow = repo.common_dir().join("shallow");
        if shallow.exists() {
            fs::copy(shallow, control.join("shallow"))?;
        }
        log::debug!("made a checkout in {}", checkout.root().display());
        Ok(checkout)
    }

    /// Removes the checkouts of runs that were killed. One that cannot be removed costs only disk space.
    pub fn sweep() {
        let Ok(entries) = std::env::temp_dir().read_dir() else { return };
        for entry in entries.flatten() {
            if !entry.file_name().to_string_lossy().starts_with(PREFIX) {
                continue;
            }
            let folder = entry.path();
            let is_abandoned = File::open(folder.join(LEASE)).is_ok_and(|lease| lease.try_lock().is_ok());
            if !is_abandoned {
                continue;
            }
            match fs::remove_dir_all(&folder) {
                Ok(()) => log::debug!("removed the abandoned checkout {}", folder.display()),
                Err(error) => log::debug!("cannot remove the abandoned checkout {}: {error}", folder.display()),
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
        git_in(&self.control(), &self.root())
    }

    /// Opens the checkout's own repository. What is written there stays out of the user's.
    pub fn objects(&self) -> Result<Repo> {
        Repo::open(&self.control())
    }

    /// Makes `folder` a repository that has one of this checkout's commits, and borrows no other object.
    pub fn write_alone(&self, commit: Oid, folder: &Path) -> Result<()> {
        let write = || -> Result<()> {
            let folder = std::path::absolute(folder)?;
            let objects = self.objects()?;
            init(&objects, &folder)?;
            objects.copy_into(&Repo::open(&folder)?, commit, &[])?;
            let git = || git_in(&folder.join(".git"), &folder).args(["-c", "core.sparseCheckout=false"]);
            git().args(["update-ref", "HEAD", &commit.to_string()]).run()?;
            git().args(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).run()?;
            Ok(())
        };
        write().with_context(|| format!("cannot write a checkout to {}", folder.display()))
    }

    /// Stores the files of a folder that began as `commit`, ignored ones apart. The folder's own `.git` is not read.
    pub fn tree_of_folder(&self, commit: Oid, folder: &Path) -> Result<Oid> {
        let folder = std::path::absolute(folder)?;
        let git = || git_in(&self.control(), &folder).args(["-c", "core.sparseCheckout=false"]);
        git().args(["read-tree", &commit.to_string()]).run()?;
        git().args(["add", "--all"]).run()?;
        git().args(["write-tree"]).run()?.trim().parse().map_err(anyhow::Error::msg)
    }

    /// Makes the files those of a commit. Ignored files, such as a build's cache, stay only if asked.
    pub fn reset(&self, commit: Oid, keep_ignored: bool) -> Result<()> {
        let root = self.root();
        let commands_git_dir = root.join(".git");
        // A command may have left a folder there, a file, a link, or nothing.
        if let Ok(entry) = commands_git_dir.symlink_metadata() {
            let removed =
                if entry.is_dir() { fs::remove_dir_all(&commands_git_dir) } else { fs::remove_file(&commands_git_dir) };
            removed.context("cannot clear the checkout")?;
        }
        fs::create_dir_all(&root)?;
        let read_tree = ["read-tree", "--reset", "-u", "--no-recurse-submodules", &commit.to_string()];
        self.git().args(read_tree).run().with_context(|| format!("cannot check out {}", commit.short()))?;
        self.git().args(["update-ref", "--no-deref", "HEAD", &commit.to_string()]).run()?;
        self.git().args(["clean", if keep_ignored { "-ffdq" } else { "-ffdqx" }]).run()?;
        copy_folder(&self.control(), &commands_git_dir).context("cannot prepare the checkout")
    }

    /// The files that were edited, added or deleted since the last reset, ignored ones apart.
    pub fn touched(&self) -> Result<Vec<String>> {
        self.git().status()
    }

    /// HEAD, as a command that ran here left it. `None` if git cannot read it, which no caller takes for unchanged.
    pub fn head(&self) -> Option<Oid> {
        let git = Git::new(&self.root()).detached().args(["--git-dir=.git", "rev-parse", "HEAD"]);
        git.run().ok()?.trim().parse().ok()
    }
}

/// Creates an empty repository that can hold the objects of `like`.
fn init(like: &Repo, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let format = format!("--object-format={}", like.gix().object_hash());
    Git::new(folder).detached().args(["init", "--quiet", "--template=", &format]).run()?;
    fs::create_dir_all(folder.join(".git/info"))?;
    Ok(fs::write(folder.join(".git/info/attributes"), NO_CONVERSION)?)
}

fn git_in(git_directory: &Path, work_tree: &Path) -> Git {
    let git = Git::new(work_tree).detached().args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    git.args([Path::new("--git-dir"), git_directory, Path::new("--work-tree"), work_tree])
}

/// Patterns that take in every file but those whose content a partial clone lacks.
fn sparse_patterns(repo: &Repo, tree: Oid) -> Result<String> {
    let mut patterns = String::from("/*\n");
    for file in repo.files(tree)? {
        if !repo.has_object(file.blob) {
            log::debug!("left {} out of the checkout: this clone lacks its content", file.path);
            patterns += &format!("!/{}\n", file.path.replace(['[', '*', '\\', '\n'], "?"));
        }
    }
    Ok(patterns)
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
