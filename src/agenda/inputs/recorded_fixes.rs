//! The corrections that only the ledger remembers, because their commits were rewritten, never made or never fetched.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::source::{Collected, EvidenceSource};
use crate::domain::request::Request;
use crate::domain::{Change, Correction, EventKey, Evidence, HeadsRemedy, Oid, Timestamp, Verdict};
use crate::history::AgentChange;
use crate::ledger::{EventFile, Ledger, PullRead};

pub struct RecordedFixes<'a> {
    pub shared: &'a Ledger<'a>,
    pub local: &'a Ledger<'a>,
}

impl RecordedFixes<'_> {
    /// Lists one entry from either ledger for each correction that history does not show. The ledger may know that what
    /// history shows as rework was a correction, so rework does not count as shown.
    fn entries_not_in_history(&self, collected: &Collected) -> Result<Vec<EventFile>> {
        let in_history = collected.evidence.values().filter_map(Evidence::correction).filter(|edit| !edit.rework);
        let mut seen: BTreeSet<EventKey> = in_history.map(|edit| edit.id.into()).collect();
        let mut entries = Vec::new();
        for ledger in [self.shared, self.local] {
            for entry in ledger.entries::<Correction>()? {
                // An entry without a key is corrupt, and is kept so that reading it reports that.
                if entry.key().is_none_or(|key| seen.insert(key)) {
                    entries.push(entry);
                }
            }
        }
        Ok(entries)
    }
}

/// Says which pull requests were read. One whose commits this clone lacks counts as read if a teammate recorded it.
fn add_pull_request_source(shared: &Ledger<'_>, collected: &mut Collected) -> Result<()> {
    let read_by_others = shared.keys::<PullRead>()?;
    collected.summary.pending.retain(|&pr| !read_by_others.contains(&pr.into()));
    // The pull requests are listed straight after history, which comes first.
    collected.sources.insert(1, collected.summary.pulls_source(HeadsRemedy::Fetch));
    Ok(())
}

impl EvidenceSource for RecordedFixes<'_> {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        let entries = self.entries_not_in_history(collected)?;
        if !entries.is_empty() {
            log::debug!("the ledger has {} corrections that history does not show", entries.len());
            collected
                .uncommitted
                .extend(self.shared.uncommitted_among(&entries)?.into_iter().filter_map(EventFile::key));
            // An entry says which repository holds it, so either ledger can read it.
            let mut recorded: Vec<Correction> = self.shared.read(&entries, &mut collected.damage);
            recorded.retain(|edit| !edit.rework || !collected.evidence.contains_key(&edit.id));
            let from_history: Vec<&Correction> = collected.evidence.values().filter_map(Evidence::correction).collect();
            drop_earlier_versions(&mut recorded, &from_history);
            count_against_agent_changes(&mut recorded, &mut collected.agent_changes);
            collected.summary.add_recorded(&recorded);
            collected.add_evidence(recorded.into_iter().map(|correction| Evidence::Correction(Box::new(correction))));
        }
        add_pull_request_source(self.shared, collected)
    }
}

/// A fix that was amended, or given a new date, has a new id. History's version of it counts, or else the newest.
fn drop_earlier_versions(recorded: &mut Vec<Correction>, from_history: &[&Correction]) {
    let mut newest_first = Vec::from_iter(recorded.iter());
    newest_first.sort_by_key(|correction| Reverse(correction.at));
    let mut kept_by_old_blob: FxHashMap<Oid, Vec<&Correction>> = FxHashMap::default();
    let mut outdated = FxHashSet::default();
    let mut fuller_requests = FxHashMap::default();
    for correction in from_history.iter().copied().chain(newest_first) {
        let (Verdict::Correction, Some(old_blob)) = (correction.verdict, correction.old_blob) else { continue };
        let kept = kept_by_old_blob.entry(old_blob).or_default();
        if let Some(counted) = kept.iter().find(|other| other.is_version_of(correction)) {
            outdated.insert(correction.id);
            // Hooks and a transcript can show the same fix, and only the transcript has the prompt.
            if counted.request == Some(Request::SEEN_BY_HOOKS) && correction.request.is_some() {
                fuller_requests.insert(counted.id, correction.request);
            }
        } else {
            kept.push(correction);
        }
    }
    recorded.retain(|correction| !outdated.contains(&correction.id));
    for correction in recorded {
        correction.request = fuller_requests.remove(&correction.id).unwrap_or(correction.request);
    }
}

/// A fix made before a commit, or by amending it, is inside the agent's own commit. This finds that commit's change by
/// its author date, and counts the fix against it.
fn count_against_agent_changes(recorded: &mut [Correction], changes: &mut [AgentChange]) {
    let in_history: FxHashSet<Change> = changes.iter().map(|change| change.change).collect();
    // A date that two changes share identifies neither.
    let mut index_by_date: FxHashMap<Timestamp, Option<usize>> = FxHashMap::default();
    for (index, change) in changes.iter().enumerate().filter(|(_, change)| change.is_seen) {
        for &date in &change.dates {
            let known = index_by_date.entry(date).or_insert(Some(index));
            if *known != Some(index) {
                *known = None;
            }
        }
    }
    for correction in recorded.iter_mut().filter(|correction| correction.verdict == Verdict::Correction) {
        let date = if correction.agent.commit.is_none() {
            Some(correction.at)
        } else if in_history.contains(&correction.change) {
            None
        } else {
            correction.written_at
        };
        let Some(&Some(index)) = date.and_then(|date| index_by_date.get(&date)) else { continue };
        let change = &mut changes[index];
        correction.change = change.change;
        change.add_fix(correction);
    }
}
