//! `git improve rules trial`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::assist::UnfinishedRun;
use crate::assist::trial::folder::{self, PreparedRun};
use crate::assist::trial::plan::TrialPlan;
use crate::assist::trial::reviser::ReviserRuns;
use crate::assist::trial::run::Run;
use crate::assist::trial::tasks;
use crate::cli::output::OutputFlags;
use crate::cli::ui::Ui;
use crate::domain::words::count;
use crate::domain::{Change, EventKey, Refusal};
use crate::model::{Driver, Usage};
use crate::propose::revise::Permit;
use crate::report;
use crate::rules::outcome::trial::Trial;
use crate::rules::{Checker, RuleId, RuleSet};
use crate::workspace::Workspace;

/// This many runs in each arm will usually show a fall from 80% to 10%.
const DEFAULT_RUNS: usize = 9;

#[derive(clap::Args)]
pub struct TrialArgs {
    /// The rule
    id: String,

    /// How many runs to make with the sentence, and as many without it [default: 9]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=500), conflicts_with = "collect")]
    runs: Option<u16>,

    /// Start without asking
    #[arg(long)]
    yes: bool,

    /// Write the checkouts and tasks to this new folder, for any agent to do
    #[arg(long, value_name = "DIR", conflicts_with = "collect")]
    prepare: Option<PathBuf>,

    /// Score the checkouts in a folder that --prepare wrote
    #[arg(long, value_name = "DIR")]
    collect: Option<PathBuf>,

    /// What to call the agent in the result
    #[arg(long, value_name = "NAME", conflicts_with = "prepare")]
    agent: Option<String>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct TrialReport<'a> {
    #[serde(flatten)]
    trial: &'a Trial,
    runs: &'a [Run],
    /// The changes that were no task, because their words name the mistake or its fix.
    would_leak: &'a [Change],
    cost: Usage,
}

/// A trial that was prepared, declined, or stopped by `improve.maxCalls`.
#[derive(Serialize, JsonSchema)]
pub struct UnfinishedTrialReport<'a> {
    rule: &'a RuleId,
    verdict: (),
    runs_left: usize,
    runs: &'a [Run],
    would_leak: &'a [Change],
    /// With `--prepare`, the files of each run.
    prepared: Vec<PreparedRun>,
    cost: Usage,
}

pub fn run(workspace: &Workspace, ui: &Ui, rules: &RuleSet, args: &TrialArgs) -> Result<()> {
    let (_, checker) = rules.find(&args.id)?;
    TrialPlan::ensure_possible(checker)?;
    let permit = Permit::obtain(&workspace.repo, "a trial")?;
    if let Some(prepared) = &args.collect {
        let plan = folder::collect(&workspace.repo, &checker.rule.id, prepared)?;
        let agent = args.agent.clone().unwrap_or_else(|| "an unnamed agent".into());
        let trial = plan.conclude(&workspace.repo, agent, args.output.dry_run)?;
        return report_result(ui, &plan, &trial, args);
    }
    match &args.prepare {
        Some(empty_folder) => prepare(workspace, ui, checker, empty_folder, args),
        None => ask_reviser(workspace, ui, &permit, checker, args),
    }
}

fn new_plan(workspace: &Workspace, ui: &Ui, checker: &Checker, args: &TrialArgs) -> Result<TrialPlan> {
    let runs = args.runs.map_or(DEFAULT_RUNS, usize::from);
    let found = tasks::find(&workspace.repo, &workspace.history(ui)?, &workspace.identities()?, checker, runs)?;
    TrialPlan::new(&workspace.repo, workspace.head.id, &checker.rule, found, runs)
}

fn prepare(workspace: &Workspace, ui: &Ui, checker: &Checker, empty_folder: &Path, args: &TrialArgs) -> Result<()> {
    folder::ensure_usable(&workspace.repo, empty_folder)?;
    let plan = new_plan(workspace, ui, checker, args)?;
    if !args.output.dry_run {
        folder::prepare(&workspace.repo, &plan, empty_folder)?;
    }
    let place = empty_folder.display();
    let mut lines = report::trial::outline(&plan);
    lines.push(format!("{} a folder for each run to {place}.", args.output.verb("Wrote", "Would write")));
    lines.push("Start a fresh agent in each run's checkout, and tell it nothing but that run's task.md.".into());
    lines.push(format!("Then: git improve rules trial {} --collect {place} --agent NAME", plan.rule.id));
    let prepared = (0..plan.runs.len()).map(|index| PreparedRun::new(empty_folder, index)).collect();
    report_unfinished(ui, &plan, prepared, lines, args)
}

fn ask_reviser(workspace: &Workspace, ui: &Ui, permit: &Permit, checker: &Checker, args: &TrialArgs) -> Result<()> {
    let Workspace { repo, settings, .. } = workspace;
    let no_agent = || {
        let hint =
            "set one with `git config improve.reviser claude` (or codex, gemini, or any command), or use --prepare DIR";
        Refusal::new("no agent is configured to make the runs", hint)
    };
    let command = settings.revise.reviser.as_ref().ok_or_else(no_agent)?;
    let driver = Driver::parse(command);
    let mut unfinished = reviser_run(workspace, &checker.rule.id, command, args)?;
    let earlier = TrialPlan::load(&unfinished)?.filter(|plan| {
        plan.is_for(&checker.rule) && args.runs.is_none_or(|runs| usize::from(runs) == plan.runs_per_arm())
    });
    let mut plan = match earlier {
        Some(plan) => plan,
        None => new_plan(workspace, ui, checker, args)?,
    };

    let mut lines = report::trial::outline(&plan);
    let runs_now = plan.runs_left().min(settings.model.max_calls);
    if plan.runs_left() < plan.runs.len() {
        lines.push(format!("An earlier start made {} of them.", plan.runs.len() - plan.runs_left()));
    }
    lines.push(format!("This starts {} {}, each time for a whole task.", driver.name(), count(runs_now, "time")));
    if args.output.dry_run {
        return report_unfinished(ui, &plan, Vec::new(), lines, args);
    }
    if args.yes {
        ui.status(lines.join("\n"));
    } else if !ui.confirm(&lines.join("\n"))? {
        return report_unfinished(ui, &plan, Vec::new(), vec!["No run was made.".into()], args);
    }

    let announce = |plan: &TrialPlan, index: usize| {
        let run = report::trial::run_line(index, &plan.runs[index]);
        ui.status(format!("{run}. {} left; so far {}.", plan.runs_left(), plan.cost));
    };
    let timeout = settings.revise.reviser_timeout;
    let runs = ReviserRuns { repo, driver: &driver, timeout, max_calls: settings.model.max_calls, announce: &announce };
    runs.make(permit, &mut plan, &mut unfinished)?;
    if plan.runs_left() > 0 {
        let left = count(plan.runs_left(), "run");
        let line = format!("The trial stopped at improve.maxCalls, with {left} left. Run the same command to go on.");
        return report_unfinished(ui, &plan, Vec::new(), vec![line], args);
    }
    let trial = plan.conclude(repo, args.agent.clone().unwrap_or_else(|| driver.name()), false)?;
    unfinished.close()?;
    report_result(ui, &plan, &trial, args)
}

/// Each agent has its own unfinished trial of a rule, so that no trial mixes the runs of two.
fn reviser_run<'a>(
    workspace: &'a Workspace,
    rule: &RuleId,
    command: &str,
    args: &TrialArgs,
) -> Result<UnfinishedRun<'a>> {
    let key = EventKey::of(&[rule.as_str(), command]);
    UnfinishedRun::open(&workspace.repo, &format!("trial-{key}"), args.output.dry_run)
}

fn report_unfinished(
    ui: &Ui,
    plan: &TrialPlan,
    prepared: Vec<PreparedRun>,
    lines: Vec<String>,
    args: &TrialArgs,
) -> Result<()> {
    let report = UnfinishedTrialReport {
        rule: &plan.rule.id,
        verdict: (),
        runs_left: plan.runs_left(),
        runs: &plan.runs,
        would_leak: &plan.would_leak,
        prepared,
        cost: plan.cost,
    };
    args.output.report(ui, &report, lines)
}

fn report_result(ui: &Ui, plan: &TrialPlan, trial: &Trial, args: &TrialArgs) -> Result<()> {
    if args.output.json {
        let report = TrialReport { trial, runs: &plan.runs, would_leak: &plan.would_leak, cost: plan.cost };
        return args.output.report(ui, &report, []);
    }
    let mut page = ui.page();
    report::trial::render(&mut page, plan, trial);
    ui.show(&page)
}
