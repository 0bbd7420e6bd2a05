use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::ask::Ask;
use super::propose::{Staged, proposer};
use super::{Output, Ui, input};
use crate::assist::UnfinishedRun;
use crate::assist::refine::{self, Bundle, MOST_CALLS_PER_ROUND, Named, Refinement, SourceFile};
use crate::domain::words::count;
use crate::domain::{Correction, MAX_FILE_BYTES, Refusal, Text};
use crate::history::History;
use crate::ledger::{Ledger, LedgerScope, Record};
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
    ask: Ask,

    /// The branch to stage [default: a name under improve/]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    #[serde(flatten)]
    staged: &'a Staged,
    #[serde(flatten)]
    refinement: &'a Refinement,
}

#[derive(Serialize, JsonSchema)]
pub struct Abandoned<'a> {
    branch: (),
    /// The ref that held the run.
    abandoned: &'a str,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let workshop = format!("refine-{:.8}", digest(&format!("{:?} {:?}", workspace.paths(&args.drafts)?, args.source)));
    if args.abandon {
        let mut workshop = UnfinishedRun::open(&workspace.repo, &workshop, args.output.dry_run)?;
        ensure!(
            workshop.has(""),
            Refusal::new("no run with these arguments is unfinished", "give the same drafts and sources")
        );
        workshop.close()?;
        let line = format!("{} {}", args.output.verb("Deleted", "Would delete"), workshop.reference);
        return args.output.report(ui, &Abandoned { branch: (), abandoned: &workshop.reference }, [line]);
    }
    let mut session = args.ask.session(workspace, "refine", &workshop, args.output)?;
    let store = workspace.findings(ui)?;
    let corrections: Vec<&Correction> = store.corrections().collect();
    let unread = History::default();
    let history;
    let mut known = proposer(workspace, ui, &store, workspace.trial(&unread, &corrections))?;
    // Only the backtest of a check needs history.
    if known.rules.checkers().any(Checker::is_checked) {
        history = workspace.lines(ui)?;
        known.trial.history = &history;
    }
    let named: Vec<Named<'_>> = args.drafts.iter().map(|name| named(workspace, &known, name)).collect::<Result<_>>()?;
    let sources: Vec<SourceFile> = args.source.iter().map(|file| source(workspace, file)).collect::<Result<_>>()?;
    let bundle = Bundle::new(&known, &named, &sources, workspace.settings.model.packet_bytes)?;
    let mut most_calls = usize::from(args.rounds) * MOST_CALLS_PER_ROUND;
    if !args.ask.uses_files() {
        most_calls = most_calls.min(workspace.settings.model.max_calls);
    }
    ui.status(format!(
        "Refining {} in at most {}. To look inside: git --git-dir={} show {}:",
        count(bundle.drafts.len(), "draft"),
        count(most_calls, "model call"),
        workspace.repo.private_folder().display(),
        session.workshop.reference
    ));
    let (refinement, steps) = match refine::run(&mut session, &known, &bundle, args.rounds.into()) {
        Ok(finished) => finished,
        Err(halt) => return args.ask.halt(ui, halt, args.output),
    };
    let name = args.branch.clone().unwrap_or_else(|| format!("improve/{workshop}"));
    let staged = Staged::new(workspace, steps, Vec::new(), Some(&name), args.output)?;
    if !args.output.dry_run {
        let record = Record::new(&refinement)?.derived_from(&store.commits_shown_to_models(&workspace.repo)?)?;
        Ledger::append(&workspace.repo, LedgerScope::Shared, "Refine", |_| Ok(vec![record.clone()]))?;
    }
    session.workshop.close()?;
    let lines = [report::assist::refinement(&refinement), staged.lines(args.output)].concat();
    args.output.report(ui, &Report { staged: &staged, refinement: &refinement }, lines)
}

/// A path, if HEAD has it; otherwise a rule, and otherwise a finding.
fn named<'a>(workspace: &Workspace, known: &'a Proposer<'_>, name: &str) -> Result<Named<'a>> {
    let (repo, tree) = (&workspace.repo, workspace.head.tree);
    let (typed, part) = name.split_once('#').map_or((name, None), |(path, part)| (path, Some(part.to_owned())));
    let path = workspace.paths(&[typed.into()])?.concat();
    let path = repo.follow_links(tree, &path).unwrap_or(path);
    if let Some(rule) =
        known.rules.rules.iter().find(|(file, checker)| *file == path || checker.rule.id.as_str() == name)
    {
        return Ok(Named::Rule(rule));
    }
    if part.is_some() || name.contains(['.', '/']) || repo.folder(tree, &path)?.is_some() {
        known.instructions.ensure_not_generated(&path)?;
        return Ok(Named::Path { path, part });
    }
    known.rules.find(name).map(Named::Rule).or_else(|_| known.store.item(name).map(Named::Finding))
}

fn source(workspace: &Workspace, file: &Path) -> Result<SourceFile> {
    let unreadable = |why| Refusal::new(format!("{} is {why}", file.display()), "a source is a text file");
    let text = Text::decode(input::read(file, MAX_FILE_BYTES)?.into()).map_err(unreadable)?;
    let is_tracked = |path: &String| workspace.repo.file(workspace.head.tree, path).is_ok_and(|file| file.is_some());
    let path = workspace.repo.path_from_root(&file.to_string_lossy()).filter(is_tracked);
    Ok(SourceFile { name: file.file_name().unwrap_or_default().to_string_lossy().into(), path, text })
}
