//! Events of the types that every hook and agenda needs whole, read without opening each one again.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::log::Log;
use super::record::Event;
use super::view::{Ledger, LedgerScope};
use crate::cache::{Cache, Key};
use crate::domain::Oid;
use crate::git::Repo;

/// Reading fewer events than this takes less time than saving all of them.
const WORTH_SAVING: usize = 16;

/// All readable events of a type, as [`Ledger::all`] gives them. Only those that changed since they were last saved are
/// opened. The type must be one that the cache's compact encoding can read back.
pub fn all_cached<T: Event>(repo: &Repo, scope: LedgerScope) -> Result<Vec<T>> {
    let ledger = Ledger::open(repo, scope)?;
    let mut events = in_log(repo, &ledger.log, scope.reference())?;
    if let Some(withheld) = &ledger.withheld {
        events.extend(in_log(repo, withheld, "withheld")?);
    }
    Ok(events.into_values().collect())
}

/// Reads the events of one log, by their paths. `name` tells its entry in the cache from those of other logs.
fn in_log<T: Event>(repo: &Repo, log: &Log<'_>, name: &str) -> Result<BTreeMap<String, T>> {
    let Some(folder) = log.folder(T::TYPE)? else { return Ok(BTreeMap::new()) };
    let cache = Cache::new(repo, T::TYPE, name);
    let key = Key::of(&());
    let saved = cache.open().and_then(|table| table.get::<(Oid, BTreeMap<String, T>)>(key));
    let store = log.store;
    // A purge may have taken the earlier folder away.
    let (mut events, changes) = match saved.map(|(earlier, events)| (events, store.changes(folder, &[Some(earlier)]))) {
        Some((events, Ok(changes))) => (events, changes),
        _ => (BTreeMap::new(), store.changes(folder, &[None]).context("the ledger is damaged")?),
    };
    let count = changes.len();
    let failed_reads = store.failed_reads();
    for change in changes {
        let path = change.path.to_string();
        // A corrupt event is left out here, and is named by `doctor`.
        match change.after.and_then(|blob| log.entry(path.clone(), blob).read(repo).ok()) {
            Some(event) => events.insert(path, event),
            None => events.remove(&path),
        };
    }
    // An object that was missing may yet arrive.
    if count >= WORTH_SAVING && store.failed_reads() == failed_reads {
        let table = cache.begin();
        table.put(key, &(folder, &events));
        cache.finish(table);
    }
    Ok(events)
}
