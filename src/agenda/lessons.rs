//! The episodes that habits are learned from: those of history, and those that only the ledger remembers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::cache::{Key, Memos};
use crate::detect::Habits;
use crate::domain::{Change, Correction, Episode, EventKey, EvidenceId, Verdict, paths};
use crate::history::Inputs;
use crate::ledger::{Damage, Entry, Event, Ledger};

/// What habits were learned from.
#[derive(Serialize, Deserialize)]
pub struct Episodes {
    /// Those of history that can be recorded.
    pub keys: Vec<EventKey>,
    /// Stands for the recorded ones that history does not show.
    recorded: Key,
    pub damage: Damage,
}

/// The recorded episodes that this clone's history does not show.
#[derive(Serialize)]
pub struct Recorded(Vec<Entry>);

impl Recorded {
    /// `derived` lists history's corrections, and is asked only if the ledger has episodes.
    pub fn beyond(
        derived: impl FnOnce() -> Option<BTreeSet<EventKey>>,
        inputs: &Inputs,
        ledger: &Ledger<'_>,
    ) -> Result<Self> {
        let mut entries = ledger.entries::<Episode>()?;
        if inputs.are_local() {
            entries.extend(ledger.local()?.entries::<Episode>()?);
        }
        if !entries.is_empty() {
            let derived = derived().context("the cache is damaged")?;
            entries.retain(|entry| entry.key().is_none_or(|key| !derived.contains(&key)));
        }
        Ok(Self(entries))
    }

    pub fn are_among(&self, episodes: &Episodes) -> bool {
        Key::of(self) == episodes.recorded
    }

    /// A folder at a time, since each correction needs them all again and a new event changes one folder.
    fn read(&self, ledger: &Ledger<'_>) -> (Vec<Episode>, Damage) {
        let memo = Memos::Kept.open(ledger.repo(), "recorded");
        let read = |entries: &[Entry]| {
            let mut damage = Damage::new();
            (ledger.read::<Episode>(entries, &mut damage), damage)
        };
        let folders = self.0.par_chunk_by(|a, b| paths::directory(&a.path) == paths::directory(&b.path));
        let (episodes, damage): (Vec<_>, Vec<_>) = folders.map(|entries| memo.get(&entries, || read(entries))).unzip();
        (episodes.into_iter().flatten().collect(), damage.concat())
    }

    /// Tests for habits in these and in history's own. Of those, it leaves the ones that can be recorded.
    pub fn learn(&self, derived: &mut Vec<Episode>, ledger: &Ledger<'_>) -> (Habits, Episodes) {
        let (own, (recorded, damage)) = (derived.len(), self.read(ledger));
        let originals = add_distinct(derived, recorded);
        let habits = Habits::of(derived);
        originals.into_iter().for_each(|(at, original)| derived[at] = original);
        let recorded = derived.split_off(own);
        // Freeing them takes a tenth as long as testing them.
        rayon::spawn(|| drop(recorded));
        derived.retain(|episode| !episode.removals.is_empty());
        (habits, Episodes { keys: derived.iter().map(Event::key).collect(), recorded: Key::of(self), damage })
    }
}

pub fn keys(corrections: &[Correction]) -> impl Iterator<Item = EventKey> {
    corrections.iter().map(|one| one.id.into())
}

/// The corrections and the edits that an episode cites, apart from all others.
pub fn split(edits: Vec<Correction>, episodes: &[Episode]) -> (Vec<Correction>, Vec<Correction>) {
    let cited: BTreeSet<EvidenceId> = episodes.iter().flat_map(evidence_of).collect();
    edits.into_iter().partition(|one| one.verdict == Verdict::Correction || cited.contains(&one.id))
}

fn evidence_of(episode: &Episode) -> impl Iterator<Item = EvidenceId> {
    episode.removals.iter().map(|removal| removal.evidence)
}

/// The same work can be recorded at several stages, and only the fullest record of it counts. Other work on one change
/// joins that change's episode. Returns the episodes of history that grew so, as they were.
fn add_distinct(episodes: &mut Vec<Episode>, mut recorded: Vec<Episode>) -> BTreeMap<usize, Episode> {
    let (own, mut originals) = (episodes.len(), BTreeMap::new());
    if recorded.is_empty() {
        return originals;
    }
    let mut counted: FxHashSet<EvidenceId> = episodes.iter().flat_map(evidence_of).collect();
    let mut lines: FxHashSet<u32> = episodes.iter().flat_map(|one| &one.removals).map(|one| one.fingerprint).collect();
    let mut places: FxHashMap<Change, usize> = episodes.iter().enumerate().map(|(at, one)| (one.change, at)).collect();
    recorded.sort_by_key(|episode| std::cmp::Reverse(episode.removals.len()));
    for episode in recorded.into_iter().filter(Episode::is_plausible) {
        let is_rewritten = episode.removals.iter().all(|removal| lines.contains(&removal.fingerprint));
        if is_rewritten || evidence_of(&episode).any(|id| counted.contains(&id)) {
            continue;
        }
        counted.extend(evidence_of(&episode));
        lines.extend(episode.removals.iter().map(|removal| removal.fingerprint));
        let at = *places.entry(episode.change).or_insert(episodes.len());
        if at < own {
            originals.entry(at).or_insert_with(|| episodes[at].clone());
        }
        match episodes.get_mut(at) {
            Some(earlier) => earlier.absorb(episode),
            None => episodes.push(episode),
        }
    }
    originals
}
