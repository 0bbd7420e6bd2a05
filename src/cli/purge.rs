use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use super::{Output, Ui, input};
use crate::assist::UnfinishedRun;
use crate::detect;
use crate::domain::comment::Comment;
use crate::domain::words::{count, list_some};
use crate::domain::{EvidenceId, MAX_FILE_BYTES, Refusal};
use crate::intake::snapshots;
use crate::ledger::{Purge, Purged, Target};
use crate::workspace::Workspace;

/// Remove something from the ledger and its history, for good
///
/// For a secret that redaction missed. A tombstone keeps other clones from bringing it back. Revoke the secret too:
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
    output: Output,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let repo = &workspace.repo;
    let dry_run = args.output.dry_run;
    let (names, targets): (Vec<String>, Vec<Target>) = targets(args)?.into_iter().unzip();
    let remote = args.push.as_ref().map(|name| repo.remote(name.as_deref(), false)).transpose()?;
    let derived = if targets.is_empty() { Vec::new() } else { workspace.every_edit(ui)? };
    let mut result = Purge { targets: &targets, derived: &derived, point_ids, dry_run }.run(repo, remote.as_ref())?;
    snapshots::for_each_file(repo, |text| {
        let text = text.as_str().to_lowercase();
        result.matched.extend((0..targets.len()).filter(|&position| targets[position].is_in_lower_case(&text)));
    })?;
    if !dry_run {
        crate::cache::forget_cache(repo)?;
        snapshots::delete_all(repo)?;
        UnfinishedRun::close_all(repo)?;
        if let Some(private) = repo.private()? {
            private.prune_now()?;
        }
    }
    match result.remote_failure.take() {
        Some(error) if dry_run => return Err(error),
        Some(error) => return Err(error.context("this clone is purged, but the remote is not")),
        None => {}
    }
    if !result.matched.is_empty() || targets.is_empty() {
        args.output.report(ui, &result, describe(&result, args.output))?;
    }
    let unmatched: Vec<&String> = names
        .iter()
        .enumerate()
        .filter(|(position, _)| !result.matched.contains(position))
        .map(|(_, name)| name)
        .collect();
    let hint = "check its spelling, or try a shorter part of it; list the events with: git improve log";
    ensure!(unmatched.is_empty(), Refusal::new(format!("no event matches {}", list_some(unmatched, 10)), hint));
    Ok(())
}

/// Each target, with a name for it that does not repeat a secret.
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

fn describe(result: &Purged, output: Output) -> Vec<String> {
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

fn point_ids(comment: Comment) -> Vec<EvidenceId> {
    detect::points(comment, &BTreeMap::new()).iter().map(|point| point.id).collect()
}
