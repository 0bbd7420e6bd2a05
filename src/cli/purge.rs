//! `git improve purge`.

use std::path::Path;

use anyhow::{Result, ensure};

use super::input;
use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::words::{count, list_some};
use crate::domain::{MAX_FILE_BYTES, Refusal};
use crate::ledger::{Purged, Target};
use crate::workspace::Workspace;

const UNMATCHED_LISTED: usize = 10;

/// Remove something from the ledger and its history, for good
///
/// Use this for a secret that redaction missed. Other clones cannot bring it back. Revoke the secret too:
/// it may be in your own commits, and in copies that were already made. Snapshots and unfinished runs are deleted too.
/// Exits 2 if an id or a text matches nothing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve purge --text - --push < leaked.txt")]
pub struct Args {
    /// Events, or the evidence or findings that they are about, as `git improve log` lists them
    #[arg(value_name = "ID", required_unless_present_any = ["text", "push"])]
    ids: Vec<String>,

    /// Everything that holds this text, in any letter case. Each line is a text, and - reads standard input
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,

    /// Also replace the remote's ledger, unless someone has changed it in the meantime
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, require_equals = true)]
    push: Option<Option<String>>,

    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let (names, targets): (Vec<String>, Vec<Target>) = targets(args)?.into_iter().unzip();
    let remote = args.push.as_ref().map(|name| workspace.repo.remote(name.as_deref(), false)).transpose()?;
    let result = workspace.purge(&targets, remote.as_ref(), args.output.dry_run, ui)?;
    if !result.matched.is_empty() || targets.is_empty() {
        args.output.report(ui, &result, describe(&result, args.output))?;
    }
    let mut unmatched = Vec::new();
    for (position, name) in names.iter().enumerate() {
        if !result.matched.contains(&position) {
            unmatched.push(name);
        }
    }
    let hint = "check its spelling, or try a shorter part of it; list the events with: git improve log";
    ensure!(
        unmatched.is_empty(),
        Refusal::new(format!("no event matches {}", list_some(unmatched, UNMATCHED_LISTED)), hint)
    );
    Ok(())
}

/// Returns each target, with a name for it that does not repeat a secret.
fn targets(args: &Args) -> Result<Vec<(String, Target)>> {
    let mut targets: Vec<_> = args.ids.iter().map(|id| (id.clone(), Target::Id(id.clone()))).collect();
    let text = match args.text.as_deref() {
        Some("-") => input::read(Path::new("-"), MAX_FILE_BYTES)?,
        Some(text) => text.to_owned(),
        None => return Ok(targets),
    };
    ensure!(!text.trim().is_empty(), Refusal::new("the text is empty", "give each text to purge on a line of its own"));
    for (index, line) in text.lines().map(str::trim).enumerate() {
        if !line.is_empty() {
            targets.push((format!("line {} of the text", index + 1), Target::Text(line.into())));
        }
    }
    Ok(targets)
}

fn describe(result: &Purged, output: OutputFlags) -> Vec<String> {
    let mut lines = vec![format!("{} {}.", output.verb("Purged", "Would purge"), count(result.purged.len(), "event"))];
    lines.extend(result.purged.iter().map(|path| format!("  {path}")));
    if !result.evidence.is_empty() {
        let edits = count(result.evidence.len(), "edit");
        lines.push(format!(
            "Your own commits still hold {edits}, which git-improve {} read.",
            output.verb("will no longer", "would no longer")
        ));
    }
    if !output.dry_run {
        if !result.pushed {
            lines.push("If the ledger was ever synced: git improve purge --push".into());
        }
        lines.push("To drop the old objects from this clone now: git gc --prune=now".into());
    }
    lines
}
