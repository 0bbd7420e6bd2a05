use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Context, Output, Ui, fetch, input};
use crate::agenda;
use crate::domain::words::count;
use crate::domain::{PrNumber, Refusal, Source};
use crate::git::Repo;
use crate::history::Progress;
use crate::intake::comments::{self, Batch, Recorded};
use crate::intake::hooks::{self, Hook, failures};
use crate::intake::snapshots::{self, Turn};
use crate::ledger::Record;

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
    output: Output,
}

fn pull_number(text: &str) -> Result<PrNumber, std::num::ParseIntError> {
    text.trim_start_matches(['#', '!']).parse().map(PrNumber)
}

#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    added: usize,
    by_type: BTreeMap<&'a str, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    comments: Option<&'a Recorded>,
    sources: Vec<Source>,
}

#[derive(Serialize, JsonSchema)]
pub struct Snapshot {
    paths: Vec<String>,
}

pub fn run(ui: &mut Ui, args: &Args) -> Result<()> {
    if args.hook.is_none() && !args.silent {
        let context = Context::open(ui)?;
        return match (&args.comments, args.pr) {
            (Some(file), pr) => report_comments(&context, ui, args, comments_in_file(&context, file, pr)?),
            (None, Some(pr)) => report_comments(&context, ui, args, comments_on_pull(&context, pr)?),
            (None, None) if args.snapshot => report_snapshot(&context, ui, args),
            (None, None) => report_capture(&context, ui, args),
        };
    }
    let Ok(repo) = Context::repository() else { return Ok(()) };
    std::panic::set_hook(Box::new(|_| {}));
    let failure = match std::panic::catch_unwind(AssertUnwindSafe(|| run_silently(&repo, ui, args))) {
        Ok(result) => result.err().map(|error| format!("{error:#}")),
        Err(_) => Some("git-improve crashed; please report this".into()),
    };
    failure.iter().for_each(|cause| failures::add(&repo, args.hook.map_or("capture", Hook::as_str), cause));
    Ok(())
}

fn run_silently(repo: &Repo, ui: &mut Ui, args: &Args) -> Result<()> {
    let Some(hook) = args.hook else {
        if let Some(agent) = &args.agent
            && !hooks::scope::agent_hook_may_record(repo, agent)?
        {
            return Ok(());
        }
        let context = Context::open(ui)?;
        return match args.snapshot {
            true => snapshot(&context, args).map(drop),
            false => capture(&context, args, &()).map(drop),
        };
    };
    let has_input = hook == Hook::PostRewrite && !std::io::stdin().is_terminal();
    let input = if has_input { std::io::read_to_string(std::io::stdin())? } else { String::new() };
    if !hooks::scope::git_hook_may_record(repo, hook)? {
        return Ok(());
    }
    hooks::run(repo, hook, args.range.as_slice(), &input)
}

fn catch_up(context: &Context, args: &Args) -> Result<Vec<Record>> {
    if args.output.dry_run {
        Ok(Vec::new())
    } else {
        hooks::catch_up(&context.repo, context.identities()?, &context.head)
    }
}

fn capture(context: &Context, args: &Args, progress: &dyn Progress) -> Result<Vec<Record>> {
    let mut added = catch_up(context, args)?;
    added.extend(agenda::capture(
        &context.repo,
        &context.shared_inputs()?,
        args.range.as_deref(),
        args.output.dry_run,
        progress,
    )?);
    if args.range.is_none() {
        let Context { repo, head, settings } = context;
        added.extend(agenda::objective::capture(repo, head, &settings.revise, args.output.dry_run)?);
    }
    Ok(added)
}

fn snapshot(context: &Context, args: &Args) -> Result<Vec<String>> {
    // A commit since the last snapshot may be the work of the turn that is ending now.
    if args.begin {
        catch_up(context, args)?;
    }
    let name = context.identities()?.marks.agent_name(args.agent.as_deref().unwrap_or_default());
    let turn = (!args.begin).then(|| Turn::Agent { name, skill: args.skill.clone(), phase: args.phase.clone() });
    snapshots::take(&context.repo, &context.head, turn, args.output.dry_run)
}

fn report_snapshot(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let paths = snapshot(context, args)?;
    let line =
        format!("{} a snapshot of {}.", args.output.verb("Took", "Would take"), count(paths.len(), "changed file"));
    args.output.report(ui, &Snapshot { paths }, [line])
}

fn report_capture(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let added = capture(context, args, ui)?;
    let by_type = by_type(&added);
    let of = |kind: &str| count(by_type.get(kind).copied().unwrap_or(0), kind);
    let lines = [match added.len() {
        0 => "Nothing new to record.".into(),
        _ => format!("{} {} and {}.", args.output.verb("Recorded", "Would record"), of("correction"), of("finding")),
    }];
    let sources = context.board(ui)?.sources;
    ui.warn_of_gaps(&sources);
    args.output.report(ui, &Report { added: added.len(), by_type, comments: None, sources }, lines)
}

fn comments_in_file(context: &Context, file: &Path, pr: Option<PrNumber>) -> Result<Batch> {
    // The folders above the file are nobody else's business.
    let command = format!("git improve capture --comments {}", file.file_name().unwrap_or_default().display());
    Batch::of_text(&input::read(file, comments::MAX_FILE_BYTES)?, pr, &command, &context.identities()?)
}

fn comments_on_pull(context: &Context, pr: PrNumber) -> Result<Batch> {
    let hint = "if it is, set improve.forge to github or gitlab; or save the comments, and use --comments FILE";
    let forge = context.forge().ok_or_else(|| Refusal::new("the remote is not on GitHub or GitLab", hint))?;
    Ok(Batch::of_pull(&forge, pr, &context.identities()?))
}

fn report_comments(context: &Context, ui: &Ui, args: &Args, batch: Batch) -> Result<()> {
    let (source, failure) = (batch.source(), batch.failure.clone());
    let recorded = batch.record(&context.repo, &context.shared_inputs()?, true, args.output.dry_run, ui)?;
    if let Some(failure) = failure {
        let hint = "what was read is kept; a saved copy can be given with --comments FILE";
        bail!(Refusal::new(format!("cannot read all the comments: {failure}"), hint));
    }
    let (added, by_type) = (recorded.records.len(), by_type(&recorded.records));
    let report = Report { added, by_type, comments: Some(&recorded), sources: vec![source] };
    args.output.report(ui, &report, fetch::describe_comments(&recorded, args.output.verb("Recorded", "Would record")))
}

fn by_type(records: &[Record]) -> BTreeMap<&str, usize> {
    let mut by_type = BTreeMap::new();
    records.iter().for_each(|record| *by_type.entry(record.kind).or_default() += 1);
    by_type
}
