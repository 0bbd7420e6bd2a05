//! Recording a lesson that a person wrote.

use anyhow::{Result, ensure};

use super::Workspace;
use crate::domain::redact::redact;
use crate::domain::{EvidenceId, Note, Refusal};
use crate::ledger::{Ledger, LedgerScope, Record};

impl Workspace {
    /// Records a note in the shared ledger, and returns it as it is stored, which is without its secrets.
    pub fn add_note(&self, text: &str, dry_run: bool) -> Result<Note> {
        let text = redact(text.trim()).into_owned();
        ensure!(
            text.contains(char::is_alphanumeric),
            Refusal::new("the note is empty", "say what the agent should do, in a sentence")
        );
        let author = self.repo.user_name();
        let at = self.repo.now();
        let note = Note { id: EvidenceId::of(&["note", &text, &author, &at.to_string()]), text, author, at };
        // A dry run appends nothing, but it still refuses a ledger that cannot be read.
        let records = if dry_run { Vec::new() } else { vec![Record::new(&note)?] };
        Ledger::append(&self.repo, LedgerScope::Shared, "Note", |_| Ok(records.clone()))?;
        Ok(note)
    }
}
