//! Scanning agents' transcripts, and recording what they show.

use std::path::PathBuf;

use anyhow::Result;

use super::Workspace;
use crate::agenda::inputs::transcripts::{self, TranscriptScan};
use crate::detect::transcripts::DetectedFailure;
use crate::domain::incident::Detector;
use crate::domain::{Source, SourceName, SourceState, Timestamp};
use crate::history::Progress;
use crate::intake::transcripts::{AgentEdits, Coverage, ReadOptions, Rewrites, attribution};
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

impl Workspace {
    pub fn scan(&self, request: &ScanRequest<'_>, progress: &dyn Progress) -> Result<ScanResult> {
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
        }
        Ok(ScanResult { found, rejected, coverage, sources, recorded })
    }
}
