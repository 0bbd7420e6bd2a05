//! The union of two ledgers, less what either has purged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::log::Log;
use super::record::EventFile;
use super::tombstone::Tombstone;
use super::view::Ledger;
use crate::domain::Oid;
use crate::git::TreeEdit;

pub(super) struct Union {
    pub commit: Option<Oid>,
    /// How many events only the other side had.
    pub received: usize,
    /// The events that only this side had.
    pub sent: Vec<EventFile>,
    /// The other side's history holds purged events, so the union does not descend from it.
    pub drops_theirs: bool,
}

/// Merges two logs whose objects are in one repository.
pub(super) fn union(ours: &Log<'_>, theirs: &Log<'_>) -> Result<Union> {
    let store = ours.store;
    // Opened at their commits, both logs list entries that are read from `store` itself.
    let ours = &Log::at(store, ours.tip, "this ledger")?;
    let our_entries = ours.everything()?;
    let their_entries = theirs.everything()?;
    let tombstone = Tombstone::of(&[&Ledger::of_one_log(store, *ours), &Ledger::of_one_log(store, *theirs)])?;

    let mut purged: BTreeSet<&EventFile> = BTreeSet::new();
    let mut merged: BTreeMap<&str, &EventFile> = BTreeMap::new();
    for entry in BTreeSet::from_iter(our_entries.iter().chain(&their_entries)) {
        if tombstone.covers(store, entry) {
            purged.insert(entry);
            continue;
        }
        let kept = merged.entry(&entry.path).or_insert(entry);
        // Names are hashes of content, so of two files with one name at most one is genuine.
        if kept.blob != entry.blob && entry.is_intact(store) {
            *kept = entry;
        }
    }
    let missing_from = |entries: &[EventFile]| -> Vec<EventFile> {
        let present = BTreeSet::from_iter(entries);
        merged.values().filter(|entry| !present.contains(*entry)).map(|&entry| entry.clone()).collect()
    };
    let received = missing_from(&our_entries);
    let sent = missing_from(&their_entries);

    // A ledger only grows, so its history holds a purged event only if its tip does.
    let our_tip = ours.tip.filter(|_| !our_entries.iter().any(|entry| purged.contains(entry)));
    let their_tip = theirs.tip.filter(|_| !their_entries.iter().any(|entry| purged.contains(entry)));
    let descends_from_theirs = |tip: Oid| their_tip.is_none_or(|their_tip| store.is_ancestor(their_tip, tip));
    let commit = if their_tip.is_some() && sent.is_empty() {
        their_tip
    } else if merged.is_empty() {
        None
    } else if received.is_empty() && our_tip.is_some_and(descends_from_theirs) {
        our_tip
    } else {
        let mut edits: Vec<TreeEdit> = Vec::new();
        for entry in our_entries.iter().filter(|entry| purged.contains(entry)) {
            edits.push((entry.path.clone(), None));
        }
        for entry in &received {
            edits.push((entry.path.clone(), Some(entry.blob)));
        }
        let parents: Vec<Oid> = our_tip.into_iter().chain(their_tip).collect();
        Some(ours.commit(edits, &parents, "Merge")?)
    };
    Ok(Union { commit, received: received.len(), sent, drops_theirs: their_tip != theirs.tip })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::domain::PrNumber;
    use crate::git::{Git, Repo};
    use crate::ledger::{Pending, Record};

    /// An event, a forgery under its name, or a tombstone for it.
    fn edit(repo: &Repo, (number, kind): (u32, u8)) -> TreeEdit {
        let record = Record::new(&Pending { pr: PrNumber(number) }).unwrap();
        match kind {
            0 => Record::new(&Tombstone { paths: vec![record.path], evidence: vec![] }).unwrap().write(repo).unwrap(),
            1 | 2 => (record.path, Some(repo.write_blob([kind]).unwrap())),
            _ => record.write(repo).unwrap(),
        }
    }

    #[test]
    fn merging_is_commutative_associative_and_idempotent() {
        let folder = tempfile::tempdir().unwrap();
        Git::new(folder.path()).detached().args(["init", "--bare", "--template="]).run().unwrap();
        let repo = Repo::open(folder.path()).unwrap();
        let at = |tip| Log::at(&repo, tip, "test").unwrap();
        let merge = |a: Log<'_>, b: Log<'_>| at(union(&a, &b).unwrap().commit);
        let ledger = |events: Vec<(u32, u8)>| {
            let raw = at(Some(
                at(None).commit(events.into_iter().map(|event| edit(&repo, event)).collect(), &[], "test").unwrap(),
            ));
            merge(raw, at(None))
        };
        let events = || prop::collection::vec((0..8u32, 0..8u8), 0..6);
        proptest!(crate::testing::seeded(48), |(a in events(), b in events(), c in events())| {
            let (a, b, c) = (ledger(a), ledger(b), ledger(c));
            let content = |ledger: Log<'_>| ledger.everything().unwrap();
            prop_assert_eq!(content(merge(a, b)), content(merge(b, a)));
            prop_assert_eq!(content(merge(merge(a, b), c)), content(merge(a, merge(b, c))));
            prop_assert_eq!(merge(a, a).tip, a.tip);
            prop_assert_eq!(content(merge(merge(a, b), b)), content(merge(a, b)));
        });
    }
}
