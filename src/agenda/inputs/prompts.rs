//! Adding the prompts that scans recorded to the evidence.

use std::collections::BTreeMap;

use anyhow::Result;

use super::source::{Collected, EvidenceSource};
use crate::domain::prompt::Prompt;
use crate::domain::{Evidence, EvidenceId};
use crate::git::Repo;
use crate::ledger::{LedgerScope, all_cached};

/// The prompts in the local ledger. Every one is private, whatever the settings say.
pub struct RecordedPrompts<'a>(pub &'a Repo);

impl EvidenceSource for RecordedPrompts<'_> {
    fn add_to(&self, collected: &mut Collected) -> Result<()> {
        let mut prompts: BTreeMap<EvidenceId, Prompt> = BTreeMap::new();
        for prompt in all_cached::<Prompt>(self.0, LedgerScope::Local)? {
            // A prompt is recorded again if the first scan came before the agent had answered it.
            if prompt.led_to_rewrite || !prompts.contains_key(&prompt.id) {
                prompts.insert(prompt.id, prompt);
            }
        }
        collected.from_private_transcripts.extend(prompts.keys());
        collected.add_evidence(prompts.into_values().map(|prompt| Evidence::Prompt(Box::new(prompt))));
        Ok(())
    }
}
