//! Remembering the results of a pure function of git objects from one run to the next.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::computed::Computed;
use super::directory::{BUILD, directory, files_with_prefix, remove_file};
use super::key::Key;
use super::table_file::{TableFile, TableWriter};
use crate::git::Repo;

/// Each run that computes something adds a file. A run that finds this many merges the values that it used into one.
const MAX_FILES: usize = 8;

/// Whether a piece of work uses memos. Opening one costs in proportion to all of history, which hooks cannot afford.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memos {
    Kept,
    Unused,
}

impl Memos {
    /// `kind` names the memo's files.
    pub fn open<'r>(self, repo: &'r Repo, kind: &'static str) -> Memo<'r> {
        Memo {
            repo,
            kind,
            mode: self,
            stored: OnceLock::new(),
            new_values: OnceLock::new(),
            hits: AtomicUsize::new(0),
            misses: AtomicUsize::new(0),
        }
    }
}

/// The results of one function, which any thread may ask for. New ones are saved when the memo is dropped.
pub struct Memo<'r> {
    pub repo: &'r Repo,
    kind: &'static str,
    mode: Memos,
    stored: OnceLock<StoredFiles>,
    new_values: OnceLock<TableWriter>,
    hits: AtomicUsize,
    misses: AtomicUsize,
}

/// What earlier runs left of a memo.
struct StoredFiles {
    /// The largest comes first, since it answers most lookups.
    readable: Vec<MemoFile>,
    /// Files that are damaged, unfinished or from another build.
    unusable: Vec<PathBuf>,
}

struct MemoFile {
    path: PathBuf,
    table: TableFile,
    /// For each row of the table, whether this run used its value.
    is_used: Vec<AtomicBool>,
}

impl<'r> Memo<'r> {
    /// A memo that remembers nothing.
    pub fn unused(repo: &'r Repo) -> Self {
        Memos::Unused.open(repo, "")
    }

    /// `inputs` must hold everything that `compute` depends on, with object ids standing for their content.
    pub fn get<T: Serialize + DeserializeOwned>(&self, inputs: &impl Serialize, compute: impl FnOnce() -> T) -> T {
        let Ok(value) = self.try_get(inputs, || Ok::<T, Infallible>(compute()));
        value
    }

    /// Like [`Self::get`], for a function that can fail. An error is not remembered.
    pub fn try_get<T: Serialize + DeserializeOwned, E>(
        &self,
        inputs: &impl Serialize,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if self.mode == Memos::Unused {
            return compute();
        }
        let key = Key::of(inputs);
        if let Some(value) = self.look_up(key) {
            self.hits.fetch_add(1, Relaxed);
            return Ok(value);
        }
        self.misses.fetch_add(1, Relaxed);
        let computed = Computed::by(self.repo, compute)?;
        let writer = self.new_values.get_or_init(|| TableWriter::create(&directory(self.repo), &self.prefix()));
        writer.put(key, &computed);
        Ok(computed.value)
    }

    fn look_up<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        for file in &self.stored.get_or_init(|| self.open_files()).readable {
            if let Some(row) = file.table.row_of(key)
                && let Some(computed) = file.table.value_at::<Computed<T>>(row)
                && let Some(value) = computed.if_current(self.repo)
            {
                file.is_used[row].store(true, Relaxed);
                return Some(value);
            }
        }
        None
    }

    fn prefix(&self) -> String {
        format!("memo-{}-", self.kind)
    }

    fn open_files(&self) -> StoredFiles {
        let build = BUILD.to_string();
        let mut readable = Vec::new();
        let mut unusable = Vec::new();
        for path in files_with_prefix(&directory(self.repo), &self.prefix()) {
            if path.extension().is_none_or(|extension| *extension != *build) {
                log::debug!("cache: skipping {}, which is unfinished or from another build", path.display());
                unusable.push(path);
            } else if let Some(table) = TableFile::open(&path) {
                let is_used = (0..table.len()).map(|_| AtomicBool::new(false)).collect();
                readable.push(MemoFile { path, table, is_used });
            } else {
                unusable.push(path);
            }
        }
        readable.sort_by_key(|file| std::cmp::Reverse(file.table.len()));
        StoredFiles { readable, unusable }
    }

    fn save(&self, writer: TableWriter, stored: StoredFiles) {
        let mut obsolete = stored.unusable;
        if stored.readable.len() >= MAX_FILES {
            for file in stored.readable {
                for (row, is_used) in file.is_used.iter().enumerate() {
                    if is_used.load(Relaxed) {
                        writer.copy_row(&file.table, row);
                    }
                }
                obsolete.push(file.path);
            }
        }
        let unique = Key::of(&(std::process::id(), std::time::SystemTime::now()));
        let path = directory(self.repo).join(format!("{}{unique}.{}", self.prefix(), *BUILD));
        if writer.finish(&path) {
            for path in obsolete {
                remove_file(&path);
            }
        }
    }
}

impl Drop for Memo<'_> {
    fn drop(&mut self) {
        let Some(stored) = self.stored.take() else { return };
        log::debug!(
            "cache: the {} memo had {} results, and {} were computed because it had none for their inputs",
            self.kind,
            self.hits.load(Relaxed),
            self.misses.load(Relaxed)
        );
        if let Some(writer) = self.new_values.take() {
            self.save(writer, stored);
        }
    }
}
