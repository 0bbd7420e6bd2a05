//! `git improve triage`.

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::SarifFlags;
use super::output::OutputFlags;
use super::ui::Ui;
use crate::agenda::Decision;
use crate::domain::{FindingId, Status};
use crate::ledger::Triage;
use crate::workspace::Workspace;

/// Decide on a finding, or add a note to it
///
/// Earlier evidence and notes are always kept. A resolved finding returns as regressed if it happens again. A
/// dismissed one is never proposed again; dismissing needs a reason, and only a person may do it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve triage 3f9a1c --status dismissed --note \"We allow this in scripts\"")]
pub struct Args {
    /// The finding; any unique prefix of its id will do
    id: String,

    /// The new status
    #[arg(long, value_parser = PossibleValuesParser::new(["open", "deferred", "dismissed", "resolved"]).try_map(|name| Status::from_str(&name, false)))]
    status: Option<Status>,

    /// A note, or the reason for the status
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,

    #[command(flatten)]
    reports: SarifFlags,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct TriageReport {
    id: FindingId,
    status: Status,
    triage: Triage,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let store = workspace.findings_with(ui, args.reports.linting())?;
    let triaged = store.item(&args.id)?;
    let agent = workspace.identities()?.marks.agent_in_environment().map(str::to_owned);
    let decision = Decision { status: args.status, note: args.note.clone(), agent };
    let triage = store.triage(&workspace.repo, triaged, decision, args.output.dry_run)?;
    let id = triaged.finding.id;
    let status = args.status.unwrap_or(triaged.status);
    let line = format!("{id} {} {status}: {}", args.output.verb("is", "would be"), triaged.finding.title);
    args.output.report(ui, &TriageReport { id, status, triage }, [line])
}
