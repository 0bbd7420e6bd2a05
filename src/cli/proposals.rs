//! `git improve proposals`.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::{Class, ProposalId};
use crate::ledger::revision::Attempt;
use crate::ledger::{Damage, Ledger, LedgerScope};
use crate::propose::proposals::{self, Acceptance, ProposalKind, Risk, TrackedProposal, acceptance, find};
use crate::report::proposals::{render_list, render_one};
use crate::workspace::Workspace;

/// List what was proposed and what became of it, or drop a proposal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git improve proposals list --risk low
  git improve proposals show improve/no-sleep
  git improve proposals drop improve/no-sleep")]
pub struct Args {
    #[command(subcommand)]
    action: ProposalsAction,
}

#[derive(clap::Subcommand)]
enum ProposalsAction {
    /// List each proposal with what became of it, and count how many were accepted
    List {
        /// Only proposals for this finding
        #[arg(long, value_name = "ID")]
        finding: Option<String>,

        /// Only proposals with this risk
        #[arg(long)]
        risk: Option<Risk>,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one proposal, with its backtests or its revision log
    Show {
        /// Its id or its branch
        id: String,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete a proposal's branch, and do not propose it again unless its finding is named
    Drop {
        /// Its id or its branch
        id: String,

        #[command(flatten)]
        output: OutputFlags,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct ProposalListing<'a> {
    proposals: Vec<&'a TrackedProposal>,
    acceptance: BTreeMap<Class, Acceptance>,
    acceptance_by_kind: BTreeMap<ProposalKind, Acceptance>,
}

#[derive(Serialize, JsonSchema)]
pub struct ProposalReport<'a> {
    #[serde(flatten)]
    proposal: &'a TrackedProposal,
    attempts: Vec<Attempt>,
}

#[derive(Serialize, JsonSchema)]
pub struct DropReport<'a> {
    id: ProposalId,
    branch: &'a str,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let tracked = tracked(workspace, ui)?;
    match &args.action {
        ProposalsAction::List { finding, risk, json } => list(ui, &tracked, finding.as_deref(), *risk, *json),
        ProposalsAction::Show { id, json } => show(workspace, ui, find(&tracked, id)?, *json),
        ProposalsAction::Drop { id, output } => {
            let proposal = &find(&tracked, id)?.proposal;
            crate::propose::drop_proposal(&workspace.repo, proposal, output.dry_run)?;
            let line =
                format!("{} {} (was {})", output.verb("Dropped", "Would drop"), proposal.branch, proposal.tip.short());
            output.report(ui, &DropReport { id: proposal.id, branch: &proposal.branch }, [line])
        }
    }
}

pub fn tracked(workspace: &Workspace, ui: &Ui) -> Result<Vec<TrackedProposal>> {
    let mut damage = Damage::new();
    let tracked = proposals::track(&workspace.repo, &workspace.head, &mut damage)?;
    warn_of(ui, &damage);
    Ok(tracked)
}

fn warn_of(ui: &Ui, damage: &Damage) {
    for record in damage {
        ui.warn(format!("corrupt record {record}"));
    }
}

fn list(ui: &Ui, tracked: &[TrackedProposal], finding: Option<&str>, risk: Option<Risk>, json: bool) -> Result<()> {
    let shown = proposals::matching(tracked, finding, risk)?;
    if json {
        return ui.json(&ProposalListing {
            acceptance: acceptance(&shown, |item| item.class),
            acceptance_by_kind: acceptance(&shown, |item| item.kind),
            proposals: shown,
        });
    }
    let mut page = ui.page();
    render_list(&mut page, &shown);
    ui.show(&page)
}

fn show(workspace: &Workspace, ui: &Ui, tracked: &TrackedProposal, json: bool) -> Result<()> {
    let mut damage = Damage::new();
    let revisions = Ledger::open(&workspace.repo, LedgerScope::Shared)?.revisions(&mut damage)?;
    warn_of(ui, &damage);
    let own = revisions.into_iter().filter(|(staged, _)| staged.proposal == tracked.proposal.id);
    let attempts: Vec<Attempt> = own.flat_map(|(_, log)| log).collect();
    if json {
        return ui.json(&ProposalReport { proposal: tracked, attempts });
    }
    let mut page = ui.page();
    render_one(&mut page, tracked, &attempts);
    ui.show(&page)
}
