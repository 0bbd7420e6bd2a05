//! Events of the types that every hook and agenda needs whole, read without opening each one again.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Book, Entry, Event, Ledger};
use crate::cache::{Cache, Key};
use crate::domain::Oid;
use crate::git::Repo;

/// Reading fewer events than this takes less time than saving all of them.
const WORTH_SAVING: usize = 16;

/// All readable events of a type, as [`Ledger::all`] gives them. Only those that changed since they were last saved are
/// opened. The type must be one that the cache's compact encoding can read back.
pub fn all_kept<T: Event>(repo: &Repo, book: Book) -> Result<Vec<T>> {
    let Some(folder) = Ledger::open(repo, book)?.folder(T::TYPE)? else { return Ok(Vec::new()) };
    let (cache, key) = (Cache::new(repo, T::TYPE, book.reference()), Key::of(&()));
    let saved = cache.open().and_then(|shelf| shelf.get::<(Oid, BTreeMap<String, T>)>(key));
    // A purge may have taken the earlier folder away.
    let (mut events, changes) = match saved.map(|(earlier, events)| (events, repo.changes(folder, &[Some(earlier)]))) {
        Some((events, Ok(changes))) => (events, changes),
        _ => (BTreeMap::new(), repo.changes(folder, &[None]).context("the ledger is damaged")?),
    };
    let (count, failed_reads) = (changes.len(), repo.failed_reads());
    for change in changes {
        let path = change.path.to_string();
        match change.after.and_then(|blob| Entry { path: path.clone(), blob }.read(repo).ok()) {
            Some(event) => events.insert(path, event),
            None => events.remove(&path),
        };
    }
    // An object that was missing may yet arrive.
    if count >= WORTH_SAVING && repo.failed_reads() == failed_reads {
        let shelf = cache.begin();
        shelf.put(key, &(folder, &events));
        cache.finish(shelf);
    }
    Ok(events.into_values().collect())
}
