//! `git improve note`.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::output::OutputFlags;
use super::ui::Ui;
use crate::detect::convention_id;
use crate::domain::{FindingId, Note};
use crate::workspace::Workspace;

/// Record a lesson in your own words, as a convention on the agenda
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve note \"Money is always in cents, never a float\"")]
pub struct Args {
    /// The lesson
    #[arg(required = true)]
    text: Vec<String>,

    #[command(flatten)]
    output: OutputFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct NoteReport {
    id: FindingId,
    evidence: Note,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    let note = workspace.add_note(&args.text.join(" "), args.output.dry_run)?;
    // The finding's id comes from the text as it is stored.
    let id = convention_id(&note.text);
    let line = format!("{} as {id}", args.output.verb("Noted", "Would be noted"));
    args.output.report(ui, &NoteReport { id, evidence: note }, [line])
}
