//! `git improve rules`.

pub mod audit;
pub mod trial;

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::check_args::CheckArgs;
use super::output::OutputFlags;
use super::propose;
use super::ui::Ui;
use crate::domain::Source;
use crate::domain::words::count;
use crate::propose::summary::{RuleSummary, Summariser, SummaryDepth};
use crate::report;
use crate::rules::export::Export;
use crate::rules::{Arrival, Checker, RuleId, RuleProblem, RuleSet};
use crate::workspace::Workspace;

/// Audit your instructions, and list, test, try, retire or export the rules in .improve/rules
#[derive(clap::Args)]
#[command(after_help = "Examples:
  git improve rules audit AGENTS.md
  git improve rules list --audit
  git improve rules show no-sleep
  git improve rules test --regex 'waitForTimeout\\('
  git improve rules trial no-sleep --runs 9
  git improve rules retire no-sleep --reason \"The linter checks this now\"
  git improve rules export --output ast-grep/rules")]
pub struct Args {
    #[command(subcommand)]
    action: RulesAction,
}

#[derive(clap::Subcommand)]
enum RulesAction {
    /// Find out which sentences of your instruction files the agents follow, and stage checks for them
    ///
    /// Sends the instruction files and the linters' settings to `improve.model`, which drafts checks, and then sends
    /// some hits of each check from your history, all without their secrets. The verdicts are counted from history.
    /// With --dry-run, prints the first requests.
    Audit(audit::AuditArgs),
    /// List each rule with its state, and how often the agent broke it before and after it arrived
    List {
        /// Ask which rules today's models no longer need
        #[arg(long)]
        audit: bool,

        #[command(flatten)]
        view: ViewFlags,
    },
    /// Show one rule, with its check and the past fixes that it would have caught
    Show {
        /// The rule
        id: String,

        #[command(flatten)]
        view: ViewFlags,
    },
    /// Run rules, or a check given here, over history: show the hits, and who breaks it how often
    Test {
        /// The rules to test [default: all]
        #[arg(value_name = "ID", conflicts_with_all = ["regex", "pattern", "construct"])]
        ids: Vec<String>,

        #[command(flatten)]
        check: CheckArgs,

        /// With a check given here, count only the changes that add a line which this regex matches
        #[arg(long, value_name = "REGEX", requires = "kind", allow_hyphen_values = true)]
        when: Option<String>,

        /// How many hits to show
        #[arg(long, value_name = "N", default_value_t = 5)]
        hits: usize,

        #[command(flatten)]
        view: ViewFlags,
    },
    /// Have your agent redo past tasks with and without a rule's sentence, to see whether the sentence helps
    ///
    /// It takes past changes that broke the rule, and has `improve.reviser` do each again in a throwaway checkout. The
    /// rule's check scores each diff, and the result is recorded in the ledger. It asks before it starts.
    Trial(trial::TrialArgs),
    /// Stage the removal of a rule, its cases and its sentence
    Retire {
        /// The rule
        id: String,

        /// Why, for the commit message
        #[arg(long)]
        reason: Option<String>,

        /// The branch to stage [default: improve/retire- and the id]
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,

        #[command(flatten)]
        output: OutputFlags,
    },
    /// Print the checks as ast-grep rules
    Export {
        /// Write one file for each rule in this folder instead
        #[arg(long = "output", value_name = "FOLDER")]
        folder: Option<PathBuf>,

        #[command(flatten)]
        output: OutputFlags,
    },
}

#[derive(clap::Args)]
struct ViewFlags {
    /// Count from this commit, and not from when the rule arrived
    #[arg(long, value_name = "COMMIT")]
    since: Option<String>,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RulesReport<'a> {
    rules: Vec<RuleSummary<'a>>,
    problems: &'a [RuleProblem],
    sources: &'a [Source],
}

#[derive(Serialize, JsonSchema)]
pub struct ExportReport<'a> {
    /// In ast-grep's format.
    rules: Vec<Value>,
    /// The rules that ast-grep cannot express.
    skipped: Vec<&'a RuleId>,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let repo = &workspace.repo;
    let tree = workspace.head.tree;
    let set = match args.action {
        // A rule is usually tested before it is committed.
        RulesAction::Test { .. } => RuleSet::current(repo, tree)?,
        _ => RuleSet::committed(repo, tree)?,
    };
    for problem in &set.problems {
        ui.warn(problem.to_string());
    }
    match &args.action {
        RulesAction::Audit(args) => audit::run(workspace, ui, args),
        RulesAction::List { audit, view } => {
            summarise(workspace, ui, &set, &set.find_all(&[])?, view, SummaryDepth::Brief, *audit)
        }
        RulesAction::Show { id, view } => {
            summarise(workspace, ui, &set, &[set.find(id)?], view, SummaryDepth::Full, false)
        }
        RulesAction::Test { ids, check, when, hits, view } => {
            let depth = SummaryDepth::Test(*hits);
            let Some(given) = check.check(None) else {
                return summarise(workspace, ui, &set, &set.find_all(ids)?, view, depth, false);
            };
            let without_file = (String::new(), Checker::for_check(given, &check.paths, when.clone())?);
            summarise(workspace, ui, &set, &[&without_file], view, depth, false)
        }
        RulesAction::Trial(args) => trial::run(workspace, ui, &set, args),
        RulesAction::Retire { id, reason, branch, output } => {
            let (path, checker) = set.find(id)?;
            let step = crate::propose::retire(repo, tree, path, &checker.rule, reason.as_deref())?;
            propose::stage_and_report(workspace, ui, vec![step], Vec::new(), branch.as_deref(), *output)
        }
        RulesAction::Export { folder, output } => export(workspace, ui, &set, folder.as_deref(), *output),
    }
}

fn summarise(
    workspace: &Workspace,
    ui: &Ui,
    set: &RuleSet,
    rules: &[&(String, Checker)],
    view: &ViewFlags,
    depth: SummaryDepth,
    asks_if_needed: bool,
) -> Result<()> {
    let store = workspace.findings(ui)?;
    let since = view.since.as_deref().map(|since| Arrival::of(&workspace.repo, since)).transpose()?;
    let summariser = Summariser {
        repo: &workspace.repo,
        store: &store,
        head: &workspace.head,
        inputs: &workspace.inputs()?,
        progress: ui,
        min_catch_percent: workspace.settings.guardrails.min_catch_percent,
        since,
        depth,
    };
    let mut gaps = Vec::new();
    let mut summaries = summariser.summarise(rules, &mut gaps)?;
    for gap in gaps {
        ui.warn(gap);
    }
    if asks_if_needed {
        for summary in &mut summaries {
            summary.audit = report::rules::audit(summary);
        }
    }
    if view.json {
        return ui.json(&RulesReport { rules: summaries, problems: &set.problems, sources: &store.sources });
    }
    let mut page = ui.page();
    report::rules::render(&mut page, &summaries);
    page.gap();
    report::sources::render_briefly(&mut page, &store.sources);
    ui.show(&page)
}

fn export(workspace: &Workspace, ui: &Ui, set: &RuleSet, folder: Option<&Path>, output: OutputFlags) -> Result<()> {
    let export = Export::of(&workspace.repo, workspace.head.tree, set)?;
    for (id, reason) in &export.skipped {
        ui.warn(format!("{id} is left out: {reason}"));
    }
    match folder {
        None if !output.json => return ui.print(&export.to_yaml()),
        Some(folder) if !output.dry_run => export.write_to(&workspace.repo, folder)?,
        _ => {}
    }
    let line = format!("{} {}.", output.verb("Wrote", "Would write"), count(export.files.len(), "file"));
    let skipped = export.skipped.iter().map(|(id, _)| *id).collect();
    output.report(ui, &ExportReport { rules: export.rules, skipped }, [line])
}
