//! Caching one whole result, in a file that is named for the fingerprint of its inputs.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::computed::Computed;
use super::directory::{BUILD, directory, files_with_prefix, remove_file};
use super::json::Json;
use super::key::Key;
use super::table_file::{TableFile, TableWriter};
use crate::git::Repo;

/// How many results of each kind are kept: enough for a few branches or work trees to stay warm together.
const RESULTS_KEPT: usize = 4;

/// The place in the cache for one result.
pub struct Cache {
    directory: PathBuf,
    kind: &'static str,
    path: PathBuf,
}

impl Cache {
    /// `fingerprint` must differ whenever the result could.
    pub fn new(repo: &Repo, kind: &'static str, fingerprint: &str) -> Self {
        let directory = directory(repo);
        let path = directory.join(format!("{kind}-{}", Key::of(&(*BUILD, fingerprint))));
        Self { directory, kind, path }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let Json(value) = self.open()?.get(Key::of(&()))?;
        Some(value)
    }

    pub fn write(&self, value: &impl Serialize) {
        let writer = self.begin();
        writer.put(Key::of(&()), &Json(value));
        self.finish(writer);
    }

    /// Returns the stored result, or else computes and stores it. The encoding is binary: see [`Json`].
    pub fn get_or_compute<T: Serialize + DeserializeOwned>(
        &self,
        repo: &Repo,
        compute: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(table) = self.open()
            && let Some(computed) = table.get::<Computed<T>>(Key::of(&()))
            && let Some(value) = computed.if_current(repo)
        {
            return Ok(value);
        }
        let computed = Computed::by(repo, compute)?;
        let writer = self.begin();
        writer.put(Key::of(&()), &computed);
        self.finish(writer);
        Ok(computed.value)
    }

    /// Opens the result's file, for a caller that wants the binary encoding in place of JSON.
    pub fn open(&self) -> Option<TableFile> {
        if !self.path.exists() {
            log::debug!("cache: no {} result is stored for these inputs and this build", self.kind);
            return None;
        }
        let table = TableFile::open(&self.path)?;
        log::debug!("cache: reading {}", self.path.display());
        Some(table)
    }

    /// Starts the file that [`Self::open`] reads. It is stored by [`Self::finish`].
    pub fn begin(&self) -> TableWriter {
        TableWriter::create(&self.directory, &self.prefix())
    }

    /// Stores the file, and deletes the oldest results of its kind.
    pub fn finish(&self, writer: TableWriter) {
        if !writer.finish(&self.path) {
            return;
        }
        let mut results = files_with_prefix(&self.directory, &self.prefix());
        results.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        for path in results.iter().rev().skip(RESULTS_KEPT) {
            remove_file(path);
        }
    }

    fn prefix(&self) -> String {
        format!("{}-", self.kind)
    }
}
