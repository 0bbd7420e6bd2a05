//! Remembering the results of a pure function of git objects from one run to the next.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BUILD, Key, Shelf, ShelfWriter, directory, files};
use crate::git::Repo;

/// Each run that learns something adds a file. With this many, it joins what it used of them into one.
const MAX_SHELVES: usize = 8;

/// Whether a piece of work uses memos. Opening one costs in proportion to all of history, which hooks cannot afford.
#[derive(Clone, Copy)]
pub enum Memos {
    Kept,
    Unused,
}

impl Memos {
    pub fn open<'r>(self, repo: &'r Repo, kind: &'static str) -> Memo<'r> {
        Memo { repo, kind, is_kept: matches!(self, Self::Kept), stored: OnceLock::new(), learned: OnceLock::new() }
    }
}

/// The results of one function. New ones are saved when it is dropped.
pub struct Memo<'r> {
    pub repo: &'r Repo,
    kind: &'static str,
    is_kept: bool,
    stored: OnceLock<Stored>,
    learned: OnceLock<Option<ShelfWriter>>,
}

struct Stored {
    /// The largest first, each with the values that this run asked for.
    shelves: Vec<(PathBuf, Shelf, Vec<AtomicBool>)>,
    /// Files that are damaged, unfinished or from another build.
    useless: Vec<PathBuf>,
}

impl<'r> Memo<'r> {
    pub fn unused(repo: &'r Repo) -> Self {
        Memos::Unused.open(repo, "")
    }

    /// `inputs` must hold everything that `compute` depends on, with object ids standing for their content.
    pub fn get<T: Serialize + DeserializeOwned>(&self, inputs: &impl Serialize, compute: impl FnOnce() -> T) -> T {
        let Ok(value) = self.try_get(inputs, || Ok::<T, std::convert::Infallible>(compute()));
        value
    }

    /// Failures are not remembered.
    pub fn try_get<T: Serialize + DeserializeOwned, E>(
        &self,
        inputs: &impl Serialize,
        compute: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if !self.is_kept {
            return compute();
        }
        let key = Key::of(inputs);
        if let Some(known) = self.recall(key) {
            return Ok(known);
        }
        let failed_reads = self.repo.failed_reads();
        let value = compute()?;
        // An object that was missing may yet arrive.
        if self.repo.failed_reads() == failed_reads {
            let create = || ShelfWriter::create(&directory(self.repo), &self.prefix());
            self.learned.get_or_init(create).iter().for_each(|shelf| shelf.put(key, &value));
        }
        Ok(value)
    }

    fn recall<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        self.stored().shelves.iter().find_map(|(_, shelf, used)| {
            let position = shelf.position(key)?;
            let value = postcard::from_bytes(&shelf.at(position)?.1).ok()?;
            used[position].store(true, Relaxed);
            Some(value)
        })
    }

    fn prefix(&self) -> String {
        format!("memo-{}-", self.kind)
    }

    fn stored(&self) -> &Stored {
        self.stored.get_or_init(|| {
            let (mut shelves, mut useless, build) = (Vec::new(), Vec::new(), BUILD.to_string());
            for path in files(&directory(self.repo), &self.prefix()) {
                match path.extension().filter(|&extension| *extension == *build).and_then(|_| Shelf::open(&path)) {
                    Some(shelf) => {
                        let used = (0..shelf.len()).map(|_| AtomicBool::new(false)).collect();
                        shelves.push((path, shelf, used));
                    }
                    None => useless.push(path),
                }
            }
            shelves.sort_by_key(|(_, shelf, _)| std::cmp::Reverse(shelf.len()));
            Stored { shelves, useless }
        })
    }
}

impl Drop for Memo<'_> {
    fn drop(&mut self) {
        let (Some(Some(learned)), Some(stored)) = (self.learned.take(), self.stored.take()) else { return };
        let Stored { shelves, mut useless } = stored;
        if shelves.len() >= MAX_SHELVES {
            for (path, shelf, used) in shelves {
                let used = (0..shelf.len()).filter(|&position| used[position].load(Relaxed));
                used.filter_map(|at| shelf.at(at)).for_each(|(key, bytes)| learned.put_bytes(key, &bytes));
                useless.push(path);
            }
        }
        let unique = Key::of(&(std::process::id(), std::time::SystemTime::now()));
        if learned.finish(&directory(self.repo).join(format!("{}{unique}.{}", self.prefix(), *BUILD))) {
            useless.iter().for_each(|path| drop(std::fs::remove_file(path)));
        }
    }
}
