//! `git improve fetch`.

use anyhow::Result;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::SourceState;
use crate::domain::words::{count, grouped, list_some};
use crate::history::NOTES_REF;
use crate::intake::comments::Recorded;
use crate::workspace::Workspace;
use crate::workspace::fetch::FetchReport;

const MISSING_HEADS_LISTED: usize = 5;

/// Bring what a clone lacks: merged pull requests, their review comments, and the team's ledger
///
/// It uses your own git and its credentials, and `gh` or `glab` for the comments. It brings only what is new, and never
/// pushes. It also brings refs/notes/ai, and in a partial clone, the file contents that the agenda needs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve fetch upstream")]
pub struct Args {
    /// A remote or a URL [default: the remote that last brought heads, or origin]
    remote: Option<String>,

    /// Leave out what needs `gh` or `glab`: the comments, and who opened each pull request
    #[arg(long)]
    no_comments: bool,

    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let report = fetch(workspace, ui, args)?;
    let mut lines = describe(&report, args.output.verb("Fetched", "Would fetch"));
    for gap in report.gaps() {
        lines.push(format!("Not read: {}", gap.note));
    }
    args.output.report(ui, &report, lines)
}

/// Fetches on behalf of another command, whose own result has stdout.
pub fn before_reading(workspace: &Workspace, ui: &Ui) -> Result<FetchReport> {
    let args = Args { remote: None, no_comments: false, output: OutputFlags { dry_run: false, json: false } };
    let report = fetch(workspace, ui, &args)?;
    for line in describe(&report, "Fetched") {
        ui.status(line);
    }
    Ok(report)
}

fn fetch(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<FetchReport> {
    let remote = workspace.forge_remote(args.remote.as_deref(), ui.shows_progress())?;
    workspace.fetch(&remote, !args.no_comments, args.output.dry_run, ui)
}

fn describe(report: &FetchReport, verb: &str) -> Vec<String> {
    let FetchReport { heads: fetched, pull_requests, comments, ledger_events, line_notes, .. } = report;
    let mut lines = vec![match fetched.offered {
        0 => format!("The remote offers no pull request heads ({}).", report.heads_remedy),
        _ => format!(
            "{verb} {}; {} already here.",
            count(fetched.fetched.len(), "pull request head"),
            grouped(fetched.already_present)
        ),
    }];
    if fetched.blobs > 0 {
        lines.push(format!("{verb} {} that this partial clone lacked.", count(fetched.blobs, "file version")));
    }
    if !fetched.unavailable.is_empty() && fetched.offered > 0 {
        lines.push(format!("The remote has no head for {}.", list_some(&fetched.unavailable, MISSING_HEADS_LISTED)));
    }
    if *pull_requests > 0 {
        lines.push(format!("{verb} the author, branch and labels of {}.", count(*pull_requests, "pull request")));
    }
    if matches!(report.comments_source().state, SourceState::Read | SourceState::Partial) {
        lines.extend(describe_comments(comments, verb));
    }
    if *ledger_events > 0 {
        lines.push(format!("{verb} {} from the team's ledger.", count(*ledger_events, "event")));
    }
    if *line_notes {
        lines.push(format!("{verb} the notes on who wrote each line ({NOTES_REF})."));
    }
    lines
}

pub fn describe_comments(recorded: &Recorded, verb: &str) -> Vec<String> {
    let Recorded { new, edited, unchanged, corrections, skipped, .. } = *recorded;
    let mut lines = vec![format!(
        "{verb} {}; {} edited, {} already here.",
        count(new, "new comment"),
        grouped(edited),
        grouped(unchanged)
    )];
    if corrections > 0 {
        lines.push(format!("{} answered a comment.", count(corrections, "correction")));
    }
    let reasons = [
        (skipped.bots, "by bots"),
        (skipped.outsiders, "by people not known as maintainers (see improve.reviewer)"),
        (skipped.unreadable, "unreadable"),
    ];
    let mut left_out = Vec::new();
    for (number, why) in reasons {
        if number > 0 {
            left_out.push(format!("{} {why}", grouped(number)));
        }
    }
    if !left_out.is_empty() {
        lines.push(format!("Left out: {}.", list_some(left_out, reasons.len())));
    }
    lines
}
