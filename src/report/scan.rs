//! What a scan found, as text and as JSON.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::agenda::FINDINGS_PER_CLASS;
use super::finding::short;
use super::page::{Page, Tone};
use crate::detect::transcripts::{DetectedFailure, finding};
use crate::domain::incident::{Detector, Failure, Incident};
use crate::domain::words::{count, shorten};
use crate::domain::{Class, FindingId, FixKind, Severity, Source, SourceState, Timestamp};
use crate::intake::transcripts::Coverage;
use crate::intake::transcripts::attribution::TranscriptMatches;
use crate::ledger::{LedgerScope, Record};

const INDENT: &str = "          ";
const EXCERPT_WIDTH: usize = 108;

#[derive(Serialize, JsonSchema)]
pub struct ScanReport<'a> {
    pub dry_run: bool,
    pub since: Timestamp,
    pub detectors: Vec<Detector>,
    pub sources: Vec<Source>,
    pub coverage: Coverage,
    pub findings: Vec<ScanFinding<'a>>,
    pub rejected_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Vec<ScanFinding<'a>>>,
    pub stored: Option<ScanRecorded>,
}

#[derive(Serialize, JsonSchema)]
pub struct ScanFinding<'a> {
    id: FindingId,
    #[serde(flatten)]
    failure: &'a Failure,
    class: Class,
    severity: Severity,
    title: &'a str,
    support: String,
    detail: &'a str,
    occurrences: usize,
    runs: usize,
    first_seen: Timestamp,
    last_seen: Timestamp,
    evidence: &'a [Incident],
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

impl<'a> From<&'a DetectedFailure> for ScanFinding<'a> {
    fn from(DetectedFailure { scanned, incidents, objection }: &'a DetectedFailure) -> Self {
        let finding = finding(scanned);
        Self {
            id: scanned.id,
            failure: &scanned.failure,
            class: finding.class,
            severity: scanned.severity,
            title: &scanned.title,
            support: finding.support,
            detail: &scanned.detail,
            occurrences: scanned.occurrences,
            runs: scanned.runs,
            first_seen: scanned.first_seen(),
            last_seen: scanned.last_seen(),
            evidence: incidents,
            reason: objection.as_deref(),
        }
    }
}

/// What `--write` did.
#[derive(Serialize, JsonSchema)]
pub struct ScanRecorded {
    reference: &'static str,
    new_events: usize,
    /// Commits with no mark that hold an agent's lines.
    attributed_commits: usize,
    /// Edits that people made between an agent's write and the commit.
    corrections: usize,
    /// The prompts that an agent answered by rewriting its own lines, in work that was then committed.
    requests: usize,
    /// The prompts that were added to the local ledger. They are not counted in `new_events`.
    new_prompts: usize,
}

impl ScanRecorded {
    pub fn new(scope: LedgerScope, added: &[Record], matched: &TranscriptMatches, new_prompts: usize) -> Self {
        let mut corrections = 0;
        let mut requests = BTreeSet::new();
        for edit in matched.captured.iter().flat_map(|captured| &captured.corrections) {
            requests.extend(edit.request);
            corrections += usize::from(edit.fix_kind() == Some(FixKind::ByHand));
        }
        requests.extend(matched.prompted.iter().flat_map(|commit| &commit.rewrites).map(|rewrite| rewrite.request));
        Self {
            reference: scope.reference(),
            new_events: added.len(),
            attributed_commits: matched.commits.len(),
            corrections,
            requests: requests.len(),
            new_prompts,
        }
    }
}

impl ScanReport<'_> {
    pub fn render(&self, page: &mut Page, show_all: bool) {
        super::sources::render(page, &self.sources, true);
        for &detector in &self.detectors {
            let findings: Vec<&ScanFinding<'_>> =
                self.findings.iter().filter(|finding| finding.failure.detector() == detector).collect();
            if !findings.is_empty() {
                page.heading(detector);
            }
            let shown = if show_all { findings.len() } else { findings.len().min(FINDINGS_PER_CLASS) };
            for finding in &findings[..shown] {
                finding.render(page);
            }
            if shown < findings.len() {
                page.put(Tone::Dim, format!("  … and {} more (--all shows them)", findings.len() - shown)).end();
            }
        }
        if let Some(rejected) = self.rejected.as_ref().filter(|rejected| !rejected.is_empty()) {
            page.heading("Rejected");
            for finding in rejected {
                finding.render(page);
            }
        }
        if self.coverage.read() > 0 {
            self.render_closing_lines(page);
        }
    }

    /// Says what was left out, what was recorded, and what to do next.
    fn render_closing_lines(&self, page: &mut Page) {
        page.gap();
        if self.findings.is_empty() {
            let is_whole = self.sources.iter().all(|source| source.state == SourceState::Read);
            page.line(if is_whole { "No failure repeats." } else { "No failure repeats in what could be read." });
        }
        if self.rejected.is_none() && self.rejected_count > 0 {
            page.line(format!(
                "Left out: {} that would make no rule (--rejected shows why).",
                count(self.rejected_count, "candidate")
            ));
        }
        let Some(stored) = &self.stored else {
            page.line("Nothing was recorded. To add findings to the agenda and match edits to commits, add --write.");
            return;
        };
        page.line(format!("Recorded {} in {}.", count(stored.new_events, "new event"), stored.reference));
        if stored.new_prompts > 0 {
            page.line(format!("Kept {} of yours, for this clone alone.", count(stored.new_prompts, "prompt")));
        }
        if stored.attributed_commits > 0 {
            let commits = count(stored.attributed_commits, "unmarked commit");
            let corrections = count(stored.corrections, "correction");
            page.line(format!("Found the agent's lines in {commits}, and {corrections} made before committing."));
        }
        if stored.requests > 0 {
            page.line(format!(
                "Found the committed fixes for {} (git improve corrections).",
                count(stored.requests, "prompt")
            ));
        }
        if let Some(id) = self.findings.first().map(|finding| short(finding.id)) {
            page.line(format!("Next: git improve show {id} · git improve propose {id}"));
        }
    }
}

impl ScanFinding<'_> {
    fn render(&self, page: &mut Page) {
        page.text("  ").put(Tone::Id, short(self.id)).text("  ").put(Tone::Heading, self.title).end();
        page.text(INDENT).line(format!(
            "{}; {} severity; last seen {}",
            self.support,
            self.severity,
            self.last_seen.date()
        ));
        if let Some(reason) = self.reason {
            page.text(INDENT).put(Tone::Dim, format!("Rejected: {reason}.")).end();
            return;
        }
        let Some(newest) = self.evidence.first() else { return };
        let text = match self.failure.detector() {
            Detector::FailedThenFixed | Detector::RepeatedToolUse => &newest.excerpt,
            Detector::UserCorrection => "",
            _ => self.detail,
        };
        for line in text.lines() {
            page.text(INDENT).line(shorten(line, EXCERPT_WIDTH));
        }
        page.text(INDENT).put(Tone::Dim, format!("{}:{}", newest.file, newest.line)).end();
    }
}
