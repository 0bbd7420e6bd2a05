//! `git improve capture`.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::OutputFlags;
use super::ui::Ui;
use super::ui::open_workspace;
use super::{fetch, input};
use crate::domain::words::count;
use crate::domain::{PrNumber, Refusal, Source};
use crate::git::Repo;
use crate::history::Progress;
use crate::intake::comments::{self, Batch, Recorded};
use crate::intake::hooks::{self, Hook, failures};
use crate::ledger::Record;
use crate::workspace::{self, SnapshotRequest, Workspace};

/// Record new evidence and findings in the ledger
///
/// Recorded evidence outlives a squash, a rebase and gc, and `sync` shares it. Running this twice adds nothing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve capture v1.2..HEAD")]
pub struct Args {
    /// Only the evidence in these commits of HEAD's history [default: all of it]
    #[arg(conflicts_with = "snapshot")]
    range: Option<String>,

    /// Record this pull request's review comments instead, through `gh` or `glab`
    #[arg(long, value_name = "N", value_parser = pull_number, conflicts_with_all = ["range", "snapshot", "hook", "silent"])]
    pr: Option<PrNumber>,

    /// Record the review comments in this file instead: a JSON array or JSON Lines, or - for stdin
    #[arg(long, value_name = "FILE", conflicts_with_all = ["range", "snapshot", "hook", "silent"])]
    comments: Option<PathBuf>,

    /// Privately record what an agent left in the work tree, to compare the next commit with
    #[arg(long, requires = "agent")]
    snapshot: bool,

    /// The agent whose turn it is
    #[arg(long, value_name = "NAME", requires = "snapshot")]
    agent: Option<String>,

    /// The agent's turn is starting, so the changes so far are a person's
    #[arg(long, requires = "snapshot")]
    begin: bool,

    /// The skill that the agent was using
    #[arg(long, requires = "snapshot")]
    skill: Option<String>,

    /// The phase of the work
    #[arg(long, requires = "snapshot")]
    phase: Option<String>,

    /// Do the work of a git hook; implies --silent
    #[arg(long, conflicts_with_all = ["snapshot", "dry_run"])]
    hook: Option<Hook>,

    /// Print nothing and exit 0, leaving any failure for `doctor` to show
    #[arg(long)]
    silent: bool,

    #[command(flatten)]
    output: OutputFlags,
}

fn pull_number(text: &str) -> Result<PrNumber, std::num::ParseIntError> {
    text.trim_start_matches(['#', '!']).parse().map(PrNumber)
}

#[derive(Serialize, JsonSchema)]
pub struct CaptureReport<'a> {
    added: usize,
    by_type: BTreeMap<&'a str, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comments: Option<&'a Recorded>,
    sources: Vec<Source>,
}

#[derive(Serialize, JsonSchema)]
pub struct SnapshotReport {
    paths: Vec<String>,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    if args.hook.is_none() && !args.silent {
        let workspace = open_workspace(ui)?;
        return match (&args.comments, args.pr) {
            (Some(file), pr) => report_comments(&workspace, ui, args, comments_in_file(&workspace, file, pr)?),
            (None, Some(pr)) => report_comments(&workspace, ui, args, workspace.comments_on_pull(pr)?),
            (None, None) if args.snapshot => report_snapshot(&workspace, ui, args),
            (None, None) => report_capture(&workspace, ui, args),
        };
    }
    // A hook must never fail or print. Without a repository there is nothing to capture, and nowhere to note that.
    let repo = match workspace::open_repository() {
        Ok(repo) => repo,
        Err(error) => {
            log::debug!("captured nothing: {error:#}");
            return Ok(());
        }
    };
    std::panic::set_hook(Box::new(|_| {}));
    let cause = match std::panic::catch_unwind(AssertUnwindSafe(|| run_silently(&repo, ui, args))) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => format!("{error:#}"),
        Err(_) => "git-improve crashed; please report this".into(),
    };
    failures::add(&repo, args.hook.map_or("capture", Hook::as_str), &cause);
    Ok(())
}

fn run_silently(repo: &Repo, ui: &mut Ui, args: &Args) -> Result<()> {
    let Some(hook) = args.hook else {
        if let Some(agent) = &args.agent
            && !hooks::scope::agent_hook_may_record(repo, agent)?
        {
            return Ok(());
        }
        let workspace = open_workspace(ui)?;
        if args.snapshot {
            snapshot(&workspace, args)?;
        } else {
            capture(&workspace, args, &())?;
        }
        return Ok(());
    };
    let has_input = hook == Hook::PostRewrite && !std::io::stdin().is_terminal();
    let input = if has_input { std::io::read_to_string(std::io::stdin())? } else { String::new() };
    if !hooks::scope::git_hook_may_record(repo, hook)? {
        return Ok(());
    }
    hooks::run(repo, hook, args.range.as_slice(), &input)
}

fn capture(workspace: &Workspace, args: &Args, progress: &dyn Progress) -> Result<Vec<Record>> {
    workspace.capture(args.range.as_deref(), args.output.dry_run, progress)
}

fn snapshot(workspace: &Workspace, args: &Args) -> Result<Vec<String>> {
    let request = SnapshotRequest {
        agent: args.agent.as_deref().unwrap_or_default(),
        begins_turn: args.begin,
        skill: args.skill.clone(),
        phase: args.phase.clone(),
        // Only an agent's hook is given the path, and those hooks are silent.
        transcript: &|| if args.silent { hooks::payload::transcript_path() } else { None },
    };
    workspace.snapshot(request, args.output.dry_run)
}

fn report_snapshot(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let paths = snapshot(workspace, args)?;
    let line =
        format!("{} a snapshot of {}.", args.output.verb("Took", "Would take"), count(paths.len(), "changed file"));
    args.output.report(ui, &SnapshotReport { paths }, [line])
}

fn report_capture(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let added = capture(workspace, args, ui)?;
    let by_type = by_type(&added);
    let of = |kind: &str| count(by_type.get(kind).copied().unwrap_or(0), kind);
    let lines = [match added.len() {
        0 => "Nothing new to record.".into(),
        _ => format!("{} {} and {}.", args.output.verb("Recorded", "Would record"), of("correction"), of("finding")),
    }];
    let sources = workspace.findings(ui)?.sources;
    ui.warn_of_gaps(&sources);
    args.output.report(ui, &CaptureReport { added: added.len(), by_type, comments: None, sources }, lines)
}

fn comments_in_file(workspace: &Workspace, file: &Path, pr: Option<PrNumber>) -> Result<Batch> {
    // Only the file's name is recorded, since the folders above it may be private.
    let command = format!("git improve capture --comments {}", file.file_name().unwrap_or_default().display());
    Batch::of_text(&input::read(file, comments::MAX_FILE_BYTES)?, pr, &command, &workspace.identities()?)
}

fn report_comments(workspace: &Workspace, ui: &Ui, args: &Args, batch: Batch) -> Result<()> {
    let source = batch.source();
    let failure = batch.failure.clone();
    let recorded = batch.record(&workspace.repo, &workspace.shared_inputs()?, true, args.output.dry_run, ui)?;
    if let Some(failure) = failure {
        let hint = "what was read is kept; a saved copy can be given with --comments FILE";
        bail!(Refusal::new(format!("cannot read all the comments: {failure}"), hint));
    }
    let added = recorded.records.len();
    let by_type = by_type(&recorded.records);
    let report = CaptureReport { added, by_type, comments: Some(&recorded), sources: vec![source] };
    args.output.report(ui, &report, fetch::describe_comments(&recorded, args.output.verb("Recorded", "Would record")))
}

fn by_type(records: &[Record]) -> BTreeMap<&str, usize> {
    let mut by_type = BTreeMap::new();
    for record in records {
        *by_type.entry(record.kind).or_default() += 1;
    }
    by_type
}
