//! Adding the episodes that only the ledger remembers, such as those of amended commits, to those of history.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cache::{Key, Memos};
use crate::domain::{Change, Correction, Episode, EventKey, EvidenceId, Timestamp, paths};
use crate::history::{AgentChange, Inputs};
use crate::ledger::{Damage, EventFile, Ledger};

/// The ledger's entries for the episodes that this clone's history does not show.
pub struct RecordedEpisodes(Vec<EventFile>);

impl RecordedEpisodes {
    /// Lists the recorded episodes, leaving out those that are filed under one of history's own corrections.
    pub fn beyond(corrections: &[Correction], inputs: &Inputs, ledger: &Ledger<'_>) -> Result<Self> {
        let mut entries = ledger.entries::<Episode>()?;
        if inputs.are_local() {
            entries.extend(ledger.local()?.entries::<Episode>()?);
        }
        if !entries.is_empty() {
            let in_history: BTreeSet<EventKey> = corrections.iter().map(|correction| correction.id.into()).collect();
            entries.retain(|entry| entry.key().is_none_or(|key| !in_history.contains(&key)));
        }
        Ok(Self(entries))
    }

    /// A key that changes whenever these episodes do.
    pub fn key(&self) -> Key {
        Key::of(&self.0)
    }

    /// Returns history's episodes with these added, and the events that could not be read.
    pub fn added_to<'a>(
        &self,
        from_history: &'a [Episode],
        agent_changes: &[AgentChange],
        ledger: &Ledger<'_>,
    ) -> (Cow<'a, [Episode]>, Damage) {
        if self.0.is_empty() {
            return (Cow::Borrowed(from_history), Damage::new());
        }
        let (mut recorded, damage) = self.read(ledger);
        assign_to_pull_requests(&mut recorded, agent_changes);
        log::debug!("the ledger has {} episodes that history does not show", recorded.len());
        (Cow::Owned(merge(from_history.to_vec(), recorded)), damage)
    }

    /// Each folder of the ledger is memoized apart, since a new event changes only one.
    fn read(&self, ledger: &Ledger<'_>) -> (Vec<Episode>, Damage) {
        let memo = Memos::Kept.open(ledger.repo(), "recorded");
        let read_folder = |entries: &[EventFile]| {
            let mut damage = Damage::new();
            let episodes = ledger.read::<Episode>(entries, &mut damage);
            (episodes, damage)
        };
        let folders = self.0.par_chunk_by(|a, b| paths::directory(&a.path) == paths::directory(&b.path));
        let (episodes, damage): (Vec<_>, Vec<_>) =
            folders.map(|entries| memo.get(&entries, || read_folder(entries))).unzip();
        (episodes.into_iter().flatten().collect(), damage.concat())
    }
}

/// A fix made before a commit is recorded before its pull request is known. This finds that by the commit's author date,
/// so that all the fixes to one pull request are one occasion.
fn assign_to_pull_requests(recorded: &mut [Episode], agent_changes: &[AgentChange]) {
    let mut changes_by_date: FxHashMap<Timestamp, BTreeSet<Change>> = FxHashMap::default();
    for change in agent_changes {
        for &date in &change.dates {
            changes_by_date.entry(date).or_default().insert(change.change);
        }
    }
    for episode in recorded.iter_mut().filter(|episode| matches!(episode.change, Change::Commit(_))) {
        // A date that two changes share identifies neither.
        if let Some(changes) = episode.removals.last().and_then(|removal| changes_by_date.get(&removal.at))
            && changes.len() == 1
            && let Some(&pull @ Change::Pr(_)) = changes.first()
        {
            episode.change = pull;
        }
    }
}

/// Adds recorded episodes so that no removal counts twice and each change has one episode.
///
/// The same work can be recorded at several stages: in the work tree, as a commit, and after a rebase. Only the fullest
/// record of it counts. Other work on the same change is joined to that change's episode.
fn merge(mut episodes: Vec<Episode>, mut recorded: Vec<Episode>) -> Vec<Episode> {
    let mut counted_edits: FxHashSet<EvidenceId> = FxHashSet::default();
    let mut counted_lines: FxHashSet<u32> = FxHashSet::default();
    let mut index_of_change: FxHashMap<Change, usize> = FxHashMap::default();
    for (index, episode) in episodes.iter().enumerate() {
        counted_edits.extend(episode.removals.iter().map(|removal| removal.evidence));
        counted_lines.extend(episode.removals.iter().map(|removal| removal.fingerprint));
        index_of_change.insert(episode.change, index);
    }
    recorded.sort_by_key(|episode| std::cmp::Reverse(episode.removals.len()));
    for episode in recorded {
        let repeats_all_lines = episode.removals.iter().all(|removal| counted_lines.contains(&removal.fingerprint));
        let repeats_an_edit = episode.removals.iter().any(|removal| counted_edits.contains(&removal.evidence));
        if !episode.is_plausible() || repeats_all_lines || repeats_an_edit {
            continue;
        }
        counted_edits.extend(episode.removals.iter().map(|removal| removal.evidence));
        counted_lines.extend(episode.removals.iter().map(|removal| removal.fingerprint));
        if let Some(&index) = index_of_change.get(&episode.change) {
            episodes[index].absorb(episode);
        } else {
            index_of_change.insert(episode.change, episodes.len());
            episodes.push(episode);
        }
    }
    episodes
}
