//! The state of an unfinished run, as JSON files under a ref of the private repository.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::domain::{Oid, Refusal};
use crate::git::{Repo, Signature, TreeEdit};

/// Users have runs stored under this name, so it stays as it is.
const PREFIX: &str = "refs/improve/local/workshop/";

pub struct UnfinishedRun<'r> {
    repo: &'r Repo,
    pub reference: String,
    files: BTreeMap<String, Oid>,
    dry_run: bool,
}

impl<'r> UnfinishedRun<'r> {
    pub fn open(repo: &'r Repo, name: &str, dry_run: bool) -> Result<Self> {
        let mut run = Self { repo, reference: format!("{PREFIX}{name}"), files: BTreeMap::new(), dry_run };
        if let Some(store) = repo.private()?
            && let Some(tip) = store.reference(&run.reference)?
        {
            let files = store.commit(tip).and_then(|commit| store.files(commit.tree));
            for file in files.map_err(|error| run.damaged(&error))? {
                run.files.insert(file.path.to_string(), file.blob);
            }
        }
        Ok(run)
    }

    /// Deletes every unfinished run, since any of them may quote what was purged.
    pub fn close_all(repo: &Repo) -> Result<()> {
        let Some(store) = repo.private()? else { return Ok(()) };
        for (name, tip) in store.references(&[PREFIX])? {
            store.swap_ref(&name, Some(tip), None)?;
        }
        Ok(())
    }

    /// Moves the unfinished runs that release 0.1.0 kept in the user's repository to the private one.
    pub fn migrate(repo: &Repo) -> Result<()> {
        for (name, tip) in repo.references(&[PREFIX])? {
            let store = repo.private_for_writing()?;
            repo.copy_into(store, tip, &[])?;
            // If a run of the same name is there already, it is the newer one, and stays.
            store.swap_ref(&name, None, Some(tip))?;
            repo.swap_ref(&name, Some(tip), None)?;
        }
        Ok(())
    }

    fn store(&self) -> Result<&'r Repo> {
        self.repo.private_for_writing()
    }

    pub fn exists(&self) -> bool {
        !self.files.is_empty()
    }

    /// Whether the run has a file whose path starts with `prefix`.
    pub fn has(&self, prefix: &str) -> bool {
        self.files.keys().any(|path| path.starts_with(prefix))
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(&blob) = self.files.get(&format!("{name}.json")) else { return Ok(None) };
        let value = self.read_json(name, blob).map_err(|error| self.damaged(&error))?;
        Ok(Some(value))
    }

    fn read_json<T: DeserializeOwned>(&self, name: &str, blob: Oid) -> Result<T> {
        serde_json::from_slice(&self.store()?.blob(blob)?).context(name.to_owned())
    }

    pub fn put(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        if self.dry_run {
            return Ok(());
        }
        let blob = self.store()?.write_blob(serde_json::to_string_pretty(value)? + "\n")?;
        if self.files.insert(format!("{name}.json"), blob) == Some(blob) {
            return Ok(());
        }
        self.save()
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        let was_there = self.files.remove(&format!("{name}.json")).is_some();
        if was_there && !self.dry_run {
            self.save()?;
        }
        Ok(())
    }

    /// Every write holds the whole state, so that two runs at once leave one's or the other's, never a blend.
    fn save(&self) -> Result<()> {
        let edits: Vec<TreeEdit> = self.files.iter().map(|(path, &blob)| (path.clone(), Some(blob))).collect();
        let tree = self.store()?.write_tree(None, &edits)?;
        let author = Signature::tool(self.repo.now());
        let commit = self.store()?.write_commit(tree, &[], &author, "An unfinished run\n")?;
        self.point_at(Some(commit))
    }

    /// Starts afresh. What was there stays on disk until the next write.
    pub fn forget(&mut self) {
        self.files.clear();
    }

    /// Deletes the run, once it is finished or abandoned.
    pub fn close(&mut self) -> Result<()> {
        self.forget();
        if self.dry_run { Ok(()) } else { self.point_at(None) }
    }

    /// Moves or deletes the run's ref, and tries again if another process moved it meanwhile.
    fn point_at(&self, commit: Option<Oid>) -> Result<()> {
        let Some(store) = self.repo.private()? else { return Ok(()) };
        loop {
            let old = store.reference(&self.reference)?;
            if old == commit || store.swap_ref(&self.reference, old, commit)? {
                return Ok(());
            }
        }
    }

    pub fn damaged(&self, error: &anyhow::Error) -> Refusal {
        let delete = format!("git --git-dir={} update-ref -d {}", self.repo.private_folder().display(), self.reference);
        let hint = format!("delete it ({delete}), and start again");
        Refusal::new(format!("the unfinished run at {} is damaged: {error:#}", self.reference), hint)
    }
}
