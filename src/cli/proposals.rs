use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Output, Ui};
use crate::domain::{Class, ProposalId, Refusal, by_prefix};
use crate::ledger::revision::Attempt;
use crate::ledger::{Book, Damage, Ledger};
use crate::propose::proposals::{self, Acceptance, Kind, Risk, Tracked, acceptance};
use crate::report::Tone;

/// List what was proposed and what became of it, or drop a proposal
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git improve proposals list --risk low
  git improve proposals show improve/no-sleep
  git improve proposals drop improve/no-sleep")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Each proposal with its fate, and how many were accepted of each class and kind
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
    /// One proposal, with its backtests or its revision log
    Show {
        /// Its id or its branch
        id: String,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Delete its branch, and keep the nightly cycle from proposing it again
    Drop {
        /// Its id or its branch
        id: String,

        #[command(flatten)]
        output: Output,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct Listing<'a> {
    proposals: Vec<&'a Tracked>,
    acceptance: BTreeMap<Class, Acceptance>,
    acceptance_by_kind: BTreeMap<Kind, Acceptance>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shown<'a> {
    #[serde(flatten)]
    proposal: &'a Tracked,
    attempts: Vec<Attempt>,
}

#[derive(Serialize, JsonSchema)]
pub struct Dropped<'a> {
    id: ProposalId,
    branch: &'a str,
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let tracked = proposals::track(&context.repo, &context.head)?;
    let find = |id: &str| -> Result<&Tracked> {
        let by_branch =
            tracked.iter().find(|one| one.proposal.branch == id || one.proposal.branch == format!("improve/{id}"));
        let found = by_branch.or(by_prefix(id, &tracked, |one| one.proposal.id.to_string())?);
        Ok(found.ok_or_else(|| {
            Refusal::new(format!("no proposal is named {id:?}"), "list them with: git improve proposals list")
        })?)
    };
    let revision_log = |one: &Tracked| -> Result<Vec<Attempt>> {
        let revisions = Ledger::open(&context.repo, Book::Shared)?.revisions(&mut Damage::new())?;
        Ok(revisions
            .into_iter()
            .filter(|(staged, _)| staged.proposal == one.proposal.id)
            .flat_map(|(_, log)| log)
            .collect())
    };
    let (shown, in_full): (Vec<&Tracked>, bool) = match &args.action {
        Action::Drop { id, output } => {
            let proposal = &find(id)?.proposal;
            proposals::drop_proposal(&context.repo, proposal, output.dry_run)?;
            let line =
                format!("{} {} (was {})", output.verb("Dropped", "Would drop"), proposal.branch, proposal.tip.short());
            return output.report(ui, &Dropped { id: proposal.id, branch: &proposal.branch }, [line]);
        }
        Action::Show { id, json: true } => {
            let proposal = find(id)?;
            return ui.json(&Shown { proposal, attempts: revision_log(proposal)? });
        }
        Action::Show { id, .. } => (vec![find(id)?], true),
        Action::List { finding, risk, json } => {
            let is_wanted = |entry: &proposals::Entry| {
                risk.is_none_or(|risk| entry.risk == risk)
                    && finding
                        .as_ref()
                        .is_none_or(|id| entry.finding.is_some_and(|own| own.to_string().starts_with(id)))
            };
            let shown: Vec<&Tracked> = tracked.iter().filter(|one| one.proposal.items.iter().any(is_wanted)).collect();
            if *json {
                let (by_class, by_kind) =
                    (acceptance(&shown, |entry| entry.class), acceptance(&shown, |entry| entry.kind));
                return ui.json(&Listing { proposals: shown, acceptance: by_class, acceptance_by_kind: by_kind });
            }
            (shown, false)
        }
    };
    let mut page = ui.page();
    for Tracked { proposal, state, .. } in &shown {
        page.put(Tone::Id, proposal.id).line(format!("  {}  {state:<8}  {}", proposal.at.date(), proposal.branch));
        for entry in &proposal.items {
            page.line(format!("  {} ({}, {} risk)", entry.title, entry.class, entry.risk));
            let details = entry
                .backtest
                .iter()
                .flat_map(|backtest| backtest.lines())
                .chain(entry.notes.clone())
                .chain(entry.files.clone());
            details.filter(|_| in_full).for_each(|line| page.line(format!("    {line}")));
        }
    }
    let log = if in_full { revision_log(shown[0])? } else { Vec::new() };
    for (index, attempt) in log.iter().enumerate() {
        if index == 0 {
            page.heading("Revision log");
        }
        page.text("  ").put(Tone::Id, format!("{:.6}", attempt.finding)).line(format!("  {}", attempt.title));
        attempt.lines().iter().for_each(|line| page.line(format!("    {line}")));
    }
    if !in_full {
        page.heading(if shown.is_empty() { "No proposals" } else { "Acceptance" });
        let by_class = acceptance(&shown, |entry| entry.class.to_string());
        let by_kind = acceptance(&shown, |entry| format!("kind: {}", entry.kind));
        for (class, tally) in by_class.into_iter().chain(by_kind) {
            page.line(format!(
                "  {class:<18} {} accepted, {} declined, {} open",
                tally.accepted, tally.declined, tally.open
            ));
        }
    }
    ui.show(&page)
}
