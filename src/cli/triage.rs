//! `git improve triage`.

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::SarifFlags;
use super::output::OutputFlags;
use super::ui::Ui;
use crate::agenda::{Decision, TriagedFinding};
use crate::domain::{FindingId, Status};
use crate::ledger::Triage;
use crate::workspace::Workspace;

/// Defer, dismiss or resolve findings, or add a note to them
///
/// Earlier evidence and notes are always kept. A resolved finding returns as regressed if it happens again. A
/// dismissed one is never proposed again; dismissing needs a reason, and only a person may do it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve triage 3f9a1c --status dismissed --note \"We allow this in scripts\"")]
pub struct Args {
    /// The findings; any unique prefix of an id will do
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,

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
pub struct TriageReport<'a> {
    /// The decision on the first finding.
    #[serde(flatten)]
    first: &'a Decided,
    /// The decision on each finding, in the order given.
    decisions: &'a [Decided],
}

#[derive(Serialize, JsonSchema)]
struct Decided {
    id: FindingId,
    status: Status,
    triage: Triage,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let store = workspace.findings_with(ui, args.reports.linting())?;
    // Every id is looked up first, so that a wrong one leaves all the findings as they were.
    let mut findings: Vec<&TriagedFinding> = Vec::new();
    for id in &args.ids {
        let triaged = store.item(id)?;
        if findings.iter().all(|earlier| earlier.finding.id != triaged.finding.id) {
            findings.push(triaged);
        }
    }
    let agent = workspace.identities()?.marks.agent_in_environment().map(str::to_owned);
    let mut decisions = Vec::new();
    let mut lines = Vec::new();
    for triaged in findings {
        let decision = Decision { status: args.status, note: args.note.clone(), agent: agent.clone() };
        let triage = store.triage(&workspace.repo, triaged, decision, args.output.dry_run)?;
        let id = triaged.finding.id;
        let status = args.status.unwrap_or(triaged.status);
        lines.push(format!("{id} {} {status}: {}", args.output.verb("is", "would be"), triaged.finding.title));
        decisions.push(Decided { id, status, triage });
    }
    args.output.report(ui, &TriageReport { first: &decisions[0], decisions: &decisions }, lines)
}
