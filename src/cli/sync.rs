use anyhow::Result;

use super::{Context, Output, Ui};
use crate::domain::words::count;
use crate::ledger::{self, Book, Ledger};

/// Share the ledger with a remote: fetch, merge, push
///
/// Never forces, and pushes nothing but refs/improve/log.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve sync origin")]
pub struct Args {
    /// A remote or a URL [default: origin]
    remote: Option<String>,

    #[command(flatten)]
    output: Output,
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let repo = &context.repo;
    // A ledger that cannot be read is refused before the remote is asked anything.
    Ledger::open(repo, Book::Shared)?;
    let remote = repo.remote(args.remote.as_deref(), false)?;
    let synced = ledger::sync(repo, &remote, args.output.dry_run)?;
    let (receive, send) = (args.output.verb("Received", "Would receive"), args.output.verb("sent", "send"));
    args.output.report(
        ui,
        &synced,
        [format!("{receive} {} and {send} {}.", count(synced.received, "event"), synced.sent)],
    )
}
