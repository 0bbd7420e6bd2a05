//! Scanning agents' transcripts, and recording what they show.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use clap::ValueEnum;

use super::Workspace;
use crate::agenda::inputs::transcripts::{self, TranscriptScan};
use crate::detect::transcripts::DetectedFailure;
use crate::domain::incident::Detector;
use crate::domain::words::count;
use crate::domain::{Source, SourceName, SourceState, Timestamp};
use crate::history::Progress;
use crate::intake::transcripts::{AgentEdits, Coverage, ReadOptions, Rewrites, attribution, unread};
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::report::scan::ScanRecorded;

pub struct ScanRequest<'a> {
    /// The files or folders to read. If this is empty, the repository's own transcripts are read.
    pub traces: &'a [PathBuf],
    pub since: Timestamp,
    pub detectors: &'a [Detector],
    /// Whether to record the findings, and match the agents' edits to commits.
    pub write: bool,
}

pub struct ScanResult {
    pub found: Vec<DetectedFailure>,
    /// The candidates that would make no rule.
    pub rejected: Vec<DetectedFailure>,
    pub coverage: Coverage,
    pub sources: Vec<Source>,
    pub recorded: Option<ScanRecorded>,
}

fn usual_detectors() -> Vec<Detector> {
    Detector::value_variants().iter().copied().filter(|detector| detector.is_on_by_default()).collect()
}

impl Workspace {
    /// Records what the transcripts of the last week show, or all since the last scan if that was longer ago. Returns
    /// what was read, and what could not be.
    pub fn scan_for_agenda(&self, progress: &dyn Progress) -> Result<Vec<Source>> {
        let since = unread::start_of_next_scan(&self.repo);
        let request = ScanRequest { traces: &[], since, detectors: &usual_detectors(), write: true };
        let ScanResult { mut sources, coverage, .. } = self.scan(&request, progress)?;
        // The scan's own advice names flags that the agenda does not have.
        if let Some(absent) = sources.iter_mut().find(|source| source.state == SourceState::Absent) {
            absent.note = match coverage.older {
                0 => "transcripts, since none of this repository's was found".into(),
                older => format!("{} (git improve scan --write --since all)", count(older, "older transcript")),
            };
        }
        Ok(sources)
    }

    /// Says so if there are recent transcripts that no scan has recorded.
    pub fn unread_transcripts(&self) -> Option<Source> {
        // This is only a reminder, so a failure to look is no reason to withhold the agenda.
        let found = unread::any(&self.repo).inspect_err(|error| log::debug!("cannot look for transcripts: {error:#}"));
        let note = "new transcripts (git improve agenda --scan)";
        found.ok()?.then(|| Source::new(SourceName::Transcripts, SourceState::Absent, note))
    }

    pub fn scan(&self, request: &ScanRequest<'_>, progress: &dyn Progress) -> Result<ScanResult> {
        let started = SystemTime::now();
        let scan = TranscriptScan {
            paths: request.traces,
            options: ReadOptions { since: request.since, edits: request.write },
            detectors: request.detectors,
            thresholds: self.settings.scan.thresholds,
        };
        let mut drafts = AgentEdits::default();
        let (candidates, coverage) = scan.run(&self.repo, progress, |step| {
            if request.write {
                drafts.see(step);
            }
        })?;
        let (found, rejected): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|found| found.objection.is_none());
        let mut sources = coverage.sources();
        let mut recorded = None;
        if request.write {
            let rewrites = Rewrites::among(&drafts);
            let matched = attribution::attribute(&self.repo, &self.identities()?, &drafts, &rewrites)?;
            if drafts.is_full() {
                let note = "the agents' edits, which pass 64 MiB (scan a shorter time, or fewer transcripts)";
                sources.push(Source::new(SourceName::TranscriptEdits, SourceState::Partial, note));
            }
            let scope = if self.settings.scan.share { LedgerScope::Shared } else { LedgerScope::Local };
            let added = transcripts::record(&self.repo, scope, &found, &matched)?;
            // Sharing transcripts shares what a scan finds. It never shares all that the user typed.
            let prompts = Record::each(&rewrites.prompts(&drafts))?;
            let new_prompts = Ledger::append(&self.repo, LedgerScope::Local, "Scan prompts", |_| Ok(prompts.clone()))?;
            recorded = Some(ScanRecorded::new(scope, &added, &matched, new_prompts.len()));
            if request.traces.is_empty() && usual_detectors().iter().all(|usual| request.detectors.contains(usual)) {
                unread::mark_read(&self.repo, request.since, started);
            }
        }
        Ok(ScanResult { found, rejected, coverage, sources, recorded })
    }
}
