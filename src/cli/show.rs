//! `git improve show`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::SarifFlags;
use super::ui::Ui;
use crate::agenda::{Named, TriagedFinding};
use crate::domain::{Evidence, NearMiss};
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
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let store = workspace.findings_naming(&args.id, ui, args.reports.linting())?;
    let mut page = ui.page();
    let json = match store.resolve(&args.id)? {
        Named::Finding(triaged) => {
            let evidence = store.evidence(&triaged.finding.evidence);
            evidence::render_finding(&mut page, triaged, &evidence, args.all);
            ShowReport { item: Some(triaged), rejected: None, evidence }
        }
        Named::NearMiss(miss) => {
            let evidence = store.evidence(&miss.evidence);
            evidence::render_near_miss(&mut page, miss, &evidence, args.all);
            ShowReport { item: None, rejected: Some(miss), evidence }
        }
        Named::Evidence(piece) => {
            evidence::render_piece(&mut page, piece, true);
            ShowReport { item: None, rejected: None, evidence: vec![piece] }
        }
    };
    if args.json { ui.json(&json) } else { ui.show(&page) }
}
