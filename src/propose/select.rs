//! Deciding which findings get a rule, with the guardrails that need no backtest.

use anyhow::Result;

use super::gone::HeadFiles;
use super::proposals::{ProposalState, TrackedProposal};
use super::proposer::{SimilarEdits, similar_edits};
use super::rule_step::{Backing, StepOrReason};
use super::{Proposer, RuleWording, SkippedFinding, draft, written};
use crate::agenda::TriagedFinding;
use crate::domain::words::count;
use crate::domain::{Class, Correction, Finding, FindingId, Refusal, Status};
use crate::rules::Rule;
use crate::settings::Guardrails;

impl Proposer<'_> {
    /// Proposes with no ids, as a nightly job does: only what is current, what history validates, and what was never
    /// proposed before.
    pub fn cycle(&mut self) -> Result<()> {
        for item in &self.store.items {
            let class = item.finding.class;
            if item.needs_attention() && item.current && !class.is_objective() && class != Class::RuleHealth {
                self.consider(item, &RuleWording::default(), false)?;
            }
        }
        Ok(())
    }

    /// Adds a step for a finding, or the reason that it gets none. `is_named` says that a person gave its id.
    pub fn consider(&mut self, item: &TriagedFinding, wording: &RuleWording, is_named: bool) -> Result<()> {
        let finding = &item.finding;
        let evidence: Vec<&Correction> = self.store.corrections_of(finding);
        let mut wording = wording.clone();
        // A person who rewords what a private transcript says may not want its words in the rule's id either.
        if wording.name.is_none() && self.store.rests_on_private_evidence(item) {
            wording.name = draft::by_hand(&wording).map(|rule| rule.id);
        }
        let decision = if let Some(reason) = self.objection(item, &evidence, is_named) {
            Err(reason)
        } else if let Some(drafted) = self.draft_for_today(finding, &evidence, &wording)? {
            let backing = if is_named { Backing::Named } else { Backing::Cycle };
            match drafted {
                Ok(rule) => self.rule_step(rule, Some(item), &evidence, backing)?,
                Err(reason) => Err(reason),
            }
        } else if is_named {
            // The detail may quote evidence that must stay in this clone.
            let mut quotable = finding.clone();
            if self.store.rests_on_private_evidence(item) {
                quotable.detail.clear();
            }
            Ok(written::proposal(&quotable, &evidence))
        } else {
            Err("it needs a setting, not a rule; name its id for a written proposal".into())
        };
        self.record(decision, Some(finding.id), &finding.title);
        Ok(())
    }

    /// Drafts a finding's rule, or gives the reason against it: it would name something that is gone.
    fn draft_for_today(
        &self,
        finding: &Finding,
        evidence: &[&Correction],
        wording: &RuleWording,
    ) -> Result<Option<Result<Rule, String>>> {
        let head = HeadFiles::read(self.backtester.repo, self.backtester.head_tree)?;
        let finding = head.without_gone_helpers(finding)?;
        let Some(mut rule) = draft::for_finding(&finding, evidence, wording) else { return Ok(None) };
        if wording.text.is_none()
            && let Some(gone) = head.gone_from_sentence(&finding.subject)?
        {
            return Ok(Some(Err(format!("its rule would name {gone}, which is gone; word it with --text"))));
        }
        if wording.paths.is_empty()
            && let Some(globs) = head.prune_scope(&mut rule)
        {
            return Ok(Some(Err(format!("its rule would cover only {globs}, where no file is left; give --paths"))));
        }
        Ok(Some(Ok(rule)))
    }

    /// Adds a step for a rule that a person wrote on the command line, or the reason that it gets none.
    pub fn by_hand(&mut self, wording: &RuleWording) -> Result<()> {
        let rule = draft::by_hand(wording)
            .ok_or_else(|| Refusal::new("a rule needs a sentence", "add --text, or name a finding"))?;
        let title = rule.text.clone();
        let decision = self.rule_step(rule, None, &[], Backing::Named)?;
        self.record(decision, None, &title);
        Ok(())
    }

    fn record(&mut self, decision: StepOrReason, finding: Option<FindingId>, title: &str) {
        match decision {
            Ok(step) => self.steps.push(step),
            Err(reason) => {
                log::debug!("not staging {finding:?}: {reason}");
                self.skipped.push(SkippedFinding { finding, title: title.into(), reason });
            }
        }
    }

    /// The first guardrail that stops a finding, of those that need no backtest.
    fn objection(&self, item: &TriagedFinding, evidence: &[&Correction], is_named: bool) -> Option<String> {
        let id = Some(item.finding.id);
        if item.status == Status::Dismissed {
            return Some("a person dismissed it".into());
        }
        if let Some(checker) = self.rules.checkers().find(|checker| checker.rule.finding == id) {
            return Some(format!("the rule {} already answers it", checker.rule.id));
        }
        // A person may ask again for a finding that was proposed before, unless that proposal has landed.
        let proposed =
            self.earlier.iter().flat_map(TrackedProposal::entries).filter(|(_, entry, _)| entry.finding == id);
        if let Some((earlier, _, is_accepted)) = proposed.max_by_key(|(.., is_accepted)| *is_accepted)
            && (!is_named || (is_accepted && earlier.state != ProposalState::Open))
        {
            return Some(format!("it was already proposed ({}, {})", earlier.proposal.branch, earlier.state));
        }
        if self.steps.iter().any(|step| step.entry.finding == id) {
            return Some("it is named twice".into());
        }
        if let Some(reason) = self.lack_of_room() {
            return Some(reason);
        }
        let Guardrails { min_edits, min_changes, .. } = self.guardrails;
        let SimilarEdits { edits, changes } = similar_edits(evidence);
        if !is_named && (edits < min_edits || changes < min_changes) {
            return Some(format!(
                "{} in {}; a cycle needs {min_edits} in {min_changes}, or name its id",
                count(edits, "similar edit"),
                count(changes, "change")
            ));
        }
        None
    }
}
