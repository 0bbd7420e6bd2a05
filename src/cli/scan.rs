use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::{Output, Ui};
use crate::agenda::inputs::transcripts::{self, TranscriptScan};
use crate::domain::incident::Detector;
use crate::domain::{Since, Source, SourceName, SourceState};
use crate::intake::transcripts::{Drafts, Options, attribution};
use crate::ledger::LedgerScope;
use crate::report::scan::{Report, Stored};
use crate::workspace::Workspace;

/// Find what your agent keeps failing at, and what you keep telling it, in its transcripts
///
/// Reads the transcripts of Claude Code, Codex, Gemini CLI, opencode and agent-afk, and those that Entire keeps in
/// git. Uses no model, and changes nothing without --write. What it records stays in this clone.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve scan --since 30d --write")]
pub struct Args {
    /// Only events since a date, within an age (24h, 30d) counted back from now, or `all`
    #[arg(long, value_name = "WHEN", default_value = "7d")]
    since: Since,

    /// Read all of this file or folder, instead of this repository's transcripts (repeatable)
    #[arg(long, value_name = "PATH")]
    traces: Vec<PathBuf>,

    /// Only this detector, even if it is off by default (repeatable)
    #[arg(long, value_name = "DETECTOR", value_delimiter = ',')]
    only: Vec<Detector>,

    /// Also run the detectors that are off by default
    #[arg(long)]
    include_disabled: bool,

    /// Put the cards on the agenda, and match the agent's edits to commits
    #[arg(long)]
    write: bool,

    /// Show every card, not just the first few of each detector
    #[arg(long)]
    all: bool,

    /// Also show what made no card, and why
    #[arg(long)]
    rejected: bool,

    #[command(flatten)]
    output: Output,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let (repo, settings, writes) = (&workspace.repo, &workspace.settings.scan, args.write && !args.output.dry_run);
    let mut detectors = Detector::value_variants().to_vec();
    detectors.retain(|one| match args.only.is_empty() {
        true => args.include_disabled || one.is_on_by_default(),
        false => args.only.contains(one),
    });
    let options = Options { since: args.since.cutoff(repo.now()), edits: writes };
    let scan = TranscriptScan { paths: &args.traces, options, detectors: &detectors, thresholds: settings.thresholds };
    let mut drafts = Drafts::default();
    let (found, coverage) = scan.run(repo, ui, |step| {
        if writes {
            drafts.see(step);
        }
    })?;
    let (found, rejected): (Vec<_>, Vec<_>) = found.into_iter().partition(|one| one.objection.is_none());
    let mut sources = coverage.sources();
    let stored = if writes {
        let matched = attribution::attribute(repo, &workspace.identities()?, &drafts)?;
        let scope = if settings.share { LedgerScope::Shared } else { LedgerScope::Local };
        let note = "the agents' edits, which pass 64 MiB (scan a shorter time, or fewer transcripts)";
        sources.extend(drafts.is_full().then(|| Source::new(SourceName::TranscriptEdits, SourceState::Partial, note)));
        Some(Stored::new(scope, &transcripts::record(repo, scope, &found, &matched)?, &matched))
    } else {
        None
    };
    let report = Report {
        dry_run: !writes,
        since: options.since,
        detectors,
        sources,
        coverage,
        findings: found.iter().map(Into::into).collect(),
        rejected_count: rejected.len(),
        rejected: args.rejected.then(|| rejected.iter().map(Into::into).collect()),
        stored,
    };
    if args.output.json {
        return ui.json(&report);
    }
    let mut page = ui.page();
    report.render(&mut page, args.all);
    ui.show(&page)
}
