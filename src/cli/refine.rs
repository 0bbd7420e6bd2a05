//! `git improve refine`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::ModelFlags;
use super::input;
use super::output::OutputFlags;
use super::propose::{self, StagedBranch};
use super::ui::Ui;
use crate::assist::UnfinishedRun;
use crate::assist::refine::{self, Bundle, DraftSelector, MOST_CALLS_PER_ROUND, Refinement, SourceFile};
use crate::domain::words::count;
use crate::domain::{Correction, MAX_FILE_BYTES, Refusal, Text};
use crate::history::History;
use crate::model::packet::digest;
use crate::propose::Proposer;
use crate::report;
use crate::rules::Checker;
use crate::workspace::Workspace;

/// Have a model make rules, instructions or notes fewer and better, and stage the result
///
/// Each round has a critic, a revision and a synthesis, and three blind judges. Checks come before the judges, and
/// doing nothing can win. An unfinished run is resumed by the same command.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve refine AGENTS.md#testing --rounds 3")]
pub struct Args {
    /// Rules or findings; or one section, as FILE#HEADING or FILE#L10-L40; or Markdown notes [default: every rule]
    #[arg(value_name = "ID|PATH")]
    drafts: Vec<String>,

    /// A file that the result must rest on (repeatable) [default: the drafts, and the repository's evidence]
    #[arg(long, value_name = "FILE")]
    source: Vec<PathBuf>,

    /// The most rounds to run
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,

    /// Delete the unfinished run for these arguments
    #[arg(long, conflicts_with_all = ["request", "response"])]
    abandon: bool,

    #[command(flatten)]
    ask: ModelFlags,

    /// The branch to stage [default: a name under improve/]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct RefineReport<'a> {
    #[serde(flatten)]
    staged: &'a StagedBranch,
    #[serde(flatten)]
    refinement: &'a Refinement,
}

#[derive(Serialize, JsonSchema)]
pub struct AbandonReport<'a> {
    branch: (),
    /// The ref that held the run.
    abandoned: &'a str,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    // The name comes from the arguments, so that the same command finds its own unfinished run.
    let run_name = format!("refine-{:.8}", digest(&format!("{:?} {:?}", workspace.paths(&args.drafts)?, args.source)));
    if args.abandon {
        return abandon(workspace, ui, &run_name, args.output);
    }
    let mut session = args.ask.session(workspace, "refine", &run_name, args.output)?;
    let store = workspace.findings(ui)?;
    let corrections: Vec<&Correction> = store.corrections().collect();
    let unread = History::default();
    let history;
    let mut proposer = propose::proposer(workspace, ui, &store, workspace.backtester(&unread, &corrections))?;
    // Only the backtest of a check needs history.
    if proposer.rules.checkers().any(Checker::is_checked) {
        history = workspace.history(ui)?;
        proposer.backtester.history = &history;
    }
    let bundle = bundle(workspace, &proposer, args)?;
    ui.status(format!(
        "Refining {} in at most {}. To look inside: git --git-dir={} show {}:",
        count(bundle.drafts.len(), "draft"),
        count(most_calls(workspace, args), "model call"),
        workspace.repo.private_folder().display(),
        session.unfinished.reference
    ));
    let (refinement, steps) = match refine::run(&mut session, &proposer, &bundle, args.rounds.into()) {
        Ok(finished) => finished,
        Err(interruption) => return args.ask.report_interruption(ui, interruption, args.output),
    };
    let branch = args.branch.clone().unwrap_or_else(|| format!("improve/{run_name}"));
    let staged = StagedBranch::new(workspace, steps, Vec::new(), Some(&branch), args.output)?;
    if !args.output.dry_run {
        refinement.record(&workspace.repo, &store.commits_shown_to_models(&workspace.repo)?)?;
    }
    session.unfinished.close()?;
    let lines = [report::assist::refinement(&refinement), staged.lines(args.output)].concat();
    args.output.report(ui, &RefineReport { staged: &staged, refinement: &refinement }, lines)
}

fn abandon(workspace: &Workspace, ui: &Ui, run_name: &str, output: OutputFlags) -> Result<()> {
    let mut run = UnfinishedRun::open(&workspace.repo, run_name, output.dry_run)?;
    ensure!(
        run.exists(),
        Refusal::new("no run with these arguments is unfinished", "give the same drafts and sources")
    );
    run.close()?;
    let line = format!("{} {}", output.verb("Deleted", "Would delete"), run.reference);
    output.report(ui, &AbandonReport { branch: (), abandoned: &run.reference }, [line])
}

/// Returns the most calls that the run can make. `improve.maxCalls` does not limit replies that come as files.
fn most_calls(workspace: &Workspace, args: &Args) -> usize {
    let by_rounds = usize::from(args.rounds) * MOST_CALLS_PER_ROUND;
    if args.ask.uses_files() { by_rounds } else { by_rounds.min(workspace.settings.model.max_calls) }
}

/// Reads the drafts and the sources that the arguments name.
fn bundle(workspace: &Workspace, proposer: &Proposer<'_>, args: &Args) -> Result<Bundle> {
    let mut selectors = Vec::new();
    for argument in &args.drafts {
        let typed_path = argument.split_once('#').map_or(argument.as_str(), |(path, _)| path);
        let path = workspace.paths(&[typed_path.into()])?.concat();
        selectors.push(DraftSelector::resolve(proposer, argument, path)?);
    }
    let sources: Vec<SourceFile> = args.source.iter().map(|file| source(workspace, file)).collect::<Result<_>>()?;
    Bundle::new(proposer, &selectors, &sources, workspace.settings.model.packet_bytes)
}

fn source(workspace: &Workspace, file: &Path) -> Result<SourceFile> {
    let unreadable = |why| Refusal::new(format!("{} is {why}", file.display()), "a source is a text file");
    let text = Text::decode(input::read(file, MAX_FILE_BYTES)?.into()).map_err(unreadable)?;
    // A file that cannot be looked up counts as untracked, so the result merely does not link to it.
    let is_tracked = |path: &String| workspace.repo.file(workspace.head.tree, path).is_ok_and(|file| file.is_some());
    let path = workspace.repo.path_from_root(&file.to_string_lossy()).filter(is_tracked);
    Ok(SourceFile { name: file.file_name().unwrap_or_default().to_string_lossy().into(), path, text })
}
