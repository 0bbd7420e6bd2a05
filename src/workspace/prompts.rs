//! Reading what the user has typed to agents, for a command that was asked to send it to a model.

use anyhow::Result;

use super::Workspace;
use crate::agenda::FindingStore;
use crate::agenda::inputs::transcripts::TranscriptScan;
use crate::domain::prompt::Prompt;
use crate::domain::{Evidence, Timestamp};
use crate::history::Progress;
use crate::intake::transcripts::{AgentEdits, ReadOptions, Rewrites};
use crate::ledger::{Ledger, LedgerScope, Record};

impl Workspace {
    /// Reads this repository's transcripts, and adds the prompts that no scan has recorded to the store. Unless this is
    /// a dry run, they are recorded in the local ledger too.
    pub fn add_new_prompts(
        &self,
        store: &mut FindingStore,
        since: Timestamp,
        dry_run: bool,
        progress: &dyn Progress,
    ) -> Result<()> {
        let options = ReadOptions { since, edits: true };
        let scan = TranscriptScan { paths: &[], options, detectors: &[], thresholds: self.settings.scan.thresholds };
        let mut edits = AgentEdits::default();
        let (_, coverage) = scan.run(&self.repo, progress, |step| edits.see(step))?;
        store.sources.extend(coverage.sources());
        let records = Record::each(&Rewrites::among(&edits).prompts(&edits))?;
        // Either way the ledger turns down what was purged.
        let new = if dry_run {
            Ledger::open(&self.repo, LedgerScope::Local)?.missing(records)?
        } else {
            Ledger::append(&self.repo, LedgerScope::Local, "Scan prompts", |_| Ok(records.clone()))?
        };
        for record in new {
            let prompt: Prompt = record.event()?;
            store.evidence.insert(prompt.id, Evidence::Prompt(Box::new(prompt)));
        }
        Ok(())
    }
}
