//! The union of two ledgers, less what either has purged.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::events::Tombstone;
use super::{Entry, Ledger};
use crate::domain::Oid;
use crate::git::TreeEdit;

pub(super) struct Union {
    pub commit: Option<Oid>,
    /// Events that only the other side had, and that only this side had.
    pub received: usize,
    pub sent: usize,
    /// The other side's history holds purged events, so the union does not descend from it.
    pub drops_theirs: bool,
}

pub(super) fn union(ours: &Ledger<'_>, theirs: &Ledger<'_>) -> Result<Union> {
    let repo = ours.repo;
    let (our_entries, their_entries) = (ours.everything()?, theirs.everything()?);
    let tombstone = Tombstone::of(&[ours, theirs])?;
    let both: BTreeSet<&Entry> = our_entries.iter().chain(&their_entries).collect();
    let purged: BTreeSet<&Entry> = both.into_iter().filter(|entry| tombstone.covers(repo, entry)).collect();
    let is_purged = |entry: &Entry| purged.contains(entry);
    let mut merged: BTreeMap<&str, &Entry> = BTreeMap::new();
    for entry in our_entries.iter().chain(&their_entries).filter(|entry| !is_purged(entry)) {
        let kept = merged.entry(&entry.path).or_insert(entry);
        // Names are hashes of content, so of two files with one name at most one is genuine.
        if kept.blob != entry.blob && (!entry.is_intact(repo), entry.blob) < (!kept.is_intact(repo), kept.blob) {
            *kept = entry;
        }
    }
    let shared = |entries: &[Entry]| entries.iter().filter(|&entry| merged.get(&*entry.path) == Some(&entry)).count();
    let (received, sent) = (merged.len() - shared(&our_entries), merged.len() - shared(&their_entries));
    // A ledger only grows, so its history holds a purged event only if its tip does.
    let clean_tip = |ledger: &Ledger<'_>, entries: &[Entry]| ledger.tip.filter(|_| !entries.iter().any(is_purged));
    let (our_tip, their_tip) = (clean_tip(ours, &our_entries), clean_tip(theirs, &their_entries));
    let drops_theirs = their_tip != theirs.tip;
    let descends = |tip: Oid| their_tip.is_none_or(|theirs| repo.is_ancestor(theirs, tip));
    let commit = match (our_tip, their_tip) {
        (_, Some(tip)) if sent == 0 => Some(tip),
        (Some(tip), _) if received == 0 && descends(tip) => Some(tip),
        _ if merged.is_empty() => None,
        _ => {
            let present: BTreeMap<&str, Oid> = our_entries.iter().map(|entry| (&*entry.path, entry.blob)).collect();
            let added = merged.values().filter(|entry| present.get(&*entry.path) != Some(&entry.blob));
            let removed = our_entries.iter().filter(|entry| is_purged(entry)).map(|entry| (entry.path.clone(), None));
            let edits: Vec<TreeEdit> =
                removed.chain(added.map(|entry| (entry.path.clone(), Some(entry.blob)))).collect();
            Some(ours.commit(edits, &our_tip.into_iter().chain(their_tip).collect::<Vec<_>>(), "Merge")?)
        }
    };
    Ok(Union { commit, received, sent, drops_theirs })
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
        let at = |tip| Ledger::at(&repo, tip, "test").unwrap();
        let merge = |a: Ledger<'_>, b: Ledger<'_>| at(union(&a, &b).unwrap().commit);
        let ledger = |events: Vec<(u32, u8)>| {
            let raw = at(Some(
                at(None).commit(events.into_iter().map(|event| edit(&repo, event)).collect(), &[], "test").unwrap(),
            ));
            merge(raw, at(None))
        };
        let events = || prop::collection::vec((0..8u32, 0..8u8), 0..6);
        proptest!(crate::testing::seeded(48), |(a in events(), b in events(), c in events())| {
            let (a, b, c) = (ledger(a), ledger(b), ledger(c));
            let content = |ledger: Ledger<'_>| ledger.everything().unwrap();
            prop_assert_eq!(content(merge(a, b)), content(merge(b, a)));
            prop_assert_eq!(content(merge(merge(a, b), c)), content(merge(a, merge(b, c))));
            prop_assert_eq!(merge(a, a).tip, a.tip);
            prop_assert_eq!(content(merge(merge(a, b), b)), content(merge(a, b)));
        });
    }
}
