//! `git improve eval`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::words::count;
use crate::domain::{CaseId, MAX_FILE_BYTES, Oid};
use crate::eval::{self, Case, CaseResult, CaseStatus, Cases};
use crate::report::eval::{render_case, run_lines, summary};
use crate::rules::RuleSet;
use crate::workspace::Workspace;

/// Keep examples of each mistake, and test that the rules still catch them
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
    action: EvalAction,
}

#[derive(clap::Subcommand)]
enum EvalAction {
    /// Record candidate cases
    Gen {
        /// A finding or a correction [default: every correction of the type slop_removal]
        id: Option<String>,

        /// Import failures from a JSON or JSON Lines file
        #[arg(long, value_name = "FILE", conflicts_with = "id")]
        from: Option<PathBuf>,

        #[command(flatten)]
        output: OutputFlags,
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
    Approve(RulingArgs),
    /// Reject a case, so that it is not run
    Reject(RulingArgs),
    /// Run today's rules on the cases; exits 1 if an accepted one fails
    Run {
        /// A case, or a finding for all of its cases; for one from transcripts, its newest [default: all]
        id: Option<String>,

        /// Look for later runs in this file or folder, instead of this repository's transcripts (repeatable)
        #[arg(long, value_name = "PATH")]
        traces: Vec<PathBuf>,

        #[command(flatten)]
        output: OutputFlags,
    },
}

#[derive(clap::Args)]
struct RulingArgs {
    /// The case
    id: String,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct CaseListing<'a> {
    cases: &'a [&'a Case],
}

#[derive(Serialize, JsonSchema)]
pub struct RulingReport {
    id: CaseId,
    status: CaseStatus,
}

#[derive(Serialize, JsonSchema)]
pub struct EvalRunReport<'a> {
    head: Oid,
    results: &'a [CaseResult],
    unreadable: &'a [String],
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<ExitCode> {
    let mut cases = Cases::load(&workspace.repo, workspace.head.tree)?;
    for record in &cases.damage {
        ui.warn(format!("cannot read {record}"));
    }
    // Removals of slop are cases even if they were never recorded, and finding them means reading history.
    let needs_history = match &args.action {
        EvalAction::Gen { id, from, .. } => id.is_none() && from.is_none(),
        EvalAction::List { .. } => true,
        EvalAction::Show { id, .. }
        | EvalAction::Approve(RulingArgs { id, .. })
        | EvalAction::Reject(RulingArgs { id, .. }) => !cases.knows(id),
        EvalAction::Run { id, .. } => id.as_ref().is_some_and(|id| !cases.knows(id)),
    };
    if needs_history {
        cases.add_slop(&workspace.repo, &workspace.findings(ui)?);
    }
    match &args.action {
        EvalAction::Gen { id, from, output } => {
            generate(workspace, ui, &mut cases, id.as_deref(), from.as_ref(), *output)?
        }
        EvalAction::List { finding, detector, status, json } => {
            let shown = cases.matching(finding.as_deref(), detector.as_deref(), *status)?;
            let lines = shown.iter().map(|case| summary(case)).chain([format!("{}.", count(shown.len(), "case"))]);
            OutputFlags { json: *json, dry_run: false }.report(ui, &CaseListing { cases: &shown }, lines)?;
        }
        EvalAction::Show { id, json: true } => ui.json(cases.find(id)?)?,
        EvalAction::Show { id, .. } => {
            let mut page = ui.page();
            render_case(&mut page, cases.find(id)?);
            ui.show(&page)?;
        }
        EvalAction::Approve(ruling) => rule_on_case(workspace, ui, &cases, ruling, CaseStatus::Accepted)?,
        EvalAction::Reject(ruling) => rule_on_case(workspace, ui, &cases, ruling, CaseStatus::Rejected)?,
        EvalAction::Run { id, traces, output } => {
            return run_cases(workspace, ui, &cases, id.as_deref(), traces, *output);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn rule_on_case(workspace: &Workspace, ui: &Ui, cases: &Cases, args: &RulingArgs, status: CaseStatus) -> Result<()> {
    workspace.ensure_may_rule_on_cases()?;
    let case = cases.find(&args.id)?;
    if !args.output.dry_run {
        cases.record_ruling(&workspace.repo, case, status)?;
    }
    let line = format!("{} {} {status}", case.id, args.output.verb("is", "would be"));
    args.output.report(ui, &RulingReport { id: case.id, status }, [line])
}

fn generate(
    workspace: &Workspace,
    ui: &Ui,
    all_cases: &mut Cases,
    id: Option<&str>,
    from: Option<&PathBuf>,
    output: OutputFlags,
) -> Result<()> {
    let repo = &workspace.repo;
    let cases: Vec<Case> = match (id, from) {
        (Some(id), _) => all_cases.make(repo, &workspace.findings_naming(id, ui, Default::default())?, id)?,
        (None, Some(path)) => {
            eval::import(&path.to_string_lossy(), &super::input::read(path, MAX_FILE_BYTES)?, &repo.user_name())?
        }
        (None, None) => all_cases.slop_candidates()?.into_iter().cloned().collect(),
    };
    if !output.dry_run {
        all_cases.record(repo, &cases)?;
    }
    let cases: Vec<&Case> = cases.iter().map(|case| all_cases.all.get(&case.id).unwrap_or(case)).collect();
    let last = format!("{} {}.", output.verb("Recorded", "Would record"), count(cases.len(), "case"));
    output.report(ui, &CaseListing { cases: &cases }, cases.iter().map(|case| summary(case)).chain([last]))
}

fn run_cases(
    workspace: &Workspace,
    ui: &Ui,
    cases: &Cases,
    id: Option<&str>,
    traces: &[PathBuf],
    output: OutputFlags,
) -> Result<ExitCode> {
    let repo = &workspace.repo;
    let rules = RuleSet::committed(repo, workspace.head.tree)?;
    let run = workspace.run_cases(&cases.to_run(id)?, &rules, traces, ui)?;
    if !output.dry_run {
        cases.record_run(repo, &run)?;
    }
    let lines = run_lines(&run.results, cases.damage.len());
    output.report(ui, &EvalRunReport { head: run.head, results: &run.results, unreadable: &cases.damage }, lines)?;
    rules.ensure_no_problems()?;
    let passed = !run.is_blocked() && cases.damage.is_empty();
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
