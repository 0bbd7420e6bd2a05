//! `git improve show`.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::flags::SarifFlags;
use super::ui::Ui;
use crate::agenda::pull_request::PullRequestStory;
use crate::agenda::{Named, TriagedFinding, quote_requests};
use crate::domain::request::QuotedRequest;
use crate::domain::{Evidence, NearMiss, PrNumber, Refusal};
use crate::history;
use crate::ledger::{Ledger, LedgerScope};
use crate::report::{self, evidence};
use crate::workspace::Workspace;

/// Show the edits behind a finding, or what happened in one pull request
///
/// For a pull request, it lists the agent's draft, each request and fix, and the findings that they support.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git improve show 3f9a1c\n  git improve show '#123'")]
pub struct Args {
    /// The id of a finding, a near miss or a piece of evidence, of which any unique prefix will do; or a pull request's
    /// number after `#`, in quotes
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

#[derive(Default, Serialize, JsonSchema)]
pub struct ShowReport<'a> {
    item: Option<&'a TriagedFinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected: Option<&'a NearMiss>,
    evidence: Vec<&'a Evidence>,
    /// The prompts and comments that the requested fixes among the evidence answer.
    requests: Vec<QuotedRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_request: Option<&'a PullRequestStory<'a>>,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    if let Some(number) = args.id.strip_prefix(['#', '!']) {
        return show_pull_request(workspace, ui, args, number);
    }
    let mut store = workspace.findings_naming(&args.id, ui, args.reports.linting())?;
    workspace.rank(&mut store);
    let mut page = ui.page();
    let ledger = Ledger::open(&workspace.repo, LedgerScope::Shared)?;
    let requests_behind = |evidence: &[&Evidence]| quote_requests(evidence, |id| store.evidence.get(&id), &ledger);
    let json = match store.resolve(&args.id)? {
        Named::Finding(triaged) => {
            let evidence = store.evidence(&triaged.finding.evidence);
            let requests = requests_behind(&evidence)?;
            evidence::render_finding(&mut page, triaged, &evidence, &requests, args.all);
            ShowReport { item: Some(triaged), evidence, requests, ..ShowReport::default() }
        }
        Named::NearMiss(miss) => {
            let evidence = store.evidence(&miss.evidence);
            let requests = requests_behind(&evidence)?;
            evidence::render_near_miss(&mut page, miss, &evidence, &requests, args.all);
            ShowReport { rejected: Some(miss), evidence, requests, ..ShowReport::default() }
        }
        Named::Evidence(piece) => {
            let requests = requests_behind(&[piece])?;
            evidence::render_piece(&mut page, piece, &requests, true);
            ShowReport { evidence: vec![piece], requests, ..ShowReport::default() }
        }
    };
    if args.json { ui.json(&json) } else { ui.show(&page) }
}

fn show_pull_request(workspace: &Workspace, ui: &Ui, args: &Args, number: &str) -> Result<()> {
    let not_a_number =
        |_| Refusal::new(format!("{:?} is no pull request's number", args.id), "write it as: git improve show '#123'");
    let number = PrNumber(number.parse().map_err(not_a_number)?);
    let mut store = workspace.findings_with(ui, args.reports.linting())?;
    workspace.rank(&mut store);
    let inputs = workspace.inputs()?;
    let Some(commits) = history::read_pull(&workspace.repo, &inputs, number)? else {
        let hint = "only merged pull requests are read; if it is one, pull the branch that it was merged into";
        bail!(Refusal::new(format!("the history of HEAD has no pull request {number}"), hint));
    };
    let rework = history::read_rework(&workspace.repo, &inputs, ui)?;
    store.add_rework(rework.into_iter().filter(|edit| edit.concerns(number)));
    let story = PullRequestStory::of(&store, commits);
    if args.json {
        return ui.json(&ShowReport {
            evidence: story.evidence.clone(),
            pull_request: Some(&story),
            ..ShowReport::default()
        });
    }
    let mut page = ui.page();
    report::pull_request::render(&mut page, &story, args.all);
    ui.show(&page)
}
