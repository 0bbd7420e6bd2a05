//! Scanning transcripts, recording what they show, and adding the recorded failures to the agenda.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

use super::source::{Collected, EvidenceSource};
use crate::detect::transcripts::{DetectedFailure, TranscriptDetectors, finding};
use crate::domain::incident::{Detector, Incident, ScannedFinding, Written};
use crate::domain::request::{PromptedCommit, Request};
use crate::domain::{Correction, EventKey, Evidence, Finding, FindingId};
use crate::git::Repo;
use crate::history::Progress;
use crate::intake;
use crate::intake::transcripts::attribution::TranscriptMatches;
use crate::intake::transcripts::{self, Coverage, ReadOptions, TranscriptStep};
use crate::ledger::{Damage, Ledger, LedgerScope, Record};
use crate::settings::scan::Thresholds;

/// One reading of transcripts.
pub struct TranscriptScan<'a> {
    /// The files and folders to read. If there are none, this repository's transcripts are read.
    pub paths: &'a [PathBuf],
    pub options: ReadOptions,
    pub detectors: &'a [Detector],
    pub thresholds: Thresholds,
}

impl TranscriptScan<'_> {
    /// Runs the detectors over the transcripts. `also` sees every step that the detectors do.
    pub fn run(
        &self,
        repo: &Repo,
        progress: &dyn Progress,
        mut also: impl FnMut(&TranscriptStep) + Send,
    ) -> Result<(Vec<DetectedFailure>, Coverage)> {
        let located = transcripts::locate(repo, self.paths, self.options.since)?;
        let mut watch = TranscriptDetectors::new(self.detectors, self.thresholds);
        let coverage = transcripts::read(repo, located, self.options, progress, &mut |step| {
            watch.see(&step);
            also(&step);
        });
        Ok((watch.found(), coverage))
    }
}

/// Records what a scan adds to a ledger, and returns the new records.
pub fn record(
    repo: &Repo,
    scope: LedgerScope,
    found: &[DetectedFailure],
    matched: &TranscriptMatches,
) -> Result<Vec<Record>> {
    Ledger::append(repo, scope, "Scan", |ledger| {
        // A corrupt scanned finding is named on the agenda. Here it only means that the scanned finding is recorded again.
        let known = merged_scans(&[ledger], &mut Damage::new())?;
        let mut records = Record::each(&matched.commits)?;
        records.extend(Record::each(&matched.prompted)?);
        for DetectedFailure { scanned, incidents, .. } in found {
            let adds_occurrences = match known.get(&scanned.id) {
                Some(known) => known.clone().merged(scanned.clone()).occurrences > known.occurrences,
                None => true,
            };
            if adds_occurrences {
                records.push(Record::new(scanned)?);
                records.extend(Record::each(incidents)?);
            }
        }
        for captured in &matched.captured {
            records.extend(intake::records(captured)?);
        }
        Ok(records)
    })
}

/// What earlier scans recorded. No transcript is read.
pub struct RecordedScans<'a> {
    pub shared: &'a Ledger<'a>,
    pub local: &'a Ledger<'a>,
}

impl EvidenceSource for RecordedScans<'_> {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        let ledgers = [self.shared, self.local];
        collected.scanned_findings = merged_scans(&ledgers, &mut collected.damage)?;
        add_findings(&collected.scanned_findings, &mut collected.findings);

        let occurrences = collected.scanned_findings.values().flat_map(|scanned| &scanned.evidence);
        let quoted: BTreeSet<EventKey> = occurrences.map(|occurrence| occurrence.id.into()).collect();
        for ledger in ledgers {
            let mut entries = ledger.entries::<Incident>()?;
            entries.retain(|entry| entry.key().is_none_or(|key| quoted.contains(&key)));
            let incidents = ledger.read(&entries, &mut collected.damage);
            collected.add_evidence(incidents.into_iter().map(Evidence::Incident));
        }
        self.mark_private_evidence(collected)
    }
}

impl RecordedScans<'_> {
    /// Marks the evidence that would be unknown without the local ledger.
    fn mark_private_evidence(&self, collected: &mut Collected) -> Result<()> {
        let local_keys = keys_from_scans(self.local)?;
        if local_keys.is_empty() {
            return Ok(());
        }
        let shared_keys = keys_from_scans(self.shared)?;
        for (&id, evidence) in &collected.evidence {
            // A correction also depends on the scan that showed its commit to be an agent's.
            let mut keys = vec![EventKey::from(id)];
            keys.extend(evidence.correction().and_then(|correction| correction.agent.commit).map(Written::key_of));
            let is_local_only = |keys: &[EventKey]| {
                keys.iter().any(|key| local_keys.contains(key)) && !keys.iter().any(|key| shared_keys.contains(key))
            };
            // The team may know of an edit, and still not know that a prompt asked for it.
            let prompted = evidence.correction().filter(|edit| edit.request.is_some_and(Request::is_from_transcript));
            let prompted_key = prompted.and_then(|edit| edit.human.commit).map(PromptedCommit::key_of);
            if is_local_only(&keys) || is_local_only(prompted_key.as_slice()) {
                collected.from_private_transcripts.insert(id);
            }
        }
        Ok(())
    }
}

/// The keys of the events of those types that a scan records.
fn keys_from_scans(ledger: &Ledger<'_>) -> Result<BTreeSet<EventKey>> {
    let mut keys = ledger.keys::<Incident>()?;
    keys.extend(ledger.keys::<Correction>()?);
    keys.extend(ledger.keys::<Written>()?);
    keys.extend(ledger.keys::<PromptedCommit>()?);
    Ok(keys)
}

/// Merges the scanned findings that successive scans recorded for each failure.
fn merged_scans(ledgers: &[&Ledger<'_>], damage: &mut Damage) -> Result<BTreeMap<FindingId, ScannedFinding>> {
    let mut scanned: Vec<ScannedFinding> = Vec::new();
    for ledger in ledgers {
        scanned.extend(ledger.all(damage)?);
    }
    scanned.sort_by_key(|scanned| (scanned.last_seen(), scanned.occurrences));
    let mut scanned_findings: BTreeMap<FindingId, ScannedFinding> = BTreeMap::new();
    for next in scanned {
        let merged = match scanned_findings.remove(&next.id) {
            Some(earlier) => earlier.merged(next),
            None => next,
        };
        scanned_findings.insert(merged.id, merged);
    }
    Ok(scanned_findings)
}

/// Adds a finding for each scanned finding. What a user told an agent may be a finding already, from a note with the same words.
fn add_findings(scanned_findings: &BTreeMap<FindingId, ScannedFinding>, findings: &mut Vec<Finding>) {
    let mut scanned_findings: Vec<&ScannedFinding> = scanned_findings.values().collect();
    scanned_findings.sort_by_key(|scanned| Reverse((scanned.runs, scanned.occurrences, scanned.last_seen())));
    for new in scanned_findings.into_iter().map(finding) {
        match findings.iter_mut().find(|known| known.id == new.id) {
            Some(known) => {
                known.evidence.extend(new.evidence);
                known.occasions += new.occasions;
                known.support = format!("{}; {}", known.support, new.support);
            }
            None => findings.push(new),
        }
    }
}
