//! Deciding which findings get a rule, with the guardrails that need no backtest.

use std::collections::BTreeSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::proposals::{State, Tracked};
use super::rule_step::{Backing, Decision};
use super::{Step, Wording, draft, written};
use crate::agenda::{Board, Item};
use crate::domain::words::count;
use crate::domain::{Class, Correction, EditType, Finding, FindingId, Refusal, Status};
use crate::rules::backtest::Trial;
use crate::rules::instructions::Instructions;
use crate::rules::{Checker, RuleSet};
use crate::settings::Guardrails;

#[derive(Serialize, JsonSchema)]
pub struct Skipped {
    pub finding: Option<FindingId>,
    pub title: String,
    pub reason: String,
}

pub struct Proposer<'a> {
    pub board: &'a Board,
    pub trial: Trial<'a>,
    pub instructions: Instructions<'a>,
    pub rules: RuleSet,
    pub earlier: Vec<Tracked>,
    pub guardrails: Guardrails,
    pub steps: Vec<Step>,
    pub skipped: Vec<Skipped>,
}

impl Proposer<'_> {
    /// The nightly cycle: only what history validates, and only what nobody has seen proposed.
    pub fn cycle(&mut self) -> Result<()> {
        let is_candidate = |item: &&Item| {
            item.needs_attention() && !(item.finding.class.is_objective() || item.finding.class == Class::RuleHealth)
        };
        self.board
            .items
            .iter()
            .filter(is_candidate)
            .try_for_each(|item| self.consider(item, &Wording::default(), false))
    }

    pub fn consider(&mut self, item: &Item, wording: &Wording, is_named: bool) -> Result<()> {
        let finding = &item.finding;
        let evidence: Vec<&Correction> = self.board.corrections_of(finding);
        // Whoever rewords what a transcript says may not want its words even in the rule's name.
        let own_name = || draft::by_hand(wording).filter(|_| self.board.is_local_item(item)).map(|rule| rule.id);
        let wording = &Wording { name: wording.name.clone().or_else(own_name), ..wording.clone() };
        let decision =
            match (self.objection(item, &evidence, is_named), draft::for_finding(finding, &evidence, wording)) {
                (Some(reason), _) => Err(reason),
                (None, Some(rule)) => {
                    self.rule_step(rule, Some(item), &evidence, if is_named { Backing::Named } else { Backing::Cycle })?
                }
                (None, None) if is_named => Ok(written::proposal(finding, &evidence)),
                (None, None) => Err("it needs a setting, not a rule; name its id for a written proposal".into()),
            };
        self.settle(decision, Some(finding.id), &finding.title);
        Ok(())
    }

    pub fn by_hand(&mut self, wording: &Wording) -> Result<()> {
        let rule = draft::by_hand(wording)
            .ok_or_else(|| Refusal::new("a rule needs a sentence", "add --text, or name a finding"))?;
        let (title, decision) = (rule.text.clone(), self.rule_step(rule, None, &[], Backing::Named)?);
        self.settle(decision, None, &title);
        Ok(())
    }

    fn settle(&mut self, decision: Decision, finding: Option<FindingId>, title: &str) {
        match decision {
            Ok(step) => self.steps.push(step),
            Err(reason) => self.skipped.push(Skipped { finding, title: title.into(), reason }),
        }
    }

    /// The guardrails that need no backtest.
    fn objection(&self, item: &Item, evidence: &[&Correction], is_named: bool) -> Option<String> {
        let (id, Guardrails { min_edits, min_changes, .. }) = (Some(item.finding.id), self.guardrails);
        let proposed = self.earlier.iter().flat_map(Tracked::entries);
        let proposed = proposed.filter(|(_, entry, _)| entry.finding == id).max_by_key(|(.., accepted)| *accepted);
        let (edits, changes) = similar_edits(evidence);
        Some(match (self.rules.checkers().find(|checker| checker.rule.finding == id), proposed) {
            _ if item.status == Status::Dismissed => "a person dismissed it".into(),
            (Some(checker), _) => format!("the rule {} already answers it", checker.rule.id),
            (_, Some((one, _, accepted))) if !is_named || (accepted && one.state != State::Open) => {
                format!("it was already proposed ({}, {})", one.proposal.branch, one.state)
            }
            _ if self.steps.iter().any(|step| step.entry.finding == id) => "it is named twice".into(),
            _ if let Some(reason) = self.lack_of_room() => reason,
            _ if !is_named && (edits < min_edits || changes < min_changes) => {
                format!(
                    "{} in {}; a cycle needs {min_edits} in {min_changes}, or name its id",
                    count(edits, "similar edit"),
                    count(changes, "change")
                )
            }
            _ => return None,
        })
    }

    pub(super) fn lack_of_room(&self) -> Option<String> {
        let most = self.guardrails.max_rules;
        (self.steps.len() >= most).then(|| format!("one run stages at most {} (improve.maxRules)", count(most, "rule")))
    }

    /// The rule that a finding would get, compiled. With a `text`, even a habit that needs no rule has one.
    pub fn checker_for(&self, finding: &Finding, text: Option<&str>) -> Option<Checker> {
        let wording = Wording { text: text.map(str::to_owned), ..Wording::default() };
        Checker::new(draft::for_finding(finding, &self.board.corrections_of(finding), &wording)?).ok()
    }

    /// A file as the steps so far leave it.
    pub(super) fn content(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let staged = self.steps.iter().rev().find_map(|step| step.files.get(path));
        staged.cloned().map_or_else(|| self.committed(path), Ok)
    }

    /// A file at HEAD, to be edited.
    pub fn committed(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Trial { repo, head_tree, .. } = self.trial;
        repo.file(head_tree, path)?.map(|blob| repo.bytes_to_edit(path, blob)).transpose()
    }
}

/// The largest group of edits with one skill and one type, and its changes. An unclassified edit fits any type.
pub(super) fn similar_edits(evidence: &[&Correction]) -> (usize, usize) {
    let groups: BTreeSet<(&Option<String>, EditType)> =
        evidence.iter().map(|one| (&one.skill, one.edit_type)).collect();
    let size = |(skill, edit_type): (&Option<String>, EditType)| {
        let members = || {
            evidence
                .iter()
                .filter(|one| one.skill == *skill && [edit_type, EditType::Unclassified].contains(&one.edit_type))
        };
        (members().count(), members().map(|one| one.change).collect::<BTreeSet<_>>().len())
    };
    groups.into_iter().map(size).max().unwrap_or_default()
}
