//! Staging a rule that a model worded. It meets every guardrail that other rules do, except the minimum number of
//! edits: its evidence was validated before it got here.

use anyhow::Result;

use super::proposals::{ProposalKind, ProposalState};
use super::rule_plan::{Backing, RuleRequest};
use super::{ProposalStep, Proposer};
use crate::agenda::TriagedFinding;
use crate::domain::{Class, Correction, EvidenceId, Status};
use crate::rules::outcome::conflicts::{self, Stance};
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
        if let Some(reason) = self.objection_to_suggestion(&rule, &evidence) {
            return Ok(Err(reason));
        }
        let item = self.answered_item(&rule, &evidence);
        rule.finding = item.map(|item| item.finding.id);
        let corrections: Vec<&Correction> =
            self.store.evidence(&evidence).into_iter().filter_map(|evidence| evidence.correction()).collect();
        let backing = Backing::Model { has_example, skill: skill.as_deref() };
        let request = RuleRequest { item, evidence: &corrections, counts: None, backing };
        match self.rule_step(rule, &request, Some(&why))? {
            Ok(step) => self.steps.push(step),
            Err(reason) => return Ok(Err(reason)),
        }
        Ok(Ok(()))
    }

    fn objection_to_suggestion(&self, rule: &Rule, evidence: &[EvidenceId]) -> Option<String> {
        for item in &self.store.items {
            if item.status == Status::Dismissed && self.is_about(item, rule, evidence) {
                return Some(format!("a person dismissed it as {} ({})", item.finding.id, item.finding.title));
            }
        }
        for earlier in self
            .earlier
            .iter()
            .filter(|earlier| matches!(earlier.state, ProposalState::Dropped | ProposalState::Deleted))
        {
            let items = &earlier.proposal.items;
            if items.iter().any(|item| item.kind == ProposalKind::Rule && item.rule.as_ref() == Some(&rule.id)) {
                return Some(format!("it was already proposed ({}, {})", earlier.proposal.branch, earlier.state));
            }
        }
        let committed = self.rules.checkers().map(|checker| &checker.rule);
        for other in committed.chain(&self.staged_rules()) {
            match conflicts::between(&rule.text, &other.text) {
                Some(Stance::Agrees) => return Some(format!("the rule {} says the same", other.id)),
                Some(Stance::Contradicts) => return Some(format!("it contradicts the rule {}", other.id)),
                None => {}
            }
        }
        self.lack_of_room()
    }

    fn staged_rules(&self) -> Vec<Rule> {
        self.steps.iter().filter_map(ProposalStep::added_rule).collect()
    }

    /// Whether most of a rule's evidence is a finding's, or the rule says what the finding's own rule would say.
    fn is_about(&self, item: &TriagedFinding, rule: &Rule, evidence: &[EvidenceId]) -> bool {
        let shared = evidence.iter().filter(|id| item.finding.evidence.contains(id)).count();
        let agrees = |own: Checker| conflicts::agrees(&own, &rule.text);
        shared * 2 > evidence.len() || self.checker_for(&item.finding, None).is_some_and(agrees)
    }

    /// The finding that merging the rule resolves, if one is plainly about the same thing and is not yet answered.
    fn answered_item(&self, rule: &Rule, evidence: &[EvidenceId]) -> Option<&TriagedFinding> {
        self.store.items.iter().find(|item| {
            let finding = &item.finding;
            let is_answered =
                item.answered_by.is_some() || self.steps.iter().any(|step| step.entry.finding == Some(finding.id));
            let is_cited = finding.evidence.iter().any(|id| evidence.contains(id));
            !is_answered && is_cited && (finding.class == Class::Convention || self.is_about(item, rule, evidence))
        })
    }
}
