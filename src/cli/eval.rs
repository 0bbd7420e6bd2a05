use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Output, Ui};
use crate::domain::words::count;
use crate::domain::{CaseId, MAX_FILE_BYTES, Oid, Refusal};
use crate::eval::run::{CaseResult, Run, evaluate};
use crate::eval::trace::Live;
use crate::eval::{self, Case, CaseStatus, Cases};
use crate::report::eval::{render_case, run_lines, summary};
use crate::rules::RuleSet;
use crate::workspace::Workspace;

/// Make cases from evidence, and check that the rules still tell bad from corrected
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git improve eval gen 3f9a1c
  git improve eval list --status candidate
  git improve eval show 6ce66f
  git improve eval approve 6ce66f
  git improve eval reject 6ce66f
  git improve eval run")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Record candidate cases
    Gen {
        /// A finding or a correction [default: every removal of slop]
        id: Option<String>,

        /// Import failures from a JSON or JSON Lines file
        #[arg(long, value_name = "FILE", conflicts_with = "id")]
        from: Option<PathBuf>,

        #[command(flatten)]
        output: Output,
    },
    /// List the cases
    List {
        /// Only the cases of this finding
        #[arg(long, value_name = "ID")]
        finding: Option<String>,

        /// Only the cases of this class, or of this kind of imported failure
        #[arg(long)]
        detector: Option<String>,

        /// Only cases with this status
        #[arg(long)]
        status: Option<CaseStatus>,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show one case
    Show {
        /// The case
        id: String,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Accept a case, so that it can fail a run
    Approve(Ruling),
    /// Reject a case, so that it is not run
    Reject(Ruling),
    /// Run today's rules on the cases; exits 1 if an accepted one fails
    Run {
        /// A case, or a finding for all of its cases, or for a card's newest [default: all]
        id: Option<String>,

        /// Look for later runs in this file or folder, instead of this repository's transcripts (repeatable)
        #[arg(long, value_name = "PATH")]
        traces: Vec<PathBuf>,

        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
struct Ruling {
    /// The case
    id: String,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing<'a> {
    cases: &'a [&'a Case],
}

#[derive(Serialize, JsonSchema)]
pub struct Ruled {
    id: CaseId,
    status: CaseStatus,
}

#[derive(Serialize, JsonSchema)]
pub struct Ran<'a> {
    head: Oid,
    results: &'a [CaseResult],
    unreadable: &'a [String],
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<ExitCode> {
    let mut cases = Cases::load(&workspace.repo, workspace.head.tree)?;
    cases.damage.iter().for_each(|record| ui.warn(format!("cannot read {record}")));
    let needs_history = match &args.action {
        Action::Gen { id, from, .. } => id.is_none() && from.is_none(),
        Action::List { .. } => true,
        Action::Show { id, .. } | Action::Approve(Ruling { id, .. }) | Action::Reject(Ruling { id, .. }) => {
            !cases.knows(id)
        }
        Action::Run { id, .. } => id.as_ref().is_some_and(|id| !cases.knows(id)),
    };
    if needs_history {
        cases.add_slop(&workspace.repo, &workspace.findings(ui)?);
    }
    match &args.action {
        Action::Gen { id, from, output } => generate(workspace, ui, &mut cases, id.as_deref(), from.as_ref(), *output)?,
        Action::List { finding, detector, status, json } => {
            let shown = cases.matching(finding.as_deref(), detector.as_deref(), *status)?;
            let lines = shown.iter().map(|case| summary(case)).chain([format!("{}.", count(shown.len(), "case"))]);
            Output { json: *json, dry_run: false }.report(ui, &Listing { cases: &shown }, lines)?;
        }
        Action::Show { id, json: true } => ui.json(cases.find(id)?)?,
        Action::Show { id, .. } => {
            let mut page = ui.page();
            render_case(&mut page, cases.find(id)?);
            ui.show(&page)?;
        }
        Action::Approve(Ruling { id, output }) | Action::Reject(Ruling { id, output }) => {
            let status =
                if matches!(args.action, Action::Approve(_)) { CaseStatus::Accepted } else { CaseStatus::Rejected };
            if let Some(agent) = workspace.identities()?.marks.agent_in_environment() {
                bail!(Refusal::new(
                    format!("only a person may rule on a case, and this shell is {agent}'s"),
                    "run this in your own terminal"
                ));
            }
            let case = cases.find(id)?;
            (!output.dry_run).then(|| cases.rule(&workspace.repo, case, status)).transpose()?;
            output.report(
                ui,
                &Ruled { id: case.id, status },
                [format!("{} {} {status}", case.id, output.verb("is", "would be"))],
            )?;
        }
        Action::Run { id, traces, output } => return run_cases(workspace, ui, &cases, id.as_deref(), traces, *output),
    }
    Ok(ExitCode::SUCCESS)
}

fn generate(
    workspace: &Workspace,
    ui: &Ui,
    known: &mut Cases,
    id: Option<&str>,
    from: Option<&PathBuf>,
    output: Output,
) -> Result<()> {
    let repo = &workspace.repo;
    let cases: Vec<Case> = match (id, from) {
        (Some(id), _) => known.make(repo, &workspace.findings(ui)?, id)?,
        (None, Some(path)) => {
            eval::import(&path.to_string_lossy(), &super::input::read(path, MAX_FILE_BYTES)?, &repo.user_name())?
        }
        (None, None) => known.slop_candidates()?.into_iter().cloned().collect(),
    };
    if !output.dry_run {
        known.record(repo, &cases)?;
    }
    let cases: Vec<&Case> = cases.iter().map(|case| known.all.get(&case.id).unwrap_or(case)).collect();
    let last = format!("{} {}.", output.verb("Recorded", "Would record"), count(cases.len(), "case"));
    output.report(ui, &Listing { cases: &cases }, cases.iter().map(|case| summary(case)).chain([last]))
}

fn run_cases(
    workspace: &Workspace,
    ui: &Ui,
    cases: &Cases,
    id: Option<&str>,
    traces: &[PathBuf],
    output: Output,
) -> Result<ExitCode> {
    let (repo, rules) = (&workspace.repo, RuleSet::committed(&workspace.repo, workspace.head.tree)?);
    let chosen = cases.to_run(id)?;
    let store = chosen.iter().any(|case| case.trace.is_some()).then(|| workspace.findings(ui)).transpose()?;
    let live =
        store.as_ref().map(|store| Live { repo, store, rules: &rules, settings: &workspace.settings.scan, traces });
    let results = chosen
        .into_iter()
        .map(|case| evaluate(case, &rules, workspace.settings.judge.as_deref(), live.as_ref()))
        .collect();
    let run = Run { head: workspace.head.id, at: repo.now(), results };
    if !output.dry_run {
        cases.record_run(repo, &run)?;
    }
    let lines = run_lines(&run.results, cases.damage.len());
    output.report(ui, &Ran { head: run.head, results: &run.results, unreadable: &cases.damage }, lines)?;
    rules.ensure_no_problems()?;
    Ok(ExitCode::from(u8::from(run.is_blocked() || !cases.damage.is_empty())))
}
