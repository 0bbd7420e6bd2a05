//! `git improve show`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::SarifFlags;
use super::ui::Ui;
use crate::agenda::{Named, TriagedFinding, quote_requests};
use crate::domain::request::QuotedRequest;
use crate::domain::{Evidence, NearMiss};
use crate::ledger::{Ledger, LedgerScope};
use crate::report::evidence;
use crate::workspace::Workspace;

/// Show the evidence for a finding, as word-level diffs with the commits to open
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve show 3f9a1c")]
pub struct Args {
    /// A finding, near miss or piece of evidence; any unique prefix of its id will do
    id: String,

    /// Show all the evidence, in full
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    reports: SarifFlags,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ShowReport<'a> {
    item: Option<&'a TriagedFinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected: Option<&'a NearMiss>,
    evidence: Vec<&'a Evidence>,
    /// The prompts and comments that the requested fixes among the evidence answer.
    requests: Vec<QuotedRequest>,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let store = workspace.findings_naming(&args.id, ui, args.reports.linting())?;
    let mut page = ui.page();
    let ledger = Ledger::open(&workspace.repo, LedgerScope::Shared)?;
    let requests_behind = |evidence: &[&Evidence]| quote_requests(evidence, |id| store.evidence.get(&id), &ledger);
    let json = match store.resolve(&args.id)? {
        Named::Finding(triaged) => {
            let evidence = store.evidence(&triaged.finding.evidence);
            let requests = requests_behind(&evidence)?;
            evidence::render_finding(&mut page, triaged, &evidence, &requests, args.all);
            ShowReport { item: Some(triaged), rejected: None, evidence, requests }
        }
        Named::NearMiss(miss) => {
            let evidence = store.evidence(&miss.evidence);
            let requests = requests_behind(&evidence)?;
            evidence::render_near_miss(&mut page, miss, &evidence, &requests, args.all);
            ShowReport { item: None, rejected: Some(miss), evidence, requests }
        }
        Named::Evidence(piece) => {
            let requests = requests_behind(&[piece])?;
            evidence::render_piece(&mut page, piece, &requests, true);
            ShowReport { item: None, rejected: None, evidence: vec![piece], requests }
        }
    };
    if args.json { ui.json(&json) } else { ui.show(&page) }
}
