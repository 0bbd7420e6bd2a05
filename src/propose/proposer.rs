//! The state that every way of proposing a rule shares: what the repository holds, and the steps so far.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::gone::HeadFiles;
use super::proposals::TrackedProposal;
use super::{ProposalStep, RuleWording, draft};
use crate::agenda::FindingStore;
use crate::domain::words::count;
use crate::domain::{Correction, EditType, Finding, FindingId};
use crate::instructions::files::Instructions;
use crate::rules::outcome::backtest::Backtester;
use crate::rules::outcome::conflicts::{self, Statement};
use crate::rules::{Checker, RuleSet};
use crate::settings::Guardrails;

#[derive(Serialize, JsonSchema)]
pub struct SkippedFinding {
    pub finding: Option<FindingId>,
    pub title: String,
    pub reason: String,
}

pub struct Proposer<'a> {
    pub store: &'a FindingStore,
    pub backtester: Backtester<'a>,
    pub instructions: Instructions<'a>,
    pub rules: RuleSet,
    /// Every earlier proposal, newest first.
    pub earlier: Vec<TrackedProposal>,
    pub guardrails: Guardrails,
    pub steps: Vec<ProposalStep>,
    pub skipped: Vec<SkippedFinding>,
    pub(super) head_files: HeadFiles<'a>,
    statements: OnceLock<Vec<Statement>>,
}

impl<'a> Proposer<'a> {
    pub fn new(
        store: &'a FindingStore,
        backtester: Backtester<'a>,
        earlier: Vec<TrackedProposal>,
        guardrails: Guardrails,
    ) -> Result<Self> {
        let Backtester { repo, head_tree, .. } = backtester;
        Ok(Self {
            store,
            backtester,
            instructions: Instructions::read(repo, head_tree)?,
            rules: RuleSet::committed(repo, head_tree)?,
            earlier,
            guardrails,
            steps: Vec::new(),
            skipped: Vec::new(),
            head_files: HeadFiles::read(repo, head_tree)?,
            statements: OnceLock::new(),
        })
    }

    /// Every sentence that people wrote in the instructions.
    pub(super) fn statements(&self) -> &[Statement] {
        self.statements.get_or_init(|| conflicts::statements(&self.instructions, &self.rules))
    }

    /// Why no further rule fits in this run, if none does.
    pub(super) fn lack_of_room(&self) -> Option<String> {
        let most = self.guardrails.max_rules;
        (self.steps.len() >= most).then(|| format!("one run stages at most {} (improve.maxRules)", count(most, "rule")))
    }

    /// The rule that a finding would get, compiled. With a `text`, even a habit that needs no rule has one.
    pub fn checker_for(&self, finding: &Finding, text: Option<&str>) -> Option<Checker> {
        let wording = RuleWording { text: text.map(str::to_owned), ..RuleWording::default() };
        let rule = draft::for_finding(finding, &self.store.corrections_of(finding), &wording, self.head_files.paths())?;
        // A draft that does not compile could not be staged either, so the finding has no rule.
        Checker::new(rule).inspect_err(|flaw| log::debug!("no rule for {}: {}", finding.id, flaw.cause)).ok()
    }

    /// A file as the steps so far leave it.
    pub(super) fn content(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.steps.iter().rev().find_map(|step| step.files.get(path)) {
            Some(staged) => Ok(staged.clone()),
            None => self.committed(path),
        }
    }

    /// A file at HEAD, to be edited.
    pub fn committed(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Backtester { repo, head_tree, .. } = self.backtester;
        repo.file(head_tree, path)?.map(|blob| repo.bytes_to_edit(path, blob)).transpose()
    }
}

/// The size of a group of edits that share a skill and a type.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SimilarEdits {
    pub edits: usize,
    pub changes: usize,
}

/// The largest such group in a finding's evidence. An unclassified edit fits any type.
pub(super) fn similar_edits(evidence: &[&Correction]) -> SimilarEdits {
    let groups: BTreeSet<_> = evidence.iter().map(|edit| (&edit.skill, edit.edit_type)).collect();
    let mut largest = SimilarEdits::default();
    for (skill, edit_type) in groups {
        let members: Vec<_> = evidence
            .iter()
            .filter(|edit| edit.skill == *skill && [edit_type, EditType::Unclassified].contains(&edit.edit_type))
            .collect();
        let changes: BTreeSet<_> = members.iter().map(|edit| edit.change).collect();
        largest = largest.max(SimilarEdits { edits: members.len(), changes: changes.len() });
    }
    largest
}
