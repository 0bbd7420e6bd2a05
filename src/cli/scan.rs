//! `git improve scan`.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::Since;
use crate::domain::incident::Detector;
use crate::report::scan::ScanReport;
use crate::workspace::{ScanRequest, Workspace};

/// Find what your agent keeps failing at, and what you keep telling it, in its transcripts
///
/// Reads the transcripts of Claude Code, Codex, Copilot CLI, Cursor, Gemini CLI, opencode and agent-afk, and those that
/// Entire keeps in git. Uses no model, and changes nothing without --write. What it records stays in this clone.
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

    /// Put the findings on the agenda, and match the agent's edits to commits
    #[arg(long)]
    write: bool,

    /// Show every finding, not just the first few of each detector
    #[arg(long)]
    all: bool,

    /// Also show what made no finding, and why
    #[arg(long)]
    rejected: bool,

    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let detectors = detectors(args);
    let since = args.since.cutoff(workspace.repo.now());
    let write = args.write && !args.output.dry_run;
    let result = workspace.scan(&ScanRequest { traces: &args.traces, since, detectors: &detectors, write }, ui)?;
    let report = ScanReport {
        dry_run: !write,
        since,
        detectors,
        sources: result.sources,
        coverage: result.coverage,
        findings: result.found.iter().map(Into::into).collect(),
        rejected_count: result.rejected.len(),
        rejected: args.rejected.then(|| result.rejected.iter().map(Into::into).collect()),
        stored: result.recorded,
    };
    if args.output.json {
        return ui.json(&report);
    }
    let mut page = ui.page();
    report.render(&mut page, args.all);
    ui.show(&page)
}

fn detectors(args: &Args) -> Vec<Detector> {
    let mut detectors = Detector::value_variants().to_vec();
    if !args.only.is_empty() {
        detectors.retain(|detector| args.only.contains(detector));
    } else if !args.include_disabled {
        detectors.retain(|detector| detector.is_on_by_default());
    }
    detectors
}
