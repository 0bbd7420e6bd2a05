//! Staging a rule that a model worded. It meets every guard that other rules do, but not the bars on the number of
//! edits: its evidence was checked before it got here.

use anyhow::Result;

use super::Proposer;
use super::proposals::{Kind, State};
use super::rule_step::Backing;
use crate::agenda::Item;
use crate::domain::{Class, Correction, EvidenceId, Status};
use crate::rules::backtest::{Backtest, Outcome};
use crate::rules::stance::{self, Stance};
use crate::rules::{Checker, Rule};

pub struct Suggestion {
    pub rule: Rule,
    pub evidence: Vec<EvidenceId>,
    /// The paragraphs of the commit message that give the reason.
    pub why: Vec<String>,
    /// Its check flags something that a reviewer pointed at.
    pub has_example: bool,
    pub skill: Option<String>,
}

impl Proposer<'_> {
    /// Adds a step, or says what kept the rule out.
    pub fn suggest(&mut self, suggestion: Suggestion) -> Result<Result<(), String>> {
        let Suggestion { mut rule, evidence, why, has_example, skill } = suggestion;
        if let Some(reason) = self.bar_to(&rule, &evidence) {
            return Ok(Err(reason));
        }
        let item = self.answered_item(&rule, &evidence);
        rule.finding = item.map(|item| item.finding.id);
        let corrections: Vec<&Correction> =
            self.board.evidence(&evidence).into_iter().filter_map(|one| one.correction()).collect();
        let backing = Backing::Model { why: &why, has_example, skill: skill.as_deref() };
        Ok(self.rule_step(rule, item, &corrections, backing)?.map(|step| self.steps.push(step)))
    }

    fn bar_to(&self, rule: &Rule, evidence: &[EvidenceId]) -> Option<String> {
        let mut dismissed = self.board.items.iter().filter(|item| item.status == Status::Dismissed);
        if let Some(item) = dismissed.find(|item| self.is_about(item, rule, evidence)) {
            return Some(format!("a person dismissed it as {} ({})", item.finding.id, item.finding.title));
        }
        let mut declined = self.earlier.iter().filter(|one| matches!(one.state, State::Dropped | State::Deleted));
        let is_same =
            |entry: &super::proposals::Entry| entry.kind == Kind::Rule && entry.rule.as_ref() == Some(&rule.id);
        if let Some(one) = declined.find(|one| one.proposal.items.iter().any(is_same)) {
            return Some(format!("it was already proposed ({}, {})", one.proposal.branch, one.state));
        }
        let staged = self.steps.iter().filter_map(|step| Some((step.entry.rule.as_ref()?, step.body.first()?)));
        for (id, text) in self.rules.checkers().map(|checker| (&checker.rule.id, &checker.rule.text)).chain(staged) {
            match stance::between(&rule.text, text) {
                Some(Stance::Agrees) => return Some(format!("the rule {id} says the same")),
                Some(Stance::Contradicts) => return Some(format!("it contradicts the rule {id}")),
                None => {}
            }
        }
        self.lack_of_room()
    }

    /// Most of its evidence is the finding's, or it says what the finding's own rule would.
    fn is_about(&self, item: &Item, rule: &Rule, evidence: &[EvidenceId]) -> bool {
        let shared = evidence.iter().filter(|id| item.finding.evidence.contains(id)).count();
        let agrees = |own: Checker| stance::agrees(&own, &rule.text);
        shared * 2 > evidence.len() || self.checker_for(&item.finding, None).is_some_and(agrees)
    }

    /// The finding that merging the rule resolves, if one is plainly the same matter and is not yet answered.
    fn answered_item(&self, rule: &Rule, evidence: &[EvidenceId]) -> Option<&Item> {
        let is_free = |item: &&Item| {
            let id = Some(item.finding.id);
            item.answered_by.is_none() && self.steps.iter().all(|step| step.entry.finding != id)
        };
        let is_cited = |item: &&Item| {
            item.finding.evidence.iter().any(|id| evidence.contains(id))
                && (item.finding.class == Class::Convention || self.is_about(item, rule, evidence))
        };
        self.board.items.iter().filter(is_free).find(is_cited)
    }
}

/// Most checks that models write are wrong, so one stays only if something shows it to be right. Returns the notes.
pub(super) fn settle_check(checker: &mut Checker, backtest: &Backtest, has_example: bool) -> Vec<String> {
    let why = match backtest.verdict {
        Outcome::Unchecked => return Vec::new(),
        Outcome::Refuted | Outcome::Noisy => backtest.reason.clone(),
        _ if backtest.caught == 0 && !has_example => "nothing in history bears it out".into(),
        _ => return Vec::new(),
    };
    checker.rule.check = None;
    vec![format!("The suggested check is dropped, and the sentence kept: {why}.")]
}
