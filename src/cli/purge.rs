use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Context, Output, Ui, input};
use crate::detect;
use crate::domain::comment::Comment;
use crate::domain::words::count;
use crate::domain::{EvidenceId, MAX_FILE_BYTES, Refusal};
use crate::ledger::{self, Target};

/// Remove something from the ledger and its history, for good
///
/// For a secret that redaction missed. A tombstone keeps other clones from bringing it back. Revoke the secret too:
/// it may be in your own commits, and in copies that were already made.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve purge --text - --push < leaked.txt")]
pub struct Args {
    /// Events, or the evidence or findings that they are about, as `git improve log` lists them
    #[arg(value_name = "ID", required_unless_present_any = ["text", "push"])]
    ids: Vec<String>,

    /// Every event that holds this text; - reads it from standard input
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,

    /// Also replace the remote's ledger, unless someone has changed it in the meantime
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, require_equals = true)]
    push: Option<Option<String>>,

    #[command(flatten)]
    output: Output,
}

pub fn run(context: &Context, ui: &Ui, args: &Args) -> Result<()> {
    let text = match args.text.as_deref() {
        Some("-") => Some(input::read(Path::new("-"), MAX_FILE_BYTES)?.trim().to_owned()),
        text => text.map(str::to_owned),
    };
    let targets: Vec<Target> = args.ids.iter().cloned().map(Target::Id).chain(text.map(Target::Text)).collect();
    let remote = args.push.as_ref().map(|name| context.repo.remote(name.as_deref(), false)).transpose()?;
    let mut result = ledger::purge(&context.repo, &targets, point_ids, remote.as_ref(), args.output.dry_run)?;
    ensure!(
        !result.purged.is_empty() || remote.is_some(),
        Refusal::new("no event matches", "list them with: git improve log")
    );
    let mut lines =
        vec![format!("{} {}.", args.output.verb("Purged", "Would purge"), count(result.purged.len(), "event"))];
    lines.extend(result.purged.iter().map(|path| format!("  {path}")));
    if !args.output.dry_run {
        crate::cache::forget_cache(&context.repo)?;
        crate::assist::Workshop::close_all(&context.repo)?;
        lines.extend((!result.pushed).then(|| "If the ledger was ever synced: git improve purge --push".into()));
        lines.push("To drop the old objects from this clone now: git gc --prune=now".into());
    }
    match result.remote_failure.take() {
        Some(error) if args.output.dry_run => Err(error),
        Some(error) => Err(error.context("this clone is purged, but the remote is not")),
        None => args.output.report(ui, &result, lines),
    }
}

fn point_ids(comment: Comment) -> Vec<EvidenceId> {
    detect::points(comment, &BTreeMap::new()).iter().map(|point| point.id).collect()
}
