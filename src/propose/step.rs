//! A change that is ready to be staged.

use std::collections::BTreeMap;

use super::proposals::{ProposalItem, ProposalKind};
use crate::rules::Rule;

/// The new content of each file, or `None` to delete it.
pub(super) type FileEdits = BTreeMap<String, Option<Vec<u8>>>;

/// One commit to make.
pub struct ProposalStep {
    pub entry: ProposalItem,
    /// The paragraphs of the commit message after its subject, which is the entry's title.
    pub body: Vec<String>,
    pub files: FileEdits,
}

impl ProposalStep {
    /// The rule whose file this step adds, if it adds one.
    pub fn added_rule(&self) -> Option<Rule> {
        if !matches!(self.entry.kind, ProposalKind::Rule | ProposalKind::Check) {
            return None;
        }
        let file = self.files.get(&self.entry.marker)?.as_ref()?;
        // The file was serialised from a rule in this run, so it always parses.
        serde_saphyr::from_str(&String::from_utf8_lossy(file)).ok()
    }
}
