//! The state that is carried from one commit to the next while a set is promoted.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::assist::refine::bundle::Bundle;
use crate::assist::refine::set::SetItem;
use crate::eval::Case;
use crate::propose::{ProposalStep, Proposer};
use crate::rules::{Rule, RuleId};

/// The new content of each path, or `None` if the file is deleted.
pub type FileContents = BTreeMap<String, Option<Vec<u8>>>;

/// The commits, and the state that they leave.
pub struct Promotion {
    pub steps: Vec<ProposalStep>,
    pub files: FileContents,
    pub rules: Vec<Rule>,
    pub cases: Vec<Case>,
    /// The rules that each step takes out, and those that it puts in.
    pub replacements: Vec<(Vec<Rule>, Vec<Rule>)>,
}

/// What one group does to the files.
pub struct GroupEdit {
    pub files: FileContents,
    /// The file that shows whether the commit was merged.
    pub marker: String,
    /// What the items are called now, where they have names.
    pub names: Vec<String>,
}

pub struct Promoter<'a> {
    pub proposer: &'a Proposer<'a>,
    pub bundle: &'a Bundle,
    /// What the groups so far have done.
    pub done: Promotion,
}

impl Promoter<'_> {
    /// Returns a file as the steps so far leave it.
    pub fn content(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.done.files.get(path) {
            Some(content) => Ok(content.clone()),
            None => self.proposer.committed(path),
        }
    }
}

/// Returns the item's own name, with a number after it if that name is taken.
pub fn free_name(item: &SetItem, mut is_taken: impl FnMut(&RuleId) -> Result<bool>) -> Result<RuleId> {
    let name = RuleId::from_words(&item.name)
        .or_else(|| RuleId::from_words(&item.text))
        .map_or("item".into(), |id| id.to_string());
    let mut number = 1;
    loop {
        let numbered = if number == 1 { name.clone() } else { format!("{name}-{number}") };
        let id: RuleId = numbered.parse().map_err(anyhow::Error::msg)?;
        if !is_taken(&id)? {
            return Ok(id);
        }
        number += 1;
    }
}
