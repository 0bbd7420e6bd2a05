use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Output, Ui};
use crate::detect::convention_id;
use crate::domain::{EvidenceId, FindingId, Note, Refusal, redact};
use crate::ledger::{Ledger, LedgerScope, Record};
use crate::workspace::Workspace;

/// Record a lesson in your own words, as a convention on the agenda
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve note \"Money is always in cents, never a float\"")]
pub struct Args {
    /// The lesson
    #[arg(required = true)]
    text: Vec<String>,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize, JsonSchema)]
pub struct Report {
    id: FindingId,
    evidence: Note,
}

pub fn run(workspace: &Workspace, ui: &Ui, args: &Args) -> Result<()> {
    // The finding's id comes from the text as it is stored.
    let text = redact::redact(args.text.join(" ").trim()).into_owned();
    ensure!(
        text.contains(char::is_alphanumeric),
        Refusal::new("the note is empty", "say what the agent should do, in a sentence")
    );
    let (author, at) = (workspace.repo.user_name(), workspace.repo.now());
    let note = Note { id: EvidenceId::of(&["note", &text, &author, &at.to_string()]), text, author, at };
    let records = if args.output.dry_run { Vec::new() } else { vec![Record::new(&note)?] };
    Ledger::append(&workspace.repo, LedgerScope::Shared, "Note", |_| Ok(records.clone()))?;
    let id = convention_id(&note.text);
    args.output.report(
        ui,
        &Report { id, evidence: note },
        [format!("{} as {id}", args.output.verb("Noted", "Would be noted"))],
    )
}
